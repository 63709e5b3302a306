"""Stories start on Monday 2027-01-04, at 10:00 UTC."""

from datetime import datetime

import pytest

from cuelight.engine.model.durations import read_duration
from cuelight.engine.model.instants import show_instant, to_instant
from cuelight.engine.model.sites import Settings
from cuelight.engine.schedule.timers import Timers
from cuelight.engine.site import inputs
from cuelight.engine.site.site import Site
from cuelight.engine.site.state.memory import SiteMemory
from cuelight.engine.validation.definitions import Definition
from cuelight.engine.validation.plans import edit_of_document, make_plan
from support.engine import HOME, data, fired, playback, sent

START = to_instant(datetime.fromisoformat(HOME["start"]))
LUNCH = "{after: 12:00, before: 13:00}"
LONG_LUNCH = "{after: 12:00, before: 13:00, for: 30m}"
AWAY = "{device: flags, attribute: away, is: true}"
TODAY = "dates: {from: 2027-01-04, to: 2027-01-04}"


class Running:
    """A site with one scene, for what a scenario cannot do or see."""

    def __init__(self, when, site="{timezone: UTC}"):
        self.site, self.now = Site(Definition(Settings()), SiteMemory("test"), Timers()), START
        scene = {"id": "a", "when": data(when), "then": {"log": "x"}}
        plan = self.save({"site": data(site), "devices": HOME["devices"], "scenes": scene})
        self.notices = [finding.kind for finding in self.site.findings(plan, START)]
        self.memory = self.site.scenes["a"]

    def save(self, document):
        plan = make_plan(self.site.definition, edit_of_document(data(document)))
        self.site.apply(inputs.Save(plan), self.now)
        return plan

    def starts_until(self, time):
        self.now = START + read_duration(time)
        while (due_at := self.site.timers.next_due_at) <= self.now:
            self.site.apply(inputs.Wake(), due_at)
        return [short(run.started_at) for run in self.site.take_changes().runs.values()]


def short(at):
    return show_instant(at)[5:16]


@pytest.mark.parametrize(
    ("when", "times"),
    [
        ("{at: 10:00}", "1d"),
        ("{at: 2027-01-04T14:00:05+03:00}", "1h5s"),
        ("{every: 90s, count: 3}", "1m30s 3m 4m30s"),
        ("{every: 1h, count: 2, starting: 2027-01-04T15:00}", "5h 6h"),
        ("{every: 1h, count: 2, starting: 1970-01-01T00:20}", "20m 1h20m"),
        ("{every: 10h, count: 1000000000000}", "10h 20h"),
        ("[{at: 12:00}, {cron: 0 12 * * *}, {every: 2h, count: 1}, {after: 12:00}]", "2h"),
        ("{after: 09:00, before: 11:00}", "23h"),
        ("{after: 09:00, before: 11:00, for: 10m}", "10m 23h10m"),
        ("{not: {before: 12:00}}", "2h"),
    ],
)
def test_the_clock_starts_a_scene_once_at_each_of_its_times(when, times):
    assert fired(when) == times


@pytest.mark.parametrize(
    ("when", "down", "times"),
    [
        ("{at: 12:00}", "1h down 65m", "2h5m"),
        ("{at: 12:00}", "1h down 65m1s", ""),
        ("{at: 12:00, grace: 0}", "1h down 1m", "2h"),
        ("{at: 12:00, grace: forever}", "1h down 9h", "10h"),
        ("{every: 1h, count: 3}", "90m down 212m", "1h 5h2m 6h"),
        ("{every: 1h, count: 3}", "90m down 4h", "1h 6h 7h"),
        ("{cron: 0 11-14 * * *}", "1m down 3h", "3h1m 4h"),
        (LUNCH, "1h down 90m", "2h30m"),
        (LUNCH, "1h down 3h", ""),
        (LUNCH, "130m down 10m", "2h"),
        (LONG_LUNCH, "130m down 30m", "2h40m"),
        (LONG_LUNCH, "130m down 1h", ""),
        (LONG_LUNCH, "110m down 20m", "2h30m"),
        (LONG_LUNCH, "110m down 50m", "2h40m"),
        (LONG_LUNCH, "110m down 2h", ""),
    ],
)
def test_downtime_neither_doubles_a_firing_nor_shifts_the_next(when, down, times):
    assert fired(when, down) == times


@pytest.mark.parametrize(
    ("when", "down", "times"),
    [
        (LUNCH, "130m down 1d", "2h 1d2h10m"),
        (LONG_LUNCH, "130m down 1d", "1d2h30m"),
        (LONG_LUNCH, "160m down 1d", "2h30m 1d2h40m"),
    ],
)
def test_a_window_that_closed_and_opened_during_downtime_is_a_new_one(when, down, times):
    assert fired(when, down, until="30h") == times


def test_a_hold_counts_no_time_from_before_its_report():
    when = f"{{all: [{LUNCH}, {{device: door, attribute: open, is: true}}], for: 30m}}"
    assert fired(when, "110m down 20m", "135m door open=true") == "2h45m"


@pytest.mark.parametrize(("steps", "runs"), [([], ["missed"]), (["0s disable a"], [])])
def test_years_of_missed_times_are_one_run_unless_the_scene_was_disabled(steps, runs):
    scene = "{when: {cron: '*/30 * * * *'}, then: {log: x}}"
    result = playback(scene, *steps, "10m down 3000d", until="3000d20m")
    assert [run.status for run in result.runs.values()] == runs


def test_count_is_used_up_by_a_blocked_start_but_not_while_disabled():
    scene = "{when: {every: 1h, count: 3}, if: {after: 11:30}, then: {log: x}}"
    assert sent(scene, "90m disable a", "210m enable a") == ["4h x", "5h x"]


@pytest.mark.parametrize(("wait", "at"), [("{after: 12:00}", "2h"), (LONG_LUNCH, "2h30m")])
def test_a_run_that_reaches_a_wait_as_it_opens_strands_no_earlier_run(wait, at):
    waits = f"{{then: [{{wait: {wait}}}, {{log: x}}]}}"
    scenes = f"[{{when: {{at: 12:00}}, then: {{run: b}}}}, {waits}]"
    assert sent(scenes, "1m run b") == [f"{at} x"] * 2


@pytest.mark.parametrize(
    ("when", "times"),
    [
        ("[{event: go}, {id: named, every: 60m, count: 2}]", "1h 2h"),
        ("{every: 2h, count: 2}", "1h 3h30m 5h30m"),
        ("{event: go}", "1h"),
    ],
)
def test_an_edit_keeps_the_place_of_a_schedule_that_it_leaves_unchanged(when, times):
    edit = {"at": "90m", "save": {"id": "a", "when": data(when), "then": {"log": "edited"}}}
    assert fired("{every: 1h, count: 2}", edit) == times


@pytest.mark.parametrize(
    ("when", "start"),
    [
        ("{at: 18:00}", "01-04T15:00"),
        ("{at: 2027-01-04T18:00}", "01-04T15:00"),
        ("{at: 2027-01-04T18:00Z}", "01-04T18:00"),
        ("{cron: 0 18 * * *}", "01-04T15:00"),
        ("{every: 20h}", "01-05T06:00"),
        ("{every: 1d, starting: 2027-01-04T18:00}", "01-04T15:00"),
        ("{after: 18:00}", "01-04T15:00"),
        ("{after: 13:00}", "01-05T10:00"),
    ],
)
def test_a_new_zone_moves_local_times_and_fires_nothing_itself(when, start):
    running = Running(when)
    running.starts_until("1h")
    running.save("site: {timezone: Europe/Istanbul}")
    assert short(running.memory.next_run_at) == start
    assert running.starts_until("1d") == [start]


@pytest.mark.parametrize("when", ["{at: 11:00}", "{cron: 0 11 * * *}"])
@pytest.mark.parametrize("zones", [["America/Chicago"], ["Atlantic/Azores", "America/Chicago"]])
def test_a_new_zone_fires_no_daily_time_twice(when, zones):
    running = Running(when)
    assert running.starts_until("90m") == ["01-04T11:00"]
    for zone in zones:
        running.save({"site": {"timezone": zone}})
    assert running.starts_until("2d") == ["01-05T17:00"]


def test_a_daily_time_that_has_yet_to_fire_does_so_in_the_new_zone():
    running = Running("{at: 07:00}")
    running.save("site: {timezone: America/Chicago}")
    assert running.starts_until("12h") == ["01-04T13:00"]


@pytest.mark.parametrize("change", ["{longitude: -5}", "{timezone: Asia/Tokyo}"])
def test_a_move_brings_no_second_sunset(change):
    running = Running("{at: sunset}", "{timezone: UTC, latitude: 0, longitude: 0}")
    assert running.starts_until("8h15m") == ["01-04T18:08"]
    running.save({"site": data(change)})
    assert running.starts_until("1d") == []
    assert len(running.starts_until("2d")) == 1


@pytest.mark.parametrize(
    "when",
    [
        "at: 12:00",
        "cron: 0 12 * * *",
        "at: 2027-01-04T12:00",
        "every: 1d, starting: 2027-01-04T12:00",
    ],
)
@pytest.mark.parametrize(("grace", "status"), [("5m", "missed"), ("2h", "succeeded")])
def test_a_time_that_a_new_zone_skips_is_overdue(when, grace, status):
    running = Running(f"{{{when}, grace: {grace}}}")
    running.save("site: {timezone: Europe/Istanbul}")
    running.site.apply(inputs.Wake(), running.now)
    assert [run.status for run in running.site.take_changes().runs.values()] == [status]


def test_a_new_zone_does_not_repeat_a_date_that_has_fired():
    running = Running("{at: 2027-01-04T11:00}")
    assert running.starts_until("2h") == ["01-04T11:00"]
    running.save("site: {timezone: America/Chicago}")
    assert (running.starts_until("1d"), running.memory.status) == ([], "completed")


@pytest.mark.parametrize(
    ("when", "status"),
    [
        ("{at: 2027-01-04T12:00}", "completed"),
        ("{every: 1h, count: 2}", "completed"),
        (f"{{at: 12:00, {TODAY}}}", "completed"),
        (f"{{after: 12:00, before: 13:00, {TODAY}}}", "completed"),
        (f"{{all: [{{{TODAY}}}, {AWAY}], for: 1m}}", "completed"),
        (f"{{any: [{{{TODAY}}}, {AWAY}]}}", "active"),
        (f"{{all: [{{not: {{{TODAY}}}}}, {AWAY}]}}", "active"),
        ("[{at: 2027-01-04T12:00}, {event: go}]", "active"),
    ],
)
def test_a_scene_is_completed_once_it_can_never_fire_again(when, status):
    running = Running(when)
    assert running.memory.status == "active"
    running.starts_until("14h")
    assert (running.memory.status, running.memory.next_run_at) == (status, None)


def test_a_past_date_in_a_site_file_is_a_notice_and_fires_nothing():
    running = Running("{at: 2027-01-04T09:59}")
    assert (running.notices, running.memory.status) == (["past_date"], "completed")
    assert running.starts_until("1d") == []


@pytest.mark.parametrize(
    ("site", "notices", "start"),
    [("{}", ["no_timezone"], "18:00"), ("{latitude: 37.87, longitude: 32.49}", [], "15:00")],
)
def test_without_a_zone_a_site_goes_by_its_coordinates_or_else_by_utc(site, notices, start):
    running = Running("{at: 18:00}", site)
    assert (running.notices, running.starts_until("1d")) == (notices, [f"01-04T{start}"])


@pytest.mark.parametrize(
    ("when", "days"),
    [
        ("{at: 12:00, days: weekends}", [f"2027-01-{day:02}" for day in (9, 10, 16, 17, 23)]),
        ("[{every: 1d, count: 2}, {at: 2027-01-05T10:00}]", ["2027-01-05", "2027-01-06"]),
        ("{after: 12:00, dates: {from: 2031-05-01, to: 2031-05-02}}", ["2031-05-01", "2031-05-02"]),
        (AWAY, []),
    ],
)
def test_an_explanation_gives_up_to_five_next_firings(when, days):
    firings = Running(when).site.explain("a", START)["next_firings"]
    assert [text[:10] for text in firings] == days


def test_the_last_year_and_the_longest_interval_can_be_explained():
    site = Running("{every: 3660d, starting: 8999-12-31T23:59-12:00}").site
    assert len(site.explain("a", START)["next_firings"]) == 5


def test_the_suns_elevation_fires_once_an_evening_also_after_downtime():
    keys = {"site": "{latitude: 0, longitude: 0, timezone: UTC}", "until": "40h"}
    when = "{sun: elevation, below: 0, hysteresis: 2}"
    assert [time[:4] for time in fired(when, **keys).split()] == ["8h4m", "1d8h"]
    assert fired(when, "9h down 1d", **keys).split()[1:] == ["1d9h"]


def test_now_is_the_sites_local_time():
    scene = "{when: {at: 00:30}, then: {log: '{{now.date}} {{now.time}} {{now.weekday}}'}}"
    assert sent(scene, site="{timezone: Asia/Tokyo}") == ["5h30m 2027-01-05 00:30 1"]


@pytest.mark.parametrize(
    ("latitude", "bounds"),
    [
        (52, "above: 120, below: 240"),
        (52, "above: 359.5"),
        (-34, "below: 1"),
        (10, "above: 68, below: 90"),
    ],
)
def test_the_suns_azimuth_fires_each_time_that_it_enters_a_range(latitude, bounds):
    site, start = {"latitude": latitude, "longitude": 0}, "2027-06-21T02:00:00Z"
    scene = f"{{when: {{sun: azimuth, {bounds}}}, then: {{log: '{{{{ sun.azimuth }}}}'}}}}"
    seen = [float(line.split()[1]) for line in sent(scene, site=site, start=start, until="2d")]
    assert len(seen) >= 2
    assert seen == pytest.approx([float(bounds.split()[1].rstrip(","))] * len(seen), abs=0.05)
