"""`{device, attribute, unchanged_for}`: a known value has not changed for so long."""

from cuelight.engine.checks.places import Place
from cuelight.engine.language.base import CONDITIONS, AnyCondition, Condition, For, Updates
from cuelight.engine.language.conditions.subject import OfDevice
from cuelight.engine.language.sentences import SUBJECT
from cuelight.engine.model.durations import Span, show_duration
from cuelight.engine.model.scalars import Flag
from cuelight.engine.rules.nodes import Changed, Hold, Node, Steady


@CONDITIONS.kind("unchanged_for")
class Unchanged(Condition, OfDevice):
    """A value that has stayed as it is, however often it was reported."""

    sentence = SUBJECT + " has not changed for {unchanged_for:duration}"
    unchanged_for: Span
    if_unknown: Flag | None = None
    hold: For = None
    clear: AnyCondition | None = None

    def check(self, place: Place) -> Updates:
        place.at(held=True).check_attribute(*self.key)
        return {}

    def words(self) -> str:
        length = show_duration(self.unchanged_for)
        return f"{self.device} {self.attribute} has not changed for {length}"

    def lower(self, slot: str) -> Node:
        steady = Steady(self, Changed(self, self.key), self.if_unknown, is_awaited=False)
        return Hold(self, f"{slot}same", steady, self.unchanged_for, f"{slot}same?")
