"""Time-weighted means of attributes, worked out at each of their reports."""

from collections import Counter
from collections.abc import Collection
from math import fsum

from cuelight.engine.model.durations import Millis
from cuelight.engine.model.instants import Instant
from cuelight.engine.model.scalars import tidy
from cuelight.engine.rules.keys import attribute_in, span_of
from cuelight.engine.rules.scope import Key, StateChange
from cuelight.engine.site.state.devices import DeviceStates
from cuelight.engine.site.state.journal import Journal
from cuelight.engine.site.state.memory import Average, without

# Closer samples are merged, which bounds what is stored. Only the span's oldest edge is blurred.
_MOST_SAMPLES = 200


class Averages:
    """The means that a site's scenes read, kept among its values under keys of their own."""

    def __init__(self, journal: Journal, devices: DeviceStates) -> None:
        self._journal, self._devices = journal, devices
        # For each device, how many scenes read each of its means.
        self.wanted: dict[str, Counter[str]] = {}
        self._unread: set[Key] = set()

    def add(self, key: Key, long_held: Collection[Key]) -> None:
        self.wanted.setdefault(key[0], Counter())[key[1]] += 1
        memory, attribute, span = self._devices.peek(key[0]), attribute_in(key), span_of(key)
        if memory and key[1] in memory.averages:
            self._show(key, memory.averages[key[1]], StateChange())
        elif (key[0], attribute) in self._devices.values:
            if (key[0], attribute) in long_held:
                self._take(key, self._journal.now - span, StateChange())
            self._take(key, self._journal.now, StateChange())

    def remove(self, key: Key) -> None:
        self.wanted[key[0]][key[1]] -= 1
        self._unread.add(key)

    def sweep(self) -> None:
        """Drops unread means. That waits, since a scene's next version may take one over."""
        while self._unread:
            device_id, name = key = self._unread.pop()
            if not (readers := self.wanted[device_id])[name]:
                del readers[name]
                self._show(key, None, StateChange())
                if self._devices.peek(device_id):
                    memory = self._devices.memory(device_id)
                    memory.averages = without(memory.averages, name)
            if not readers:
                del self.wanted[device_id]

    def follow(self, device_id: str, attributes: Collection[str], change: StateChange) -> None:
        """These have been reported, changed or not, or have turned unknown."""
        for name in self.wanted.get(device_id, ()):
            if attribute_in((device_id, name)) in attributes:
                self._take((device_id, name), self._journal.now, change)

    def rewind(self) -> StateChange:
        """Follows a corrected clock. A mean over a false stretch of time begins anew."""
        change, now = StateChange(), self._journal.now
        for key in ((device, name) for device, names in self.wanted.items() for name in names):
            if self._devices.peek(key[0]):
                memory = self._devices.memory(key[0])
                memory.averages = without(memory.averages, key[1])
                self._take(key, now, change)
        return change

    def _take(self, key: Key, now: Instant, change: StateChange) -> None:
        attribute, span, memory = attribute_in(key), span_of(key), self._devices.memory(key[0])
        value = self._devices.values.get((key[0], attribute))
        average = memory.averages.get(key[1])
        if not isinstance(value, int | float):
            if average and (key[0], attribute) in self._devices.before_gap:
                average.gap_since = average.gap_since or now
            else:
                memory.averages, average = without(memory.averages, key[1]), None
            self._show(key, average, change)
            return
        # The last value stands in for a short gap, or a flaky probe would never have a mean.
        if average is None or now - (average.gap_since or now) > span // 2:
            memory.averages = {**memory.averages, key[1]: (average := Average([]))}
        average.gap_since = None
        _extend(average.samples, now, value, span)
        average.mean = _mean(average.samples, now, span)
        self._show(key, average, change)

    def _show(self, key: Key, average: Average | None, change: StateChange) -> None:
        values, mean = self._devices.values, average.mean if average else None
        old = values.pop(key, None)
        self._devices.before_gap.pop(key, None)
        if average and average.gap_since and mean is not None:
            self._devices.before_gap[key], mean = mean, None
        if mean is not None:
            values[key] = tidy(mean)
        if old != mean:
            change.changed[key] = old if isinstance(old, int | float) else None
            change.certainty_changed |= old is None or mean is None


def _extend(samples: list[tuple[Instant, float]], now: Instant, value: float, span: Millis) -> None:
    if len(samples) > 1 and 0 < now - samples[-2][0] <= span // _MOST_SAMPLES:
        samples[-2:] = [(samples[-2][0], _mean(samples[-2:], now, now - samples[-2][0]) or 0)]
    if samples and samples[-1][0] == now:
        samples.pop()
    if not samples or samples[-1][1] != value:
        samples.append((now, value))
    while len(samples) > 1 and samples[1][0] <= now - span:
        del samples[0]


def _mean(samples: list[tuple[Instant, float]], now: Instant, span: Millis) -> float | None:
    if samples[0][0] > now - span:
        return None
    shares, start, value = [], now - span, samples[0][1]
    # Only the first sample can be older than the span.
    for end, following in samples[1:]:
        shares.append((end - start) / span * value)
        start, value = end, following
    shares.append((now - start) / span * value)
    # Without the rounding, a steady 253 could be found to be above 253.
    return round(fsum(shares), 9)
