"""`each`: a list of actions once for every item of a list."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from cuelight.engine.checks.places import Place
from cuelight.engine.checks.types import ANY
from cuelight.engine.checks.variables import type_of_items
from cuelight.engine.language.base import (
    ACTIONS,
    Action,
    Actions,
    Updates,
    check_block,
    lower_block,
)
from cuelight.engine.model.base import as_list
from cuelight.engine.model.faults import FaultError
from cuelight.engine.model.limits import MAX_REPEAT
from cuelight.engine.model.scalars import Id
from cuelight.engine.program.instructions import Instruction, Loop, Record
from cuelight.engine.rules.operands import Computed, FreeArgument
from cuelight.engine.wording.faults import Wrong


def _as_items(raw: Any) -> Any:
    """A lone item will do, but not a text that was meant as several, or as a reference."""
    if isinstance(raw, str) and re.search(r",|^(vars|trigger|devices)[.\[]", raw):
        raise FaultError(Wrong.expected_items(given=raw))
    if isinstance(raw, dict) and raw.keys() == {"tag"}:
        raise FaultError(Wrong.items_from_tag())
    is_computed = isinstance(raw, Computed) or (isinstance(raw, dict) and "expr" in raw)
    return raw if is_computed else list(as_list(raw))


@ACTIONS.kind("each")
class Each(Action):
    """A loop, in which `vars` has each item in turn under this name."""

    sentence = "for each {each:name}[ in {in}][ ({do:actions})]"
    each: Id
    in_: Annotated[FreeArgument, BeforeValidator(_as_items)] = Field(alias="in")
    do: Actions

    def check(self, place: Place) -> Updates:
        if isinstance(self.in_, list) and len(self.in_) > MAX_REPEAT:
            place.fault(Wrong.too_many_items(limit=MAX_REPEAT), "in")
        if not self.do:
            place.fault(Wrong.no_actions_listed(), "do")
        item, variables = ANY, place.scene.variables
        with place.noting("in"):
            item = type_of_items(place.at("in").value_to_keep(self.in_))
        outer = variables.types.get(self.each)
        with place.noting("each"):
            variables.begin_item(self.each, item)
        do = check_block(self.do, place, "do")
        variables.end_item(outer)
        return {"do": do}

    def record(self) -> Record:
        return {"each": self.each}

    def lower(self) -> Instruction:
        operands, blocks = {self.each: self.in_}, {"do": lower_block(self.do)}
        return Loop(source=self, times=MAX_REPEAT, operands=operands, blocks=blocks)
