"""Keys that are not simply a device's attribute: a member's, a mean's, and a group's counts."""

from collections.abc import Mapping
from functools import lru_cache

from cuelight.engine.model.devices import Device
from cuelight.engine.model.durations import Millis
from cuelight.engine.model.scalars import THIS
from cuelight.engine.rules.scope import Key

# In a fleet, the devices that `this` and its links stand for.
Partners = Mapping[str, str]

# No id holds a slash, so these keys are no device's own.
_GROUP, _EVENT = "group/", "event/"


def partners_of(member: Device) -> dict[str, str]:
    return {THIS: member.id} | {f"{THIS}.{name}": other for name, other in member.links.items()}


def bound_key(key: Key, partners: Partners | None) -> Key:
    return (partners[key[0]], key[1]) if partners and key[0] in partners else key


def mean_key(key: Key, span: Millis) -> Key:
    return key[0], f"{key[1]}/{span}"


@lru_cache(maxsize=1024)
def span_of(key: Key) -> Millis:
    """That of a mean, and 0 for any other key."""
    return 0 if "/" in key[0] else int(key[1].partition("/")[2] or 0)


def group_name(tag: str, attribute: str, test: object) -> str:
    return f"{_GROUP}{tag}/{attribute}/{test!r}"


def event_key(name: str) -> Key:
    """For following an event from scene to scene as if it were a press. No site has its value."""
    return _EVENT, name


def is_event(key: Key) -> bool:
    return key[0] == _EVENT


def is_group(key: Key) -> bool:
    return key[0].startswith(_GROUP)


@lru_cache(maxsize=1024)
def attribute_in(key: Key) -> str:
    """The attribute that a key's value is worked out from."""
    return key[0].split("/")[2] if is_group(key) else key[1].partition("/")[0]
