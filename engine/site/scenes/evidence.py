"""Reading a condition aloud: each test with its value, its age and its result. Nothing changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from msgspec import UNSET, structs

from cuelight.engine.model.durations import SECOND
from cuelight.engine.model.instants import show_instant
from cuelight.engine.model.limits import MAX_KEPT_TESTS, MAX_NAMED_DEVICES
from cuelight.engine.program.tested import Tested, TestsRead, abridged
from cuelight.engine.rules import nodes
from cuelight.engine.rules.keys import attribute_in, bound_key
from cuelight.engine.rules.measures import is_weather, measure_of
from cuelight.engine.rules.references import ClockUse, DeviceReference, LastChanged, Now, Reference
from cuelight.engine.rules.scope import Key, Scope, Truth
from cuelight.engine.rules.timed import dial_of
from cuelight.engine.site.scenes.versions import Watch
from cuelight.engine.site.scenes.weather import SiteWeather
from cuelight.engine.site.state.site_state import SiteState


@dataclass(slots=True)
class Evidence:
    """Says what a site's conditions read."""

    state: SiteState
    weather: SiteWeather

    def to_keep(self, watches: Sequence[Watch], path: str, scope: Scope) -> TestsRead:
        """For a run's record: tests that must all be true, cut to the limits."""
        tests = self.of_all(watches, path, scope)
        kept, _ = _cut(tests, MAX_KEPT_TESTS)
        return TestsRead(scope.clock.now, kept, len(tests) - len(kept))

    def of_all(self, watches: Sequence[Watch], path: str, scope: Scope) -> list[Tested]:
        tests, stored = [], self.state.devices.values
        for index, watch in enumerate(watches):
            own = structs.replace(scope, marks=watch.marks_for(scope.values, stored))
            tests.append(self.of(watch.rule, f"{path}/{index}", own))
        # The first that is not true ends the asking.
        first = next((each for each in tests if not each.result), None)
        for each in [first] if first else tests:
            each.decided = True
        return tests

    def of(self, node: nodes.Node, path: str, scope: Scope) -> Tested:
        if isinstance(node, nodes.Hold | nodes.Latch):
            tested = self.of(node.part, path, scope)
            if isinstance(node, nodes.Latch):
                tested.clear = self.of(node.clear, f"{path}/clear", scope)
            else:
                mark = scope.marks.get(node.slot)
                inner = None if tested.result is UNSET else tested.result
                due_at = None if mark is None or mark == nodes.RIPE else show_instant(mark)
                tested.hold = {"inner_result": inner, "due_at": due_at}
                if node.formula:
                    self._expression(tested, node.formula, scope)
            tested.result = node.truth(scope)
            return tested
        tested = Tested(path, node.source.describe(), node.truth(scope))
        match node:
            case nodes.Junction():
                path += "/any" if node.deciding else "/all"
                tested.parts = [self.of(p, f"{path}/{i}", scope) for i, p in enumerate(node.parts)]
                for part in tested.parts:
                    part.decided = part.result is tested.result or UNSET
            case nodes.Negation():
                tested.parts = [self.of(node.part, f"{path}/not", scope)]
                tested.parts[0].decided = True
            case nodes.GroupCount():
                self._count(tested, node, scope)
            case nodes.Evaluate():
                self._expression(tested, node, scope)
            case _:
                self._leaf(tested, node, scope)
                for formula in node.formulas():
                    self._expression(tested, formula, scope)
        return tested

    def _leaf(self, tested: Tested, node: nodes.Node, scope: Scope) -> None:
        clock = scope.clock
        if isinstance(node, nodes.Hysteresis):
            tested.latched = node.slot in scope.marks
        if keys := node.own_keys():
            self._read(tested, keys[0], scope)
        elif isinstance(node, nodes.During):
            tested.value = clock.calendar.local(clock.now).isoformat(timespec="seconds")
        elif isinstance(dial := dial_of(node), nodes.Elevation) and clock.calendar.sun:
            tested.value = round(clock.calendar.sun.angle(dial.key[1], clock.now), 2)

    def _read(self, tested: Tested, key: Key, scope: Scope) -> Tested:
        tested.value, name, now = scope.value(key), attribute_in(key), scope.clock.now
        if is_weather(key):
            tested.weather, hours = name, measure_of(key[1]).hours
            if reading := self.weather.reading_for(key[0]):
                tested.age_ms = max(0, now - reading.fetched_at)
                series = hours and reading.forecast(name, hours, self.weather.memory.as_of)
                tested.forecast = series or UNSET
            return tested
        tested.device, tested.attribute, devices = key[0], name, self.state.devices
        if scope.values.get(key) != devices.values.get(key):
            # An action has set it, and its report is still queued.
            tested.age_ms = 0
        elif (memory := devices.peek(key[0])) and (last := memory.values.get(name)):
            tested.age_ms = max(0, now - last[1])
            tested.last_value = last[0] if tested.value is None else UNSET
        return tested

    def _expression(self, tested: Tested, node: nodes.Evaluate, scope: Scope) -> None:
        references, ages = node.expression.references.values(), tested.ages_ms or {}
        read = {r.text: _shown(r, scope) for r in references if not isinstance(r, ClockUse)}
        tested.values = (tested.values or {}) | read
        for each in references:
            if type(each) is DeviceReference:
                age = self._read(Tested(), bound_key(each.key, scope.partners), scope).age_ms
                if age is not UNSET:
                    ages[each.text] = age
        tested.ages_ms = ages or UNSET

    def _count(self, tested: Tested, node: nodes.GroupCount, scope: Scope) -> None:
        groups, attribute = self.state.groups, node.test.key[1]
        passing, unknown = (int(scope.value(key) or 0) for key in node.own_keys())
        failing = len(groups.members(node.tag)) - passing - unknown
        fewest, most = node.bounds or (1, passing + unknown)
        truth: Truth
        if passing + unknown < fewest or (passing + unknown <= most and passing == fewest == 0):
            truth, total = False, failing
        elif passing > most or (fewest <= passing and passing + unknown <= most):
            truth, total = True, passing
        else:
            truth, total = None, unknown
        found = islice(groups.giving(node, truth, scope.values), min(total, MAX_NAMED_DEVICES))
        tested.devices = [self._read(Tested(result=truth), (n, attribute), scope) for n in found]
        tested.passing, tested.unknown = passing, unknown
        tested.omitted = total - len(tested.devices) or UNSET


def _shown(reference: Reference, scope: Scope) -> Any:
    value = reference.lookup(scope)
    is_time = value is not None and isinstance(reference, Now | LastChanged)
    return show_instant(round(value * SECOND)) if is_time else value


def _cut(tests: list[Tested], room: int) -> tuple[list[Tested], int]:
    """Those that fit, and the room that is left. The deciding ones have the first pick."""
    kept = set[int]()
    for tested in sorted(tests, key=lambda each: not each.decided) if tests[1:] else tests:
        if room <= 0:
            break
        kept.add(id(tested))
        room -= 1 + len(tested.devices or ())
        _shorten(tested)
        if parts := tested.parts:
            tested.parts, room = _cut(parts, room)
            tested.omitted = len(parts) - len(tested.parts) or UNSET
        if tested.clear:
            clear, room = _cut([tested.clear], room)
            tested.clear = clear[0] if clear else UNSET
    return [each for each in tests if id(each) in kept], room


def _shorten(tested: Tested) -> None:
    tested.text = abridged(tested.text)
    if tested.values:
        tested.values = {name: abridged(value) for name, value in tested.values.items()}
    for each in tested.devices or (tested,):
        each.value, each.last_value = abridged(each.value), abridged(each.last_value)
