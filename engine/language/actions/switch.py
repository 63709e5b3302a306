"""`enable` and `disable`: switching a scene, or snoozing it."""

from pydantic import Field

from cuelight.engine.checks.places import Place
from cuelight.engine.language.base import ACTIONS, Action, Updates
from cuelight.engine.model.durations import Span
from cuelight.engine.model.scalars import Id
from cuelight.engine.program.instructions import Instruction, SetEnabled


@ACTIONS.kind("enable")
class Enable(Action):
    sentence = "enable the scene {enable:scene}"
    enable: Id

    def check(self, place: Place) -> Updates:
        place.check_scene("enable", self.enable)
        return {}

    def lower(self) -> Instruction:
        return SetEnabled(source=self, scene=self.enable, enabled=True)


@ACTIONS.kind("disable")
class Disable(Action):
    sentence = "disable the scene {disable:scene}[ for {for:duration}]"
    disable: Id
    snooze: Span | None = Field(None, alias="for")

    def check(self, place: Place) -> Updates:
        place.check_scene("disable", self.disable)
        return {}

    def lower(self) -> Instruction:
        return SetEnabled(source=self, scene=self.disable, enabled=False, snooze=self.snooze)
