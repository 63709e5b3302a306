"""The sites that are in memory, and when each is next due.

A site is loaded when something arrives for it, or when one of its timers enters the loaded
slices, and is let go when it has been idle. Loading happens beside the batch loop, so a large
site holds up no other. Only the batch loop calls the coroutines here, between its batches, so no
stored timer is read while a change to it is still uncommitted.
"""

import asyncio
from heapq import heappop, heappush

import structlog

from cuelight.engine.model.durations import MINUTE
from cuelight.engine.model.instants import NEVER, Instant
from cuelight.engine.schedule.slices import horizon
from cuelight.engine.site.site import Site
from cuelight.runtime.errors import UnavailableError
from cuelight.runtime.inbox import Inbox
from cuelight.runtime.store.database import Database
from cuelight.runtime.store.loading import load_site, load_timers, sites_with_timers

_log = structlog.get_logger()

IDLE_LIFE = 15 * MINUTE
_RELOAD_SECONDS = 5
# Fewer than the database has readers, so that requests are answered while sites load.
_LOADS_AT_ONCE = 2


class Residents:
    def __init__(self, database: Database, inbox: Inbox, site_ids: set[str]) -> None:
        self._database, self._inbox = database, inbox
        # Every site that exists.
        self.site_ids = site_ids
        self.loaded: dict[str, Site] = {}
        self.horizon: Instant = 0
        self._used_at: dict[str, Instant] = {}
        self._loading: dict[str, asyncio.Task[None]] = {}
        self._load_slots = asyncio.Semaphore(_LOADS_AT_ONCE)
        self._arrivals: dict[str, Site] = {}
        self._alarms: list[tuple[Instant, str]] = []
        self._alarm_at: dict[str, Instant] = {}

    @property
    def next_alarm_at(self) -> Instant:
        return self._alarms[0][0] if self._alarms else NEVER

    def is_away(self, site_id: str) -> bool:
        """Whether it exists and has to be loaded first. It is called for a turn when it is."""
        if site_id in self.loaded or site_id not in self.site_ids:
            return False
        if site_id not in self._loading:
            self._loading[site_id] = asyncio.create_task(self._load(site_id))
        return True

    async def prepare(self, now: Instant) -> None:
        """Loads timers as far as the next slice, and calls the sites that are due."""
        if horizon(now) > self.horizon:
            await self._advance(horizon(now))
            self._evict_idle(now)
        for site_id, site in list(self._arrivals.items()):
            if site.timers.loaded_until < self.horizon:
                await self._top_up(site_id, site)
            del self._arrivals[site_id], self._loading[site_id]
            self.loaded[site_id] = site
            self._inbox.call(site_id)
        while self.next_alarm_at <= now:
            due_at, site_id = heappop(self._alarms)
            if self._alarm_at.get(site_id) == due_at:
                del self._alarm_at[site_id]
                self._inbox.call(site_id)

    def keep(self, site_id: str, site: Site | None, now: Instant, *, timers_held: bool) -> None:
        """After a turn is stored. None is a site that does not exist, or does so no longer."""
        if site is None:
            self.site_ids.discard(site_id)
            self.evict(site_id)
            return
        self.site_ids.add(site_id)
        self.loaded[site_id], self._used_at[site_id] = site, now
        if timers_held:
            return
        if site.timers.next_due_at <= site.journal.now:
            self._inbox.call(site_id)
        else:
            self._set_alarm(site_id, site)

    def evict(self, site_id: str) -> None:
        self.loaded.pop(site_id, None)
        self._used_at.pop(site_id, None)

    async def close(self) -> None:
        for task in self._loading.values():
            task.cancel()
        await asyncio.gather(*self._loading.values(), return_exceptions=True)

    def _set_alarm(self, site_id: str, site: Site) -> None:
        due_at = site.timers.next_due_at
        if due_at < self._alarm_at.get(site_id, NEVER):
            self._alarm_at[site_id] = due_at
            heappush(self._alarms, (due_at, site_id))

    async def _advance(self, end: Instant) -> None:
        start = self.horizon
        if self.loaded:
            timers = await self._database.read(lambda session: load_timers(session, start, end))
            for site_id, site in self.loaded.items():
                site.timers.load(timers.get(site_id, ()), end)
            due = set(timers)
        else:
            due = await self._database.read(lambda session: sites_with_timers(session, end))
        self.horizon = end
        for site_id in due:
            self._inbox.call(site_id)

    async def _top_up(self, site_id: str, site: Site) -> None:
        start, end = site.timers.loaded_until, self.horizon
        timers = await self._database.read(lambda s: load_timers(s, start, end, site_id))
        site.timers.load(timers[site_id], end)

    def _evict_idle(self, now: Instant) -> None:
        for site_id, used_at in list(self._used_at.items()):
            busy = site_id in self._inbox.ready or self.loaded[site_id].timers.first()
            if used_at < now - IDLE_LIFE and not busy:
                self.evict(site_id)

    async def _load(self, site_id: str) -> None:
        while site_id not in self._arrivals:
            try:
                async with self._load_slots:
                    self._arrivals[site_id] = await self._database.read(
                        lambda session: load_site(session, site_id, self.horizon)
                    )
            except Exception:
                _log.exception("a site could not be loaded", site=site_id)
                error = UnavailableError("site_unavailable", "The site could not be loaded.")
                self._inbox.refuse_requests(site_id, error)
                await asyncio.sleep(_RELOAD_SECONDS)
        self._inbox.stirred.set()
