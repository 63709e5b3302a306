"""Reports over HTTP, in batches. The commands leave over MQTT, where each is counted."""

import json
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import rig
from peerbench.driver import Driver, Meter
from reports import site


def reports(sensors: int, edges: Counter[int]) -> Iterator[dict[str, Any]]:
    """Sensors report in turn. A tenth of the reports cross the line, and are noted in `edges`."""
    dice, hot = random.Random(1), set[int]()
    for sensor in cycle(range(sensors)):
        if sensor in hot:
            hot.remove(sensor)
        elif dice.random() < 1 / 9:
            hot.add(sensor)
            edges[sensor] += 1
        value = round((30.5 if sensor in hot else 20.5) + 9 * dice.random(), 2)
        yield {"device": f"sensor{sensor}", "report": {"temperature": value}}


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("--scenes", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=5, help="for each size of batch")
    options = parser.parse_args()
    result: dict[str, Any] = {}
    edges, commands = Counter[int](), Counter[int]()
    stream = reports(options.scenes, edges)
    with TemporaryDirectory() as name, rig.broker(options.mosquitto, Path(name)) as port:
        file = Path(name, "site.json")
        file.write_text(json.dumps(site(range(options.scenes))))
        with rig.server(Path(name), port, file) as server:
            driver, meter = Driver(port, options.scenes, 0), Meter(server.pid)
            for size in (1, 100, 1_000, 5_000):
                cpu, started, count = meter.cpu(), time.perf_counter(), 0
                while time.perf_counter() < started + options.seconds:
                    server.api.post("/sites/bench/reports", json=list(islice(stream, size)))
                    count += size
                    commands.update(driver.fired(0))
                elapsed = time.perf_counter() - started
                meter.settle()
                result[f"batches_of_{size}"] = {
                    "reports_per_s": round(count / elapsed),
                    "cpu_us_per_report": round((meter.cpu() - cpu) / count * 1e6),
                }
            while fired := driver.fired(2):
                commands.update(fired)
    rig.show(result | {"lost": (edges - commands).total(), "doubled": (commands - edges).total()})
    return edges != commands


if __name__ == "__main__":
    sys.exit(main())
