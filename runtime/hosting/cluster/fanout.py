"""A site's news, from the worker that hosts it to the nodes at which somebody follows it.

A node keeps telling the worker what it watches, so an unwatched site costs nothing. News goes once
through Redis, or else to each node through RabbitMQ. It may be lost: events are read from the
ledger, which each renewal of a watch has looked at again.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec import MsgspecError, Struct, structs
from msgspec.json import decode, encode

from cuelight.engine.site import Changes
from cuelight.runtime.base.errors import RefusalError
from cuelight.runtime.batching.turns import Observer
from cuelight.runtime.events.streams import News, Streams, news_of
from cuelight.runtime.hosting.cluster.amqp.rpc import Rpc
from cuelight.runtime.hosting.cluster.redis import RedisClient
from cuelight.runtime.hosting.hosts import Host

WATCH, NEWS = "watch", "news"
RENEWAL_SECONDS = 2
_WATCH_SECONDS = 5 * RENEWAL_SECONDS
_GATHERING_SECONDS = 0.01


class _Subscription(Struct):
    address: str
    has_redis: bool
    # These sites are all in one partition.
    sites: list[str]


class NewsSubscriber:
    """Keeps asking the workers for the news of the sites that are followed at this node."""

    def __init__(
        self, rpc: Rpc, redis: RedisClient, streams: Streams, lease_for: Callable[[str], str]
    ) -> None:
        self._rpc, self._redis, self._streams = rpc, redis, streams
        self._lease_for = lease_for

    async def watch(self, site_ids: list[str]) -> None:
        """If their worker is away for long, a later renewal reaches it."""
        watch = _Subscription(self._rpc.address or "", self._redis.is_listening, site_ids)
        with suppress(RefusalError):
            lease = self._lease_for(site_ids[0])
            self.take(await self._rpc.call(lease, WATCH, encode(watch), is_repeatable=True))

    async def run(self) -> None:
        renewals: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._redis.listen(self.take))
            while True:
                await asyncio.sleep(RENEWAL_SECONDS)
                by_lease: dict[str, list[str]] = {}
                for site_id in self._streams.followed:
                    by_lease.setdefault(self._lease_for(site_id), []).append(site_id)
                for lease, site_ids in by_lease.items():
                    if lease not in renewals or renewals[lease].done():
                        renewals[lease] = tasks.create_task(self.watch(site_ids))

    def take(self, payload: bytes) -> None:
        with suppress(MsgspecError):
            for news in decode(payload, type=list[News]):
                self._streams.publish(news)

    async def serve(self, payload: bytes, _: asyncio.Event) -> bytes:
        self.take(payload)
        return b""


class NewsPublisher(Observer):
    """Sends the news of this worker's sites to the nodes that have asked for it."""

    def __init__(self, rpc: Rpc, redis: RedisClient, host_of: Callable[[str], Host]) -> None:
        self._rpc, self._redis, self._host_of = rpc, redis, host_of
        # By site and address: until when, and whether it listens to Redis.
        self._watches: dict[str, dict[str, tuple[float, bool]]] = {}
        self._unsent: dict[str, News] = {}
        self._wakeup = asyncio.Event()

    async def serve(self, payload: bytes, _: asyncio.Event) -> bytes:
        watch = decode(payload, type=_Subscription)
        existing = self._host_of(watch.sites[0]).batches.cache.site_ids
        for site_id in watch.sites:
            terms = time.monotonic() + _WATCH_SECONDS, watch.has_redis
            self._watches.setdefault(site_id, {})[watch.address] = terms
        return encode(
            [News(name, has_events=True, is_over=name not in existing) for name in watch.sites]
        )

    def on_changes(self, site_id: str, changes: Changes) -> None:
        if site_id in self._watches:
            self._note(news_of(site_id, changes))

    def on_removal(self, site_id: str) -> None:
        if site_id in self._watches:
            self._note(News(site_id, is_over=True))

    async def run(self) -> None:
        while await self._wakeup.wait():
            self._wakeup.clear()
            unsent, self._unsent = list(self._unsent.values()), {}
            watchers = [(news, self._watchers_of(news.site)) for news in unsent]
            for_redis = [news for news, own in watchers if any(own.values())]
            is_told = bool(for_redis) and await self._redis.broadcast(encode(for_redis))
            by_address: dict[str, list[News]] = {}
            for news, own in watchers:
                for address in (a for a, has_redis in own.items() if not (has_redis and is_told)):
                    by_address.setdefault(address, []).append(news)
            for address, direct in by_address.items():
                self._rpc.cast(address, NEWS, encode(direct))
            await asyncio.sleep(_GATHERING_SECONDS)

    def _note(self, news: News) -> None:
        if earlier := self._unsent.get(news.site):
            news = structs.replace(
                news,
                states=earlier.states | news.states,
                skips=earlier.skips | news.skips,
                has_events=earlier.has_events or news.has_events,
                is_changed=earlier.is_changed or news.is_changed,
                is_over=earlier.is_over or news.is_over,
            )
        self._unsent[news.site] = news
        self._wakeup.set()

    def _watchers_of(self, site_id: str) -> dict[str, bool]:
        now, own = time.monotonic(), self._watches.pop(site_id, {})
        if lasting := {address: terms for address, terms in own.items() if terms[0] > now}:
            self._watches[site_id] = lasting
        return {address: has_redis for address, (_, has_redis) in lasting.items()}
