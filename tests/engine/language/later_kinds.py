"""Kinds that the language does not have, for the instructions that none of its own lowers to."""

from cuelight.engine.language.base import ACTIONS, Action, Actions, check_block, lower_block
from cuelight.engine.program.instructions import Fork


@ACTIONS.kind("parallel")
class Parallel(Action):
    sentence = "do several things at once"
    parallel: tuple[Actions, ...]

    def check(self, place):
        inside = place.at("parallel")
        return {"parallel": tuple(check_block(b, inside, i) for i, b in enumerate(self.parallel))}

    def lower(self):
        blocks = {f"parallel/{i}": lower_block(block) for i, block in enumerate(self.parallel)}
        return Fork(source=self, blocks=blocks)
