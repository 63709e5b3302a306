"""Limits on how often something may happen, over a span that slides."""

from collections import deque

from cuelight.engine.model.durations import Millis
from cuelight.engine.model.instants import CLOCK_SLACK, Instant


class Rates:
    """They are kept in memory, so a restart forgets them. So does a clock that goes back."""

    def __init__(self) -> None:
        self._times: dict[str, deque[Instant]] = {}

    async def admit(self, name: str, most: int, span: Millis, now: Instant) -> bool:
        """Counts it, unless it is one too many."""
        times = self._times.setdefault(name, deque(maxlen=most))
        while times and times[-1] > now + CLOCK_SLACK:
            times.pop()
        if len(times) == most and times[0] > now - span:
            return False
        times.append(now)
        return True

    async def forget(self, name: str) -> None:
        self._times.pop(name, None)
