"""All that a variant has heard, kept small, from which scenarios are cut."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator

from msgspec.json import Decoder, encode

from cuelight.engine.model.instants import Instant
from cuelight.engine.site import Changes, Result, Site, Wake
from cuelight.engine.site.history import Entry

_decode = Decoder(Entry).decode
# Emitted events are filed under this, as posts that have their scene in place of a device.
EMITTED = "/"


class Transcript:
    """The entries of a site that keeps a history, by device. Other inputs have the device ""."""

    def __init__(self, site: Site) -> None:
        self.starts_at, self.first_values = site.now, dict(site.values)
        self._times = defaultdict[str, list[Instant]](list)
        self._entries = defaultdict[str, list[bytes]](list)

    def add(self, changes: Changes) -> None:
        entries = changes.entries
        for entry in entries:
            if not isinstance(entry.event, Wake | Result):
                self._file(entry.device, entry)
        for run, step in changes.steps:
            if event := step.emitted:
                last = entries[bisect_right(entries, step.at, key=lambda each: each.at) - 1]
                self._file(EMITTED, Entry(last.number, step.at, last.drawn, run.scene or "", event))

    def between(self, device_id: str, since: Instant, until: Instant) -> Iterator[Entry]:
        times = self._times[device_id]
        within = slice(bisect_left(times, since), bisect_right(times, until))
        return map(_decode, self._entries[device_id][within])

    def before(self, device_id: str, at: Instant) -> Iterator[Entry]:
        """The latest first."""
        entries, end = self._entries[device_id], bisect_left(self._times[device_id], at)
        return (_decode(entries[index]) for index in reversed(range(end)))

    def _file(self, name: str, entry: Entry) -> None:
        self._times[name].append(entry.at)
        self._entries[name].append(encode(entry))
