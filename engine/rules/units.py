"""Which of an expression's numbers are times, and which are durations.

Both are plain seconds, a time since 1970. So they pass through variables and devices unharmed, and
no change of the clocks bends their arithmetic. Their units serve to refuse what makes no sense, and
to show them in a message.
"""

from collections.abc import Mapping
from typing import Any, Literal

from cuelight.engine.model.faults import FaultError
from cuelight.engine.rules.libraries import rule_engine
from cuelight.engine.wording.faults import Wrong

# None may be any of these, as a variable's value may.
Unit = Literal["time", "duration", "bare"] | None

# The functions whose result has the unit of their arguments.
_KEEPING = ("abs", "min", "max", "mean", "random")
_SIDES = ("left", "right", "condition", "case_true", "case_false", "container", "member")


def unit_of(node: Any, symbols: Mapping[str, Unit]) -> Unit:
    """Raises FaultError."""
    ast = rule_engine.ast
    inner = node.value if isinstance(node, ast.ArrayExpression) else getattr(node, "arguments", ())
    sides = (getattr(node, side) for side in _SIDES if hasattr(node, side))
    units = [unit_of(each, symbols) for each in (*inner, *sides)]
    match node:
        case ast.SymbolExpression():
            return symbols.get(node.name)
        case ast.FloatExpression():
            return "bare"
        case ast.AddExpression():
            return _sum(*units)
        case ast.SubtractExpression():
            return _difference(*units)
        case ast.ArithmeticExpression():
            left, right = units
            if node.type == "mul":
                return "duration" if units.count("duration") == 1 else None
            is_a_ratio = node.type == "tdiv" and right == "duration"
            return "duration" if left == "duration" and not is_a_ratio else None
        case ast.ComparisonExpression() if "time" in units and {"duration", "bare"} & {*units}:
            raise FaultError(Wrong.time_not_comparable())
        case ast.FunctionCallExpression():
            return _of_call(getattr(node.function, "name", ""), units)
        case ast.TernaryExpression():
            return _common(units[1:])
        case ast.ArrayExpression() | ast.CoalesceExpression() | ast.UnaryExpression():
            return _common(units)
    return None


def _common(units: list[Unit]) -> Unit:
    others = set(units) - {"bare"}
    return others.pop() if len(others) == 1 else None


def _sum(left: Unit, right: Unit) -> Unit:
    if left == right == "time":
        raise FaultError(Wrong.times_added())
    return "time" if "time" in (left, right) else _common([left, right])


def _difference(left: Unit, right: Unit) -> Unit:
    if right != "time":
        return right and _sum(left, right)
    if left == "duration":
        raise FaultError(Wrong.time_not_comparable())
    return "duration"


def _of_call(name: str, units: list[Unit]) -> Unit:
    if name in ("text", "join") and "time" in units:
        raise FaultError(Wrong.time_as_text())
    if name in _KEEPING:
        return _common(units)
    return "time" if name == "time" else "duration" if name == "duration" else None
