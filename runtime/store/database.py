"""SQLite, with one thread that writes and a few that read."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlmodel import Session

from cuelight.runtime.errors import StartupError

T = TypeVar("T")

_READERS = 4
# How long to wait for `cuelight keys`, the only other writer.
_BUSY_SECONDS = 10
_CHECKPOINT_SECONDS = 0.5


def database_path(data: Path, url: str | None) -> Path:
    if url is None:
        return data / "cuelight.db"
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        parsed = None
    if parsed is None or parsed.drivername != "sqlite" or parsed.database in (None, "", ":memory:"):
        raise ValueError("expected sqlite:///path/to/cuelight.db.")
    return Path(str(parsed.database))


def _prepare(connection: Any, _: object) -> None:
    # The driver would begin a transaction only at the first write. `_engine` does it at once.
    connection.isolation_level = None
    connection.execute("PRAGMA journal_mode=WAL")
    # A reply and an acknowledgement promise that a power cut loses nothing.
    connection.execute("PRAGMA synchronous=FULL")
    # A commit that finds the log this long copies out what `_checkpoint` has not, and so lets it
    # start again. Ten thousand timers at once fit below it.
    connection.execute("PRAGMA wal_autocheckpoint=32000")
    # A statement with many rows keeps a journal of its own, which would go to a file.
    connection.execute("PRAGMA temp_store=MEMORY")


def _prepare_writer(connection: Any, _: object) -> None:
    # Reports rewrite the same pages again and again, which are not read back while cached.
    connection.execute("PRAGMA cache_size=-16000")


def _engine(path: Path, connections: int, begin: str) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": _BUSY_SECONDS},
        pool_size=connections,
        hide_parameters=True,
    )
    event.listen(engine, "connect", _prepare)
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
    return engine


def _alembic() -> Config:
    config = Config()
    config.set_main_option("script_location", str(files("cuelight.migrations")).replace("%", "%%"))
    return config


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._engine = _engine(path, _READERS + 1, "BEGIN")
        self._writing = _engine(path, 1, "BEGIN IMMEDIATE")
        event.listen(self._writing, "connect", _prepare_writer)
        self._writer = ThreadPoolExecutor(1, "writer")
        self._readers = ThreadPoolExecutor(_READERS, "reader")
        self._checkpointer = ThreadPoolExecutor(1, "checkpointer")
        self._checkpointing: Future[None] | None = None
        self._checkpoint_at = 0.0

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """Keeps a second server out. The system frees the lock when its holder dies."""
        lock = FileLock(f"{self.path}.lock", timeout=0)
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise StartupError(f"Another cuelight server is using {self.path}.") from None
        except OSError as error:
            raise StartupError(f"Cannot use {self.path.parent}: {error.strerror}.") from None
        try:
            yield
        finally:
            lock.release()

    def migrate(self) -> tuple[str | None, str | None]:
        """Brings the schema up to date in one transaction. Returns it before and after."""
        config = _alembic()
        try:
            with self._writing.begin() as connection:
                config.attributes["connection"] = connection
                before = MigrationContext.configure(connection).get_current_revision()
                command.upgrade(config, "head")
                return before, MigrationContext.configure(connection).get_current_revision()
        except CommandError:
            raise StartupError(f"{self.path} was written by a newer cuelight.") from None
        except DBAPIError as error:
            raise StartupError(f"Cannot open {self.path}: {error.orig}.") from None

    def require_current(self) -> None:
        """For a command that works beside a server, and so must not migrate."""
        if not self.path.is_file():
            raise StartupError(f"There is no {self.path}. See --data, or run `cuelight migrate`.")
        try:
            with self._engine.connect() as connection:
                revision = MigrationContext.configure(connection).get_current_revision()
        except DBAPIError as error:
            raise StartupError(f"Cannot open {self.path}: {error.orig}.") from None
        if revision != ScriptDirectory.from_config(_alembic()).get_current_head():
            raise StartupError(f"{self.path} has another schema. Run `cuelight migrate`.")

    async def read(self, query: Callable[[Session], T]) -> T:
        def run() -> T:
            with Session(self._engine) as session:
                return query(session)

        return await asyncio.get_running_loop().run_in_executor(self._readers, run)

    async def write(self, work: Callable[[Session], T]) -> T:
        def in_session(connection: Connection) -> T:
            with Session(connection) as session:
                result = work(session)
                session.flush()
                return result

        return await self.transact(in_session)

    async def transact(self, work: Callable[[Connection], T]) -> T:
        """When this returns, the transaction is on disk."""

        def run() -> T:
            with self._writing.begin() as connection:
                return work(connection)

        result = await asyncio.get_running_loop().run_in_executor(self._writer, run)
        is_free = self._checkpointing is None or self._checkpointing.done()
        if is_free and time.monotonic() >= self._checkpoint_at:
            self._checkpoint_at = time.monotonic() + _CHECKPOINT_SECONDS
            self._checkpointing = self._checkpointer.submit(self._checkpoint)
        return result

    def _checkpoint(self) -> None:
        """Copies the log into the database beside the writer, which would stand still for it."""
        # Whatever is wrong will be reported by a commit.
        with suppress(sqlite3.Error), closing(self._engine.raw_connection()) as connection:
            connection.cursor().execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def close(self) -> None:
        self._writer.shutdown()
        self._checkpointer.shutdown()
        self._readers.shutdown()
        self._engine.dispose()
        self._writing.dispose()
