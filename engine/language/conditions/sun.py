"""`{sun: elevation, …}`: a test of the sun's height, or with `azimuth` of its direction."""

from typing import Annotated, Literal

from cuelight.engine.checks.places import Place
from cuelight.engine.language.base import CONDITIONS, Trigger, Updates
from cuelight.engine.language.conditions.comparison import Comparison
from cuelight.engine.model.devices import Attribute
from cuelight.engine.model.faults import FaultError
from cuelight.engine.model.scalars import ANY_CASE
from cuelight.engine.rules.comparisons import BOUNDS
from cuelight.engine.rules.nodes import Elevation, Node
from cuelight.engine.wording.faults import Wrong
from cuelight.engine.wording.hints import Words

_DEGREES = {
    "elevation": Attribute(type="number", min=-90, max=90),
    "azimuth": Attribute(type="number", min=0, max=360),
}


class _OfSun(Trigger):
    sun: Annotated[Literal["elevation", "azimuth"], ANY_CASE]


@CONDITIONS.kind("sun")
class SunTest(Comparison, _OfSun):
    sentence = "the sun’s {sun} {:tests:°}"

    def check(self, place: Place) -> Updates:
        before = len(place.scene.faults)
        with place.noting("sun"):
            place.catalog.require_coordinates(
                Words.the_suns_azimuth() if self.sun == "azimuth" else Words.the_suns_elevation()
            )
        self._refuses_computed(place, Wrong.needs_fixed_value)
        for operator, degrees in self._constants().items():
            with place.noting(operator):
                if operator not in BOUNDS:
                    raise FaultError(Wrong.sun_needs_bound())
                _DEGREES[self.sun].bind(degrees)
        self.check_bounds(self.sun, _DEGREES[self.sun], place, before)
        return {}

    def words(self) -> str:
        return f"the sun's {self.sun} is {self._passing()}"

    def lower(self, slot: str) -> Node:
        return self._lower_for(("", self.sun), slot, Elevation)
