"""A stretch of a site's history, read whole, so that no transaction lasts as long as its replay."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from operator import attrgetter, itemgetter

from sqlmodel import Session, col, func, select

from cuelight.engine.model.instants import Instant
from cuelight.engine.site import Rewind, StoredSite
from cuelight.engine.site.history import Ahead, Edited, Entry
from cuelight.runtime.base.errors import BadRequestError
from cuelight.runtime.store.history.blocks import RawEntry, read_block, read_turn
from cuelight.runtime.store.history.reading import read_snapshot, snapshot_for
from cuelight.runtime.store.tables import BlockRow, SnapshotRow, TurnRow

# They are held packed, in some tens of megabytes, and take about a minute to play.
MAX_REPLAYED_ENTRIES = 2_000_000


@dataclass(frozen=True, slots=True)
class Recording:
    """A snapshot, and the entries after it that arrived before `until`. All is still packed."""

    starts_at: Instant
    until: Instant
    # The number of the entry after which the snapshot was taken.
    number: int
    # About how many entries it has.
    size: int
    snapshot: bytes
    # The blocks of each, in order. The inputs that are no device's are in the first.
    segments: list[list[bytes]]
    turns: list[bytes]

    def stored(self) -> StoredSite:
        return read_snapshot(self.snapshot)

    def entries(self) -> Iterator[Entry]:
        return map(RawEntry.decoded, chain.from_iterable(map(self._within, self._unpacked())))

    def edits(self) -> Iterator[Edited]:
        """Those among the entries, for a small part of the cost."""
        for entry in self._mentioning(Edited):
            event = entry.event.event if isinstance(entry.event, Ahead) else entry.event
            if isinstance(event, Edited):
                yield event

    def last_gap(self) -> int | None:
        """The number of the last rewind before which entries may be dated `until` or later."""
        rewinds = ((e, e.event) for e in self._mentioning(Rewind) if isinstance(e.event, Rewind))
        return max((e.number for e, by in rewinds if e.at + by.step >= self.until), default=None)

    def _mentioning(self, kind: type[Edited | Rewind]) -> Iterator[Entry]:
        """The entries that are no device's, and have the kind's tag anywhere in their text."""
        has_tag = re.compile(kind.__name__.encode()).search
        packed = (read_block(body, "") for bodies in self.segments for body in bodies[:1])
        for some in map(self._within, chain(packed, map(read_turn, self.turns))):
            yield from (each.decoded() for each in some if not each.device and has_tag(each.event))

    def _within(self, entries: list[RawEntry]) -> list[RawEntry]:
        number, until = self.number, self.until
        return [each for each in entries if each.number > number and each.at < until]

    def _unpacked(self) -> Iterator[list[RawEntry]]:
        for bodies in self.segments:
            yield sorted(chain.from_iterable(map(read_block, bodies)), key=attrgetter("number"))
        yield from map(read_turn, self.turns)


def read_recording(
    session: Session, site_id: str, since: Instant, until: Instant
) -> Recording | None:
    """It starts after `since` if the history does, or if it would have a gap. None if it has none.

    What came while the clock was ahead of `until` is only in the snapshot that followed.
    """
    row = snapshot_for(session, site_id, since)
    recording = _read_from(session, row, until) if row else None
    if recording and (gap := recording.last_gap()):
        number = col(SnapshotRow.number)
        later = select(SnapshotRow).filter_by(site_id=site_id).where(number >= gap)
        row = session.scalar(later.order_by(number).limit(1))
        return _read_from(session, row, until) if row else None
    return recording


def _read_from(session: Session, row: SnapshotRow, until: Instant) -> Recording:
    site_id = row.site_id
    packed = BlockRow.site_id == site_id, BlockRow.last > row.number, BlockRow.since < until
    loose = TurnRow.site_id == site_id, TurnRow.last > row.number, TurnRow.since < until
    lasts = (
        select(func.max(r.last)).where(*own) for r, own in ((BlockRow, packed), (TurnRow, loose))
    )
    if (size := max(session.scalar(q) or 0 for q in lasts) - row.number) > MAX_REPLAYED_ENTRIES:
        limit = f"over the limit of {MAX_REPLAYED_ENTRIES:,}. Ask for a shorter time."
        raise BadRequestError("replay_too_long", f"This would replay {size:,} inputs, {limit}")
    blocks = select(BlockRow.last, BlockRow.body).where(*packed)
    blocks = blocks.order_by(col(BlockRow.last), col(BlockRow.part))
    segments = [[b for _, b in rows] for _, rows in groupby(session.exec(blocks), itemgetter(0))]
    turns = session.exec(select(TurnRow.body).where(*loose).order_by(col(TurnRow.last)))
    return Recording(row.at, until, row.number, max(size, 0), row.body, segments, list(turns))
