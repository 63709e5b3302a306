"""`{device, attribute, …}` with an operator: a test of a device's value, or of its mean."""

from collections.abc import Iterator

from cuelight.engine.checks.places import Place
from cuelight.engine.checks.types import ANY
from cuelight.engine.language.base import CONDITIONS, TRIGGERS, Updates
from cuelight.engine.language.conditions.comparison import OPERATORS, Comparison
from cuelight.engine.language.conditions.subject import OfDevice
from cuelight.engine.language.offers import Blank, Capability, label_of, reported_by
from cuelight.engine.language.sentences import SUBJECT
from cuelight.engine.model.devices import Device
from cuelight.engine.model.durations import Span, show_duration
from cuelight.engine.rules.keys import mean_key
from cuelight.engine.rules.nodes import Node
from cuelight.engine.wording.faults import Wrong
from cuelight.engine.wording.labels import Label


@CONDITIONS.kind(*OPERATORS, hints=["device", "attribute"], listed=False)
@TRIGGERS.kind(hints=["hysteresis", "if_unknown"])
class DeviceTest(Comparison, OfDevice):
    """A test of one attribute of a device."""

    sentence = SUBJECT + "[ averaged over {average:duration}] {:tests}"
    average: Span | None = None

    @classmethod
    def offers(cls, device: Device) -> Iterator[Capability]:
        for name, attribute in reported_by(device).items():
            label, keys = label_of(name, attribute), {"device": device.id, "attribute": name}
            for operator in OPERATORS:
                blank = Blank((operator,), label, attribute, is_list=operator == "in")
                yield Capability(Label[f"value_{operator}"](name=label), keys, (blank,))

    def check(self, place: Place) -> Updates:
        if (attribute := place.check_attribute(*self.key)) is None:
            # A fleet may be saved before it has a member.
            self._check_formulas(ANY, place)
            return {}
        if self.fire_if_true and attribute.momentary:
            place.fault(Wrong.momentary_keeps_no_value(), "fire_if_true")
        if self.average and (attribute.type != "number" or attribute.momentary):
            place.fault(Wrong.average_needs_number(), "average")
        return self._check_against(self.attribute, attribute, place)

    def words(self) -> str:
        mean = f", averaged over {show_duration(self.average)}," if self.average else ""
        return f"{self.device} {self.attribute}{mean} is {self._passing()}"

    def lower(self, slot: str) -> Node:
        key = self.key
        return self._lower_for(mean_key(key, self.average) if self.average else key, slot)
