"""`notify`: a message to people, by one of the site's channels."""

from typing import Self

from msgspec import structs
from pydantic import Field, model_validator

from cuelight.engine.checks.places import Place
from cuelight.engine.language.base import ACTIONS, Action, Updates
from cuelight.engine.model.base import OneOrMore
from cuelight.engine.model.destinations import DestinationKey, Destinations
from cuelight.engine.model.durations import Span
from cuelight.engine.model.faults import FaultError
from cuelight.engine.model.scalars import Id, Text
from cuelight.engine.program.instructions import Emit, Instruction, Record
from cuelight.engine.rules.operands import (
    NO_READING,
    FreeArgument,
    RefusedError,
    placeholders,
    render,
    work_out,
)
from cuelight.engine.rules.scope import Scope
from cuelight.engine.wording.faults import Wrong


@ACTIONS.kind("notify")
class Notify(Action):
    """A message, written out or from a template, for each recipient."""

    sentence = "notify by {notify:channel}[ “{message}”| with {template:template}]"
    notify: Id
    to: OneOrMore[Text] = ()
    title: Text | None = None
    message: Text | None = None
    template: Id | None = None
    digest: Span | None = None
    with_: dict[str, FreeArgument] = Field({}, alias="with")

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if (self.message is None) == (self.template is None):
            raise FaultError(Wrong.message_or_template())
        return self

    def check(self, place: Place) -> Updates:
        destinations = place.catalog.destinations
        place.scene.channels.append(self.notify)
        with place.noting("notify"):
            place.catalog.require_destination("channels", self.notify)
        channel = destinations.channel(self.notify)
        for index, text in enumerate(self.to):
            with place.noting("to", index):
                if not place.message(text, self.with_) and channel:
                    channel.read_recipient(text)
        for key, written in (("title", self.title), ("message", self.message)):
            with place.noting(key):
                place.message(written or "", self.with_)
        if self.template is not None:
            with place.noting("template"):
                place.catalog.require_destination("templates", self.template)
                if template := destinations.template(self.template):
                    place.message(template.message, self.with_)
                    place.message("" if self.title else template.title or "", self.with_)
        place.at("with").check_operands(self.with_)
        return {}

    def lower(self) -> Instruction:
        texts = filter(None, (*self.to, self.title, self.message))
        template = [("templates", self.template)] if self.template else []
        return Emit(
            source=self,
            compose=self._compose,
            operands=self.with_,
            placeholders=tuple(each for text in texts for each in placeholders(text)),
            needs=(("channels", self.notify), *template),
            recipients=self.to,
            digest=self.digest,
        )

    def _compose(self, record: Record, to: str, scope: Scope, site: Destinations) -> DestinationKey:
        record["notify"], title, text = self.notify, self.title, self.message
        if (channel := site.channel(self.notify)) is None:
            raise RefusedError.for_removed("channel", self.notify)
        record |= {"channel": channel.type} if channel.type not in (None, self.notify) else {}
        if self.template is not None:
            record["template"] = self.template
            if (template := site.template(self.template)) is None:
                raise RefusedError.for_removed("template", self.template)
            title, text = title or template.title, template.message
        values = work_out(self.with_, scope, NO_READING)
        record |= {"with": values} if values else {}
        scope = structs.replace(scope, given=values)
        if to:
            try:
                record["to"] = channel.read_recipient(render(to, structs.replace(scope, gaps=())))
            except ValueError as error:
                raise RefusedError("invalid_recipient", str(error)) from None
        if title:
            # It may become a header, which a line break would end and where =? starts an encoding.
            record["title"] = " ".join(render(title, scope).replace("=?", "= ?").split())
        record["message"] = render(text or "", scope)
        return "channels", channel.id
