"""cuelight beside Home Assistant, Node-RED and a bare MQTT client, in turns under one load."""

import json
import statistics
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import rig
from peerbench import floor, home_assistant, node_red
from peerbench.wire import HOST
from reports import Engine, Load, add_load_options, cuelight, measure

# Home Assistant's recorder commits every five seconds.
_RECORDER_SECONDS = 6


def contenders(load: Load, python: str, nodes: str) -> dict[str, tuple[Engine, Load]]:
    def assistant(recorder: bool) -> Engine:
        return lambda folder, port: home_assistant.prepare(
            folder, python, (port, rig.free_port()), load.rules, 0, recorder=recorder
        )

    def wildcard(folder: Path, port: int) -> list[str]:
        return node_red.prepare(folder, nodes, (port, rig.free_port()), 0)

    def bare(_: Path, port: int) -> list[object]:
        return [sys.executable, floor.__file__, HOST, port, 1]

    return {
        "cuelight": (cuelight(load.rules), load),
        "Home Assistant": (assistant(True), replace(load, settle=_RECORDER_SECONDS)),
        "cuelight, QoS 1": (cuelight(load.rules), replace(load, qos=1)),
        "A bare client, QoS 1": (bare, replace(load, qos=1)),
        "cuelight, one for_each scene": (cuelight(load.rules, for_each=True), load),
        "Node-RED, one function": (wildcard, load),
    }


def figures_of(result: dict[str, Any]) -> dict[str, float]:
    paced, saturated = result["paced"], result["saturated"]
    return {
        "cpu_us": saturated["cpu_us_per_report"],
        "reports_per_s": saturated["reports_per_s"],
        "paced_cpu_us": paced["cpu_us_per_report"],
        "p50_ms": paced["p50_ms"],
        "p99_ms": paced["p99_ms"],
        "memory_mb": result["rss_loaded_mb"],
        "first_memory_mb": result["rss_after_first_start_mb"],
        "first_start_s": result["first_start_s"],
        "restart_s": result["restart_s"],
        "faults": result["faults"],
    }


def summary(runs: list[dict[str, float]]) -> dict[str, list[float]]:
    """The least, the median and the most of each figure."""
    columns = {key: [run[key] for run in runs] for key in runs[0]}
    return {key: [min(v), statistics.median(v), max(v)] for key, v in columns.items()}


def main() -> int:
    parser = rig.parser(__doc__)
    add_load_options(parser)
    parser.add_argument("--home-assistant", required=True, help="the Python that has it")
    parser.add_argument("--node-red", default="node-red", help="its program")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", action="append", help="a contender's name; repeatable")
    options = parser.parse_args()
    load = Load(options.scenes, seconds=options.seconds)
    field = contenders(load, options.home_assistant, options.node_red)
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in options.only or field}
    for _ in range(options.rounds):
        for name, own in runs.items():
            own.append(figures_of(measure(*field[name], options.mosquitto)))
            print(name, json.dumps(own[-1]), file=sys.stderr, flush=True)
    rig.show({name: summary(own) for name, own in runs.items()})
    return any(run["faults"] for own in runs.values() for run in own)


if __name__ == "__main__":
    sys.exit(main())
