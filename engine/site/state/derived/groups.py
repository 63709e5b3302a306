"""Which devices have a tag, in the order of their creation, and how many of them pass a test."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field
from itertools import count, takewhile
from typing import cast

from cuelight.engine.model.devices import Device
from cuelight.engine.model.members import Fleet, Members
from cuelight.engine.model.scalars import Value
from cuelight.engine.rules.nodes import GroupCount
from cuelight.engine.rules.references import Total
from cuelight.engine.rules.scope import IDLE, Idle, Key, Known, StateChange, Truth, Values
from cuelight.engine.site.state.derived.totals import RunningTotal


@dataclass(slots=True)
class _Tally:
    node: GroupCount
    readers: int = 0
    truths: dict[str, Truth] = field(default_factory=dict)
    totals: Counter[Truth] = field(default_factory=Counter)


def _truth(node: GroupCount, value: Value | Idle | None) -> Truth:
    return None if value is None or value is IDLE else node.test.passes(value)


def _filing(node: GroupCount | Total) -> tuple[str, str, tuple[Key, ...]]:
    """Its attribute, its name, and the keys of its results."""
    if isinstance(node, Total):
        return node.attribute, node.key[0], (node.key,)
    return node.test.key[1], node.name, node.own_keys()


class Groups:
    """A site's tags and their counts. Nothing is stored: it follows from devices and values."""

    def __init__(self, devices: Mapping[str, Device], values: Values) -> None:
        self.devices, self._values, self._numbers = devices, values, count(1)
        self._order: dict[str, int] = {}
        self._groups = Members(devices.values())
        self._members: dict[str, list[str]] = {}
        # The counts are filed by attribute, and then by name.
        self.counts: dict[str, dict[str, _Tally | RunningTotal]] = {}

    def order(self, device_id: str) -> int:
        if device_id not in self._order:
            self._order |= {n: next(self._numbers) for n in self.devices if n not in self._order}
        return self._order[device_id]

    def members(self, tag: str) -> list[str]:
        if tag not in self._members:
            self._members[tag] = [device.id for device in self._groups.of(Fleet(tag=tag))]
        return self._members[tag]

    def giving(self, node: GroupCount, truth: Truth, values: Known) -> Iterator[str]:
        """The members whose test has this result, among these values."""
        attribute, members = node.test.key[1], self.members(node.tag)
        if values is not self._values:
            return (n for n in members if _truth(node, values.get((n, attribute))) is truth)
        truths = cast(_Tally, self.counts[attribute][node.name]).truths
        return (name for name in members if truths.get(name) is truth)

    def coupled_to(self, device: Device) -> list[Device]:
        return self._groups.coupled_to(device)

    def has(self, tag: str, device_id: str | None) -> bool:
        return (device := self.devices.get(device_id or "")) is not None and tag in device.tags

    def place_after(self, tag: str, device_id: str) -> int:
        """Among the members, whether or not it is still one."""
        return bisect_right(self.members(tag), self.order(device_id), key=self.order)

    def last_before(self, device_id: str, but: Collection[str]) -> str | None:
        earlier = takewhile(lambda name: name != device_id, self.devices)
        return next((name for name in reversed(list(earlier)) if name not in but), None)

    def add(self, node: GroupCount | Total) -> None:
        attribute, name, _ = _filing(node)
        counts = self.counts.setdefault(attribute, {})
        if name not in counts:
            counts[name] = RunningTotal(node) if isinstance(node, Total) else _Tally(node)
            self._recount(counts[name], self.members(node.tag), StateChange())
        counts[name].readers += 1

    def remove(self, node: GroupCount | Total) -> None:
        attribute, name, keys = _filing(node)
        counts = self.counts[attribute]
        counts[name].readers -= 1
        if not counts[name].readers:
            del counts[name]
            for key in keys:
                self._values.pop(key, None)
        if not counts:
            del self.counts[attribute]

    def follow(self, change: StateChange) -> None:
        """Adds the counts that have changed to the moment."""
        for device_id, attribute in list(change.changed):
            for each in self.counts.get(attribute, {}).values():
                self._recount(each, (device_id,), change)

    def foresee(self, ahead: MutableMapping[Key, Value | Idle], key: Key, value: Value) -> None:
        """Brings the counts among these values up to one that is about to be added to them."""
        for each in self.counts.get(key[1], {}).values():
            if isinstance(each, RunningTotal):
                each.foresee(ahead, key, value)
            elif key[0] in each.truths:
                old, new = _truth(each.node, ahead.get(key)), _truth(each.node, value)
                for total, counted in zip(each.node.own_keys(), (True, None), strict=True):
                    ahead[total] = cast(int, ahead[total]) + (new is counted) - (old is counted)

    def redefine(self, device_ids: Collection[str], change: StateChange) -> None:
        """Follows devices that have been added, edited or removed."""
        if device_ids:
            self._groups = Members(self.devices.values())
            self._members.clear()
        for device_id in (name for name in device_ids if name not in self.devices):
            self._order.pop(device_id, None)
        for each in (each for counts in self.counts.values() for each in counts.values()):
            self._recount(each, device_ids, change)

    def _recount(
        self, tally: _Tally | RunningTotal, device_ids: Collection[str], change: StateChange
    ) -> None:
        if isinstance(tally, RunningTotal):
            tally.recount(device_ids, self.has, self._values, change)
            return
        tag, attribute, totals = tally.node.tag, tally.node.test.key[1], tally.totals
        for device_id in device_ids:
            if device_id in tally.truths:
                totals[tally.truths.pop(device_id)] -= 1
            if self.has(tag, device_id):
                truth = _truth(tally.node, self._values.get((device_id, attribute)))
                tally.truths[device_id] = truth
                totals[truth] += 1
        for key, total in zip(tally.node.own_keys(), (totals[True], totals[None]), strict=True):
            if (old := self._values.get(key)) != total and old is not IDLE:
                change.changed.setdefault(key, old)
                self._values[key] = total
