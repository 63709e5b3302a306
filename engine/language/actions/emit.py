"""`emit`: an event for the site's own scenes."""

from pydantic import Field

from cuelight.engine.checks.places import Place
from cuelight.engine.language.base import ACTIONS, Action, Updates
from cuelight.engine.model.scalars import Id
from cuelight.engine.program.instructions import Instruction, Signal
from cuelight.engine.rules.operands import FreeArgument


@ACTIONS.kind("emit")
class EmitEvent(Action):
    """An event, whose `with` is the `trigger.data` of the scenes that it starts."""

    sentence = "emit the event “{emit}”[ ({with:parameters})]"
    emit: Id
    with_: dict[str, FreeArgument] = Field({}, alias="with")

    def check(self, place: Place) -> Updates:
        place.scene.emitted.append(self.emit)
        place.at("with").check_data(self.with_)
        return {}

    def lower(self) -> Instruction:
        return Signal(source=self, event=self.emit, operands=self.with_)
