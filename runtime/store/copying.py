"""Moving an installation from one database into another, which is empty."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from sqlalchemy import Connection, Table, func, insert, literal, select, tuple_

from cuelight.runtime.errors import StartupError
from cuelight.runtime.store.cluster_tables import LeaseRow, WorkerRow
from cuelight.runtime.store.database import Database
from cuelight.runtime.store.tables import METADATA, table_of

_ROWS_AT_A_GO = 5_000
# They are about the processes that used the old database.
_LEFT_BEHIND = {table_of(WorkerRow), table_of(LeaseRow)}


def copy_installation(source: Database, target: Database) -> dict[str, int]:
    """All or nothing. Returns the number of rows by table. No server may be using either."""
    tables = [table for table in METADATA.sorted_tables if table not in _LEFT_BEHIND]

    def pages(table: Table) -> Iterator[list[dict[str, Any]]]:
        key = list(table.primary_key)
        query = first = select(table).order_by(*key).limit(_ROWS_AT_A_GO)
        while rows := reader.submit(source.read_here, _fetching(query)).result():
            yield rows
            last = (literal(rows[-1][each.name], each.type) for each in key)
            query = first.where(tuple_(*key) > tuple_(*last))

    def copy(connection: Connection) -> dict[str, int]:
        if any(connection.execute(select(table).limit(1)).first() for table in tables):
            raise StartupError(f"{target} is not empty. Nothing was copied; use a new database.")
        counts = dict.fromkeys((table.name for table in tables), 0)
        counters = reader.submit(source.read_here, source.counters).result()
        for table in tables:
            for rows in pages(table):
                connection.execute(insert(table), rows)
                counts[table.name] += len(rows)
            column = table.autoincrement_column
            if column is not None and (last := connection.scalar(select(func.max(column)))):
                counters[table.name] = max(last, counters.get(table.name, 0))
        target.raise_counters(connection, counters)
        return counts

    with ThreadPoolExecutor(1) as reader:
        return target.transact_here(copy)


def _fetching(query: Any) -> Any:
    return lambda connection: [dict(row) for row in connection.execute(query).mappings()]
