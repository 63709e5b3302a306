"""What a site notes about an attribute only while some expression asks for it.

`commanded` is what the device was last told, as long as nothing speaks against that. A command
that fails gives way to the one before it, and a change by hand puts an end to all of them. Once
the answer is overdue, any later report that differs is believed.

`last_changed` begins with the time of the last report, which is the latest that it can have been.
"""

from collections import Counter
from collections.abc import Container, Iterable, Mapping

from msgspec import structs

from cuelight.engine.model.devices import Attribute, Device
from cuelight.engine.model.instants import Instant
from cuelight.engine.model.limits import MAX_RECALLED_COMMANDS
from cuelight.engine.model.scalars import Value
from cuelight.engine.rules.references import Commanded, Recalled
from cuelight.engine.rules.scope import IDLE, Key
from cuelight.engine.site.state.devices import DeviceStates
from cuelight.engine.site.state.journal import Journal
from cuelight.engine.site.state.memory import Told, without
from cuelight.engine.site.state.virtual import obey


class Recollections:
    """Keeps the `told` and the `dates` of devices' memories."""

    def __init__(self, journal: Journal, devices: DeviceStates) -> None:
        self._journal, self._devices = journal, devices
        # How many scenes read the commanded value of each key.
        self.wanted: Counter[Key] = Counter()
        self._unread: set[Key] = set()

    def add(self, references: Iterable[Recalled]) -> None:
        for each in references:
            self._readers(each)[each.key] += 1
            memory, name = self._devices.peek(each.key[0]), each.key[1]
            is_new = memory and name in memory.values and name not in memory.dates
            if is_new and not isinstance(each, Commanded):
                memory = self._devices.memory(each.key[0])
                memory.dates = {**memory.dates, name: memory.values[name][1]}

    def remove(self, references: Iterable[Recalled]) -> None:
        for each in references:
            self._readers(each)[each.key] -= 1
            self._unread.add(each.key)

    def sweep(self) -> None:
        """Drops what nobody reads. That waits, since a scene's next version may take it over."""
        while self._unread:
            if not self.wanted[key := self._unread.pop()]:
                del self.wanted[key]
                self._keep(key, ())
            if not self._devices.dated[key]:
                del self._devices.dated[key]
                if (memory := self._devices.peek(key[0])) and key[1] in memory.dates:
                    self._devices.memory(key[0]).dates = without(memory.dates, key[1])

    def commanded(self, device: Device, name: str) -> Value | None:
        """None where the reported value is the best that is known."""
        memory, attribute = self._devices.peek(device.id), device.attribute(name)
        if not (memory and attribute and name in memory.told):
            return None
        last, now = memory.told[name][-1], self._journal.now
        reported, reported_at = memory.values.get(name, (None, 0))
        if last.value is None or last.is_pending or reported is None or reported_at <= last.at:
            return last.value
        awaited = (e.value for e in memory.expected if e.attribute == name and e.until >= now)
        is_awaited = any(_may_be(each, last.value, attribute) for each in awaited)
        return last.value if is_awaited or attribute.agrees(last.value, reported) else None

    def outcome(
        self, device: Device, effect: Mapping[str, Value | None], supposed: Mapping[str, Value]
    ) -> dict[str, Value | None]:
        """What an order makes of the commanded values that are read. `supposed` lies over them."""
        asked = {n: value for n, value in effect.items() if (device.id, n) in self.wanted}
        held = {}
        for name in asked:
            reported = self._devices.values.get((device.id, name))
            known = supposed.get(name), self.commanded(device, name), reported
            held[device.id, name] = next((each for each in known if each is not None), IDLE)
        return dict.fromkeys(asked) | obey(device, asked, held)

    def note_sent(
        self, device: Device, effect: Mapping[str, Value | None], command: int, at: Instant
    ) -> None:
        for name, value in self.outcome(device, effect, {}).items():
            orders = *self._orders(key := (device.id, name)), Told(command, value, at)
            self._keep(key, orders[-MAX_RECALLED_COMMANDS:])

    def note_result(self, device_id: str, command: int, *, ok: bool) -> None:
        memory = self._devices.peek(device_id)
        for name, orders in memory.told.items() if memory else ():
            for index in (i for i, each in enumerate(orders) if each.command == command):
                kept = (structs.replace(orders[index], is_pending=False),) if ok else orders[:index]
                self._keep((device_id, name), kept + orders[index + 1 :])

    def note_report(
        self, device_id: str, values: Mapping[str, Value | None], answers: Container[Key]
    ) -> None:
        """Is called before the values are stored. A change that answers no command is by hand."""
        memory = self._devices.peek(device_id)
        # A device that comes back says how it has woken up, and then gets the commands it missed.
        for name, orders in memory.told.items() if memory and memory.back_at is None else ():
            value, key = values.get(name), (device_id, name)
            usual = None, self._devices.values.get(key, value), *(each.value for each in orders)
            if value not in usual and key not in answers:
                self._keep(key, ())

    def _readers(self, reference: Recalled) -> Counter[Key]:
        return self.wanted if isinstance(reference, Commanded) else self._devices.dated

    def _orders(self, key: Key) -> tuple[Told, ...]:
        memory = self._devices.peek(key[0])
        return memory.told.get(key[1], ()) if memory else ()

    def _keep(self, key: Key, orders: tuple[Told, ...]) -> None:
        if orders != self._orders(key):
            memory = self._devices.memory(key[0])
            memory.told = (
                {**memory.told, key[1]: orders} if orders else without(memory.told, key[1])
            )


def _may_be(expected: Value | None, value: Value, attribute: Attribute) -> bool:
    """None is expected of a toggle, and of a number that some other order affects."""
    return attribute.type != "number" if expected is None else expected == value
