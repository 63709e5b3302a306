"""`run`: another scene's actions, as part of this run."""

from pydantic import Field

from cuelight.engine.checks.places import Place
from cuelight.engine.language.base import ACTIONS, Action, Updates
from cuelight.engine.model.scalars import Id
from cuelight.engine.program.instructions import Instruction, Invoke
from cuelight.engine.rules.operands import FreeArgument
from cuelight.engine.wording.faults import Wrong


@ACTIONS.kind("run")
class Call(Action):
    sentence = "run the scene {run:scene}"
    run: Id
    with_: dict[str, FreeArgument] = Field({}, alias="with")

    def check(self, place: Place) -> Updates:
        place.scene.calls.append((place.path, self.run))
        place.check_scene("run", self.run)
        if self.run in place.catalog.fleets:
            place.fault(Wrong.fleet_cannot_be_run(scene=self.run), "run")
        place.at("with").check_operands(self.with_)
        return {}

    def lower(self) -> Instruction:
        return Invoke(source=self, scene=self.run, operands=self.with_)
