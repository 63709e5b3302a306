"""`event`: a named event that is posted to the site."""

from cuelight.engine.checks.places import Place
from cuelight.engine.language.base import TRIGGERS, Trigger, Updates
from cuelight.engine.model.scalars import Data, Id
from cuelight.engine.model.words import pairs
from cuelight.engine.rules.nodes import Node, Posted
from cuelight.engine.rules.operands import Computed, FreeArgument, references_in
from cuelight.engine.rules.references import TriggerReference, VarsReference
from cuelight.engine.wording.faults import Wrong


@TRIGGERS.kind("event")
class Event(Trigger):
    """An event that is posted to the site, or that a scene emits."""

    sentence = "the event “{event}” is posted[ with {where:parameters}]"
    event: Id
    match: dict[str, Data] = {}
    # Like `match`, with values that the waiting run works out.
    where: dict[str, FreeArgument] = {}

    @property
    def heard(self) -> str:
        return self.event

    def check(self, place: Place) -> Updates:
        if self.where and place.role != "wait":
            place.fault(Wrong.where_needs_wait(), "where")
            return {}
        faults = len(place.scene.faults)
        place.at("where").check_data(self.where)
        for name, value in self.where.items() if len(place.scene.faults) == faults else ():
            for each in references_in([value]):
                if not isinstance(each, TriggerReference | VarsReference):
                    place.fault(Wrong.where_reads_the_run(given=each.text), "where", name, "expr")
        return {}

    def words(self) -> str:
        where = {name: v.expr if isinstance(v, Computed) else v for name, v in self.where.items()}
        wanted = self.match | where
        return f"event {self.event}" + (f" with {pairs(wanted)}" if wanted else "")

    def lower(self, slot: str) -> Node:
        return Posted(self, self.event, self.match, self.where)
