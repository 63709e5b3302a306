"""A minimal Home Assistant: MQTT sensors, numeric_state automations and mqtt.publish.

The stock launcher always loads the frontend, analytics and more. This one skips them, which
flatters its start and its memory.
"""

import json
from pathlib import Path
from typing import Any

from peerbench.wire import HOST

Config = dict[str, Any]
LAUNCHER = """
import sys
from homeassistant import __main__, bootstrap
bootstrap.DEFAULT_INTEGRATIONS.clear()
bootstrap.CRITICAL_INTEGRATIONS.clear()
sys.exit(__main__.main())
"""


def _publish(topic: str, payload: str, qos: int = 0) -> Config:
    data = {"topic": topic, "payload": payload, "qos": qos}
    return {"action": "mqtt.publish", "data": data}


def _threshold_rules(count: int, qos: int) -> Config:
    sensors = [
        {
            "name": f"t{i}",
            "unique_id": f"t{i}",
            "state_topic": f"devices/sensor{i}/state",
            "value_template": "{{ value_json.temperature }}",
            "qos": qos,
        }
        for i in range(count)
    ]
    automations = [
        {
            "id": f"r{i}",
            "alias": f"r{i}",
            "mode": "queued",
            "triggers": [{"trigger": "numeric_state", "entity_id": f"sensor.t{i}", "above": 30}],
            "actions": [_publish(f"devices/fan{i}/set", '{"state":"ON"}', qos)],
        }
        for i in range(count)
    ]
    return {"mqtt": {"sensor": sensors}, "automation": automations}


def prepare(
    folder: Path, python: str, ports: tuple[int, int], rules: int, qos: int, *, recorder: bool
) -> list[str]:
    """Writes its configuration, and returns the command that runs it."""
    mqtt_port, http_port = ports
    config = _threshold_rules(rules, qos)
    if recorder:
        config["recorder"] = {}
    (folder / "configuration.yaml").write_text(json.dumps(config, indent=1))

    def store(key: str, version: int, minor: int, data: Config) -> None:
        (folder / ".storage").mkdir(exist_ok=True)
        body = {"version": version, "minor_version": minor, "key": key, "data": data}
        (folder / ".storage" / key).write_text(json.dumps(body))

    # Stored rather than YAML: unconfirmed YAML reverts to every interface in 5 minutes.
    created = "2026-01-01T00:00:00+00:00"
    http = {
        "server_host": [HOST],
        "server_port": http_port,
        "cors_allowed_origins": [],
        "login_attempts_threshold": -1,
        "ip_ban_enabled": True,
        "ssl_profile": "modern",
        "ssl_peer_certificate_remote": False,
        "use_x_frame_options": True,
        "created_at": created,
        "error": None,
        "error_message": None,
    }
    store("http", 2, 2, {"stable": http, "pending": None, "yaml_migration_done": True})
    entry = {
        "entry_id": "mqtt",
        "domain": "mqtt",
        "title": "broker",
        "source": "user",
        "version": 1,
        "minor_version": 1,
        "data": {"broker": HOST, "port": mqtt_port, "protocol": "5"},
        "options": {"discovery": False},
    }
    store("core.config_entries", 1, 1, {"entries": [entry]})
    return [python, "-P", "-c", LAUNCHER, "-c", str(folder), "--skip-pip"]
