"""What the history takes on disk, and how soon a chart comes out of ten million changes.

Reports go through the real runtime, in this process and on a clock of its own. For the chart, the
fleet's segments are then packed again and again, each time later, and a real server is asked.
"""

import asyncio
import random
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import psutil
import rig
from sqlalchemy import Connection, insert, select

from cuelight.api.app import PREFIX, create_app
from cuelight.engine.model.durations import DAY, MINUTE
from cuelight.engine.model.instants import show_instant
from cuelight.engine.site.inputs import Report
from cuelight.runtime.batching.turns import Turn
from cuelight.runtime.hosting.settings import RuntimeSettings
from cuelight.runtime.opening import open_runtime
from cuelight.runtime.store.history.blocks import Segment, read_block
from cuelight.runtime.store.locations import Location, open_database, read_location
from cuelight.runtime.store.tables import BlockRow

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.services import Postgres

_KEY = "the-admin-key-of-the-benchmark"
# Where each starts, how far it wanders in a report, and its decimals.
_MEASURES = {"temperature": (21, 0.2, 2), "humidity": (55, 1, 1), "power": (900, 150, 1)}
# No device reports its battery, so each chart has to look for that in a snapshot.
_METER = {name: {"type": "number"} for name in (*_MEASURES, "battery")}
_START = (int(time.time() * 1000) // DAY - 8) * DAY


@dataclass(frozen=True)
class Load:
    """Each report has one number, and comes from any device at any millisecond."""

    devices: int
    a_day: int
    reports: int
    a_turn: int
    # How many of a day's are from the first device.
    first_a_day: int
    changes: bool = True

    def turns(self) -> Iterator[list[tuple[int, Report]]]:
        dice, now, values = random.Random(0), float(_START), dict[tuple[int, str], float]()
        for _ in range(self.reports // self.a_turn):
            turn = []
            for _ in range(self.a_turn):
                now += dice.expovariate(self.a_day / DAY)
                is_first = dice.random() < self.first_a_day / self.a_day
                device = 0 if is_first else dice.randrange(1, self.devices)
                start, step, digits = _MEASURES[name := dice.choice([*_MEASURES])]
                value = old = values.get((device, name), start)
                while self.changes and value == old:
                    value = values[device, name] = round(old + dice.gauss(0, step), digits)
                turn.append((int(now), Report(f"meter-{device:04}", {name: value})))
            yield turn


_HOME = Load(devices=30, a_day=3_000, reports=21_000, a_turn=1, first_a_day=100)
_FLEET = Load(devices=1_000, a_day=10_000_000, reports=400_000, a_turn=250, first_a_day=86_400)


def _size(connection: Connection) -> int:
    """With the indexes, and the room that deleted rows have left."""
    if connection.dialect.name == "sqlite":
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    else:
        query = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        query += " WHERE starts_with(relname, 'history_')"
    return int(connection.exec_driver_sql(query).scalar_one())


def _vacuum(connection: Connection) -> None:
    """Autovacuum comes once a minute, and here days pass in seconds."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("COMMIT")
        connection.exec_driver_sql("VACUUM history_turns, history_blocks")


def _apply(reports: list[tuple[int, Report]], turn: Turn) -> None:
    for turn.now, report in reports:
        turn.apply(report)


async def bytes_a_report(location: Location, load: Load) -> float:
    now, vacuumed_at = _START, _START
    with closing(open_database(location)) as database:
        async with open_runtime(location, RuntimeSettings(), lambda: now) as runtime:
            await runtime.go_live()
            await runtime.accounts.ensure_admin(_KEY)
            devices = [{"id": f"meter-{n:04}", "product": "meter"} for n in range(load.devices)]
            site = {"products": [{"id": "meter", "attributes": _METER}], "devices": devices}
            transport, key = httpx.ASGITransport(create_app(runtime)), f"Bearer {_KEY}"
            async with httpx.AsyncClient(
                transport=transport, headers={"Authorization": key}
            ) as api:
                url = f"http://cuelight.test{PREFIX}/sites/bench/document"
                (await api.put(url, json=site)).raise_for_status()
            before = await database.transact(_size)
            for index, reports in enumerate(load.turns()):
                now = reports[-1][0]
                await runtime.host_of("bench").batches.call("bench", partial(_apply, reports))
                if now - vacuumed_at > MINUTE and index % 16 == 0:
                    vacuumed_at = now
                    await database.transact(_vacuum)
        return round((await database.transact(_size) - before) / load.reports, 1)


def _multiply(changes: int, connection: Connection) -> None:
    rows = connection.execute(select(BlockRow).order_by("last")).all()
    segments = [list(blocks) for _, blocks in groupby(rows, attrgetter("last"))]
    entries = [[each for row in blocks for each in read_block(row.body)] for blocks in segments]
    span = rows[-1].until - rows[0].since
    for copy in range(1, -(-changes // sum(map(len, entries)))):
        for [row, *_], own in zip(segments, entries, strict=True):
            for entry in own:
                entry.number += 2 * _FLEET.reports
                entry.at += span
            segment = Segment()
            segment.add(own)
            moved = row._asdict() | {"last": row.last + copy * 2 * _FLEET.reports}
            moved |= {"since": row.since + copy * span, "until": row.until + copy * span}
            blocks = [moved | {"part": part, "body": body} for part, body in segment.blocks()]
            connection.execute(insert(BlockRow), blocks)


def charts(server: rig.Server) -> dict[str, Any]:
    day = f"since={show_instant(_START + MINUTE)}&until={show_instant(_START + DAY + MINUTE)}"
    questions = {"chart": f"0007/history?buckets=300&{day}", "list": "0007/history"}
    questions["chart of a report a second"] = f"0000/history?buckets=300&{day}"
    process, result = psutil.Process(server.pid), dict[str, Any]()
    for name, question in questions.items():
        spent = -sum(process.cpu_times()[:2])
        replies = [server.api.get(f"/sites/bench/devices/meter-{question}") for _ in range(9)]
        spent += sum(process.cpu_times()[:2])
        seconds = statistics.median(reply.elapsed.total_seconds() for reply in replies)
        changes = sum(item.get("count", 1) for item in replies[0].json()["items"])
        result[name] = {
            "ms": round(seconds * 1e3),
            "cpu_ms": round(spent / 9e-3),
            "changes": changes,
        }
    return result


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("--changes", type=int, default=10_000_000)
    parser.add_argument("--home-reports", type=int, default=_HOME.reports)
    parser.add_argument("--postgres", action="store_true", help="in the place of SQLite")
    options, result = parser.parse_args(), dict[str, Any]()
    home = replace(_HOME, reports=options.home_reports)
    loads = {"home": home, "home, repeats": replace(home, changes=False)}
    loads |= {"fleet, repeats": replace(_FLEET, changes=False), "fleet": _FLEET}
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres()) if options.postgres else None
        for name, load in loads.items():
            folder = Path(stack.enter_context(TemporaryDirectory()))
            url = postgres.new_database() if postgres else f"sqlite:///{folder}/cuelight.db"
            location = read_location(url)
            result[f"{name}: bytes a report"] = asyncio.run(bytes_a_report(location, load))
        with closing(open_database(location)) as database:
            asyncio.run(database.transact(partial(_multiply, options.changes)))
            result["database_mb"] = asyncio.run(database.transact(_size)) // 2**20
        result |= charts(stack.enter_context(rig.server(folder, None, "--database-url", url)))
    rig.show(result)
    return 0


if __name__ == "__main__":
    sys.exit(main())
