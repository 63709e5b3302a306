"""The list routes, on a site with a million stored runs.

Each of 10,000 scenes really runs once. Those runs and their events are then copied in SQL, each
time later and with higher numbers. Filters that match nothing are the hardest, so most are such.
"""

import json
import sqlite3
import statistics
import sys
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import rig
from reports import site

_SCENES = 10_000
_COPY_RUNS = """INSERT INTO runs
SELECT site_id, number + :shift, scene_id, device_id, status, started_at + :later, is_open,
    CAST(json_set(CAST(body AS TEXT), '$.number', number + :shift,
        '$.started_at', started_at + :later) AS BLOB), NULL, is_shadow, member_id
FROM runs WHERE number < :step ORDER BY number"""
_COPY_TARGETS = """INSERT INTO run_targets
SELECT site_id, device_id, number + :shift, started_at + :later FROM originals"""
_COPY_EVENTS = """INSERT INTO ledger
SELECT site_id, last + :events, at + :later,
    json_set(body, '$.first', json_extract(body, '$.first') + :events)
FROM ledger WHERE last <= :event_step ORDER BY last"""
_STEP = 1_000_000
# The real runs are made so long ago, and take less time than lies between two copies.
_AGE_SECONDS, _SECONDS_APART = 86_400, 120


def fill(folder: Path, broker_port: int, runs: int) -> None:
    file = folder / "site.json"
    file.write_text(json.dumps(site(range(_SCENES))))
    with rig.server(folder, broker_port, file, ahead=-_AGE_SECONDS) as server:
        for start in range(0, _SCENES, 100):
            sensors = (f"sensor{i}" for i in range(start, start + 100))
            batch = [{"device": name, "report": {"temperature": 35}} for name in sensors]
            server.api.post("/sites/bench/reports", json=batch)
        while server.api.get("/sites/bench/runs?status=running").json()["items"]:
            time.sleep(0.2)
    with closing(sqlite3.connect(folder / "data/cuelight.db")) as database, database:
        database.execute("PRAGMA cache_size=-1000000")
        [[events]] = database.execute("SELECT max(last) FROM ledger")
        database.execute("CREATE TEMPORARY TABLE originals AS SELECT * FROM run_targets")
        for copy in range(1, runs // _SCENES):
            values = {"shift": copy * _STEP, "step": _STEP, "later": copy * _SECONDS_APART * 1000}
            database.execute(_COPY_RUNS, values)
            database.execute(_COPY_TARGETS, values)
            database.execute(_COPY_EVENTS, values | {"events": copy * events, "event_step": events})


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("--runs", type=int, default=1_000_000)
    options = parser.parse_args()
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    routes = ["runs", "runs?scene=cool7", "runs?device=sensor7", "runs?device=fan7"]
    routes += ["runs?status=failed", "runs?status=running", "runs?status=succeeded"]
    routes += [f"runs?since={now}", "runs?device=sensor7&status=failed"]
    routes += ["runs?device=fan7&status=failed"]
    earlier = round(time.time()) - _AGE_SECONDS + 10 * _SECONDS_APART
    routes += [f"runs?until={earlier}", f"ledger?until={earlier}"]
    routes += ["ledger", "ledger?scene=cool7", "ledger?scene=none", "ledger?q=none"]
    routes += ["scenes", "scenes?q=cool9999", "devices", "devices?q=fan9999", "audit"]
    result = {}
    with TemporaryDirectory() as name, rig.broker(options.mosquitto, Path(name)) as port:
        fill(Path(name), port, options.runs)
        result["database_mb"] = Path(name, "data/cuelight.db").stat().st_size // 2**20
        with rig.server(Path(name), None) as server:
            for route in routes:
                replies = (server.api.get(f"/sites/bench/{route}") for _ in range(5))
                times = [reply.elapsed.total_seconds() for reply in replies]
                result[f"{route} ms"] = round(statistics.median(times) * 1000)
    rig.show(result)
    return 0


if __name__ == "__main__":
    sys.exit(main())
