"""References such as `devices["hall"].lux` and `trigger.data.minutes`."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from operator import attrgetter
from typing import Any

from cuelight.engine.model.faults import FaultError, suggest
from cuelight.engine.model.scalars import THIS, normal_id
from cuelight.engine.model.spelling import composed
from cuelight.engine.model.weather import require_field
from cuelight.engine.rules.keys import Partners, bound_key
from cuelight.engine.rules.measures import HERE
from cuelight.engine.rules.scope import Key, Scope
from cuelight.engine.wording.faults import Wrong

STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[“„][^“”]*[“”]|‘[^’]*’"""
# A letter includes the accents and vowel signs of the alphabets, which `\w` leaves out.
_LETTER = r"[\w\u0300-\u1fff]"
_SEGMENT = re.compile(rf"\.({_LETTER}+)|\[\s*({STRING})\s*\]")
REFERENCE = re.compile(rf"([^\W\d]\w*)((?:{_SEGMENT.pattern})*)")

_TRIGGER_FIELDS = (
    "id",
    "device",
    "attribute",
    "value",
    "previous",
    "threshold",
    "data",
    "by_scene",
)
_CLOCK_FIELDS: dict[str, Callable[[datetime], int | str]] = {
    **{name: attrgetter(name) for name in ("year", "month", "day", "hour", "minute", "second")},
    "weekday": datetime.weekday,
    "date": lambda now: f"{now:%Y-%m-%d}",
    "time": lambda now: f"{now:%H:%M}",
}
_ESCAPES = {"n": "\n", "t": "\t"}


class UnresolvedError(Exception):
    """A value cannot be worked out just now. The message says why."""


class NoReadingError(UnresolvedError):
    """A device has said that it has no reading. That must not cost anybody a message."""


@dataclass(frozen=True, slots=True)
class DeviceReference:
    text: str
    key: Key

    def lookup(self, scope: Scope) -> Any:
        return scope.value(bound_key(self.key, scope.partners))


@dataclass(frozen=True, slots=True)
class TriggerReference:
    text: str
    field: str
    keys: tuple[str, ...]

    def lookup(self, scope: Scope) -> Any:
        value = None if scope.trigger is None else getattr(scope.trigger, self.field)
        return _inside(value, self.keys) if self.keys else value


@dataclass(frozen=True, slots=True)
class VarsReference:
    text: str
    name: str
    keys: tuple[str, ...]

    def lookup(self, scope: Scope) -> Any:
        return _inside(scope.variables.get(self.name), self.keys)


@dataclass(frozen=True, slots=True)
class ClockReference:
    text: str
    field: str

    def lookup(self, scope: Scope) -> Any:
        return _CLOCK_FIELDS[self.field](scope.clock.calendar.local(scope.clock.now))


@dataclass(frozen=True, slots=True)
class Variable:
    """A bare name in a message, which the action's `with` gives."""

    text: str

    def lookup(self, scope: Scope) -> Any:
        return scope.given.get(self.text)


Reference = DeviceReference | TriggerReference | VarsReference | ClockReference | Variable


def keys_in(references: Iterable[Reference]) -> tuple[Key, ...]:
    return tuple(each.key for each in references if isinstance(each, DeviceReference))


def bound_reference(reference: Reference, partners: Partners) -> Reference:
    if isinstance(reference, DeviceReference):
        return replace(reference, key=bound_key(reference.key, partners))
    return reference


def resolve(reference: Reference, scope: Scope) -> Any:
    value = reference.lookup(scope)
    if value is None:
        is_gap = any(bound_key(key, scope.partners) in scope.gaps for key in keys_in([reference]))
        raise (NoReadingError if is_gap else UnresolvedError)(f"{reference.text} is unknown.")
    return value


def by_composed_key(data: dict[str, Any]) -> dict[str, Any]:
    """Free data is kept as it came, so its accents are evened out only to compare it."""
    return data if all(map(str.isascii, data)) else {composed(k): v for k, v in data.items()}


def _inside(value: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        value = by_composed_key(value).get(key) if isinstance(value, dict) else None
    return value


def unquote(literal: str) -> str:
    return composed(re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), literal[1:-1]))


def parse_reference(text: str) -> Reference:
    """Raises FaultError if the text is anything else."""
    match = REFERENCE.fullmatch(text)
    if match is None:
        raise FaultError(Wrong.expected_reference(given=text))
    root = match[1]
    names = [name or unquote(quoted) for name, quoted in _SEGMENT.findall(match[2])]
    if root == "devices":
        if len(names) != 2:
            raise FaultError(Wrong.expected_device_reference(given=text))
        return DeviceReference(text, (normal_id(names[0]), normal_id(names[1])))
    if root == "trigger":
        field, *keys = names or [""]
        if field not in _TRIGGER_FIELDS:
            raise FaultError(
                Wrong.no_trigger_field(name=field, hint=suggest(field, _TRIGGER_FIELDS))
            )
        if bool(keys) != (field == "data"):
            wanted = "trigger.data.key" if field == "data" else f"trigger.{field}"
            raise FaultError(Wrong.expected_trigger_reference(expected=wanted, given=text))
        return TriggerReference(text, field, tuple(map(composed, keys)))
    if root == "vars":
        if not names:
            raise FaultError(Wrong.expected_variable(given=text))
        return VarsReference(text, normal_id(names[0]), tuple(map(composed, names[1:])))
    if root == THIS:
        if len(names) not in (1, 2):
            raise FaultError(Wrong.expected_this_reference(given=text))
        *link, attribute = map(normal_id, names)
        return DeviceReference(text, (".".join((THIS, *link)), attribute))
    if root == "weather":
        return DeviceReference(text, (HERE, require_field(".".join(names))))
    if root == "now":
        if (field := ".".join(names)) not in _CLOCK_FIELDS:
            raise FaultError(Wrong.no_now_field(name=field, hint=suggest(field, _CLOCK_FIELDS)))
        return ClockReference(text, field)
    raise FaultError(Wrong.no_reference_root(name=root))
