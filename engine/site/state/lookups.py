"""A site's answers to the expressions that ask for more than its values."""

from dataclasses import dataclass
from typing import Any

from cuelight.engine.model.instants import Instant
from cuelight.engine.model.scalars import Value
from cuelight.engine.rules.keys import details_of, may_be_detail
from cuelight.engine.rules.scope import Key, Lookups, Scope
from cuelight.engine.site.state.devices import DeviceStates
from cuelight.engine.site.state.recollections import Recollections
from cuelight.engine.validation.definitions import Definition

# After an attribute's name, it makes the key of what a shadow run would have commanded.
SUPPOSED = "/commanded"


@dataclass(slots=True)
class SiteLookups(Lookups):
    """Answers from a site's definition, and from what it has noted of its devices."""

    definition: Definition
    states: DeviceStates
    recollections: Recollections

    def commanded(self, key: Key, scope: Scope) -> Value | None:
        value = scope.value((key[0], key[1] + SUPPOSED))
        if value is None and (device := self.definition.devices.get(key[0])):
            value = self.recollections.commanded(device, key[1])
        return scope.value(key) if value is None else value

    def changed_at(self, key: Key, scope: Scope) -> Instant | None:
        states = self.states
        if scope.values.get(key) != states.values.get(key) and key not in states.before_gap:
            # An action has set it, and its report is still queued.
            return scope.clock.now
        return memory.dates.get(key[1]) if (memory := states.peek(key[0])) else None

    def detail(self, key: Key) -> Any:
        device = self.definition.devices.get(key[0])
        return details_of(device).get(key[1]) if may_be_detail(key[1]) else None

    def has_attribute(self, key: Key) -> bool:
        device = self.definition.devices.get(key[0])
        return device is not None and key[1] in device.attributes

    def name(self) -> str:
        return self.definition.settings.id
