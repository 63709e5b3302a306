"""What waits for each site's turn."""

import asyncio
from collections import deque
from collections.abc import Iterable

from cuelight.runtime.turns import Job

# Above this, the broker is not read until half of it has been worked off.
CAPACITY = 10_000
_LONGEST_WAIT_SECONDS = 0.1


class Inbox:
    def __init__(self) -> None:
        self.size = 0
        self.room = asyncio.Event()
        self.room.set()
        self.stirred = asyncio.Event()
        # Sites that want a turn, in the order in which they will get it.
        self.ready: dict[str, None] = {}
        self._queues: dict[str, deque[Job]] = {}
        self._unhurried: list[tuple[str, Job]] = []
        self._admission: asyncio.TimerHandle | None = None

    def put_unhurried(self, site_id: str, job: Job) -> None:
        """It waits a moment for another job, so that it needs no commit of its own."""
        if self._admission is None:
            self._admission = asyncio.get_running_loop().call_later(
                _LONGEST_WAIT_SECONDS, self.admit
            )
        self._unhurried.append((site_id, job))

    def admit(self) -> None:
        """Ends that wait."""
        if self._admission is not None:
            self._admission.cancel()
            unhurried, self._unhurried, self._admission = self._unhurried, [], None
            for site_id, job in unhurried:
                self.put(site_id, job)

    def put(self, site_id: str, job: Job) -> bool:
        """Returns whether there is room for more."""
        if self._unhurried:
            self.admit()
        self.size += 1
        if queue := self._queues.get(site_id):
            queue.append(job)
        else:
            self._queues[site_id] = deque((job,))
            self.call(site_id)
        if self.size < CAPACITY:
            return True
        self.room.clear()
        return False

    def call(self, site_id: str) -> None:
        """Gives the site a turn, with or without jobs."""
        self.ready[site_id] = None
        self.stirred.set()

    def site_ids(self) -> list[str]:
        return list(self._queues)

    def waiting(self, site_id: str) -> int:
        return len(self._queues.get(site_id, ()))

    def take(self, site_id: str, most: int) -> list[Job]:
        queue = self._queues.get(site_id)
        if queue is None:
            return []
        jobs = [queue.popleft() for _ in range(min(most, len(queue)))]
        self.size -= len(jobs)
        if queue:
            self.call(site_id)
        else:
            del self._queues[site_id]
        if self.size < CAPACITY // 2:
            self.room.set()
        return jobs

    def put_back(self, site_id: str, jobs: Iterable[Job]) -> None:
        """Ahead of what has come since."""
        if returned := list(jobs):
            self._queues.setdefault(site_id, deque()).extendleft(reversed(returned))
            self.size += len(returned)
        self.call(site_id)

    def refuse_requests(self, site_id: str, error: Exception) -> None:
        """Whoever waits is told to try again. What nobody would send again is kept."""
        jobs = self.take(site_id, self.waiting(site_id))
        for job in jobs:
            if job.request is not None:
                job.request.answer(error)
        self.put_back(site_id, (job for job in jobs if not job.is_awaited))
