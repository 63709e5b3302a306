"""`webhook`: a post to one of the site's webhooks."""

from pydantic import Field

from cuelight.engine.checks.places import Place
from cuelight.engine.language.base import ACTIONS, Action, Updates
from cuelight.engine.model.destinations import DestinationKey, Destinations
from cuelight.engine.model.scalars import Id
from cuelight.engine.program.instructions import Emit, Instruction, Record
from cuelight.engine.rules.operands import FreeArgument, RefusedError, work_out
from cuelight.engine.rules.scope import Scope


@ACTIONS.kind("webhook")
class Post(Action):
    """A post with these values."""

    sentence = "post to {webhook:webhook}"
    webhook: Id
    with_: dict[str, FreeArgument] = Field({}, alias="with")

    def check(self, place: Place) -> Updates:
        with place.noting("webhook"):
            place.catalog.require_destination("webhooks", self.webhook)
        place.at("with").check_operands(self.with_)
        return {}

    def lower(self) -> Instruction:
        needs = (("webhooks", self.webhook),)
        return Emit(source=self, compose=self._compose, operands=self.with_, needs=needs)

    def _compose(self, record: Record, _: str, scope: Scope, site: Destinations) -> DestinationKey:
        record["webhook"] = self.webhook
        if (destination := ("webhooks", self.webhook)) not in site.all:
            raise RefusedError.for_removed("webhook", self.webhook)
        record |= {"with": work_out(self.with_, scope, None)} if self.with_ else {}
        return destination
