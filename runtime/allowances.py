"""The limit on the rate of requests.

Each client has a bucket that holds a minute's requests and refills evenly. That takes two numbers
a client, where `Rates` keeps an instant for each request. The limit protects this process, so each
node of a cluster counts for itself, and no request waits for Redis.
"""

from collections import OrderedDict
from math import ceil

from cuelight.engine.model.durations import MINUTE, SECOND
from cuelight.engine.model.instants import Instant
from cuelight.engine.model.words import count
from cuelight.runtime.errors import TooOftenError

# Past it, the client that has been silent for longest is forgotten, which only ever forgives.
MOST_CLIENTS = 10_000


class Allowances:
    def __init__(self, a_minute: int, whose: str) -> None:
        self._a_minute = a_minute
        self._refusal = f"This is over the limit of {count(a_minute, 'request')} a minute {whose}."
        # What each has used, and when. A request uses MINUTE, so that no refill is a fraction.
        self._used: OrderedDict[int, tuple[int, Instant]] = OrderedDict()

    def spend(self, client: str, now: Instant) -> None:
        """Raises TooOftenError. A request that is refused does not count."""
        # The client chooses its name, which may be long, and may be a secret.
        name = hash(client)
        used, then = self._used.pop(name, (0, now))
        used = max(0, used - max(0, now - then) * self._a_minute)
        excess = used + MINUTE - MINUTE * self._a_minute
        self._used[name] = (used if excess > 0 else used + MINUTE), now
        if len(self._used) > MOST_CLIENTS:
            self._used.popitem(last=False)
        if excess > 0:
            raise TooOftenError(self._refusal, ceil(excess / self._a_minute / SECOND))
