"""`start`: the server has started, and has read its backlog."""

from cuelight.engine.checks.places import Place
from cuelight.engine.language.base import TRIGGERS, Trigger, Updates
from cuelight.engine.model.scalars import Flag
from cuelight.engine.rules.nodes import Node, Started
from cuelight.engine.wording.faults import Wrong


@TRIGGERS.kind("start")
class Startup(Trigger):
    """The start of the server, or of the first worker of a cluster."""

    sentence = "the server starts"
    start: Flag

    def check(self, place: Place) -> Updates:
        if not self.start:
            place.fault(Wrong.start_needs_true(), "start")
        if not place.is_a_trigger:
            place.fault(Wrong.start_outside_when())
        return {}

    def words(self) -> str:
        return self.sentence

    def lower(self, slot: str) -> Node:
        return Started(self)
