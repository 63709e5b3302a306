"""`if`: one list of actions or the other."""

from typing import Annotated, Literal

from pydantic import Field

from cuelight.engine.checks.places import Place
from cuelight.engine.language.actions.stop import Stop
from cuelight.engine.language.base import (
    ACTIONS,
    Action,
    Actions,
    Conditions,
    Updates,
    check_block,
    check_tests,
    lower_block,
    lower_tests,
)
from cuelight.engine.model.scalars import ANY_CASE
from cuelight.engine.program.instructions import Block, Instruction, Record, Select
from cuelight.engine.wording.faults import Wrong

# None is `else` too, but by an author who may not have thought of it.
OnUnknown = Annotated[Literal["else", "skip", "stop"], ANY_CASE] | None
IF_UNKNOWN = (
    "[{on_unknown?skip} (neither if that is unknown)|{on_unknown?stop} (stop if that is unknown)]"
)


def lower_unknown(choice: OnUnknown) -> dict[str, Block]:
    """The block that a `Select` enters in place of `else`, if it has one."""
    if choice == "stop":
        return {"on_unknown": (Stop(stop="a condition was unknown").lower(),)}
    return {"on_unknown": ()} if choice == "skip" else {}


@ACTIONS.kind("if", hints=["then"])
class Branch(Action):
    """A choice, which takes `else` unless all of its conditions are true."""

    step_sentence = "if {if:condition: and }"
    sentence = step_sentence + "[ ({then:actions})][{else?} or else ({else:actions})]"
    sentence += IF_UNKNOWN
    if_: Conditions = Field(alias="if")
    then: Actions = ()
    else_: Actions = Field((), alias="else")
    on_unknown: OnUnknown = None

    def check(self, place: Place) -> Updates:
        if not self.then and not self.else_:
            place.fault(Wrong.if_needs_branch())
        return {
            "if_": check_tests(self.if_, place, "if"),
            "then": check_block(self.then, place, "then"),
            "else_": check_block(self.else_, place, "else"),
        }

    def record(self) -> Record:
        return {"if": " and ".join(each.describe() for each in self.if_)}

    def lower(self) -> Instruction:
        blocks = {"then": lower_block(self.then), "else": lower_block(self.else_)}
        blocks |= lower_unknown(self.on_unknown)
        return Select(source=self, tests=lower_tests(self.if_), blocks=blocks)
