"""Conditions and actions as a person reads them."""

from collections.abc import Mapping
from typing import Any, assert_never

from cuelight.engine.model.conditions import (
    AllOf,
    AnyOf,
    Change,
    DeviceTest,
    Event,
    ExpressionTest,
    Not,
    Trigger,
)
from cuelight.engine.model.durations import show_duration
from cuelight.engine.model.scalars import show

_OPERATORS = {"is": "", "is_not": "not ", "in": "", "at_least": "at least ", "at_most": "at most "}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def pairs(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {show(value)}" for name, value in values.items())


def _either(values: object) -> str:
    return " or ".join(map(show, values)) if isinstance(values, tuple) else show(values)


def describe(trigger: Trigger) -> str:
    match trigger:
        case Event():
            return f"event {trigger.event}" + (
                f" with {pairs(trigger.match)}" if trigger.match else ""
            )
        case Change():
            text = f"{trigger.device} {trigger.attribute} changes"
            text += f" from {_either(trigger.from_)}" if trigger.from_ else ""
            return text + (f" to {_either(trigger.to)}" if trigger.to else "")
        case DeviceTest():
            tests = trigger.operators().items()
            text = f"{trigger.device} {trigger.attribute} is " + " and ".join(
                _OPERATORS.get(operator, f"{operator} ") + _either(value)
                for operator, value in tests
            )
        case ExpressionTest():
            text = trigger.expr
        case AllOf() | AnyOf():
            joint = " and " if isinstance(trigger, AllOf) else " or "
            text = f"({joint.join(map(describe, trigger.parts))})"
        case Not():
            text = f"not ({describe(trigger.part)})"
        case _:
            assert_never(trigger)
    return f"{text} for {show_duration(trigger.hold)}" if trigger.hold else text


def describe_action(action: Mapping[str, Any]) -> str:
    """An action with its values resolved, as a run records it."""
    rest = {key: value for key, value in action.items() if key != "device"}
    if "set" in rest:
        text = f"set {pairs(rest['set'])}"
    elif "command" in rest:
        text = rest["command"] + (f" with {pairs(rest['with'])}" if rest.get("with") else "")
    else:
        text = " ".join(
            f"{key} {pairs(value) if isinstance(value, dict) else show(value)}"
            for key, value in rest.items()
        )
    return ": ".join(filter(None, (action.get("device"), text)))
