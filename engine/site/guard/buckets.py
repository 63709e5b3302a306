"""The loop guard's token buckets, and which of them a start draws on.

A scene's own buckets cannot see a storm, in which every device of a group answers by commanding
the whole group: each start is the first of its member, yet the commands grow by the square. So a
group has buckets too, shared by all the starts that echo back into it.
"""

from collections.abc import Iterable
from typing import NamedTuple

from cuelight.engine.model.durations import SECOND, Millis
from cuelight.engine.model.instants import Instant
from cuelight.engine.model.limits import MAX_ECHOED_COMMANDS
from cuelight.engine.model.scalars import short_key
from cuelight.engine.program.instructions import Write
from cuelight.engine.rules.causes import scenes_on
from cuelight.engine.rules.scope import Firing
from cuelight.engine.site.limits import GuardLimits
from cuelight.engine.site.state.derived.groups import Groups
from cuelight.engine.site.state.memory import GuardMemory, StartRequest
from cuelight.engine.wording.phrases import Phrase
from cuelight.engine.wording.runs import Detail

# What is no lap of a loop gets so many times the allowance, so that it can follow a hand on a dial.
_FROM_OUTSIDE = 10


class GuardBucket(NamedTuple):
    """A token bucket. Its level is stored apart, as the time when it is full again."""

    name: str
    burst: int
    # The time in which it gains a token.
    interval: Millis
    # Whether what draws on it has come round in a loop.
    is_for_laps: bool = False

    def next_token_at(self, memory: GuardMemory) -> Instant:
        return memory.buckets.get(self.name, 0) - self.interval * (self.burst - 1)

    def take(self, memory: GuardMemory, now: Instant) -> None:
        full_at = max(memory.buckets.get(self.name, 0), now) + self.interval
        memory.buckets[self.name] = min(full_at, now + self.interval * self.burst)

    def in_words(self) -> Phrase:
        return Detail.start_limit(burst=self.burst, rate=f"{SECOND / max(self.interval, 1):.3g}")


class GuardBuckets:
    """Chooses the buckets that a start draws on."""

    def __init__(self, limits: GuardLimits, groups: Groups) -> None:
        self._least_burst, self._groups = limits.same_laps, groups
        interval, burst = SECOND / limits.rate, limits.burst * _FROM_OUTSIDE
        self.laps = GuardBucket("laps", limits.burst, round(interval), is_for_laps=True)
        self.changes = GuardBucket("changes", burst, round(interval))
        self.presses = GuardBucket("presses", burst, round(interval / _FROM_OUTSIDE))

    def of_scene(self, start: StartRequest) -> GuardBucket:
        if start.is_lap:
            return self.laps
        return self.presses if start.is_single else self.changes

    def of_groups(
        self, orders: Iterable[Write], scene_id: str | None, trigger: Firing
    ) -> list[GuardBucket]:
        """For the groups to which a device's answer, or one of their own reports, is passed on."""
        laps = trigger.cause.laps if trigger.cause else {}
        buckets = []
        for order in orders:
            if order.tag:
                name, size = order.tag, len(self._groups.members(order.tag))
                is_member = self._groups.has(order.tag, trigger.device)
            else:
                name, size = short_key("/".join(order.devices)), len(order.devices)
                is_member = trigger.device in order.devices
            is_echo = is_member or scene_id in scenes_on(laps)
            if size > 1 and (is_echo or trigger.cause):
                own = self.laps if is_echo and trigger.cause else self.changes
                burst = max(self._least_burst, MAX_ECHOED_COMMANDS // size)
                buckets.append(own._replace(name=f"{own.name}#{name}", burst=burst))
        return buckets
