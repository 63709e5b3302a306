"""Sums, means, extremes and counts over a tag, kept up as each device reports.

The sum is exact, so it does not drift, and a site that was loaded again finds the same.
"""

import math
import operator
from bisect import bisect_left, insort
from collections.abc import Callable, Collection, MutableMapping
from dataclasses import dataclass, field
from decimal import Context, Decimal
from functools import reduce
from typing import Any, NamedTuple, cast

from cuelight.engine.model.scalars import Value, tidy
from cuelight.engine.model.spelling import composed
from cuelight.engine.rules.references import Total
from cuelight.engine.rules.scope import IDLE, Idle, Key, StateChange, Values

# Digits for all of the largest float and the smallest together.
_EXACT = Context(prec=700)
# With more new numbers than this, it is cheaper to begin anew.
_FEW = 16
_TESTS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
_TESTS |= {">": operator.gt, ">=": operator.ge}


class _Numbers(NamedTuple):
    """The known ones. None is changed in place, since queued virtual values have their own."""

    total: Decimal
    size: int
    # Only for the least or the most.
    ordered: list[float] | None

    def swapped(self, old: float | None, new: float | None) -> "_Numbers":
        total, size, ordered = self.total, self.size, self.ordered and self.ordered.copy()
        if old is not None:
            total, size = _EXACT.subtract(total, Decimal(repr(old))), size - 1
            if ordered:
                del ordered[min(bisect_left(ordered, old), len(ordered) - 1)]
        if new is not None:
            total, size = _EXACT.add(total, Decimal(repr(new))), size + 1
            if ordered is not None:
                insort(ordered := ordered or [], new)
        return _Numbers(total, size, ordered)


@dataclass(slots=True)
class RunningTotal:
    """One total over a tag, which follows each change without reading the other devices."""

    reference: Total
    readers: int = 0
    # What each device with the tag adds. None is unknown.
    _members: dict[str, float | None] = field(default_factory=dict)
    _numbers: _Numbers | None = None

    def recount(
        self,
        device_ids: Collection[str],
        has: Callable[[str, str], bool],
        values: Values,
        change: StateChange,
    ) -> None:
        """`has` says whether a device has a tag."""
        total, members = self.reference, self._members
        numbers = None if len(device_ids) > _FEW else self._numbers
        for name in device_ids:
            old = members.pop(name, None)
            if has(total.tag, name):
                members[name] = self._number(values.get((name, total.attribute)))
            if numbers and old != members.get(name):
                numbers = numbers.swapped(old, members.get(name))
        self._numbers = numbers = numbers or self._anew()
        before, result = values.pop(total.key, None), self._result(numbers)
        if result is not None:
            values[total.key] = result
        if before != result and before is not IDLE:
            change.changed.setdefault(total.key, before)

    def foresee(self, ahead: MutableMapping[Key, Value | Idle], key: Key, value: Value) -> None:
        """Its numbers lie among the values that are ahead, and go when those do."""
        if key[0] in self._members:
            own, laid = (self.reference.key[0], "numbers"), cast("dict[Key, Any]", ahead)
            old, new = self._number(ahead.get(key)), self._number(value)
            laid[own] = numbers = (laid.get(own) or self._numbers or self._anew()).swapped(old, new)
            laid[self.reference.key] = self._result(numbers)

    def _anew(self) -> _Numbers:
        known = [each for each in self._members.values() if each is not None]
        total = reduce(_EXACT.add, map(Decimal, map(repr, known)), Decimal(0))
        is_extreme = self.reference.function in ("min", "max")
        return _Numbers(total, len(known), sorted(known) if is_extreme else None)

    def _number(self, value: Value | Idle | None) -> float | None:
        total = self.reference
        if not total.attribute:
            return 1
        if value is None or value is IDLE:
            return None
        if total.function != "count":
            return None if isinstance(value, str | bool) else value
        if total.test is None:
            return int(value is not False)
        test, operand = total.test
        given = composed(value) if isinstance(value, str) else value
        return int(
            isinstance(given, str) == isinstance(operand, str) and _TESTS[test](given, operand)
        )

    def _result(self, numbers: _Numbers) -> Value | None:
        function = self.reference.function
        if not numbers.size:
            return 0 if function == "count" else None
        if numbers.ordered:
            return numbers.ordered[0 if function == "min" else -1]
        result = float(_EXACT.divide(numbers.total, numbers.size if function == "mean" else 1))
        return tidy(result) if math.isfinite(result) else None
