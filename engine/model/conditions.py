"""Conditions and triggers."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from cuelight.engine.model.base import Kinds, Listed, Many, Model, OneOrMore
from cuelight.engine.model.durations import DAY, Duration, Span
from cuelight.engine.model.faults import Path
from cuelight.engine.model.limits import MAX_DEVICES, MAX_FORECAST_DAYS, SHORTEST_FORECAST
from cuelight.engine.model.scalars import (
    ANY_CASE,
    Data,
    DeviceId,
    Flag,
    Id,
    Number,
    Scalar,
    Text,
    Whole,
)
from cuelight.engine.model.schedules import At, Cron, Every
from cuelight.engine.model.sites import Latitude, Longitude, require_both
from cuelight.engine.model.times import Dates, Days, Time
from cuelight.engine.model.weather import CONDITION, FieldName

OPERATORS = ("is", "is_not", "in", "above", "at_least", "below", "at_most")


class Comparison(Model):
    """The operators of a leaf, all of which a value must pass."""

    is_: Scalar | None = Field(None, alias="is")
    is_not: Scalar | None = None
    in_: Listed[Scalar] | None = Field(None, alias="in")
    above: Number | None = None
    at_least: Number | None = None
    below: Number | None = None
    at_most: Number | None = None
    hysteresis: Number | None = None
    if_unknown: Flag | None = None
    hold: Duration | None = Field(None, alias="for")
    clear: "Condition | None" = None

    @model_validator(mode="after")
    def _has_an_operator(self) -> Self:
        if not self.operators():
            raise ValueError(f"a test needs an operator: {', '.join(OPERATORS)}.")
        return self

    def operators(self) -> dict[str, Scalar | tuple[Scalar, ...]]:
        given = self.is_, self.is_not, self.in_, self.above, self.at_least, self.below, self.at_most
        return {op: value for op, value in zip(OPERATORS, given, strict=True) if value is not None}


class _OfDevice(Model):
    id: Id | None = None
    device: DeviceId
    attribute: Id


class DeviceTest(Comparison, _OfDevice):
    average: Span | None = None


class Count(Model):
    is_: Whole | None = Field(default=None, alias="is")
    above: Whole | None = None
    at_least: Whole | None = None
    below: Whole | None = None
    at_most: Whole | None = None

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if not self.as_data():
            raise ValueError("a count needs an operator, as in {at_least: 3}.")
        if self.bounds()[0] > self.bounds()[1]:
            raise ValueError("no count passes all of these operators.")
        return self

    def bounds(self) -> tuple[int, int]:
        """The fewest and the most that pass."""
        lows = 0, self.is_, self.at_least, None if self.above is None else self.above + 1
        highs = MAX_DEVICES, self.is_, self.at_most, None if self.below is None else self.below - 1
        return max(n for n in lows if n is not None), min(n for n in highs if n is not None)


class _OfGroup(Model):
    id: Id | None = None
    tag: Id
    attribute: Id


class GroupTest(Comparison, _OfGroup):
    # Left out, any one member will do.
    count: Count | None = None


class _OfSun(Model):
    id: Id | None = None
    sun: Annotated[Literal["elevation"], ANY_CASE]


class SunTest(Comparison, _OfSun):
    pass


class _OfWeather(Model):
    id: Id | None = None
    weather: FieldName
    next: Span | None = None
    take: Annotated[Literal["min", "max", "sum"], ANY_CASE] | None = None
    latitude: Latitude | None = None
    longitude: Longitude | None = None


class WeatherTest(Comparison, _OfWeather):
    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        require_both(self.latitude, self.longitude)
        if self.take and not self.next:
            raise ValueError("`take` belongs to a forecast. Add `next`, as in next: 12h.")
        if self.take and self.weather == CONDITION:
            raise ValueError("`take` is for numbers. A condition holds if it does in some hour.")
        if self.next and not self.take and self.weather not in (CONDITION, "precipitation"):
            raise ValueError(f"a forecast of {self.weather} needs `take`: min, max or sum.")
        if self.next and self.next < SHORTEST_FORECAST:
            raise ValueError("a forecast goes by the hour. Give `next` a unit, as in next: 12h.")
        if self.next and self.next > MAX_FORECAST_DAYS * DAY:
            raise ValueError(
                f"`next` is over the limit of {MAX_FORECAST_DAYS} days for a forecast."
            )
        return self


class Window(Model):
    id: Id | None = None
    after: Time | None = None
    before: Time | None = None
    days: Days = ()
    dates: Dates | None = None
    if_unknown: Flag | None = None
    hold: Duration | None = Field(None, alias="for")
    clear: "Condition | None" = None

    @model_validator(mode="after")
    def _says_when(self) -> Self:
        if not (self.after or self.before or self.days or self.dates):
            raise ValueError("a window needs `after`, `before`, `days` or `dates`.")
        if self.before and not (self.after or self.before.event or self.before.offset):
            raise ValueError('no time is before "00:00". For the end of the day, write "24:00".')
        return self


class ExpressionTest(Model):
    id: Id | None = None
    expr: Text
    if_unknown: Flag | None = None
    hold: Duration | None = Field(None, alias="for")
    clear: "Condition | None" = None


class AllOf(Model):
    id: Id | None = None
    parts: "Many[Condition]" = Field(alias="all")
    hold: Duration | None = Field(None, alias="for")
    clear: "Condition | None" = None


class AnyOf(Model):
    id: Id | None = None
    parts: "Many[Condition]" = Field(alias="any")
    hold: Duration | None = Field(None, alias="for")
    clear: "Condition | None" = None


class Not(Model):
    id: Id | None = None
    part: "Condition" = Field(alias="not")
    hold: Duration | None = Field(None, alias="for")
    clear: "Condition | None" = None


class Change(_OfDevice):
    """Any change of a known value, or any report of a momentary one."""

    from_: OneOrMore[Scalar] | None = Field(None, alias="from")
    to: OneOrMore[Scalar] | None = None


class Event(Model):
    id: Id | None = None
    event: Id
    match: dict[str, Data] = {}


_TESTS: dict[str, type[Model]] = {"all": AllOf, "any": AnyOf, "not": Not, "expr": ExpressionTest}
_TESTS |= {"sun": SunTest, "weather": WeatherTest, "tag": GroupTest}
_TESTS |= dict.fromkeys(OPERATORS, DeviceTest)
_TESTS |= dict.fromkeys(("after", "before", "days", "dates"), Window)
_SCHEDULES: dict[str, type[Model]] = {"at": At, "every": Every, "cron": Cron}

Test = (
    DeviceTest | GroupTest | WeatherTest | SunTest | Window | ExpressionTest | AllOf | AnyOf | Not
)

Condition = Annotated[
    Test,
    Kinds(
        "condition",
        "{device, attribute, is: …}, or a mapping with after, before, days, dates, sun, "
        "weather, tag, expr, "
        "all, any or not",
        _TESTS | {"device": DeviceTest, "attribute": DeviceTest},
    ),
]
Trigger = Annotated[
    Test | Change | Event | At | Every | Cron,
    Kinds(
        "trigger",
        "{device, attribute, …}, any other condition, or a mapping with at, every, cron or event",
        _SCHEDULES
        | _TESTS
        | {"event": Event, "from": Change, "to": Change}
        | dict.fromkeys(("for", "hysteresis", "if_unknown"), DeviceTest)
        | {"device": Change, "attribute": Change},
    ),
]


def parts_of(trigger: Trigger) -> Iterator[tuple[Path, Condition]]:
    """The conditions directly inside this one, each with its path from it."""
    match trigger:
        case AllOf() | AnyOf():
            key = "all" if isinstance(trigger, AllOf) else "any"
            yield from (((key, index), part) for index, part in enumerate(trigger.parts))
        case Not():
            yield ("not",), trigger.part
