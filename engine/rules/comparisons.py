"""A leaf's operators, as one function of a value.

They mean what they do in an expression: a number is the decimal that it prints as, and `true` is
not `1`. A property test holds them and rule-engine to the same answers.
"""

import math
import operator
from collections.abc import Mapping
from decimal import Decimal
from typing import Any
from weakref import WeakValueDictionary

from cuelight.engine.model.scalars import EXACT, Value
from cuelight.engine.rules.scope import Truth

# For each bound: its test, and the direction in which a margin moves it.
BOUNDS = {
    "above": (operator.gt, -1),
    "at_least": (operator.ge, -1),
    "below": (operator.lt, 1),
    "at_most": (operator.le, 1),
}

Range = tuple[float, float]
ANYWHERE: Range = -math.inf, math.inf


class Operators:
    """The operators of one leaf, with its bounds moved out by `margin`."""

    __slots__ = ("__weakref__", "_needs_decimals", "equals", "operands", "range", "threshold")

    def __init__(self, given: Mapping[str, Any], margin: float) -> None:
        exact = {name: _decimal(operand) for name, operand in given.items()}
        for name in (bounds := [name for name in given if name in BOUNDS]):
            exact[name] += BOUNDS[name][1] * _decimal(margin)
        floats = {name: _float(operand) for name, operand in exact.items()}
        # Floats are in the same order as what they print as, and much quicker to compare.
        self._needs_decimals = _decimal(tuple(floats.values())) != tuple(exact.values())
        self.operands = exact if self._needs_decimals else floats
        self.equals: Value | None = given.get("is")
        self.threshold: int | float | None = given[bounds[0]] if bounds else None
        # A number that moves without touching this range cannot change the answer.
        self.range, lines = ANYWHERE, [float(exact[name]) for name in bounds]
        if lines and len(lines) == len(given) and max(map(abs, lines)) < EXACT:
            self.range = min(lines), max(lines)

    def admit(self, value: Value) -> Truth:
        """Unknown if a bound meets no number, as when an attribute's type has been edited."""
        given, is_boolean = _decimal(value) if self._needs_decimals else value, type(value) is bool
        for name, operand in self.operands.items():
            if name in BOUNDS:
                if is_boolean or isinstance(value, str):
                    return None
                passes = BOUNDS[name][0](given, operand)
            elif name == "in":
                passes = given in operand
            else:
                passes = (given == operand and is_boolean is (type(operand) is bool)) is (
                    name == "is"
                )
            if not passes:
                return False
        return True


_in_use: WeakValueDictionary[str, Operators] = WeakValueDictionary()


def operators_of(given: Mapping[str, Any], margin: float) -> Operators:
    """Leaves that say the same share one. They are told by their text, as `1 == True`."""
    text = repr((given, margin))
    return _in_use.get(text) or _in_use.setdefault(text, Operators(given, margin))


def _decimal(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_decimal, value))
    return Decimal(repr(value)) if type(value) in (int, float) else value


def _float(value: Any) -> Any:
    """One that is too large to be told from its neighbours becomes a number that equals none."""
    if isinstance(value, tuple):
        return tuple(map(_float, value))
    return (float(value) if abs(value) < EXACT else math.nan) if type(value) is Decimal else value
