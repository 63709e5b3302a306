"""A leaf's operators: a rule that rule-engine parses, and a closure compiled from its tree.

Nearly every report is compared with something, and rule-engine takes ten times as long to walk
the tree as the closure does. A property test holds the two to the same answers.
"""

import math
import operator
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any
from weakref import WeakValueDictionary

from cuelight.engine.model.scalars import EXACT, Value
from cuelight.engine.rules.scope import Truth
from cuelight.engine.rules.shapes import parse_shape

_SIGNS = {
    "is": "==",
    "is_not": "!=",
    "in": "in",
    "above": ">",
    "at_least": ">=",
    "below": "<",
    "at_most": "<=",
}
_OUTWARD = {"above": -1, "at_least": -1, "below": 1, "at_most": 1}
_ORDERS = {"gt": operator.gt, "ge": operator.ge, "lt": operator.lt, "le": operator.le}

Span = tuple[float, float]
ANYWHERE: Span = -math.inf, math.inf

# Unknown where rule-engine would raise: a run on an earlier version of a scene may test an
# attribute whose type has changed since.
_Closure = Callable[[Any], Truth]


class Operators:
    __slots__ = ("__weakref__", "_closure", "operands", "shape", "span")

    def __init__(self, given: Mapping[str, Any], margin: float) -> None:
        """The bounds are moved out by `margin`."""
        self.shape = " and ".join(f"value {_SIGNS[name]} _{name}" for name in given)
        self.operands = {
            f"_{name}": _exact(operand) + _OUTWARD[name] * _exact(margin)
            if name in _OUTWARD
            else operand
            for name, operand in given.items()
        }
        self._closure: _Closure | None = None
        bounds = [float(self.operands[f"_{name}"]) for name in given if name in _OUTWARD]
        # A number that moves without touching this span cannot change the answer.
        self.span = ANYWHERE
        if len(bounds) == len(given) and max(map(abs, bounds)) < EXACT:
            self.span = min(bounds), max(bounds)

    def admit(self, value: Value) -> Truth:
        if self._closure is None:
            self._closure = _compile(parse_shape(self.shape).statement.expression, self.operands)
        return self._closure(Decimal(repr(value)) if type(value) is float else _exact(value))


_in_use: WeakValueDictionary[str, Operators] = WeakValueDictionary()


def operators_of(given: Mapping[str, Any], margin: float) -> Operators:
    """Leaves that say the same share one. They are told by their text, as `1 == True`."""
    text = repr((given, margin))
    return _in_use.get(text) or _in_use.setdefault(text, Operators(given, margin))


def _exact(value: Any) -> Any:
    """As rule-engine reads it: a number is the decimal that it prints as."""
    if isinstance(value, tuple):
        return tuple(map(_exact, value))
    return Decimal(repr(value)) if type(value) in (int, float) else value


def _compile(tree: Any, operands: Mapping[str, Any]) -> _Closure:
    if container := getattr(tree, "container", None):
        members = _exact(operands[container.name])
        return lambda value: value in members
    if tree.type == "and":
        left, right = _compile(tree.left, operands), _compile(tree.right, operands)
        return lambda value: left(value) and right(value)
    operand = _exact(operands[tree.right.name])
    kind = type(operand)
    if tree.type == "eq":
        return lambda value: type(value) is kind and value == operand
    if tree.type == "ne":
        return lambda value: type(value) is not kind or value != operand
    in_order = _ORDERS[tree.type]
    return lambda value: in_order(value, operand) if type(value) is kind else None
