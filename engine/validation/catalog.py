"""What a scene may refer to."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from cuelight.engine.model.devices import Attribute, Device
from cuelight.engine.model.faults import quote, suggest
from cuelight.engine.validation.devices import attribute_of
from cuelight.engine.validation.noting import AlreadyReportedError

# Each suggestion compares a name with many others, so a file full of faults gets only some.
_MOST_SUGGESTIONS = 50


@dataclass(slots=True)
class Catalog:
    devices: Mapping[str, Device]
    scenes: Collection[str]
    faulty_devices: Collection[str] = ()
    _suggested: int = 0

    def device(self, device_id: str) -> Device:
        if device_id in self.faulty_devices:
            raise AlreadyReportedError
        if device_id not in self.devices:
            raise self.missing("device", device_id, self.devices)
        return self.devices[device_id]

    def attribute(self, device_id: str, name: str) -> Attribute:
        return attribute_of(self.device(device_id), name)

    def require_scene(self, scene_id: str) -> None:
        if scene_id not in self.scenes:
            raise self.missing("scene", scene_id, self.scenes)

    def missing(self, noun: str, name: str, known: Collection[str]) -> ValueError:
        self._suggested += 1
        hint = suggest(name, known) if self._suggested <= _MOST_SUGGESTIONS else ""
        return ValueError(f"no {noun} {quote(name)}.{hint}")
