"""References such as `devices["hall"].lux` and `trigger.data.minutes`."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from hashlib import blake2b
from itertools import count
from operator import attrgetter
from typing import Any

from msgspec.json import encode

from cuelight.engine.model.durations import SECOND
from cuelight.engine.model.faults import FaultError, suggest
from cuelight.engine.model.scalars import THIS, Value, normal_id
from cuelight.engine.model.spelling import composed
from cuelight.engine.model.weather import require_field
from cuelight.engine.rules.keys import Partners, bound_key, may_be_detail, total_key
from cuelight.engine.rules.measures import HERE
from cuelight.engine.rules.scope import Key, Scope
from cuelight.engine.wording.faults import Wrong

STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[“„][^“”]*[“”]|‘[^’]*’"""
# A letter includes the accents and vowel signs of the alphabets, which `\w` leaves out.
_LETTER = r"[\w\u0300-\u1fff]"
_SEGMENT = re.compile(rf"\.({_LETTER}+)|\[\s*({STRING})\s*\]")
REFERENCE = re.compile(rf"([^\W\d]\w*)((?:{_SEGMENT.pattern})*)")
# A function that takes an attribute itself, and not its value. The whole call is one reference.
RECALL = re.compile(rf"(commanded|last_changed)\s*\(\s*({REFERENCE.pattern})\s*\)")
# So is a function of all devices with a tag, which the site keeps up as they report.
TOTAL = re.compile(
    rf"(?P<function>sum|mean|min|max|count)\s*\(\s*tags(?P<names>(?:{_SEGMENT.pattern})+)\s*"
    rf"(?:(?P<test>[=!<>]=|[<>])\s*(?P<operand>{STRING}|true|false|-?[0-9]+(?:\.[0-9]+)?)\s*)?\)"
)
REFERRING_FUNCTIONS = ("count", "commanded", "last_changed")

_SUN_FIELDS = ("elevation", "azimuth")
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
        value = scope.value(key := bound_key(self.key, scope.partners))
        return (
            scope.site.detail(key) if value is None and not scope.site.has_attribute(key) else value
        )


@dataclass(frozen=True, slots=True)
class Recalled(DeviceReference):
    """Something about an attribute that the site notes only while a scene asks for it."""


@dataclass(frozen=True, slots=True)
class Commanded(Recalled):
    def lookup(self, scope: Scope) -> Any:
        return scope.site.commanded(bound_key(self.key, scope.partners), scope)


@dataclass(frozen=True, slots=True)
class LastChanged(Recalled):
    def lookup(self, scope: Scope) -> Any:
        at = scope.site.changed_at(bound_key(self.key, scope.partners), scope)
        return None if at is None else at / SECOND


@dataclass(frozen=True, slots=True)
class Total:
    """Such as `sum(tags.heaters.power)`. Only a count can have a test, or lack an attribute."""

    text: str
    key: Key
    function: str
    tag: str
    attribute: str
    test: tuple[str, Value] | None

    def lookup(self, scope: Scope) -> Any:
        return scope.value(self.key)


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
class TriggerDetail(TriggerReference):
    """Such as `trigger.device.name`."""

    def lookup(self, scope: Scope) -> Any:
        device = scope.trigger and scope.trigger.device
        return scope.site.detail((device, ".".join(self.keys))) if device else None


@dataclass(frozen=True, slots=True)
class ClockReference:
    text: str
    field: str

    def lookup(self, scope: Scope) -> Any:
        return _CLOCK_FIELDS[self.field](scope.clock.calendar.local(scope.clock.now))


@dataclass(frozen=True, slots=True)
class Now(ClockReference):
    def lookup(self, scope: Scope) -> Any:
        return scope.clock.now / SECOND


@dataclass(frozen=True, slots=True)
class SunReference(ClockReference):
    def lookup(self, scope: Scope) -> Any:
        sun = scope.clock.calendar.sun
        return sun and round(sun.angle(self.field, scope.clock.now), 2)


@dataclass(frozen=True, slots=True)
class ClockUse(ClockReference):
    """A function that is given the clock. Its `field` is the whole expression."""

    def lookup(self, scope: Scope) -> Any:
        return scope.clock


@dataclass(frozen=True, slots=True)
class Chance(ClockUse):
    """Draws from 0 up to 1. No run's number seeds them, since a backtest has other numbers."""

    def lookup(self, scope: Scope) -> Any:
        about = (trigger := scope.trigger) and (trigger.device, trigger.value, trigger.data)
        seed = scope.site.name(), scope.clock.now, scope.asker, scope.partners, about, self.field
        key = blake2b(encode(seed, order="sorted")).digest()
        digests = (blake2b(b"%d" % n, key=key, digest_size=6).digest() for n in count())
        return (int.from_bytes(each, "big") / 2**48 for each in digests)


@dataclass(frozen=True, slots=True)
class Variable:
    """A bare name in a message, which the action's `with` gives."""

    text: str

    def lookup(self, scope: Scope) -> Any:
        return scope.given.get(self.text)


Reference = DeviceReference | Total | TriggerReference | VarsReference | ClockReference | Variable


def keys_in(references: Iterable[Reference]) -> tuple[Key, ...]:
    return tuple(each.key for each in references if isinstance(each, DeviceReference | Total))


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


def _names_in(segments: str) -> list[str]:
    return [name or unquote(quoted) for name, quoted in _SEGMENT.findall(segments)]


def _parse_total(call: re.Match[str]) -> Total:
    tag, *path = map(normal_id, _names_in(call["names"]))
    function, attribute, operand = call["function"], ".".join(path), call["operand"]
    is_whole = (path or not operand) if function == "count" else (path and not operand)
    if not is_whole or "/" in tag + attribute:
        raise FaultError(Wrong.expected_total())
    test: tuple[str, Value] | None = None
    if operand in ("true", "false"):
        test = call["test"], operand == "true"
    elif operand:
        test = call["test"], float(operand) if operand[-1].isdigit() else unquote(operand)
    return Total(
        call[0], total_key(tag, attribute, (function, test)), function, tag, attribute, test
    )


def parse_reference(text: str) -> Reference:
    """Raises FaultError if the text is anything else."""
    if call := TOTAL.fullmatch(text):
        return _parse_total(call)
    if call := RECALL.fullmatch(text):
        inner = parse_reference(call[2])
        if not isinstance(inner, DeviceReference) or inner.key[0] == HERE:
            raise FaultError(Wrong.function_takes_attribute(function=call[1]))
        return (Commanded if call[1] == "commanded" else LastChanged)(text, inner.key)
    match = REFERENCE.fullmatch(text)
    if match is None:
        raise FaultError(Wrong.expected_reference(given=text))
    root = match[1]
    names = _names_in(match[2])
    is_of_a_device = root in ("devices", THIS) or (root, *names[:1]) == ("trigger", "device")
    if is_of_a_device and names[1:-1] == ["metadata"]:
        names[1:] = [f"metadata.{normal_id(names[-1])}"]
    if root == "devices":
        if not names:
            raise FaultError(Wrong.device_read_is_fixed())
        if len(names) != 2:
            raise FaultError(Wrong.expected_device_reference(given=text))
        return DeviceReference(text, (normal_id(names[0]), normal_id(names[1])))
    if root == "trigger":
        field, *keys = names or [""]
        if field not in _TRIGGER_FIELDS:
            raise FaultError(
                Wrong.no_trigger_field(name=field, hint=suggest(field, _TRIGGER_FIELDS))
            )
        if field == "device" and len(keys) == 1 and may_be_detail(keys[0]):
            return TriggerDetail(text, field, tuple(keys))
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
    if root in ("commanded", "last_changed"):
        raise FaultError(Wrong.function_takes_attribute(function=root))
    if root == "weather":
        return DeviceReference(text, (HERE, require_field(".".join(names))))
    if root in ("tags", "count"):
        raise FaultError(Wrong.expected_total())
    if root == "sun":
        if (field := ".".join(names)) not in _SUN_FIELDS:
            raise FaultError(Wrong.no_sun_field(name=field, hint=suggest(field, _SUN_FIELDS)))
        return SunReference(text, field)
    if text == "now":
        return Now(text, "")
    if root == "now":
        if (field := ".".join(names)) not in _CLOCK_FIELDS:
            raise FaultError(Wrong.no_now_field(name=field, hint=suggest(field, _CLOCK_FIELDS)))
        return ClockReference(text, field)
    raise FaultError(Wrong.no_reference_root(name=root))
