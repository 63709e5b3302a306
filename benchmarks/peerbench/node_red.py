"""Node-RED at its best: one subscription and one function for all devices, storing nothing."""

import json
from pathlib import Path

from peerbench.wire import HOST

_FUNCTION = """
const hot = context.get("hot"), id = msg.topic.slice(14, -6);
const was = hot.get(id), is = msg.payload.temperature > 30;
hot.set(id, is);
if (is && !was) return {topic: "devices/fan" + id + "/set", payload: '{"state":"ON"}'};
"""


def prepare(folder: Path, node_red: str, ports: tuple[int, int], qos: int) -> list[str]:
    """Writes its flow and settings, and returns the command that runs them."""
    mqtt_port, http_port = ports
    node = {"z": "all", "x": 0, "y": 0}
    mqtt = node | {"broker": "broker", "qos": str(qos)}
    broker = {"broker": HOST, "port": mqtt_port, "protocolVersion": "4"}
    source = {"topic": "devices/+/state", "datatype": "json", "wires": [["rule"]]}
    rule = {"func": _FUNCTION, "initialize": 'context.set("hot", new Map());', "outputs": 1}
    flows = [
        {"id": "broker", "type": "mqtt-broker"} | broker,
        {"id": "all", "type": "tab", "label": "all"},
        {"id": "in", "type": "mqtt in"} | mqtt | source,
        {"id": "rule", "type": "function", "wires": [["out"]]} | node | rule,
        {"id": "out", "type": "mqtt out", "topic": "", "wires": []} | mqtt,
    ]
    settings = {
        "uiHost": HOST,
        "uiPort": http_port,
        "flowFile": "flows.json",
        "credentialSecret": False,
        "telemetry": {"enabled": False, "updateNotification": False},
        "externalModules": {"autoInstall": False, "palette": {"allowInstall": False}},
    }
    (folder / "flows.json").write_text(json.dumps(flows))
    (folder / "settings.js").write_text(f"module.exports = {json.dumps(settings)};\n")
    return [node_red, "--no-telemetry", "-u", str(folder), "-s", f"{folder}/settings.js"]
