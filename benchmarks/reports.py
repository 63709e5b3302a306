"""From report to command: each sensor starts its fan above 30 °C, under peerbench's load."""

import argparse
import json
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import rig
from peerbench.driver import Driver, Meter

_STATE = {"type": "enum", "values": ["ON", "OFF"], "writable": True}
_PRODUCTS = [
    {
        "id": "sensor",
        "attributes": {"temperature": {"type": "number"}},
        "mqtt": {"state_topic": "devices/{device}/state"},
    },
    {
        "id": "fan",
        "attributes": {"state": _STATE},
        "mqtt": {"command_topic": "devices/{device}/set", "format": "flat"},
    },
]


def _scene(scene_id: str, sensor: str, fan: str) -> dict[str, Any]:
    return {
        "id": scene_id,
        "when": {"device": sensor, "attribute": "temperature", "above": 30},
        "then": {"device": fan, "set": {"state": "ON"}},
    }


def site(pairs: range, site_id: str = "bench", *, for_each: bool = False) -> dict[str, Any]:
    """A scene for each sensor and its fan, or one for all."""
    devices = []
    for i in pairs:
        links = {"links": {"fan": f"fan{i}"}} if for_each else {}
        devices.append({"id": f"sensor{i}", "product": "sensor"} | links)
        devices.append({"id": f"fan{i}", "product": "fan"})
    if for_each:
        scenes = [_scene("cool", "this", "this.fan") | {"for_each": {"product": "sensor"}}]
    else:
        scenes = [_scene(f"cool{i}", f"sensor{i}", f"fan{i}") for i in pairs]
    return {"site": {"id": site_id}, "products": _PRODUCTS, "devices": devices, "scenes": scenes}


@dataclass(frozen=True)
class Load:
    rules: int = 10_000
    qos: int = 0
    # The length of each phase.
    seconds: float = 10
    # Reports a second when paced.
    rate: int = 500
    # Seconds to allow for work that the engine puts off.
    settle: float = 0


# Sets an engine up in a folder, for a broker's port, and returns the command that runs it.
Engine = Callable[[Path, int], Sequence[object]]


def cuelight(rules: int, sites: int = 1, *, for_each: bool = False) -> Engine:
    def prepare(folder: Path, port: int) -> Sequence[object]:
        files = [folder / f"{number}.json" for number in range(sites)]
        for number, file in enumerate(files):
            own = site(range(number, rules, sites), f"bench{number}", for_each=for_each)
            file.write_text(json.dumps(own))
        return [*rig.CLI, *rig.serving(folder, port, rig.free_port()), *files]

    return prepare


def _answers(driver: Driver, probes: set[int]) -> bool:
    try:
        driver.wait_ready(probes, timeout=30)
    except TimeoutError:
        return False
    return True


def measure(engine: Engine, load: Load, mosquitto: str) -> dict[str, Any]:
    """The first start finds an empty folder. The second finds its data, and takes the load."""
    result: dict[str, Any] = {}
    with TemporaryDirectory() as name, rig.broker(mosquitto, Path(name)) as port:
        command, driver = engine(Path(name), port), Driver(port, load.rules, load.qos)
        probes = {(load.rules - 1) * k // 4 for k in range(5)}
        for start in ("first_start_s", "restart_s"):
            started = time.perf_counter()
            with rig.running(command, Path(name, "engine.log")) as process:
                while not _answers(driver, probes):
                    if process.poll() is not None:
                        sys.exit(Path(name, "engine.log").read_text())
                result[start] = round(time.perf_counter() - started, 1)
                meter = Meter(process.pid)
                meter.settle()
                driver.prime(meter)
                if start == "first_start_s":
                    result["rss_after_first_start_mb"] = meter.rss_mb()
                    continue
                result["warmup"] = driver.measure(meter, load.seconds / 5, None, load.settle)
                result["paced"] = driver.measure(meter, load.seconds, load.rate, load.settle)
                result["saturated"] = driver.measure(meter, load.seconds, None, load.settle)
                result["rss_loaded_mb"] = meter.rss_mb()
    phases = result["warmup"], result["paced"], result["saturated"]
    result["faults"] = sum(p[key] for p in phases for key in ("lost", "duplicated", "malformed"))
    return result


def add_load_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scenes", type=int, default=Load.rules, help="sensors, each with a fan")
    parser.add_argument("--seconds", type=float, default=Load.seconds, help="of each phase")


def main() -> int:
    parser = rig.parser(__doc__)
    add_load_options(parser)
    parser.add_argument("--sites", type=int, default=1, help="over which they are spread")
    parser.add_argument("--for-each", action="store_true", help="one scene for all of a site")
    parser.add_argument("--qos", type=int, default=0, choices=[0, 1])
    options = parser.parse_args()
    engine = cuelight(options.scenes, options.sites, for_each=options.for_each)
    result = measure(engine, Load(options.scenes, options.qos, options.seconds), options.mosquitto)
    rig.show(result)
    return bool(result["faults"])


if __name__ == "__main__":
    sys.exit(main())
