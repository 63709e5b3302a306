"""From what a report says to the values that count, and what was wrong with the rest."""

from cuelight.engine.model.base import NOTHING
from cuelight.engine.model.devices import ONLINE, Device
from cuelight.engine.model.faults import quote
from cuelight.engine.model.instants import NEVER, Instant, show_instant
from cuelight.engine.model.limits import MAX_ID_LENGTH
from cuelight.engine.model.scalars import normal_id
from cuelight.engine.site.history import Readings
from cuelight.engine.site.inputs import Report
from cuelight.engine.site.state import problems
from cuelight.engine.site.state.memory import DeviceMemory
from cuelight.engine.site.state.problems import UNDECLARED


def read(
    device: Device, memory: DeviceMemory, report: Report, now: Instant
) -> tuple[Readings, bool]:
    """The values of a report that count, and whether it has just the problems that were known."""
    found: problems.Found = {}
    values = _typed(device, memory, report, found, now)
    if report.time is not None:
        _drop_outdated(memory, values, min(report.time, now), found, now)
    if report.qos == 0:
        found[problems.QOS_0] = "", now
    is_usual = problems.are_alike(found, memory.problems) if found else not memory.problems
    current = found if is_usual else problems.after(memory, report, values, found, now)
    memory.problems = current or NOTHING
    if not report.is_availability:
        memory.seen_at, memory.last_malformed = now, None
    elif values.get(ONLINE) and not (report.snapshot or report.by_bridge):
        memory.seen_at = now
    online = memory.values.get(ONLINE)
    is_news = not (online and online[0]) or ONLINE in device.attributes or device.offline_after
    if device.missing:
        values[ONLINE] = False
    # An old report does not outweigh the word that it is offline.
    elif is_news and not (report.snapshot and memory.back_at == NEVER):
        values.setdefault(ONLINE, True)
    return values, is_usual


def _is_parent(device: Device, name: str) -> bool:
    """Whether an object under this name holds values of their own, each named by its path."""
    if device.attribute(name) is None:
        # No attribute has a longer name, and each value inside would repeat it.
        return len(name) < MAX_ID_LENGTH
    return any(each.startswith(f"{name}.") for each in device.attributes)


def _typed(
    device: Device, memory: DeviceMemory, report: Report, found: problems.Found, now: Instant
) -> Readings:
    attributes = device.attributes
    values: Readings = {}
    # The values inside a nested object join this list as it is read.
    entries = [*report.values.items()]
    for name, raw in entries:
        if (attribute := attributes.get(name)) is None:
            attribute = device.attribute(name := normal_id(name))
        if type(raw) is dict and _is_parent(device, name):
            inside = ((f"{name}.{key}", value) for key, value in raw.items())
            entries += (entry for entry in inside if entry[0] not in report.values)
        elif attribute is None:
            parts = [n for n in attributes if n.startswith(f"{name}.")] if raw is None else []
            values |= {part: None for part in parts if not attributes[part].momentary}
            if not parts and name not in (report.housekeeping or ()):
                memory.undeclared += (key := problems.key_of(UNDECLARED, name)) not in found
                found[key] = problems.type_of(raw) or memory.problems.get(key, ("",))[0], now
        elif (value := attribute.read(raw)) is None:
            if attribute.says_unknown(raw) and not attribute.momentary and name != ONLINE:
                values[name] = None
            if raw is not None:
                memory.unreadable += 1
                problem = f"{quote(raw)} is no {attribute.type} value for {quote(name)}."
                found[problems.key_of(problems.UNREADABLE, name)] = problem, now
        elif not (report.snapshot and attribute.momentary):
            values[name] = value
    return values


def _drop_outdated(
    memory: DeviceMemory, values: Readings, time: Instant, found: problems.Found, now: Instant
) -> None:
    for name in [name for name in values if time < memory.stamps.get(name, time)]:
        del values[name]
        memory.outdated += 1
        found[problems.key_of(problems.OUTDATED, name)] = (
            f"A reading of {quote(name)} was dropped: its time, {show_instant(time)}, is before "
            f"that of the last one, {show_instant(memory.stamps[name])}.",
            now,
        )
    memory.stamps = {**memory.stamps, **dict.fromkeys(values, time)}
