"""A condition and a trigger that the pages have never heard of."""

from cuelight.engine.language.base import (
    CONDITIONS,
    TRIGGERS,
    AnyCondition,
    Condition,
    For,
    Trigger,
)
from cuelight.engine.rules.comparisons import operators_of
from cuelight.engine.rules.nodes import Compare, Posted


@CONDITIONS.kind("feels")
class Feels(Condition):
    sentence = "{feels:device} feels like {like:value}"
    feels: str
    attribute: str
    like: int
    hold: For = None
    clear: AnyCondition | None = None

    def check(self, place):
        place.check_attribute(self.feels, self.attribute)
        return {}

    def words(self):
        return f"{self.feels} feels so"

    def lower(self, slot):
        return Compare(self, (self.feels, self.attribute), operators_of({"is": self.like}, 0), None)


@TRIGGERS.kind("knock")
class Knock(Trigger):
    sentence = "somebody knocks at {device:device}[ {knock} times]"
    knock: int
    device: str

    def check(self, place):
        return {}

    def words(self):
        return "a knock"

    def lower(self, slot):
        return Posted(self, "knock", {}, {})
