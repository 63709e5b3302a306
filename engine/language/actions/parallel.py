"""`parallel`: several lists of actions, none of which waits for another."""

from cuelight.engine.checks.places import Place
from cuelight.engine.language.base import (
    ACTIONS,
    Action,
    Actions,
    Updates,
    check_block,
    lower_block,
)
from cuelight.engine.model.base import Many
from cuelight.engine.model.limits import MAX_BRANCHES
from cuelight.engine.program.instructions import Fork, Instruction, Record
from cuelight.engine.wording.faults import Wrong


@ACTIONS.kind("parallel")
class Parallel(Action):
    """Branches that start in order. The run goes on when all have ended."""

    step_sentence = "do several things at once"
    sentence = "do several things at once[: {parallel:branches}]"
    parallel: Many[Actions]

    def check(self, place: Place) -> Updates:
        if not self.parallel:
            place.fault(Wrong.no_branches_listed(), "parallel")
        if len(self.parallel) > MAX_BRANCHES:
            place.fault(Wrong.too_many_branches(limit=MAX_BRANCHES), "parallel")
        inside, branches = place.at("parallel"), []
        for index, branch in enumerate(self.parallel):
            if not branch:
                inside.fault(Wrong.no_actions_listed(), index)
            branches.append(check_block(branch, inside, index))
        return {"parallel": tuple(branches)}

    def record(self) -> Record:
        return {"parallel": len(self.parallel)}

    def lower(self) -> Instruction:
        blocks = {f"parallel/{i}": lower_block(each) for i, each in enumerate(self.parallel)}
        return Fork(source=self, blocks=blocks)
