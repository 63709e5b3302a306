"""`at`: a time of day, or one date and time. An expression may give either."""

import re
from dataclasses import replace
from datetime import datetime
from typing import Self

from pydantic import model_validator

from cuelight.engine.checks.formulas import check_formula
from cuelight.engine.checks.places import Place
from cuelight.engine.checks.types import TEXT
from cuelight.engine.language.base import TRIGGERS, Updates
from cuelight.engine.language.sentences import DAYS
from cuelight.engine.language.triggers.schedule import DEFAULT_GRACE, ScheduleTrigger
from cuelight.engine.model.durations import show_duration
from cuelight.engine.model.faults import FaultError
from cuelight.engine.model.times import Dates, Days, Grace, Offset
from cuelight.engine.model.words import describe_days, describe_moment
from cuelight.engine.rules.nodes import Node, Scheduled
from cuelight.engine.rules.operands import Computed, Moment
from cuelight.engine.schedule.occurrences import Daily, Held, Once
from cuelight.engine.wording.faults import Wrong

# As in `devices.phone.alarm - 30m`.
_MOVED = re.compile(r"[-+] *[0-9.]+[hms]")


@TRIGGERS.kind("at")
class At(ScheduleTrigger):
    """A time on some days, or a moment that comes once."""

    sentence = "it is[ {offset:offset}] {at:moment}" + DAYS
    at: Moment
    offset: Offset = 0
    days: Days = ()
    dates: Dates | None = None
    grace: Grace = DEFAULT_GRACE

    @model_validator(mode="after")
    def _a_date_stands_alone(self) -> Self:
        if self.date and (self.days or self.dates):
            raise FaultError(Wrong.days_with_date())
        return self

    @property
    def date(self) -> datetime | None:
        return self.at if isinstance(self.at, datetime) else None

    def check(self, place: Place) -> Updates:
        place.scene.local_time |= not (self.date and self.date.tzinfo)
        place.check_times(self.days, at=self.at)
        if not isinstance(self.at, Computed):
            if self.offset:
                place.fault(Wrong.offset_needs_expression(), "offset")
            return {}
        faults = place.scene.faults
        before = len(faults)
        check_formula(self.at, TEXT, place.at("at"))
        if len(faults) > before and _MOVED.search(self.at.expr):
            faults[-1] = replace(faults[-1], phrase=Wrong.at_takes_offset())
        return {}

    def words(self) -> str:
        if self.date:
            return f"once, at {describe_moment(self.date)}"
        time = self.at.words() if isinstance(self.at, Computed) else self.at
        side = "before" if self.offset < 0 else "after"
        lead = f"{show_duration(abs(self.offset))} {side}" if self.offset else "at"
        return " ".join(
            [f"{lead} {time}", *(describe_days(self.days, self.dates) or ["every day"])]
        )

    def lower(self, slot: str) -> Node:
        if isinstance(self.at, Computed):
            held = Held(self.days, self.dates, self.offset)
            return Scheduled(self, held, self.grace, self._formula(self.at))
        if isinstance(self.at, datetime):
            return Scheduled(self, Once(self.at), self.grace)
        return Scheduled(self, Daily(self.at, self.days, self.dates), self.grace)
