"""`{tag, attribute, …}`: a test of how many of a group's devices pass."""

from typing import Self

from pydantic import Field, model_validator

from cuelight.engine.checks.places import Place
from cuelight.engine.checks.whitelist import attribute_of
from cuelight.engine.language.base import CONDITIONS, Trigger, Updates
from cuelight.engine.language.conditions.comparison import Comparison, describe_operators
from cuelight.engine.model.base import Model
from cuelight.engine.model.faults import FaultError
from cuelight.engine.model.limits import MAX_DEVICES
from cuelight.engine.model.scalars import Id, Whole
from cuelight.engine.rules.keys import group_name
from cuelight.engine.rules.nodes import GroupCount, Node
from cuelight.engine.wording.faults import Wrong


class Count(Model):
    is_: Whole | None = Field(default=None, alias="is")
    above: Whole | None = None
    at_least: Whole | None = None
    below: Whole | None = None
    at_most: Whole | None = None

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if not self.as_data():
            raise FaultError(Wrong.count_needs_operator())
        if self.bounds()[0] > self.bounds()[1]:
            raise FaultError(Wrong.count_contradicts())
        return self

    def bounds(self) -> tuple[int, int]:
        """The fewest and the most that pass."""
        lows = 0, self.is_, self.at_least, None if self.above is None else self.above + 1
        highs = MAX_DEVICES, self.is_, self.at_most, None if self.below is None else self.below - 1
        return max(n for n in lows if n is not None), min(n for n in highs if n is not None)


class _OfGroup(Trigger):
    tag: Id
    attribute: Id


@CONDITIONS.kind("tag")
class GroupTest(Comparison, _OfGroup):
    """A test of the devices with a tag. Without `count`, any one of them will do."""

    sentence = "{attribute:name} {:tests} on [{count:bounds}|any] of {tag}"
    count: Count | None = None

    def check(self, place: Place) -> Updates:
        if self.hysteresis is not None:
            place.fault(Wrong.hysteresis_in_group(), "hysteresis")
        if self._refuses_computed(place, Wrong.computed_in_group):
            return {}
        updates: Updates = {}
        for member in place.members(self.tag):
            with place.noting("attribute"):
                if (attribute := attribute_of(member, self.attribute)).momentary:
                    raise FaultError(Wrong.momentary_in_group(attribute=self.attribute))
                values = self._check_against(self.attribute, attribute, place)
                if updates and values != updates:
                    raise FaultError(Wrong.group_spells_unlike(device=member.id))
                updates = values
        return updates

    def words(self) -> str:
        many = describe_operators(self.count.as_data() if self.count else {"at_least": 1})
        return f"{self.attribute} is {self._passing()} on {many} of {self.tag}"

    def lower(self, slot: str) -> Node:
        name = group_name(self.tag, self.attribute, self.operators())
        bounds = self.count.bounds() if self.count else None
        return GroupCount(self, name, self.tag, self._compare(("", self.attribute)), bounds)
