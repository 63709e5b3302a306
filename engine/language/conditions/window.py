"""`after`, `before`, `days` and `dates`: a test of the site's local time."""

from typing import Self

from pydantic import model_validator

from cuelight.engine.checks.places import Place
from cuelight.engine.language.base import CONDITIONS, AnyCondition, Condition, For, Updates
from cuelight.engine.language.sentences import DAYS
from cuelight.engine.model.faults import FaultError
from cuelight.engine.model.scalars import Flag
from cuelight.engine.model.times import Dates, Days, Time
from cuelight.engine.model.words import describe_days
from cuelight.engine.rules.nodes import During, Node
from cuelight.engine.schedule.windows import OpeningHours
from cuelight.engine.wording.faults import Wrong


@CONDITIONS.kind("after", "before", "days", "dates")
class Window(Condition):
    """The hours between two times, on some days."""

    sentence = (
        "it is [after {after} and before {before}|between {after} and midnight"
        "|between midnight and {before}|any time]" + DAYS
    )
    after: Time | None = None
    before: Time | None = None
    days: Days = ()
    dates: Dates | None = None
    if_unknown: Flag | None = None
    hold: For = None
    clear: AnyCondition | None = None

    @model_validator(mode="after")
    def _says_when(self) -> Self:
        if not (self.after or self.before or self.days or self.dates):
            raise FaultError(Wrong.empty_window())
        if self.before and not (self.after or self.before.event or self.before.offset):
            raise FaultError(Wrong.before_midnight())
        return self

    def check(self, place: Place) -> Updates:
        place.scene.local_time = True
        place.check_times(self.days, after=self.after, before=self.before)
        return {}

    def words(self) -> str:
        ends = {"after": self.after, "before": self.before}
        hours = " and ".join(f"{word} {time}" for word, time in ends.items() if time)
        return " ".join([f"it is {hours or 'any time'}", *describe_days(self.days, self.dates)])

    def lower(self, slot: str) -> Node:
        return During(self, OpeningHours(self.after, self.before, self.days, self.dates))
