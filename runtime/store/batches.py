"""One batch as one transaction.

The hot tables are written through statements that SQLAlchemy Core compiles once, with plain
tuples for rows: the ORM would cost more than all the rest of a report.

Many rows go in one statement. The writer gives up the interpreter lock for each statement, and
waits milliseconds to get it back from a busy event loop; during a long one, both can work.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Any

from msgspec.json import encode
from sqlalchemy import Connection, bindparam, delete, text, tuple_
from sqlalchemy.dialects import sqlite
from sqlmodel import Session, SQLModel, col, update

from cuelight.connectors.devices.sessions import WINDOW, Receipt
from cuelight.engine.site.journal import Changes
from cuelight.runtime.store.deliveries import Delivery
from cuelight.runtime.store.tables import (
    AttemptRow,
    DeadLetterRow,
    DeliveryRow,
    LedgerRow,
    MemoryRow,
    NeedRow,
    OutboxRow,
    ReceiptRow,
    ReportIdRow,
    RunRow,
    SceneRow,
    ServerRow,
    TimerRow,
    table_of,
)

Work = Callable[[Session], object]
Row = tuple[Any, ...]

_ROWS_PER_STATEMENT = 1024


def _places(width: int) -> str:
    return f"({', '.join('?' * width)})"


def _upsert(row: type[SQLModel], *changing: str) -> str:
    """Takes every column, in the order of the table."""
    table = table_of(row)
    insert = sqlite.insert(table)
    updates = {name: insert.excluded[name] for name in changing}
    statement = insert.on_conflict_do_update(list(table.primary_key), set_=updates)
    return str(statement.compile(dialect=sqlite.dialect()))


def _delete(row: type[SQLModel]) -> str:
    """Takes the primary key."""
    table = table_of(row)
    # SQLite uses the whole index only if the list is inside a query, and has the columns' types.
    typed = (f"CAST(column{n} AS {each.type})" for n, each in enumerate(table.primary_key, 1))
    keys = text(f"SELECT {', '.join(typed)} FROM (VALUES {_places(len(table.primary_key))})")
    statement = delete(table).where(
        tuple_(*table.primary_key).in_(keys.columns(*table.primary_key))
    )
    return str(statement.compile(dialect=sqlite.dialect()))


_PUT_MEMORY, _DROP_MEMORY = _upsert(MemoryRow, "body"), _delete(MemoryRow)
_PUT_RUN = _upsert(RunRow, "device_id", "status", "is_open", "body")
_PUT_TIMER, _DROP_TIMER = _upsert(TimerRow, "due_at", "number"), _delete(TimerRow)
_PUT_COMMAND, _DROP_COMMAND = _upsert(OutboxRow, "body"), _delete(OutboxRow)
_PUT_NEEDS, _DROP_NEEDS = _upsert(NeedRow, "body"), _delete(NeedRow)
_PUT_FACTS = _upsert(LedgerRow, "body")
_PUT_DELIVERY, _DROP_DELIVERY = _upsert(DeliveryRow, "due_at", "body"), _delete(DeliveryRow)
_PUT_ATTEMPT, _PUT_DEAD_LETTER = _upsert(AttemptRow, "body"), _upsert(DeadLetterRow, "error")
_PUT_REPORT_ID = _upsert(ReportIdRow, "at")
_PUT_RECEIPTS = _upsert(ReceiptRow, "body")
_MARK_BATCH = str(
    update(ServerRow).values(last_batch=bindparam("number")).compile(dialect=sqlite.dialect())
)
_SWITCH_SCENE = str(
    update(SceneRow)
    .where(col(SceneRow.site_id) == bindparam("site"), col(SceneRow.id) == bindparam("scene"))
    .values({name: bindparam(name) for name in ("enabled", "snoozed_until", "status", "dormant")})
    .compile(dialect=sqlite.dialect())
)
_MARK_GONE = str(
    update(OutboxRow)
    .where(col(OutboxRow.site_id) == bindparam("site"), col(OutboxRow.number) == bindparam("n"))
    .values(is_gone=text("true"))
    .compile(dialect=sqlite.dialect())
)
_DROP_RECEIPTS = str(
    delete(ReceiptRow)
    .where(col(ReceiptRow.total) <= bindparam("total"))
    .compile(dialect=sqlite.dialect())
)


@dataclass(slots=True)
class Writes:
    """What one site's turn stores. Building it does no I/O."""

    # Run in this order: edits, then rows, then queries that answer requests.
    edits: list[Work] = field(default_factory=list)
    rows: list[tuple[str, list[Row]]] = field(default_factory=list)
    answers: list[Work] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.edits or self.rows or self.answers)

    def add_changes(self, site_id: str, changes: Changes) -> None:
        rows, timers = changes.rows.items(), changes.timers.items()
        self._add(_PUT_MEMORY, [(site_id, *key, encode(row)) for key, row in rows if row])
        self._add(_DROP_MEMORY, [(site_id, *key) for key, row in rows if row is None])
        self._add(_PUT_TIMER, [(site_id, key, t.due_at, t.number) for key, t in timers if t])
        self._add(_DROP_TIMER, [(site_id, key) for key, timer in timers if timer is None])
        commands = chain(changes.commands, changes.revised.values())
        self._add(_PUT_COMMAND, [(site_id, c.number, encode(c), False) for c in commands])
        self._add(_DROP_COMMAND, [(site_id, c.number) for c in changes.settled])
        self._add(
            _PUT_RUN,
            [
                (
                    site_id,
                    number,
                    r.scene,
                    r.trigger.device,
                    r.status,
                    r.started_at,
                    r.is_open,
                    encode(r),
                )
                for number, r in changes.runs.items()
            ],
        )
        self._add(
            _SWITCH_SCENE,
            [
                (m.enabled, m.snoozed_until, m.status, m.dormant, site_id, scene_id)
                for scene_id, m in changes.switched.items()
            ],
        )
        if facts := changes.facts:
            last = facts.first + len(facts.facts) - 1
            self._add(_PUT_FACTS, [(site_id, last, facts.facts[-1].at, encode(facts).decode())])
        if changes.needs:
            self._add(_PUT_NEEDS, [(site_id, encode(changes.needs))])
        elif changes.needs is not None:
            self._add(_DROP_NEEDS, [(site_id,)])

    def put_deliveries(self, site_id: str, deliveries: list[Delivery]) -> None:
        rows = [(site_id, d.lane, d.id, d.due_at, d.number, encode(d)) for d in deliveries]
        self._add(_PUT_DELIVERY, rows)

    def drop_delivery(self, site_id: str, delivery: Delivery) -> None:
        self._add(_DROP_DELIVERY, [(site_id, delivery.lane, delivery.id)])

    def add_attempt(self, site_id: str, lane: str, at: int, record: object) -> None:
        self._add(_PUT_ATTEMPT, [(None, site_id, lane, at, encode(record))])

    def add_dead_letter(self, site_id: str, delivery: Delivery, at: int, error: str) -> None:
        letter = encode(delivery).decode(), error, delivery.scene
        self._add(_PUT_DEAD_LETTER, [(None, site_id, at, delivery.lane, *letter)])

    def mark_gone(self, toggles: list[Row]) -> None:
        self._add(_MARK_GONE, toggles)

    def add_report_ids(self, site_id: str, ids: list[tuple[str, str]], at: int) -> None:
        self._add(_PUT_REPORT_ID, [(site_id, *each, at) for each in ids])

    def drop_timer(self, site_id: str, key: str) -> None:
        self._add(_DROP_TIMER, [(site_id, key)])

    def _add(self, statement: str, rows: list[Row]) -> None:
        if rows:
            self.rows.append((statement, rows))


@dataclass(frozen=True, slots=True)
class Batch:
    number: int
    writes: list[Writes]
    receipts: list[Receipt]
    # How many receipts there have been, these included.
    receipt_total: int

    def commit(self, connection: Connection) -> None:
        _run(connection, [work for writes in self.writes for work in writes.edits])
        merged: dict[str, list[Row]] = {}
        for writes in self.writes:
            for statement, rows in writes.rows:
                merged.setdefault(statement, []).extend(rows)
        # A command may be settled in the batch that makes it, so deletions go last.
        for statement in sorted(merged, key=lambda each: each.startswith("DELETE")):
            _write(connection, statement, merged[statement])
        _run(connection, [work for writes in self.writes for work in writes.answers])
        if self.receipts:
            connection.exec_driver_sql(_PUT_RECEIPTS, (self.receipt_total, encode(self.receipts)))
            connection.exec_driver_sql(_DROP_RECEIPTS, (self.receipt_total - WINDOW,))
        connection.exec_driver_sql(_MARK_BATCH, (self.number,))


def _write(connection: Connection, statement: str, rows: list[Row]) -> None:
    if "VALUES" not in statement:
        connection.exec_driver_sql(statement, rows)
        return
    while rows:
        # Powers of two, so that there are few statements to prepare.
        count = min(1 << len(rows).bit_length() - 1, _ROWS_PER_STATEMENT)
        values = tuple(chain.from_iterable(rows[:count]))
        connection.exec_driver_sql(_for_rows(statement, len(rows[0]), count), values)
        rows = rows[count:]


@cache
def _for_rows(statement: str, width: int, count: int) -> str:
    places = _places(width)
    return statement.replace(f"VALUES {places}", f"VALUES {', '.join([places] * count)}")


def _run(connection: Connection, works: list[Work]) -> None:
    if works:
        with Session(connection) as session:
            for work in works:
                work(session)
                session.flush()
