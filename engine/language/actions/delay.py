"""`delay`: a pause of a given length."""

from cuelight.engine.checks.places import Place
from cuelight.engine.language.base import ACTIONS, Action, Updates
from cuelight.engine.program.instructions import Instruction, Suspend
from cuelight.engine.rules.operands import Length


@ACTIONS.kind("delay")
class Delay(Action):
    sentence = "wait {delay:duration}"
    delay: Length

    def check(self, place: Place) -> Updates:
        place.scene.waits.append(place.path)
        place.check_length("delay", self.delay)
        return {}

    def lower(self) -> Instruction:
        return Suspend(source=self, operands={"delay": self.delay})
