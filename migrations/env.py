"""Runs on the connection that the server passes in, or for `alembic -x db=FILE` on that file."""

from typing import Literal

from alembic import context
from sqlalchemy import Connection, create_engine
from sqlmodel import AutoString

from cuelight.runtime.store import cluster_tables  # noqa: F401
from cuelight.runtime.store.tables import METADATA


def _render(kind: str, item: object, _: object) -> str | Literal[False]:
    """A migration names plain SQLAlchemy types, so that it does not follow SQLModel's changes."""
    return "TEXT" if kind == "type" and isinstance(item, AutoString) else False


def _migrate(connection: Connection) -> None:
    # SQLite cannot alter a column in place; batch mode copies the table.
    context.configure(
        connection, target_metadata=METADATA, render_as_batch=True, render_item=_render
    )
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    _migrate(given)
else:
    path = context.get_x_argument(as_dictionary=True)["db"]
    with create_engine(f"sqlite:///{path}").begin() as opened:
        _migrate(opened)
