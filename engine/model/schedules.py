"""The triggers that fire at instants: `at`, `every` and `cron`."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from cuelight.engine.model.base import Model
from cuelight.engine.model.durations import MINUTE, Duration, Millis, show_duration
from cuelight.engine.model.instants import DateTime
from cuelight.engine.model.limits import SHORTEST_INTERVAL
from cuelight.engine.model.scalars import Id, Whole
from cuelight.engine.model.times import CronLine, Dates, Days, Grace, TimeOrDate

DEFAULT_GRACE = 5 * MINUTE


def _long_enough(length: Millis) -> Millis:
    if length < SHORTEST_INTERVAL:
        raise ValueError(f"under the limit of {show_duration(SHORTEST_INTERVAL)} for an interval.")
    return length


def _once_or_more(count: int) -> int:
    if count < 1:
        raise ValueError("must be 1 or more. Leave it out for no end.")
    return count


class At(Model):
    id: Id | None = None
    at: TimeOrDate
    days: Days = ()
    dates: Dates | None = None
    grace: Grace = DEFAULT_GRACE

    @model_validator(mode="after")
    def _a_date_stands_alone(self) -> Self:
        if isinstance(self.at, datetime) and (self.days or self.dates):
            raise ValueError("`days` and `dates` belong to a time of day. A date fires once.")
        return self


class Every(Model):
    id: Id | None = None
    every: Annotated[Duration, AfterValidator(_long_enough)]
    count: Annotated[Whole, AfterValidator(_once_or_more)] | None = None
    starting: DateTime | None = None
    grace: Grace = DEFAULT_GRACE


class Cron(Model):
    id: Id | None = None
    cron: CronLine
    grace: Grace = DEFAULT_GRACE


Schedule = At | Every | Cron


def date_of(trigger: object) -> datetime | None:
    """The date and time of a trigger that fires once."""
    return trigger.at if isinstance(trigger, At) and isinstance(trigger.at, datetime) else None
