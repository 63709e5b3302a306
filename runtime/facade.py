"""The runtime as the API and the command line see it, and its start and stop."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import structlog
from sqlalchemy.exc import SQLAlchemyError
from sqlmodel import Session

from cuelight.connectors.devices.mqtt import LONGEST_CATCH_UP
from cuelight.engine.model.durations import SECOND
from cuelight.engine.model.instants import Instant
from cuelight.runtime.accounts import Accounts
from cuelight.runtime.analyses import Analyses
from cuelight.runtime.batches import Batches, Clock
from cuelight.runtime.callers import ID_LIFE
from cuelight.runtime.controls import Controls
from cuelight.runtime.discovery import Discovery
from cuelight.runtime.edits import Edits
from cuelight.runtime.errors import NotFoundError
from cuelight.runtime.events.controls import DeliveryControls
from cuelight.runtime.events.deliveries import Deliveries
from cuelight.runtime.events.streams import Streams
from cuelight.runtime.gateways.registry import Gateways
from cuelight.runtime.links import Links
from cuelight.runtime.locks import Locks
from cuelight.runtime.metrics import Metrics
from cuelight.runtime.reports import Reports
from cuelight.runtime.settings import RuntimeSettings
from cuelight.runtime.store.database import Database
from cuelight.runtime.store.judgements import sites_pending
from cuelight.runtime.store.loading import Installation, load_installation, timers_by_site
from cuelight.runtime.store.retention import delete_expired
from cuelight.runtime.tasks import Tasks
from cuelight.runtime.weather.absence import NoProvider
from cuelight.runtime.weather.fetcher import Fetcher

P = ParamSpec("P")
T = TypeVar("T")

_log = structlog.get_logger()

_CHORE_SECONDS = 30
# How long the start waits for the broker, and each step of a stop for its work.
_PATIENCE_SECONDS = 5


def wall_clock() -> Instant:
    return time.time_ns() // 1_000_000


class Runtime:
    def __init__(
        self,
        database: Database,
        installation: Installation,
        clock: Clock,
        settings: RuntimeSettings,
    ) -> None:
        self._database, self._retention = database, settings.retention
        self.clock = clock
        self.metrics = metrics = Metrics()
        self.batches = batches = Batches(database, installation, clock, metrics, settings.limits)
        self.links = links = Links(batches, installation, settings.broker, metrics)
        self.accounts = Accounts(database, clock)
        self.analyses = Analyses(database, clock)
        batches.removal_listeners.append(self.analyses.forget)
        self.deliveries = deliveries = Deliveries(database, batches, metrics, settings.deliveries)
        self.edits = Edits(database, batches, links, self.analyses, deliveries.endpoints)
        self.delivery_controls = DeliveryControls(database, batches, deliveries, self.edits.locks)
        self.gateways = Gateways(database, batches, self.accounts, self.edits)
        self.streams = Streams(database, batches)
        self.reports = Reports(database, batches, links)
        self.controls = Controls(batches)
        self.weather = Fetcher(
            database, batches, metrics, settings.provider or NoProvider(), settings.weather
        )
        # Held by each request that has an Idempotency-Key.
        self.requests = Locks()
        metrics.inbox.set_function(lambda: batches.inbox.size)
        metrics.outbox.set_function(lambda: len(links.outbox))
        metrics.loaded_sites.set_function(lambda: len(batches.residents.loaded))
        metrics.mqtt_connected.set_function(lambda: bool(links.mqtt and not links.mqtt.trouble))
        # Set if a task that should never end has. The server then stops, to be restarted.
        self.failed = asyncio.Event()
        self._tasks, self._batching = Tasks(self.failed), Tasks(self.failed)

    async def start(self) -> None:
        await self.weather.resume()
        await self.deliveries.resume()
        self._loop = self._batching.start(self.batches.run())

    def has_site(self, site_id: str) -> bool:
        return site_id in self.batches.residents.site_ids

    async def read(
        self, view: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._database.read(lambda session: view(session, *args, **kwargs))

    def readiness(self) -> dict[str, bool]:
        """Whether each part that the server needs is working."""
        parts = {"database": self.batches.trouble is None}
        if mqtt := self.links.mqtt:
            parts["mqtt"] = mqtt.is_live or mqtt.subscriptions.current.is_set()
        return parts

    async def go_live(self) -> None:
        """Lets timers fire and connects the broker. Site files are applied before this."""
        for site_id in await self._database.read(sites_pending):
            self.analyses.finish_later(site_id)
        self._tasks.start(self._chores())
        self._tasks.start(self.gateways.run())
        self._tasks.start(self.deliveries.run())
        self._tasks.start(self._finish_analyses())
        self._tasks.start(self.weather.run())
        mqtt = self.links.mqtt
        if mqtt is None:
            self.batches.release_timers()
            return
        self._tasks.start(mqtt.run())
        self._tasks.start(Discovery(mqtt, self.batches, self.edits).run())
        self._tasks.start(self._release_timers_at_last())
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await mqtt.tried.wait()

    def end_waits(self) -> None:
        """Answers every poll and ends every stream, so that none holds up a stop."""
        self.links.mailboxes.close()
        self.streams.close()

    async def stop(self) -> None:
        """Stores and acknowledges what has arrived, and gives commands a moment to leave."""
        self.end_waits()
        if mqtt := self.links.mqtt:
            self.links.note_alive()
            mqtt.stop_reading()
            with suppress(TimeoutError):
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    await self.batches.drained()
                    await mqtt.flush()
        ending = asyncio.create_task(self._tasks.end())
        self.batches.stop()
        await asyncio.wait([self._loop], timeout=_PATIENCE_SECONDS)
        await asyncio.gather(ending, self._batching.end())

    async def _release_timers_at_last(self) -> None:
        await asyncio.sleep(LONGEST_CATCH_UP / SECOND)
        self.batches.release_timers()

    async def delete_expired(self) -> None:
        while await self._database.write(
            lambda session: delete_expired(session, self.clock(), self._retention, ID_LIFE)
        ):
            pass

    async def _finish_analyses(self) -> None:
        while True:
            site_id = await self.analyses.next_unfinished()
            try:
                await self.edits.finish_analysis(site_id)
            except NotFoundError:
                pass
            except Exception:
                _log.exception(
                    "the search for loops failed; the next edit tries again", site=site_id
                )
            self.analyses.unfinished.task_done()

    async def _chores(self) -> None:
        while True:
            await asyncio.sleep(_CHORE_SECONDS)
            self.links.note_alive()
            self.analyses.forget_idle()
            try:
                await self.delete_expired()
            except SQLAlchemyError as error:
                _log.warning("old records could not be deleted", reason=str(error))


@asynccontextmanager
async def open_runtime(
    path: Path, settings: RuntimeSettings, clock: Clock = wall_clock
) -> AsyncIterator[Runtime]:
    """Raises StartupError."""
    database = Database(path)
    with database.exclusively(), closing(database):
        database.migrate()
        installation = await database.write(load_installation)
        soon = clock() + LONGEST_CATCH_UP
        due_soon = await database.read(lambda session: timers_by_site(session, 0, soon))
        runtime = Runtime(database, installation, clock, settings)
        runtime.batches.timers_held.update(due_soon)
        await runtime.start()
        try:
            yield runtime
        finally:
            await runtime.stop()
