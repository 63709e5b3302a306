"""`{device: {expr}, among, …}`: an order for the one of some devices that an expression names."""

from typing import Annotated

from pydantic import BeforeValidator, Tag

from cuelight.engine.checks.places import Place
from cuelight.engine.checks.types import TEXT
from cuelight.engine.language.actions.order import Order, sentence_for
from cuelight.engine.language.base import ACTIONS, Action, Updates
from cuelight.engine.model.base import ORDINARY, SPECIAL, Listed, Model, by_shape
from cuelight.engine.model.faults import FaultError
from cuelight.engine.model.scalars import DeviceId, Id
from cuelight.engine.program.instructions import Instruction, Record, Write
from cuelight.engine.rules.operands import Computed
from cuelight.engine.wording.faults import Wrong


class WithTag(Model):
    tag: Id


def _not_named(raw: object) -> object:
    if not isinstance(raw, dict | Computed):
        raise FaultError(Wrong.among_needs_expression())
    return raw


class _Chosen(Action):
    device: Annotated[Computed, BeforeValidator(_not_named)]
    among: Annotated[
        Annotated[WithTag, Tag(SPECIAL)] | Annotated[Listed[DeviceId], Tag(ORDINARY)], by_shape()
    ]


@ACTIONS.kind("among", ahead=True)
class SendAmong(Order, _Chosen):
    """An order for a device that is worked out when it is due. It must suit all of `among`."""

    sentence = sentence_for(
        "the device[ {device}], one of [those tagged {among.tag}|{among:device: or }],"
    )

    def check(self, place: Place) -> Updates:
        place.check_operands({"device": self.device}, TEXT)
        if not isinstance(self.among, WithTag):
            if not self.among:
                place.fault(Wrong.no_devices_listed(), "among")
            place.scene.devices.update(self.among)
            return self._check_for(self.among, place, "among")
        self._check_for_tag(self.among.tag, place)
        return {}

    def record(self) -> Record:
        """A step has `device` only once that is known to be one of `among`."""
        return {key: value for key, value in self.as_data().items() if key != "device"}

    def lower(self) -> Instruction:
        return Write(
            source=self,
            target=self.device,
            devices=() if isinstance(self.among, WithTag) else self.among,
            tag=self.among.tag if isinstance(self.among, WithTag) else None,
            command=self.command,
            operands=self.arguments,
            expires_after=self.expires_after,
        )
