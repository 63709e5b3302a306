"""`{device, attribute, from, to, for}`: a change of a device's value."""

from collections.abc import Iterator

from pydantic import Field

from cuelight.engine.checks.places import Place
from cuelight.engine.language.base import TRIGGERS, For, Updates
from cuelight.engine.language.conditions.comparison import read_values
from cuelight.engine.language.conditions.subject import OfDevice
from cuelight.engine.language.offers import Blank, Capability, label_of, reported_by
from cuelight.engine.language.sentences import SUBJECT
from cuelight.engine.model.base import OneOrMore
from cuelight.engine.model.devices import Device
from cuelight.engine.model.scalars import Scalar
from cuelight.engine.model.words import either
from cuelight.engine.rules.nodes import Changed, Node, Steady
from cuelight.engine.rules.operands import show_length
from cuelight.engine.wording.faults import Wrong
from cuelight.engine.wording.labels import Label


@TRIGGERS.kind("from", "to", hints=["device", "attribute"], listed=False)
class Change(OfDevice):
    """Any change of a known value, or any report of a momentary one."""

    sentence = (
        SUBJECT + " {:changes}[ from {from:value: or }][ to {to:value: or }]"
        "[ and stays so for {for:duration}]"
    )
    from_: OneOrMore[Scalar] | None = Field(None, alias="from")
    to: OneOrMore[Scalar] | None = None
    hold: For = None

    @classmethod
    def offers(cls, device: Device) -> Iterator[Capability]:
        for name, attribute in reported_by(device).items():
            label, keys = label_of(name, attribute), {"device": device.id, "attribute": name}
            if attribute.momentary:
                yield Capability(Label.value_is_reported(name=label), keys)
                continue
            yield Capability(Label.value_changes(name=label), keys)
            for key, words in (("to", Label.value_changes_to), ("from", Label.value_changes_from)):
                yield Capability(words(name=label), keys, (Blank((key,), label, attribute),))

    def check(self, place: Place) -> Updates:
        if self.hold and not place.is_a_trigger:
            place.fault(Wrong.held_change_needs_trigger(), "for")
        self._check_hold(self.hold, place)
        if (attribute := place.at(held=bool(self.hold)).check_attribute(*self.key)) is None:
            return {}
        updates = read_values(self, ("from_", "to"), attribute, place)
        if attribute.momentary and self.from_:
            place.fault(Wrong.momentary_has_no_from(), "from")
        return updates

    def words(self) -> str:
        text = f"{self.device} {self.attribute} changes"
        text += f" from {either(self.from_)}" if self.from_ else ""
        return text + (f" to {either(self.to)}" if self.to else "")

    def describe(self) -> str:
        return self.words() + (f" and stays so for {show_length(self.hold)}" if self.hold else "")

    def lower(self, slot: str) -> Node:
        change = Changed(self, self.key, self.from_, self.to)
        if not self.hold:
            return change
        return self._held(Steady(self, change, None, is_awaited=True), self.hold, slot)
