"""The sun at one place.

Each event is found as the second at which astral's elevation crosses a line, between a solar
midnight and a solar noon. astral's own `sunset` goes by the calendar date instead, so it loses or
misplaces one that falls near midnight.
"""

from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache

from astral import Observer
from astral.sun import azimuth, elevation, noon

from cuelight.engine.model.durations import DAY, HOUR, MINUTE, SECOND, Millis
from cuelight.engine.model.instants import Instant, to_datetime, to_instant

RISING = ("dawn", "sunrise")

# Degrees, of the sun's centre. At -0.833, the air bends its upper edge onto the horizon.
_LINES = {"dawn": -6, "sunrise": -0.833, "sunset": -0.833, "dusk": -6}
_HALF_DAY = 12 * HOUR
# In the tropics the sun's azimuth turns back, so its crossings are looked for in steps.
_STRIDE = 15 * MINUTE


@dataclass(frozen=True, slots=True)
class Sun:
    """The sun as it is seen from one place."""

    latitude: float
    longitude: float

    def elevation(self, at: Instant) -> float:
        """Degrees above the horizon, without refraction. It changes at whole seconds."""
        return _elevation(self, at - at % SECOND)

    def azimuth(self, at: Instant) -> float:
        """Degrees clockwise from north. It changes at whole seconds."""
        return _azimuth(self, at - at % SECOND)

    def angle(self, name: str, at: Instant) -> float:
        return self.azimuth(at) if name == "azimuth" else self.elevation(at)

    def next_bearing(self, line: float, after: Instant) -> Instant:
        """When its azimuth next crosses the line, or else the meridian, where it may leap."""
        start = after - after % SECOND

        def has_crossed(at: Instant) -> bool:
            return any((self.azimuth(at) > n) != (self.azimuth(start) > n) for n in (line, 180))

        ends = range(start - start % _STRIDE + _STRIDE, start + DAY, _STRIDE)
        end = next(filter(has_crossed, ends), ends[-1])
        seconds = range(max(start, end - _STRIDE) + SECOND, end + SECOND, SECOND)
        return seconds[bisect_left(seconds, True, hi=len(seconds) - 1, key=has_crossed)]

    def event(self, name: str, around: Instant) -> Instant | None:
        """On the solar day that holds `around`. None if the sun does not cross that line then."""
        return _event(self, name, self._day(around))

    def is_up(self, name: str, around: Instant) -> bool:
        """Whether it is above the line of that event at noon."""
        return self.elevation(_noon(self, self._day(around))) > _LINES[name]

    def next_crossing(self, line: float, after: Instant) -> Instant:
        """When the sun next crosses the line or, if not within a day, when to ask again."""
        day, start = self._day(after), after - after % SECOND
        for end in (_noon(self, day + n) + half for n in (-1, 0, 1) for half in (0, _HALF_DAY)):
            if end > start:
                if crossing := _crossing(self, line, start, end):
                    return crossing
                start = end
        return start

    @property
    def ahead_of_greenwich(self) -> Millis:
        return round(self.longitude / 360 * DAY / SECOND) * SECOND

    def _day(self, at: Instant) -> int:
        return (at + self.ahead_of_greenwich) // DAY


@lru_cache(maxsize=4096)
def _elevation(sun: Sun, at: Instant) -> float:
    observer = Observer(float(sun.latitude), float(sun.longitude))
    return elevation(observer, to_datetime(at), with_refraction=False)


@lru_cache(maxsize=4096)
def _azimuth(sun: Sun, at: Instant) -> float:
    return azimuth(Observer(float(sun.latitude), float(sun.longitude)), to_datetime(at))


@lru_cache(maxsize=4096)
def _noon(sun: Sun, day: int) -> Instant:
    return (
        to_instant(noon(Observer(0.0, 0.0), to_datetime(day * DAY).date())) - sun.ahead_of_greenwich
    )


@lru_cache(maxsize=4096)
def _event(sun: Sun, name: str, day: int) -> Instant | None:
    start = _noon(sun, day - 1) + _HALF_DAY if name in RISING else _noon(sun, day)
    end = _noon(sun, day) + (0 if name in RISING else _HALF_DAY)
    # Near a pole, the season may move the sun against the time of day.
    is_above = sun.elevation(start) > _LINES[name]
    return None if is_above == (name in RISING) else _crossing(sun, _LINES[name], start, end)


def _crossing(sun: Sun, line: float, start: Instant, end: Instant) -> Instant | None:
    """The sun only climbs or only sinks from `start` to `end`."""
    was_above = sun.elevation(start) > line

    def has_crossed(at: Instant) -> bool:
        return (sun.elevation(at) > line) != was_above

    if not has_crossed(end):
        return None
    seconds = range(start, end + SECOND, SECOND)
    return seconds[bisect_left(seconds, True, key=has_crossed)]
