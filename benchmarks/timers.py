"""From a schedule to its command, with a million timers pending.

Every scene has five daily schedules, and its command carries its number. The sites are saved
once, through the API. Each phase then starts a server on that data, with its clock set to shortly
before the phase's timers.
"""

import json
import os
import shutil
import sqlite3
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import rig
from peerbench.driver import Meter
from peerbench.wire import Link

MINUTE, HOUR = 60, 3600
MIDNIGHT = datetime(2030, 1, 7, tzinfo=UTC).timestamp()
SAVED_AT, IDLE_AT, BURST_AT, SPREAD_AT, ALIGNED_AT, EVENING = (
    MIDNIGHT + hours * HOUR for hours in (1, 6, 7, 8, 9, 12)
)
SCHEDULES, LAMPS = 5, 20
# For each site, so 10,000 and 200 over 100 sites.
BURST, PER_SECOND = 100, 2
# A stream starts 20 s before a slice ends, and is measured across that boundary and the next. It
# goes on for longer, so that at both of them there is a full slice to load.
STREAM_OFFSET, STREAM_MEASURED, STREAM_LENGTH = 40, 90, 200
# Seconds after the last timer, for its command to arrive, and for any that is doubled.
PATIENCE = 10

# A site's number and a scene's.
SceneKey = tuple[int, int]


def daily(at: float) -> dict[str, Any]:
    return {"at": f"{datetime.fromtimestamp(at, UTC):%H:%M:%S}"}


def open_database(folder: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(folder / "data/cuelight.db"))


def put_off_overdue(folder: Path, now: float) -> None:
    """Or a phase would begin by recording the timers of the earlier ones as missed."""
    with open_database(folder) as database, database:
        query = "UPDATE timers SET due_at = due_at + ? WHERE due_at < ?"
        database.execute(query, (24 * HOUR * 1000, round(now * 1000)))


@dataclass(frozen=True)
class Layout:
    sites: int
    scenes: int

    def burst(self, site: int, scene: int) -> float | None:
        return BURST_AT if scene < BURST else None

    def spread(self, site: int, scene: int) -> float | None:
        """Evenly through each second."""
        offset = round((scene + site / self.sites) / PER_SECOND, 3)
        return SPREAD_AT + STREAM_OFFSET + offset if offset < STREAM_LENGTH else None

    def aligned(self, site: int, scene: int) -> float | None:
        """All of a second's share at its start."""
        offset = scene // PER_SECOND
        return ALIGNED_AT + STREAM_OFFSET + offset if offset < STREAM_LENGTH else None

    def schedules(self, site: int, scene: int) -> list[dict[str, Any]]:
        when = [daily(at) for at in (self.burst(site, scene), self.aligned(site, scene)) if at]
        if at := self.spread(site, scene):
            starting = datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")
            when.append({"every": "24h", "starting": starting})
        evening = EVENING + (scene * self.sites + site) % (2 * HOUR)
        return when + [daily(evening + 2 * HOUR * k) for k in range(SCHEDULES - len(when))]

    def document(self, site: int) -> dict[str, Any]:
        lamp = {
            "id": "lamp",
            "attributes": {"level": {"type": "number", "writable": True}},
            "mqtt": {"command_topic": "devices/{device}/set", "format": "flat"},
        }
        return {
            "products": [lamp],
            "devices": [{"id": f"{site}-{i}", "product": "lamp"} for i in range(LAMPS)],
            "scenes": [
                {
                    "id": f"scene{i}",
                    "when": self.schedules(site, i),
                    "then": {"device": f"{site}-{i % LAMPS}", "set": {"level": i}},
                }
                for i in range(self.scenes)
            ],
        }


@dataclass(frozen=True)
class Bench:
    layout: Layout
    # Holds the saved sites, and is only ever copied.
    saved: Path
    scratch: Path
    broker_port: int
    # Seconds from a server's launch to its first timer.
    lead: float

    def save_sites(self) -> dict[str, Any]:
        self.saved.mkdir(parents=True, exist_ok=True)
        started = time.time()
        with rig.server(self.saved, None, ahead=SAVED_AT - started) as server:
            for site in range(self.layout.sites):
                server.api.put(f"/sites/site{site}/document", json=self.layout.document(site))
                print(f"saved {site + 1} of {self.layout.sites} sites", end="\r", file=sys.stderr)
            return {"seconds": round(time.time() - started), "rss_mb": Meter(server.pid).rss_mb()}

    def pending(self) -> int:
        with open_database(self.saved) as database:
            return int(database.execute("SELECT count(*) FROM timers").fetchone()[0])

    @contextmanager
    def server_at(self, at: float, *, empty: bool = False) -> Iterator[tuple[Meter, float]]:
        """Yields its meter, and how far its clock is ahead."""
        with TemporaryDirectory(dir=self.scratch) as name:
            if not empty:
                shutil.copytree(self.saved / "data", Path(name, "data"))
                put_off_overdue(Path(name), at)
                # Or the server's first commits would wait for the copy to reach the disk.
                os.sync()
            ahead = at - time.time()
            with rig.server(Path(name), self.broker_port, ahead=ahead) as server:
                yield Meter(server.pid), ahead

    def idle(self, *, empty: bool) -> dict[str, Any]:
        """For a minute, which takes in a slice boundary and the chores."""
        with self.server_at(IDLE_AT, empty=empty) as (meter, _):
            meter.settle(1)
            before = meter.cpu()
            time.sleep(MINUTE)
            share = (meter.cpu() - before) / MINUTE
            return {"cpu_percent": round(100 * share, 2), "rss_mb": meter.rss_mb()}

    def fire(self, due_at: Callable[[int, int], float | None], seconds: float) -> dict[str, Any]:
        """Judges the timers of the first `seconds`. A command for no timer at all is `stray`."""
        keys = [(i, k) for i in range(self.layout.sites) for k in range(self.layout.scenes)]
        due = {key: at for key in keys if (at := due_at(*key))}
        start = min(due.values())
        link, messages = Link(self.broker_port, "devices/+/set"), []
        with closing(link), self.server_at(start - self.lead) as (meter, ahead):
            while (left := start + seconds + PATIENCE - ahead - time.time()) > 0:
                messages.append((link.poll(left), time.time() + ahead))
            rss_mb = meter.rss_mb()
        heard: defaultdict[SceneKey, list[float]] = defaultdict(list)
        for batch, at in messages:
            for topic, payload in batch:
                site = int(topic.split("/")[1].partition("-")[0])
                heard[site, int(json.loads(payload)["level"])].append(at)
        judged = [key for key, at in due.items() if at < start + seconds]
        late = [1000 * (heard[key][0] - due[key]) for key in judged if key in heard]
        percentiles = statistics.quantiles(late, n=100, method="inclusive")
        return {
            "due": len(judged),
            "early": sum(times[0] < due.get(key, 0) for key, times in heard.items()),
            "lost": len(judged) - len(late),
            "doubled": sum(len(times) - 1 for times in heard.values()),
            "stray": len(heard.keys() - due.keys()),
            "first_ms": round(min(late), 1),
            "median_ms": round(percentiles[49], 1),
            "p99_ms": round(percentiles[98], 1),
            "last_ms": round(max(late), 1),
            "rss_mb": rss_mb,
        }


PHASES: dict[str, Callable[[Bench], dict[str, Any]]] = {
    "empty": lambda bench: bench.idle(empty=True),
    "idle": lambda bench: bench.idle(empty=False),
    "burst": lambda bench: bench.fire(bench.layout.burst, 1),
    "spread": lambda bench: bench.fire(bench.layout.spread, STREAM_MEASURED),
    "aligned": lambda bench: bench.fire(bench.layout.aligned, STREAM_MEASURED),
}


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("--sites", type=int, default=100)
    parser.add_argument("--scenes", type=int, default=2_000, help="in each site")
    parser.add_argument("--keep", type=Path, help="a folder for the saved sites, to use them again")
    parser.add_argument("--phases", nargs="*", choices=PHASES, default=list(PHASES))
    parser.add_argument("--lead", type=float, default=25, help="seconds from launch to the timers")
    options = parser.parse_args()
    layout, result = Layout(options.sites, options.scenes), {}
    with TemporaryDirectory() as name, rig.broker(options.mosquitto, Path(name)) as port:
        saved = (options.keep or Path(name)) / f"{layout.sites}x{layout.scenes}"
        bench = Bench(layout, saved, Path(name), port, options.lead)
        if not saved.exists():
            result["saving"] = bench.save_sites()
        if (pending := bench.pending()) != layout.sites * layout.scenes * SCHEDULES:
            sys.exit(f"{saved} has only {pending} timers. Delete it, and run this again.")
        result |= {phase: PHASES[phase](bench) for phase in options.phases}
    rig.show({"timers_pending": pending} | result)
    faults = "early", "lost", "doubled", "stray"
    return any(phase.get(key) for phase in result.values() for key in faults)


if __name__ == "__main__":
    sys.exit(main())
