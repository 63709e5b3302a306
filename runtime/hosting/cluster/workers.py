"""A worker: the part of a node that holds leases, and does their work."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import cast

from cuelight.connectors.waits import wait_at_most
from cuelight.runtime.base.tasks import Tasks
from cuelight.runtime.hosting import hosts
from cuelight.runtime.hosting.cluster.fanout import NewsPublisher
from cuelight.runtime.hosting.cluster.intake import Intake
from cuelight.runtime.hosting.cluster.leases import directory
from cuelight.runtime.hosting.cluster.leases import store as leases
from cuelight.runtime.hosting.cluster.leases.committer import FencedCommits, GroupCommitter
from cuelight.runtime.hosting.cluster.leases.held import HeldLeases, LeaseHolder
from cuelight.runtime.hosting.cluster.leases.membership import Membership
from cuelight.runtime.hosting.cluster.partitions import Partition
from cuelight.runtime.hosting.cluster.publisher import EventPublisher
from cuelight.runtime.hosting.cluster.weather import WeatherDuty
from cuelight.runtime.hosting.cluster.wiring import Wiring
from cuelight.runtime.hosting.hosts import Host
from cuelight.runtime.store.shards import partition_of
from cuelight.runtime.weather.fetcher import Feed, Fetcher

# How soon it notices that its term is over.
_WATCH_SECONDS = 0.25
# A worker that has lost RabbitMQ for this long leaves its leases to those that have not.
_CUT_OFF_SECONDS = 10


class Worker:
    """Starts a partition or a duty for each lease that its heartbeat takes."""

    def __init__(
        self,
        wiring: Wiring,
        worker_id: str,
        new_fetcher: Callable[[Feed], Fetcher],
        apply_retention: Callable[[], Coroutine[None, None, None]],
    ) -> None:
        self._wiring, self._new_fetcher, self._apply_retention = (
            wiring,
            new_fetcher,
            apply_retention,
        )
        services, loop = wiring.services, asyncio.get_running_loop()
        self._wakeup, self._is_leaving = asyncio.Event(), False
        self._membership = Membership(
            services.database,
            services.clock,
            worker_id,
            wiring.topology.partitions,
            lambda: loop.call_soon_threadsafe(self._wakeup.set),
        )
        self._tasks, self._holding = Tasks(services.failed), Tasks(services.failed)
        self._held = HeldLeases(self._membership, self._begin, self._holding)
        self._committer = GroupCommitter(services.database)
        self._events = EventPublisher(wiring, lambda: [each.number for each in self.partitions])
        self.reporter = NewsPublisher(wiring.rpc, wiring.redis, self.host_of)
        self._beating: asyncio.Task[None] | None = None
        wiring.rpc.on_address = self._wakeup.set

    @property
    def partitions(self) -> list[Partition]:
        return [each for each in self._held.holders if isinstance(each, Partition)]

    @property
    def intake(self) -> Intake | None:
        return cast(Intake | None, self._held.find(leases.INTAKE))

    @property
    def weather_duty(self) -> WeatherDuty | None:
        return cast(WeatherDuty | None, self._held.find(leases.WEATHER))

    def host_of(self, site_id: str) -> Host:
        lease = leases.lease_of(partition_of(site_id, self._wiring.topology.partitions))
        return cast(Partition, self._held.require(lease)).host

    def start(self) -> None:
        for part in (self._committer, self._events, self.reporter):
            self._tasks.start(part.run())
        self._tasks.start(self._follow_leases())
        self._beating = self._tasks.start(asyncio.to_thread(self._membership.run))

    async def stop(self) -> None:
        """Hands every lease over, and answers what it has been asked."""
        self._is_leaving = True
        self._wakeup.set()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(3 * hosts.PATIENCE_SECONDS):
                    while self._held:
                        await asyncio.sleep(0.01)
            await self._holding.end()
            # Until the others have seen that, their calls come here, and must be declined.
            await asyncio.sleep(1.5 * directory.POLL_SECONDS)
            await self._wiring.rpc.finish(hosts.PATIENCE_SECONDS)
        finally:
            self._membership.end()
        if self._beating is not None:
            await asyncio.wait([self._beating])
        await self._tasks.end()

    async def _follow_leases(self) -> None:
        address, had_it_at = None, 0.0
        while True:
            self._wakeup.clear()
            if self._wiring.rpc.address is not None:
                address, had_it_at = self._wiring.rpc.address, time.monotonic()
            elif time.monotonic() > had_it_at + _CUT_OFF_SECONDS:
                address = None
            waiting = sum(each.host.batches.inbox.size for each in self.partitions)
            self._membership.report(address, self._is_leaving, waiting)
            self._held.follow(is_leaving=self._is_leaving)
            await wait_at_most(_WATCH_SECONDS, self._wakeup)

    async def _begin(self, lease: leases.Lease, holds_lease: Callable[[], bool]) -> LeaseHolder:
        wiring, commits = self._wiring, FencedCommits(self._committer, lease)
        if (number := leases.partition_named(lease.name)) is not None:
            partition = Partition(wiring, self._events, number, holds_lease)
            await partition.load(commits)
            partition.host.batches.observe(self.reporter)
            partition.start()
            return partition
        duty: Intake | WeatherDuty
        if lease.name == leases.INTAKE:
            duty = Intake(wiring, commits, holds_lease)
        elif lease.name == leases.WEATHER:
            duty = WeatherDuty(wiring, commits, self._new_fetcher)
        else:
            chores = LeaseHolder(wiring.services.failed)
            chores.tasks.start(self._apply_retention())
            return chores
        await duty.start()
        return duty
