"""The CPU that a report costs here, beside that in another checkout. For Linux.

A virtual core changes its speed from minute to minute, so both servers share one and take their
load at the same time. Their drivers and brokers have another.
"""

import os
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import Manager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Barrier

import reports
import rig
from peerbench.driver import Driver, Meter

_PHASES = {"saturated": None, "paced": reports.Load.rate}


def _costs(
    checkout: Path, load: reports.Load, rounds: int, mosquitto: str, together: Barrier
) -> dict[str, list[float]]:
    own_core, shared_core, *_ = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {own_core})
    os.environ["PYTHONPATH"] = str(checkout.resolve() / "src")
    with TemporaryDirectory() as name, rig.broker(mosquitto, Path(name)) as port:
        serve = reports.cuelight(load.rules)(Path(name), port)
        with rig.running(["taskset", "-c", shared_core, *serve], Path(name, "log")) as process:
            driver, meter = Driver(port, load.rules, load.qos), Meter(process.pid)
            driver.wait_ready({0, load.rules - 1}, timeout=300)
            meter.settle()
            driver.prime(meter)

            def cost(rate: int | None) -> float:
                together.wait(timeout=300)
                return driver.measure(meter, load.seconds, rate)["cpu_us_per_report"]

            cost(None)
            return {phase: [cost(rate) for _ in range(rounds)] for phase, rate in _PHASES.items()}


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("other", type=Path, help="its folder")
    parser.add_argument("--rounds", type=int, default=5)
    reports.add_load_options(parser)
    options, result = parser.parse_args(), {}
    load = reports.Load(options.scenes, seconds=options.seconds)
    with Manager() as manager, ProcessPoolExecutor(2) as pool:
        shared = load, options.rounds, options.mosquitto, manager.Barrier(2)
        checkouts = Path(__file__).parents[1], options.other
        here, other = (f.result() for f in [pool.submit(_costs, c, *shared) for c in checkouts])
    for phase in _PHASES:
        more = [round(100 * a / b - 100) for a, b in zip(here[phase], other[phase], strict=True)]
        result[phase] = {
            "here_us": round(statistics.median(here[phase])),
            "other_us": round(statistics.median(other[phase])),
            "percent_more": sorted(more),
        }
    rig.show(result)
    return 0


if __name__ == "__main__":
    sys.exit(main())
