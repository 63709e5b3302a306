"""Keeping the history: snapshots in their turn's transaction, and packing beside the batches."""

import asyncio
import zlib
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import structlog
from msgspec import DecodeError
from msgspec.json import encode
from sqlalchemy.exc import SQLAlchemyError
from sqlmodel import Session, col, delete, func, insert, select

from cuelight.engine.model.durations import DAY, HOUR
from cuelight.engine.model.instants import NEVER, Instant
from cuelight.engine.site import START_TIMER, Changes, RowKind, read_device
from cuelight.runtime.base.errors import OutageError, RefusalError, reason_of
from cuelight.runtime.batching.loop import BatchLoop
from cuelight.runtime.batching.turns import Observer, Turn
from cuelight.runtime.store.database import Database
from cuelight.runtime.store.history.blocks import Segment, read_block, read_turn
from cuelight.runtime.store.history.reading import write_snapshot
from cuelight.runtime.store.state.loading import lag_of, read_sites
from cuelight.runtime.store.tables import BlockRow, SiteRow, SnapshotRow, TurnRow

_log = structlog.get_logger()

# A site's loose entries are packed when there are so many turns or entries.
LOOSE_TURNS, LOOSE_ENTRIES = 256, 40_000
# A day's last segments are merged when together they reach one of these, and none has half of it.
TIERS = (40_000, 4_000)
_MOST_MERGED = 100
# Older readings date only their own block, or one wrong clock would slow every device's charts.
_LATE = HOUR
# A little more than so many entries take. It bounds the memory that packing needs.
_MOST_BYTES = 100 * LOOSE_ENTRIES


class _Stored(NamedTuple):
    """The row of a turn or a block."""

    last: int
    since: Instant
    until: Instant
    body: bytes


class Historian(Observer):
    """Adds snapshots to a host's turns, and packs the entries that those have stored."""

    def __init__(self, database: Database, batches: BatchLoop) -> None:
        self._database, self._batches = database, batches
        # How near each site is to being packed, in entries.
        self._looseness: Counter[str] = Counter()
        self._due: dict[str, None] = {}
        self._is_due, self._packing = asyncio.Event(), asyncio.Lock()
        self._paused: Counter[str] = Counter()

    def record(self, turn: Turn, changes: Changes) -> None:
        if changes.wants_snapshot:
            site = turn.require_site()
            row = SnapshotRow(site_id=turn.site_id, number=site.last_entry, at=site.now, body=b"")
            turn.writes.answers.append(partial(_add_snapshot, row, dict(site.unrecorded)))

    def on_changes(self, site_id: str, changes: Changes) -> None:
        if changes.entries:
            self._looseness[site_id] += max(len(changes.entries), LOOSE_ENTRIES // LOOSE_TURNS)
            # The count starts anew with the server, so each later snapshot is an occasion too.
            is_occasion = changes.wants_snapshot and changes.entries[0].number > 1
            if self._looseness[site_id] >= LOOSE_ENTRIES or is_occasion:
                self._due[site_id], self._looseness[site_id] = None, 0
                self._is_due.set()

    def on_removal(self, site_id: str) -> None:
        del self._looseness[site_id]

    async def run(self) -> None:
        while await self._is_due.wait():
            self._is_due.clear()
            while self._due:
                del self._due[site_id := next(iter(self._due))]
                try:
                    async with self._packing:
                        if site_id not in self._paused and await self.pack(site_id):
                            self._due[site_id] = None
                except (SQLAlchemyError, OutageError, RefusalError) as error:
                    _log.warning("history was not packed", site=site_id, reason=reason_of(error))
                except (DecodeError, zlib.error) as error:
                    _log.error("a row of history is damaged", site=site_id, reason=str(error))

    @asynccontextmanager
    async def pausing(self, site_id: str) -> AsyncIterator[None]:
        """Meanwhile the site's entries stay in their rows."""
        async with self._packing:
            self._paused[site_id] += 1
        try:
            yield
        finally:
            self._paused -= Counter([site_id])

    async def pack(self, site_id: str) -> bool:
        """Packs the oldest loose turns, a little at a time. Returns whether more are waiting."""
        token, turns, is_more = await self._database.read(_loose_turns, site_id)
        if not turns:
            return False
        loose = []
        for turn in turns:
            loose.append(read_turn(turn.body))
            await asyncio.sleep(0)
        size, day = sum(map(len, loose)), turns[0].until // DAY
        blocks, segment = await self._database.read(_to_merge, site_id, size, day), Segment()
        for block in blocks:
            segment.add(read_block(block.body))
            await asyncio.sleep(0)
        for entries in loose:
            segment.add(entries)
            await asyncio.sleep(0)
        old, rows = blocks + turns, []
        shared = {"site_id": site_id, "last": old[-1].last, "parts": segment.parts}
        shared |= {"entries": segment.size, "until": max(p.until for p in old)}
        since = min(p.since for p in old)
        is_late = since < segment.first_arrival - _LATE
        for part, body in segment.blocks():
            if is_late:
                since = min(segment.first_arrival, *(e.decoded().time for e in read_block(body)))
            rows.append(shared | {"since": since, "part": part, "body": body})
            await asyncio.sleep(0)
        swap = partial(_swap, site_id, token, old[0].last, len(turns), rows)
        await self._batches.enqueue_durably(lambda turn: turn.writes.answers.append(swap))
        return is_more


def _add_snapshot(row: SnapshotRow, unrecorded: Mapping[str, set[str]], session: Session) -> None:
    stored = read_sites(session, [row.site_id], NEVER, whole={row.site_id})[row.site_id].stored
    for device_id, names in unrecorded.items():
        if body := stored.rows.get((RowKind.DEVICE, device_id)):
            stored.rows[RowKind.DEVICE, device_id] = encode(read_device(body).less(names))
    stored.timers = [timer for timer in stored.timers if timer.key != START_TIMER]
    body = write_snapshot(stored)
    session.merge(SnapshotRow(site_id=row.site_id, number=row.number, at=row.at, body=body))


def _token_of(session: Session, site_id: str) -> str | None:
    return session.scalar(select(SiteRow.token).where(SiteRow.id == site_id))


def _loose_turns(session: Session, site_id: str) -> tuple[str | None, list[_Stored], bool]:
    """Those of one day, so that they expire together. The ones to redo stay loose."""
    own = [TurnRow.site_id == site_id]
    if lag := lag_of(session, site_id):
        own.append(TurnRow.last < lag.since)
    sizes = select(TurnRow.last, TurnRow.until, func.length(TurnRow.body)).where(*own)
    rows = session.exec(sizes.order_by(col(TurnRow.last)).limit(4 * LOOSE_TURNS)).all()
    chosen, total = [], 0
    for last, until, size in rows:
        if until // DAY != rows[0][1] // DAY or total > _MOST_BYTES:
            break
        chosen.append(last)
        total += size
    query = select(TurnRow.last, TurnRow.since, TurnRow.until, TurnRow.body)
    query = query.where(*own, TurnRow.last <= max(chosen, default=0)).order_by(col(TurnRow.last))
    is_more = len(chosen) < len(rows) or len(rows) == 4 * LOOSE_TURNS
    return _token_of(session, site_id), [_Stored(*row) for row in session.exec(query)], is_more


def _to_merge(session: Session, site_id: str, size: int, day: int) -> list[_Stored]:
    """The blocks that so many new entries are merged with, oldest first."""
    own = BlockRow.site_id == site_id
    latest = select(BlockRow.last, BlockRow.entries, BlockRow.until).where(own).distinct()
    segments = session.exec(latest.order_by(col(BlockRow.last).desc()).limit(_MOST_MERGED)).all()
    today = list(takewhile(lambda each: each[2] // DAY == day, segments))
    for tier in TIERS:
        small = today[: next((n for n, each in enumerate(today) if 2 * each[1] >= tier), None)]
        if small and 2 * size < tier <= size + sum(each[1] for each in small):
            query = select(BlockRow.last, BlockRow.since, BlockRow.until, BlockRow.body)
            query = query.where(own, BlockRow.last >= small[-1][0]).order_by(col(BlockRow.last))
            return [_Stored(*row) for row in session.exec(query)]
    return []


def _swap(
    site_id: str,
    token: str | None,
    first: int,
    turns: int,
    rows: Sequence[dict[str, Any]],
    session: Session,
) -> None:
    """Unless the site has been deleted meanwhile, or some of the turns have expired."""
    packed = col(TurnRow.site_id) == site_id, col(TurnRow.last) <= rows[0]["last"]
    left = session.scalar(select(func.count()).where(*packed))
    if (token, turns) == (_token_of(session, site_id), left):
        session.exec(delete(TurnRow).where(*packed))
        merged = col(BlockRow.site_id) == site_id, col(BlockRow.last) >= first
        session.exec(delete(BlockRow).where(*merged))
        session.connection().execute(insert(BlockRow), rows)
