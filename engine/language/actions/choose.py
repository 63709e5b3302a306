"""`choose`: the first of several lists of actions whose `if` is true."""

from typing import Self

from pydantic import Field

from cuelight.engine.checks.places import Place
from cuelight.engine.language.actions.branch import IF_UNKNOWN, OnUnknown, lower_unknown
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
from cuelight.engine.model.base import Many
from cuelight.engine.program.instructions import Instruction, Pick, Record, Select, Statement
from cuelight.engine.wording.faults import Wrong


class Option(Statement):
    """One branch of a `choose`."""

    if_: Conditions = Field(alias="if")
    then: Actions

    def checked(self, place: Place) -> Self:
        place.scene.actions += 1
        if not self.if_:
            place.fault(Wrong.option_needs_condition(), "if")
        tests, then = check_tests(self.if_, place, "if"), check_block(self.then, place, "then")
        return self.model_copy(update={"if_": tests, "then": then})

    def record(self) -> Record:
        return {"if": " and ".join(each.describe() for each in self.if_)}

    def lower(self, on_unknown: OnUnknown) -> Select:
        blocks = {"then": lower_block(self.then)} | lower_unknown(on_unknown)
        return Select(source=self, tests=lower_tests(self.if_), blocks=blocks, is_an_option=True)


@ACTIONS.kind("choose")
class Choose(Action):
    """A choice, which takes the first branch whose conditions are all true, or else `else`."""

    step_sentence = "choose a branch"
    sentence = "choose a branch[: {choose:options}][{else?} or else ({else:actions})]" + IF_UNKNOWN
    choose: Many[Option]
    else_: Actions = Field((), alias="else")
    on_unknown: OnUnknown = None

    def check(self, place: Place) -> Updates:
        if not self.choose:
            place.fault(Wrong.no_branches_listed(), "choose")
        options = (each.checked(place.at("choose", i)) for i, each in enumerate(self.choose))
        return {"choose": tuple(options), "else_": check_block(self.else_, place, "else")}

    def record(self) -> Record:
        return {"choose": len(self.choose)}

    def lower(self) -> Instruction:
        options = tuple(each.lower(self.on_unknown) for each in self.choose)
        return Pick(source=self, blocks={"choose": options, "else": lower_block(self.else_)})
