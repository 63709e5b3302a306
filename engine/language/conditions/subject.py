"""What the kinds that are about one attribute of a device have in common."""

from typing import Annotated, Self

from pydantic import Discriminator, Tag

from cuelight.engine.checks.catalog import Catalog
from cuelight.engine.checks.places import Place
from cuelight.engine.checks.types import ANY, Type, type_of
from cuelight.engine.language.base import Trigger
from cuelight.engine.model.base import ORDINARY, SPECIAL
from cuelight.engine.model.faults import FaultError
from cuelight.engine.model.limits import MAX_CONDITIONS
from cuelight.engine.model.scalars import DeviceId, Id
from cuelight.engine.rules.scope import Key
from cuelight.engine.wording.faults import Wrong

# Unlike `OneOrMore`, it spends no tuple on the one device that nearly every test has.
_Devices = Annotated[
    Annotated[DeviceId, Tag(ORDINARY)] | Annotated[tuple[DeviceId, ...], Tag(SPECIAL)],
    Discriminator(lambda raw: SPECIAL if isinstance(raw, list | tuple) else ORDINARY),
]


class OfDevice(Trigger):
    """With a list of devices, it stands for one trigger for each. A kind sees only those."""

    device: _Devices
    attribute: Id

    @property
    def key(self) -> Key:
        assert isinstance(self.device, str)
        return self.device, self.attribute

    def singles(self) -> dict[str, Self]:
        if isinstance(self.device, str):
            return {"": self}
        listed = enumerate(self.device)
        return {f"/device/{i}": self.model_copy(update={"device": name}) for i, name in listed}

    def value_type(self, catalog: Catalog) -> Type:
        names = [self.device] if isinstance(self.device, str) else self.device
        devices = map(catalog.devices.get, names)
        attributes = (device and device.attribute(self.attribute) for device in devices)
        types = {type_of(each) if each else ANY for each in attributes}
        return types.pop() if len(types) == 1 else ANY

    def checked(self, place: Place) -> Self:
        if isinstance(self.device, str):
            return super().checked(place)
        if not (self.device and place.is_a_trigger):
            wrong = Wrong.devices_need_trigger() if self.device else Wrong.no_devices_listed()
            place.fault(wrong, "device")
            return self
        read, scene = dict[str, Self](), place.scene
        for index, single in enumerate(self.singles().values()):
            name = single.key[0]
            with place.noting("device", index):
                place.catalog.device(name)
                if name in read:
                    raise FaultError(Wrong.given_twice(name=name))
                faults = len(scene.faults)
                read[name] = single.checked(place).model_copy(update={"device": self.device})
                # The other devices would only repeat the fault.
                if len(scene.faults) > faults or scene.conditions > MAX_CONDITIONS:
                    return self
                if read[name].as_json() != next(iter(read.values())).as_json():
                    raise FaultError(Wrong.group_spells_unlike(device=name))
        return next(iter(read.values()), self)
