"""A node of the cluster. Any node answers any request; one with a worker also hosts sites."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager

import structlog
from aio_pika.abc import AbstractChannel
from sqlalchemy import URL
from sqlmodel import select

from cuelight.runtime.batches import Clock
from cuelight.runtime.callers import Caller, Reply
from cuelight.runtime.cluster.caches import Caches
from cuelight.runtime.cluster.calls import Calls
from cuelight.runtime.cluster.delays import Delays
from cuelight.runtime.cluster.fanout import NEWS, WATCH, Watcher
from cuelight.runtime.cluster.intake import NUDGE
from cuelight.runtime.cluster.overview import overview
from cuelight.runtime.cluster.rabbit import BrokerError, Rabbit
from cuelight.runtime.cluster.roster import Roster
from cuelight.runtime.cluster.shared import Shared, SharedRates
from cuelight.runtime.cluster.topology import Topology
from cuelight.runtime.cluster.wiring import Wiring
from cuelight.runtime.cluster.workers import Worker
from cuelight.runtime.errors import ElsewhereError, StartupError
from cuelight.runtime.facade import Runtime
from cuelight.runtime.hosts import Host
from cuelight.runtime.settings import ClusterSettings, RuntimeSettings
from cuelight.runtime.store.database import Database
from cuelight.runtime.store.leases import INTAKE, WEATHER, lease_of, settle_partitions
from cuelight.runtime.store.loading import load_server
from cuelight.runtime.store.locations import SETTING, Location
from cuelight.runtime.store.postgres import Postgres
from cuelight.runtime.store.shares import partition_of
from cuelight.runtime.store.tables import SiteRow
from cuelight.runtime.tasks import Tasks
from cuelight.runtime.weather.fetcher import Fetcher
from cuelight.runtime.weather.plan import Plan

_log = structlog.get_logger()

# In seconds. The reader's must end a frozen worker's hold on its queues as soon as its leases end.
_HEARTBEAT, _READER_HEARTBEAT = 15, 2


class Node(Runtime):
    def __init__(
        self,
        database: Database,
        clock: Clock,
        settings: RuntimeSettings,
        cluster: ClusterSettings,
        name: str,
        partitions: int,
        mqtt_client_id: str,
    ) -> None:
        shared = Shared(cluster.redis_url, cluster.prefix, mqtt_client_id)
        super().__init__(database, clock, settings, SharedRates(shared))
        self.name, topology = name, Topology(cluster.prefix, partitions)
        rabbit = Rabbit(cluster.amqp_url, name, _HEARTBEAT, self._declare)
        reader = Rabbit(cluster.amqp_url, f"{name} reader", _READER_HEARTBEAT)
        self._roster = Roster(database)
        calls = Calls(rabbit, self._roster, cluster.prefix, self.handlers)
        self.wiring = wiring = Wiring(
            self._services, topology, Delays(topology), rabbit, reader, shared, calls
        )
        self._caches = Caches(database, shared, self.metrics)
        self._watcher = Watcher(calls, shared, self.streams, self._lease_for)
        self.handlers[NEWS] = self._watcher.serve
        self.worker = None
        if cluster.is_worker:
            self.worker = Worker(wiring, name, mqtt_client_id, self._new_fetcher, self._tidy)
            self.handlers |= {WATCH: self.worker.reporter.serve, NUDGE: self._follow_edits}
        self._tasks = Tasks(self.failed)

    async def start(self) -> None:
        wiring = self.wiring
        await wiring.shared.connect()
        try:
            await wiring.rabbit.connect()
            await wiring.reader.connect()
        except BrokerError as error:
            raise StartupError(
                f"Cannot use RabbitMQ at {wiring.rabbit}: {str(error).removesuffix('.')}. "
                "See --amqp-url / CUELIGHT_AMQP_URL."
            ) from None
        for part in (wiring.rabbit, wiring.reader, self._roster, wiring.calls, self._watcher):
            self._tasks.start(part.run())

    async def go_live(self) -> None:
        if self.worker is not None:
            _log.info("joining the cluster", worker=self.name)
            self.worker.start()

    async def stop(self) -> None:
        self.end_waits()
        wiring = self.wiring
        if self.worker is not None:
            await self.worker.stop()
        await self._tasks.end()
        await asyncio.gather(wiring.rabbit.close(), wiring.reader.close(), wiring.shared.close())
        await self._close_connectors()

    @property
    def hosts(self) -> Collection[Host]:
        return [each.host for each in self.worker.partitions] if self.worker else ()

    def host_of(self, site_id: str) -> Host:
        if self.worker is None:
            raise ElsewhereError(self._lease_for(site_id))
        return self.worker.host_of(site_id)

    async def fetcher(self) -> Fetcher:
        if not (self.worker and (forecaster := self.worker.forecaster)):
            raise ElsewhereError(WEATHER)
        await forecaster.notices.catch_up()
        return forecaster.fetcher

    async def token_of(self, site_id: str) -> str | None:
        query = select(SiteRow.token).where(SiteRow.id == site_id)
        return await self._database.read(lambda session: session.exec(query).first())

    async def relay(self, lease: str, kind: str, payload: bytes, *, is_repeatable: bool) -> bytes:
        return await self.wiring.calls.call(lease, kind, payload, is_repeatable=is_repeatable)

    async def show_scene(self, site_id: str, scene_id: str) -> Reply:
        if self.wiring.shared.state != "ok":
            return await super().show_scene(site_id, scene_id)
        return await self._caches.scene(site_id, scene_id)

    async def show_run(self, caller: Caller, site_id: str, token: str, run_id: str) -> Reply:
        return await self._caches.run(caller, site_id, token, run_id)

    def end_waits(self) -> None:
        super().end_waits()
        self.wiring.calls.end_waits()

    def readiness(self) -> dict[str, bool]:
        """Redis is not among them, as nothing needs it."""
        wiring, worker = self.wiring, self.worker
        is_stalled = worker is not None and any(each.is_stalled for each in worker.partitions)
        parts = {
            "database": self._roster.is_current and not any(h.batches.trouble for h in self.hosts),
            "rabbitmq": wiring.reader.is_up and wiring.calls.address is not None and not is_stalled,
        }
        if worker and self._settings.broker:
            mqtt = worker.intake and worker.intake.mqtt
            parts["mqtt"] = self._is_on_broker() and not (mqtt and mqtt.is_stalled)
        return parts

    async def overview(self) -> Reply:
        return await overview(self.wiring)

    async def _declare(self, channel: AbstractChannel) -> None:
        wiring = self.wiring
        await wiring.topology.declare(channel)
        await wiring.delays.declare(wiring.rabbit, channel)
        _log.info("connected to RabbitMQ", broker=str(wiring.rabbit), timers=wiring.delays.mode)

    async def _watch(self, site_id: str) -> None:
        await self._watcher.watch([site_id])

    async def _follow_edits(self, *_: object) -> bytes:
        if not (self.worker and (intake := self.worker.intake)):
            raise ElsewhereError(INTAKE)
        await intake.follow_edits()
        return b""

    def _weather_plan(self) -> Plan | None:
        forecaster = self.worker and self.worker.forecaster
        return forecaster.fetcher.plan if forecaster else None

    def _is_on_broker(self) -> bool:
        if self.worker is None or self._settings.broker is None:
            return False
        intake = self.worker.intake
        connections = [*(each.mqtt for each in self.worker.partitions), intake and intake.mqtt]
        return not any(each and each.trouble for each in connections)

    def _lease_for(self, site_id: str) -> str:
        return lease_of(partition_of(site_id, self.wiring.topology.partitions))


@asynccontextmanager
async def open_node(
    location: Location, settings: RuntimeSettings, cluster: ClusterSettings, clock: Clock
) -> AsyncIterator[Node]:
    """Raises StartupError."""
    if not isinstance(location, URL):
        raise StartupError(f"A cluster needs PostgreSQL. See {SETTING}.")
    # PostgreSQL keeps 63 ASCII characters of a connection's name.
    machine = socket.gethostname().encode("ascii", "replace").decode()[:40]
    name = f"{machine}-{secrets.token_hex(4)}"
    database = Postgres(location, name, SETTING)
    async with AsyncExitStack() as stack:
        stack.enter_context(database.shared())
        database.migrate()
        with database.opening():
            partitions = await database.write(lambda s: settle_partitions(s, cluster.partitions))
            client_id = await database.write(lambda session: load_server(session).mqtt_client_id)
        node = Node(database, clock, settings, cluster, name, partitions, client_id)
        stack.push_async_callback(node.stop)
        await node.start()
        yield node
