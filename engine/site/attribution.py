"""Which scene's command a report answers.

A device does not say why it reports. So each command leaves its effect as an expectation, and
the oldest one that a report matches gives the report its cause.
"""

from collections.abc import Mapping, Sequence

from cuelight.engine.model.devices import Device
from cuelight.engine.model.durations import SECOND
from cuelight.engine.model.instants import Instant
from cuelight.engine.model.limits import MAX_PENDING_COMMANDS
from cuelight.engine.model.scalars import Value
from cuelight.engine.rules.causes import Cause
from cuelight.engine.site.memory import DeviceMemory, Expected

# Longer than slow hardware takes to answer, such as a blind that reports when it has arrived.
EXPECTATION_LIFE = 30 * SECOND


def expect(
    memory: DeviceMemory, effect: Mapping[str, Value | None], cause: Cause, now: Instant
) -> None:
    new = [Expected(name, value, cause, now + EXPECTATION_LIFE) for name, value in effect.items()]
    memory.expected = (*_unexpired(memory.expected, now), *new)[-MAX_PENDING_COMMANDS:]


def attribute(
    memory: DeviceMemory, device: Device, values: Mapping[str, Value], now: Instant
) -> Cause | None:
    """For each value, uses up the oldest expectation that it matches, and any older for it."""
    expected, cause = list(_unexpired(memory.expected, now)), None
    for name, value in values.items():
        for index, each in enumerate(expected):
            if each.attribute == name and answers(device, name, each.value, value):
                expected[: index + 1] = [e for e in expected[:index] if e.attribute != name]
                cause = cause or each.cause
                break
    memory.expected = tuple(expected)
    return cause


def _unexpired(expected: Sequence[Expected], now: Instant) -> Sequence[Expected]:
    if expected and expected[0].until < now:
        return [each for each in expected if each.until >= now]
    return expected


def _tolerance(device: Device, name: str) -> float | None:
    """Devices round what they are told. On a narrow range, a whole 1 would match anything."""
    declared = device.attribute(name)
    if declared is None or declared.type != "number":
        return None
    if declared.min is None or declared.max is None:
        return 1
    return min(1, (declared.max - declared.min) / 10)


def answers(device: Device, name: str, wanted: Value | None, value: Value) -> bool:
    tolerance = _tolerance(device, name)
    if tolerance is None or wanted is None or isinstance(wanted, str) or isinstance(value, str):
        return wanted is None or wanted == value
    return abs(wanted - value) <= tolerance
