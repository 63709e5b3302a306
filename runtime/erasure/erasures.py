"""Erasures, from the request to the last byte.

One begins in a single transaction, which deletes the thing, audits the request and stores what is
left to do. The rest is done beside the batches, in steps that can each be done again. So after a
crash, whoever hosts the site next simply starts over from what was stored.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

import structlog
from sqlmodel import Session

from cuelight.connectors.waits import wait_at_most
from cuelight.engine.model.instants import Instant
from cuelight.runtime.access.accounts import Accounts
from cuelight.runtime.access.callers import Caller
from cuelight.runtime.base.errors import reason_of
from cuelight.runtime.base.tasks import Outage, retry
from cuelight.runtime.batching.loop import BatchLoop
from cuelight.runtime.batching.turns import Turn
from cuelight.runtime.editing.analyses import Analyses
from cuelight.runtime.editing.edits import Edits, Options
from cuelight.runtime.erasure import credentials, sites, users
from cuelight.runtime.erasure.devices import deliveries, present, tracing
from cuelight.runtime.erasure.devices.past import PastRecords
from cuelight.runtime.erasure.jobs import Erasure, Subject, unfinished
from cuelight.runtime.events.delivery.lanes import Lanes
from cuelight.runtime.health.announcing import Announcer
from cuelight.runtime.history.keeping import Historian
from cuelight.runtime.store.database import Database
from cuelight.runtime.store.shards import Shard
from cuelight.runtime.store.state.writes import Work

_log = structlog.get_logger()

# A request waits for so long, which proxies allow. The erasure then goes on without it.
PATIENCE_SECONDS = 25
RETRY_SECONDS = 10
# Another node may have begun one of ours just as it lost its lease.
_LOOK_SECONDS = 60

# Takes it out of all that is outside the host: caches, the weather, and a cluster's queues.
Forget = Callable[[Erasure], Awaitable[None]]


@dataclass(slots=True)
class _Underway:
    erasure: Erasure
    done: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(slots=True)
class Erasures:
    """A host's erasures. Each request returns whether its own is complete."""

    database: Database
    batches: BatchLoop
    shard: Shard
    accounts: Accounts
    edits: Edits
    analyses: Analyses
    lanes: Lanes
    historian: Historian
    announcer: Announcer
    forget: Forget
    _running: dict[str, _Underway] = field(default_factory=dict)
    _new: asyncio.Queue[_Underway] = field(default_factory=asyncio.Queue)

    async def erase_site(self, caller: Caller, site_id: str, precondition: Work | None) -> bool:
        exists, subject = site_id in self.batches.cache.site_ids, (site_id, "", 0)
        if precondition is not None:
            await self.database.read(precondition)
        if exists or not self._of(subject):
            erasure = await self.database.read(sites.plan, site_id)
            if exists:
                await sites.trim(self.database, site_id)
                now = self.batches.clock
                await self.edits.delete_site(
                    caller, site_id, None, lambda s: sites.begin(s, caller, now(), erasure)
                )
            else:
                await self.accounts.write(sites.begin, caller, erasure)
        return await self._wait_for(subject)

    async def erase_device(
        self, caller: Caller, site_id: str, device_id: str, precondition: Work | None
    ) -> bool:
        erasure, subject = Erasure(site_id), (site_id, device_id, 0)

        def store(session: Session) -> None:
            assert erasure.traces
            present.rewrite(session, site_id, erasure.traces)
            credentials.retire(session, erasure)
            erasure.begin(session, caller, self.batches.clock())

        def begin(turn: Turn) -> None:
            assert erasure.traces
            present.end_runs(turn, erasure.traces)
            turn.writes.answers.append(store)
            turn.effects.append(partial(self._reload, site_id))

        def is_there(turn: Turn) -> bool:
            return device_id in turn.require_site().definition.devices

        if not self._of(subject) or await self.batches.call(site_id, is_there, urgent=True):
            edit = partial(tracing.plan, erasure=erasure, device_id=device_id)
            options = Options(precondition=precondition, then=begin)
            # A review of health that had read the device would tell of it afterwards.
            async with self.announcer.reviewing:
                await self.edits.save(caller, site_id, edit, options)
        return await self._wait_for(subject)

    async def erase_user(self, caller: Caller, user_id: int, precondition: Work) -> bool:
        def begin(session: Session, caller: Caller, now: Instant, erasure: Erasure) -> None:
            precondition(session)
            users.begin(session, caller, now, erasure)

        if not self._of(subject := ("", "", user_id)):
            erasure = await self.database.read(users.plan, user_id)
            await self.accounts.write(begin, caller, erasure)
        return await self._wait_for(subject)

    async def resume(self) -> None:
        """Takes up the stored ones that are not running."""
        for erasure in await self.database.read(unfinished, self.shard):
            if erasure.id not in self._running:
                self._running[erasure.id] = running = _Underway(erasure)
                self._new.put_nowait(running)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._look())
            while True:
                tasks.create_task(self._see_through(await self._new.get()))

    async def _look(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            await retry(self.resume, Outage("erasures could not be read; retrying"))

    def _of(self, subject: Subject) -> list[_Underway]:
        return [each for each in self._running.values() if each.erasure.subject == subject]

    async def _wait_for(self, subject: Subject) -> bool:
        await self.resume()
        for running in self._of(subject)[-1:]:
            await wait_at_most(PATIENCE_SECONDS, running.done)
        return not self._of(subject)

    def _reload(self, site_id: str) -> None:
        self.batches.cache.evict(site_id)
        self.batches.inbox.schedule(site_id)
        self.analyses.on_removal(site_id)

    async def _see_through(self, running: _Underway) -> None:
        erasure, write = running.erasure, self.database.write
        steps = (
            self._sweep,
            self.forget,
            lambda _: write(erasure.blank),
            lambda _: self.database.wipe(),
        )
        for step in (*steps, lambda _: write(erasure.end)):
            while True:
                try:
                    await step(erasure)
                    break
                # The sites must go on, whatever keeps it from its end.
                except Exception as error:
                    _log.exception("an erasure is held up", id=erasure.id, reason=reason_of(error))
                    await asyncio.sleep(RETRY_SECONDS)
        _log.info("an erasure is complete", id=erasure.id)
        del self._running[erasure.id]
        running.done.set()

    async def _sweep(self, erasure: Erasure) -> None:
        database, site_id = self.database, erasure.site
        if erasure.traces:
            async with self.edits.locks.hold([site_id]):
                await deliveries.erase(database, self.batches, self.lanes, erasure)
            past = PastRecords(database, erasure)
            async with self.historian.pausing(site_id):
                await past.erase_history()
            await past.erase_records()
            await credentials.forget(database, erasure)
        elif erasure.is_of_a_site:
            await sites.finish(database, erasure)
        elif erasure.user:
            await users.finish(database, erasure)
