"""What is wrong with a device's reports just now. A problem ends when a report shows it mended."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cuelight.engine.model.base import NOTHING
from cuelight.engine.model.devices import NO_READING, Device
from cuelight.engine.model.durations import DAY
from cuelight.engine.model.faults import quote
from cuelight.engine.model.instants import Instant
from cuelight.engine.model.limits import MAX_ID_LENGTH, MAX_NAMED_KEYS
from cuelight.engine.model.scalars import as_boolean, as_number
from cuelight.engine.site.inputs import Malformed, Report
from cuelight.engine.site.state.memory import DeviceMemory, without

MALFORMED, UNREADABLE, OUTDATED = "malformed", "unreadable", "outdated"
# These lose nothing that a scene reads, so far.
UNDECLARED, QOS_0 = NOTICES = "undeclared", "qos_0"

# No report shows that a key will not come again.
_FORGOTTEN_AFTER = DAY

# Each one's message and time, by its key: its kind, and after a slash its attribute if it has one.
# In place of a message, an undeclared key has the type of its value.
Found = dict[str, tuple[str, Instant]]


class Problem(NamedTuple):
    kind: str
    attribute: str | None
    message: str
    at: Instant
    type: str | None = None


def type_of(raw: object) -> str:
    """That of an attribute which would suit a reported value. Empty if the value does not tell."""
    if isinstance(raw, bool):
        return "boolean"
    if as_number(raw) is not None:
        return "number"
    if not isinstance(raw, str) or not raw or NO_READING.fullmatch(raw.lower()):
        return ""
    return "string" if as_boolean(raw) is None else "boolean"


def are_alike(found: Found, known: Mapping[str, tuple[str, Instant]]) -> bool:
    """Whether they differ only in their times."""
    return found.keys() == known.keys() and all(found[key][0] == known[key][0] for key in found)


def key_of(kind: str, name: str) -> str:
    name = name[:MAX_ID_LENGTH]
    return f"{kind}/{name if name.isprintable() else ascii(name)}"


def note(memory: DeviceMemory, fault: Malformed, now: Instant) -> None:
    if fault.kind == MALFORMED:
        memory.malformed += 1
        memory.last_malformed = fault.reason, now
    elif fault.reason:
        memory.problems = {**memory.problems, fault.kind: (fault.reason, now)}
    else:
        memory.problems = without(memory.problems, fault.kind)


def after(
    memory: DeviceMemory, report: Report, read: Mapping[str, object], found: Found, now: Instant
) -> Found:
    """The problems that a report has, and the known ones of which it says nothing."""

    def is_over(key: str, at: Instant) -> bool:
        kind, _, name = key.partition("/")
        if kind == QOS_0:
            return report.qos is not None
        if kind in (UNREADABLE, OUTDATED):
            return read.get(name) is not None
        return kind == UNDECLARED and now - at > _FORGOTTEN_AFTER

    known = memory.problems.items()
    found = {key: p for key, p in known if key in found or not is_over(key, p[1])} | found
    for key in [key for key in found if key.startswith(UNDECLARED)][MAX_NAMED_KEYS:]:
        del found[key]
    return found


def renew(memory: DeviceMemory, now: Instant) -> None:
    """Does what a report does that has the known notices again."""
    memory.undeclared += sum(key.startswith(UNDECLARED) for key in memory.problems)
    memory.problems = {key: (said, now) for key, (said, _) in memory.problems.items()} or NOTHING


def follow_edit(memory: DeviceMemory, device: Device) -> None:
    def is_over(key: str) -> bool:
        kind, slash, name = key.partition("/")
        return bool(slash) and (kind == UNDECLARED) == (name in device.attributes)

    memory.problems = {k: p for k, p in memory.problems.items() if not is_over(k)} or NOTHING


def problems_of(memory: DeviceMemory) -> Iterator[Problem]:
    if memory.last_malformed:
        yield Problem(MALFORMED, None, *memory.last_malformed)
    for key, (message, at) in memory.problems.items():
        kind, _, name = key.partition("/")
        heard_as = None
        if kind == UNDECLARED:
            heard_as = message or None
            message = f"It reports {quote(name)}, which is not among its attributes."
        elif kind == QOS_0:
            message = "It reports at QoS 0, so what it reports while the server is away is lost."
        yield Problem(kind, name or None, message, at, heard_as)
