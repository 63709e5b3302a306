"""Virtual attributes obey at once, yet the site takes one report at a time.

So an order queues a report, which triggers and `if` see when its turn comes. Actions cannot wait
for that: they read the site's values with all that is queued laid over them. The events that runs
emit take their turns in the same queue.
"""

from collections import ChainMap, deque
from collections.abc import Mapping
from dataclasses import dataclass

from cuelight.engine.model.devices import Device
from cuelight.engine.model.scalars import Value
from cuelight.engine.rules.causes import Cause
from cuelight.engine.rules.scope import IDLE, Idle, Key, Known, StateChange, Values
from cuelight.engine.site.state.derived.groups import Groups
from cuelight.engine.site.state.journal import Journal

# What an order does to each attribute. None is a toggle.
Effect = dict[str, Value | None]


def obey(device: Device, effect: Mapping[str, Value | None], held: Known) -> dict[str, Value]:
    """What a device that holds these values reports. A toggle of an unknown value is left out."""
    values = {}
    for name, value in effect.items():
        if (attribute := device.attribute(name)) is None:
            continue
        old = held.get((device.id, name))
        if value is None and old is not None and old is not IDLE:
            value = attribute.opposite(old)
        if (value := attribute.read(value)) is not None:
            values[name] = value
    return values


@dataclass(frozen=True, slots=True)
class VirtualReport:
    device: str
    values: dict[str, Value]
    cause: Cause | None
    # The site's number when it was queued. A `wait` that began later has seen it already.
    number: int


class VirtualReports:
    """The queue of what virtual attributes have been set to, and of emitted events."""

    def __init__(self, journal: Journal, values: Values, groups: Groups) -> None:
        self._journal, self._values, self._groups = journal, values, groups
        self.queue: deque[VirtualReport | StateChange] = deque()
        self._ahead: ChainMap[Key, Value | Idle] = ChainMap({}, values)

    @property
    def latest(self) -> Known:
        """The site's values as they will be when the queue is empty."""
        return self._ahead if self.queue else self._values

    def scratch(self) -> "VirtualReports":
        """A copy to try things on."""
        copy = VirtualReports(self._journal, self._values, self._groups)
        copy.queue += self.queue
        copy._ahead.maps[0].update(self._ahead.maps[0])
        return copy

    def put_event(self, event: StateChange) -> None:
        if not self.queue:
            self._ahead.maps[0].clear()
        self.queue.append(event)

    def put(self, device: Device, effect: Effect, cause: Cause | None) -> None:
        if not self.queue:
            self._ahead.maps[0].clear()
        values = obey(device, effect, self._ahead)
        self.queue.append(VirtualReport(device.id, values, cause, self._journal.memory.last_number))
        for name, value in values.items():
            if self._values.get((device.id, name)) is not IDLE:
                self._groups.foresee(self._ahead, (device.id, name), value)
                self._ahead[device.id, name] = value
