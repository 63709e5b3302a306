"""`let`: values to keep for later in the run."""

from cuelight.engine.checks.places import Place
from cuelight.engine.language.base import ACTIONS, Action, Updates
from cuelight.engine.model.base import Named
from cuelight.engine.program.instructions import Assign, Instruction, Record
from cuelight.engine.rules.operands import FreeArgument
from cuelight.engine.wording.faults import Wrong


@ACTIONS.kind("let")
class Let(Action):
    """Variables of the run, which are set in order and read as `vars.name`."""

    sentence = "let {let:variables}"
    let: Named[FreeArgument]

    def check(self, place: Place) -> Updates:
        if not self.let:
            place.fault(Wrong.empty_let(), "let")
        for name, value in self.let.items():
            given = place.at("let", name).value_to_keep(value)
            with place.noting("let", name):
                place.scene.variables.set(name, given)
        return {}

    def record(self) -> Record:
        return {}

    def lower(self) -> Instruction:
        return Assign(source=self, operands=self.let)
