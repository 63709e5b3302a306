"""Holding what a worker's leases say: each is begun, and then handed over or dropped."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol

import structlog
from sqlalchemy.exc import SQLAlchemyError

from cuelight.runtime.cluster.membership import Membership
from cuelight.runtime.errors import ElsewhereError
from cuelight.runtime.store.database import reason_of
from cuelight.runtime.store.leases import Lease
from cuelight.runtime.tasks import Tasks

_log = structlog.get_logger()

_RETRY_SECONDS = 1


class Holder(Protocol):
    """Of a partition, or of a duty."""

    async def wind_down(self) -> None:
        """Finishes what it has begun, as far as a few seconds allow."""

    async def end(self) -> None: ...


# Takes the lease, and a function that says whether it is still good.
Begin = Callable[[Lease, Callable[[], bool]], Awaitable[Holder]]


@dataclass(slots=True)
class _Tenure:
    lease: Lease
    # Set while it takes requests.
    holder: Holder | None = None
    leave: asyncio.Event = field(default_factory=asyncio.Event)
    lost: asyncio.Event = field(default_factory=asyncio.Event)


class Tenures:
    def __init__(self, membership: Membership, begin: Begin, tasks: Tasks) -> None:
        self._membership, self._begin, self._tasks = membership, begin, tasks
        self._tenures: dict[str, _Tenure] = {}

    def __len__(self) -> int:
        return len(self._tenures)

    @property
    def holders(self) -> list[Holder]:
        return [each.holder for each in self._tenures.values() if each.holder]

    def find(self, name: str) -> Holder | None:
        tenure = self._tenures.get(name)
        return tenure.holder if tenure and self._membership.holds(tenure.lease) else None

    def require(self, name: str) -> Holder:
        if (holder := self.find(name)) is None:
            raise ElsewhereError(name)
        return holder

    def follow(self, *, is_leaving: bool) -> None:
        standing, holds = self._membership.standing, self._membership.holds
        for lease in standing.held:
            if lease.name not in self._tenures and holds(lease) and not is_leaving:
                self._tenures[lease.name] = _Tenure(lease)
                self._tasks.start(self._hold(self._tenures[lease.name]))
        for tenure in self._tenures.values():
            if not holds(tenure.lease):
                tenure.lost.set()
            if is_leaving or tenure.lost.is_set() or tenure.lease in standing.surplus:
                tenure.leave.set()

    async def _hold(self, tenure: _Tenure) -> None:
        lease = tenure.lease
        try:
            holder = await self._begin(lease, lambda: self._membership.holds(lease))
            try:
                _log.info("lease taken", lease=lease.name, epoch=lease.epoch)
                tenure.holder = holder
                await tenure.leave.wait()
                tenure.holder = None
                await _unless(tenure.lost, holder.wind_down)
            finally:
                await holder.end()
            _log.info(
                "lease lost" if tenure.lost.is_set() else "lease handed over", lease=lease.name
            )
        except SQLAlchemyError as error:
            _log.warning("a lease could not be used", lease=lease.name, reason=reason_of(error))
            await asyncio.sleep(_RETRY_SECONDS)
        finally:
            self._membership.give_up(lease)
            del self._tenures[lease.name]


async def _unless(lost: asyncio.Event, work: Callable[[], Awaitable[None]]) -> None:
    if lost.is_set():
        return
    working, losing = asyncio.ensure_future(work()), asyncio.create_task(lost.wait())
    try:
        await asyncio.wait([working, losing], return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        losing.cancel()
