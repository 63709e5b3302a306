"""A steady load for ten minutes, with a short retention: do memory and the database level off?"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import rig
from peerbench.driver import Driver, Meter
from reports import site


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("--scenes", type=int, default=10_000)
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--rate", type=int, default=2_000, help="reports a second")
    parser.add_argument("--keep", default="2m", help="the retention of runs and the ledger")
    options = parser.parse_args()
    minutes = []
    with TemporaryDirectory() as name, rig.broker(options.mosquitto, Path(name)) as port:
        file, data = Path(name, "site.json"), Path(name, "data")
        file.write_text(json.dumps(site(range(options.scenes))))
        # Applied by a server of its own, or the memory that this frees would hide a leak.
        with rig.server(Path(name), port, file):
            pass
        keep = "--keep-runs", options.keep, "--keep-ledger", options.keep
        with rig.server(Path(name), port, *keep) as server:
            driver, meter = Driver(port, options.scenes, 1), Meter(server.pid)
            driver.wait_ready({0}, timeout=300)
            driver.prime(meter)
            for _ in range(options.minutes):
                phase = driver.measure(meter, 60, options.rate)
                sizes = {each.name: each.stat().st_size / 2**20 for each in data.iterdir()}
                minutes.append(
                    {
                        "memory_mb": meter.rss_mb(),
                        "database_mb": round(sizes["cuelight.db"]),
                        "log_mb": round(sizes["cuelight.db-wal"]),
                        "p99_ms": phase["p99_ms"],
                        "faults": phase["lost"] + phase["duplicated"] + phase["malformed"],
                    }
                )
                print(minutes[-1], file=sys.stderr, flush=True)
    rig.show({key: [each[key] for each in minutes] for key in minutes[0]})
    return any(each["faults"] for each in minutes)


if __name__ == "__main__":
    sys.exit(main())
