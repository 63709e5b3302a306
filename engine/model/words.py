"""Conditions and actions as a person reads them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, assert_never

from cronsim import CronSim

from cuelight.engine.model.conditions import (
    AllOf,
    AnyOf,
    Change,
    Comparison,
    DeviceTest,
    Event,
    ExpressionTest,
    GroupTest,
    Not,
    SunTest,
    Trigger,
    WeatherTest,
    Window,
)
from cuelight.engine.model.durations import show_duration
from cuelight.engine.model.scalars import show
from cuelight.engine.model.schedules import At, Cron, Every, Schedule
from cuelight.engine.model.weather import CONDITION

_OPERATORS = {"is": "", "is_not": "not ", "in": "", "at_least": "at least ", "at_most": "at most "}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def pairs(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {show(value)}" for name, value in values.items())


def _either(values: object) -> str:
    return " or ".join(map(show, values)) if isinstance(values, tuple) else show(values)


def _passes(leaf: Comparison) -> str:
    tests = leaf.operators().items()
    return " and ".join(_OPERATORS.get(op, f"{op} ") + _either(value) for op, value in tests)


def _days(source: At | Window) -> list[str]:
    words = [f"on {', '.join(source.days)}"] if source.days else []
    return words + ([f"from {source.dates.first} to {source.dates.last}"] if source.dates else [])


def describe_moment(moment: datetime) -> str:
    return moment.isoformat(" ", "seconds" if moment.second else "minutes")


def _schedule(schedule: Schedule) -> str:
    match schedule:
        case At(at=datetime() as moment):
            return f"once, at {describe_moment(moment)}"
        case At():
            return " ".join([f"at {schedule.at}", *(_days(schedule) or ["every day"])])
        case Every():
            text = f"every {show_duration(schedule.every)}"
            text += f", {count(schedule.count, 'time')}" if schedule.count else ""
            start = schedule.starting
            return text + (f", starting at {describe_moment(start)}" if start else "")
        case Cron():
            text = CronSim(schedule.cron, datetime.min).explain()
            return text[0].lower() + text[1:]


def _window(window: Window) -> str:
    ends = {"after": window.after, "before": window.before}
    hours = " and ".join(f"{word} {time}" for word, time in ends.items() if time)
    return " ".join([f"it is {hours or 'any time'}", *_days(window)])


def _weather(leaf: WeatherTest) -> str:
    place = "" if leaf.latitude is None else f" at {leaf.latitude}, {leaf.longitude}"
    if not leaf.next:
        return f"the weather's {leaf.weather}{place} is {_passes(leaf)}"
    span = f"the next {show_duration(leaf.next)}{place}"
    if leaf.weather == CONDITION:
        return f"some hour of {span} is {_passes(leaf)}"
    which = {"min": "lowest", "max": "highest"}.get(leaf.take or "", "total")
    return f"the {which} {leaf.weather} of {span} is {_passes(leaf)}"


def describe_triggers(triggers: tuple[Trigger, ...]) -> str:
    words = (describe(t) if isinstance(t, Schedule) else f"when {describe(t)}" for t in triggers)
    return " or ".join(words) or "by hand"


def describe(trigger: Trigger) -> str:
    match trigger:
        case At() | Every() | Cron():
            return _schedule(trigger)
        case Event():
            return f"event {trigger.event}" + (
                f" with {pairs(trigger.match)}" if trigger.match else ""
            )
        case Change():
            text = f"{trigger.device} {trigger.attribute} changes"
            text += f" from {_either(trigger.from_)}" if trigger.from_ else ""
            return text + (f" to {_either(trigger.to)}" if trigger.to else "")
        case DeviceTest():
            mean = f", averaged over {show_duration(trigger.average)}," if trigger.average else ""
            text = f"{trigger.device} {trigger.attribute}{mean} is {_passes(trigger)}"
        case GroupTest():
            bounds = trigger.count.as_data().items() if trigger.count else [("at_least", 1)]
            many = " and ".join(f"{_OPERATORS.get(op, f'{op} ')}{n}" for op, n in bounds)
            text = f"{trigger.attribute} is {_passes(trigger)} on {many} of {trigger.tag}"
        case WeatherTest():
            text = _weather(trigger)
        case SunTest():
            text = f"the sun's elevation is {_passes(trigger)}"
        case Window():
            text = _window(trigger)
        case ExpressionTest():
            text = trigger.expr
        case AllOf() | AnyOf():
            joint = " and " if isinstance(trigger, AllOf) else " or "
            text = f"({joint.join(map(describe, trigger.parts))})"
        case Not():
            text = f"not ({describe(trigger.part)})"
        case _:
            assert_never(trigger)
    text += f" for {show_duration(trigger.hold)}" if trigger.hold else ""
    return f"{text}, until {describe(trigger.clear)}" if trigger.clear else text


def describe_action(action: Mapping[str, Any]) -> str:
    """An action with its values resolved, as a run records it."""
    rest = {key: value for key, value in action.items() if key != "device"}
    if "notify" in rest and "message" in rest:
        to = f" to {rest['to']}" if rest.get("to") else ""
        text = ": ".join(
            filter(None, (f"{rest['notify']}{to}", rest.get("title"), rest["message"]))
        )
    elif "set" in rest:
        text = f"set {pairs(rest['set'])}"
    elif "command" in rest:
        text = rest["command"] + (f" with {pairs(rest['with'])}" if rest.get("with") else "")
    else:
        text = " ".join(
            f"{key} {pairs(value) if isinstance(value, dict) else show(value)}"
            for key, value in rest.items()
        )
    return ": ".join(filter(None, (action.get("device"), text)))
