from datetime import date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from astral import Observer, sun

from cuelight.engine.model.durations import DAY, HOUR, MINUTE
from cuelight.engine.model.instants import to_instant
from cuelight.engine.model.times import SUN_EVENTS, TimeOfDay
from cuelight.engine.schedule.calendars import Calendar
from cuelight.engine.schedule.sun import Sun

YEAR = [date(2027, 1, 1) + timedelta(days) for days in range(365)]


def events(zone, latitude, longitude, event, days=YEAR):
    calendar = Calendar(ZoneInfo(zone), Sun(latitude, longitude))
    return {day: calendar.time_on(day, TimeOfDay(0, event)) for day in days}


@pytest.mark.parametrize("event", SUN_EVENTS)
@pytest.mark.parametrize(
    ("zone", "latitude", "longitude"),
    [
        ("Europe/Berlin", 52.52, 13.4),
        ("America/Chicago", 41.88, -87.63),
        ("Australia/Sydney", -33.87, 151.21),
        ("Europe/Madrid", 42.24, -8.72),
        ("Pacific/Kiritimati", 1.87, -157.43),
        ("Pacific/Fiji", -16.8, 180),
    ],
)
def test_events_are_within_a_minute_of_astrals_own(zone, latitude, longitude, event):
    for day, at in events(zone, latitude, longitude, event, YEAR[::17]).items():
        theirs = getattr(sun, event)(Observer(latitude, longitude), day, tzinfo=ZoneInfo(zone))
        assert abs(at - to_instant(theirs)) < MINUTE, day


def test_no_sunset_is_lost_or_doubled_where_it_drifts_past_midnight():
    sunsets = events("Atlantic/Reykjavik", 64.15, -21.94, "sunset", YEAR[150:200])
    assert all(abs(later - at - DAY) < 5 * MINUTE for at, later in pairwise(sunsets.values()))
    assert 0 < sunsets[date(2027, 6, 21)] - to_instant(datetime(2027, 6, 22)) < 10 * MINUTE


def test_a_polar_night_has_a_dawn_but_no_sunrise_and_a_polar_day_has_neither():
    days = [date(2027, 12, 21), date(2027, 6, 21)]
    dawns, sunrises = (events("Europe/Oslo", 69.65, 18.96, e, days) for e in ("dawn", "sunrise"))
    assert [at is not None for at in (*dawns.values(), *sunrises.values())] == [1, 0, 0, 0]


@pytest.mark.parametrize(("latitude", "rises_in", "sets_in"), [(90, 3, 9), (-90, 9, 3)])
def test_at_a_pole_the_sun_rises_and_sets_only_near_an_equinox(latitude, rises_in, sets_in):
    for event, month in (("sunrise", rises_in), ("sunset", sets_in)):
        # It circles the horizon for a day or two then, and may cross it both ways.
        months = {day.month for day, at in events("UTC", latitude, 0, event).items() if at}
        assert {month} <= months <= {3, 9}


@pytest.mark.parametrize(("latitude", "line"), [(52.5, -4), (69.65, 0), (-78, 10), (0, 70)])
def test_the_sun_stays_on_its_side_of_a_line_until_the_next_crossing(latitude, line):
    place = Sun(latitude, 166.7)
    for now in range(
        to_instant(datetime(2027, 1, 1)), to_instant(datetime(2028, 1, 1)), 199 * HOUR
    ):
        until = place.next_crossing(line, now)
        samples = [*range(now, until, HOUR), until - 1]
        assert len({place.elevation(at) > line for at in samples}) == 1
