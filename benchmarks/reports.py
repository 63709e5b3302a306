"""From report to command: one threshold scene for each sensor, under peerbench's load."""

import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import rig
from peerbench.driver import Driver, Meter


def site(scenes: int) -> dict[str, Any]:
    state = {"type": "enum", "values": ["ON", "OFF"], "writable": True}
    return {
        "site": {"id": "bench"},
        "products": [
            {
                "id": "sensor",
                "attributes": {"temperature": {"type": "number"}},
                "mqtt": {"state_topic": "devices/{device}/state"},
            },
            {
                "id": "fan",
                "attributes": {"state": state},
                "mqtt": {"command_topic": "devices/{device}/set", "format": "flat"},
            },
        ],
        "devices": [
            {"id": f"{product}{i}", "product": product}
            for i in range(scenes)
            for product in ("sensor", "fan")
        ],
        "scenes": [
            {
                "id": f"cool{i}",
                "when": {"device": f"sensor{i}", "attribute": "temperature", "above": 30},
                "then": {"device": f"fan{i}", "set": {"state": "ON"}},
            }
            for i in range(scenes)
        ],
    }


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("--scenes", type=int, default=10_000)
    parser.add_argument("--qos", type=int, default=0, choices=[0, 1])
    parser.add_argument("--seconds", type=float, default=10, help="the length of each phase")
    parser.add_argument("--rate", type=int, default=500, help="reports a second when paced")
    options = parser.parse_args()
    result: dict[str, Any] = {"scenes": options.scenes, "qos": options.qos}
    with TemporaryDirectory() as name, rig.broker(options.mosquitto, Path(name)) as port:
        file = Path(name, "site.json")
        file.write_text(json.dumps(site(options.scenes)))
        driver = Driver(port, options.scenes, options.qos)
        probes = {(options.scenes - 1) * k // 4 for k in range(5)}
        # The first start reads the file. The second finds it applied, and is the one measured.
        for start in ("first_start_s", "restart_s"):
            started = time.perf_counter()
            with rig.server(Path(name), port, file) as server:
                driver.wait_ready(probes, timeout=300)
                result[start] = round(time.perf_counter() - started, 1)
                meter = Meter(server.pid)
                driver.prime(meter)
                if start == "first_start_s":
                    result["rss_after_first_start_mb"] = meter.rss_mb()
                    continue
                result["warmup"] = driver.measure(meter, options.seconds / 5, None)
                result["paced"] = driver.measure(meter, options.seconds, options.rate)
                result["saturated"] = driver.measure(meter, options.seconds, None)
                result["rss_loaded_mb"] = meter.rss_mb()
    rig.show(result)
    phases = result["warmup"], result["paced"], result["saturated"]
    return any(phase[key] for phase in phases for key in ("lost", "duplicated", "malformed"))


if __name__ == "__main__":
    sys.exit(main())
