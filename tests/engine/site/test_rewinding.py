"""A minute into each story the clock is ahead for 8 s, and then comes back."""

import pytest
from msgspec.json import encode

from cuelight.engine.model.durations import DAY, HOUR, SECOND, read_duration, show_duration
from cuelight.engine.model.sites import Settings
from cuelight.engine.model.weather import Reading
from cuelight.engine.schedule.timers import Timers
from cuelight.engine.site import inputs
from cuelight.engine.site.site import Site
from cuelight.engine.site.state.memory import SiteMemory
from cuelight.engine.validation.definitions import Definition
from cuelight.engine.validation.plans import edit_of_document, make_plan
from support.engine import data, story

YEAR = 365 * DAY
GO, OPEN = inputs.PostEvent("go", {}), inputs.Report("door", {"open": True})
LOG = "{log: x}"


def logged(scenes, *, before=(), ahead=(), later=(), step=YEAR, until="2d"):
    """The times of the `log` actions after the clock's return."""
    told = story(scenes)
    site, start = Site(Definition(Settings()), SiteMemory("test"), Timers()), told.start

    def go_to(now, *events):
        while (due_at := site.timers.next_due_at) <= now:
            site.apply(inputs.Wake(), max(due_at, site.now))
        for event in events:
            site.apply(event, now)

    go_to(start, inputs.Save(told.plan), *before)
    site.apply(inputs.Wake(), start + step + 60 * SECOND)
    go_to(start + step + 60 * SECOND, *ahead)
    site.apply(inputs.Rewind(step), start + 68 * SECOND)
    site.take_changes()
    for at, event in later:
        go_to(start + read_duration(at), event)
    go_to(start + read_duration(until))
    steps = (step for _, step in site.take_changes().steps if "log" in step.action)
    return " ".join(show_duration(step.at - start) for step in steps)


@pytest.mark.parametrize("step", [YEAR, HOUR])
@pytest.mark.parametrize(
    ("scene", "event", "times"),
    [
        (f"{{when: {{event: go}}, then: [{{delay: 10m}}, {LOG}]}}", GO, "11m"),
        (
            f"{{when: {{event: go}}, then: {{parallel: "
            f"[[{{delay: 10m}}, {LOG}], [{{delay: 2m}}, {LOG}]]}}}}",
            GO,
            "3m 11m",
        ),
        (
            f"{{when: {{event: go}}, then: {{wait: {{event: no}}, timeout: 2m, else: {LOG}}}}}",
            GO,
            "3m",
        ),
        (
            f"{{when: {{device: door, attribute: open, is: true, for: 5m}}, then: {LOG}}}",
            OPEN,
            "6m",
        ),
        (
            f"{{when: {{device: meter, attribute: online, is: false}}, then: {LOG}}}",
            inputs.Report("meter", {"watts": 1}),
            "1h1m",
        ),
        (
            f"{{when: {{event: go}}, then: {{device: lamp, command: blink}}, on_failure: {LOG}}}",
            GO,
            "11m",
        ),
    ],
)
def test_a_timer_that_was_set_meanwhile_keeps_its_length(scene, event, times, step):
    assert logged(scene, ahead=[event], step=step) == times


def test_a_timer_from_before_keeps_its_time():
    scene = f"{{when: {{event: go}}, then: [{{delay: 3h}}, {LOG}]}}"
    assert logged(scene, before=[GO], step=HOUR) == "3h"


@pytest.mark.parametrize(
    ("when", "step", "times"),
    [
        ("{at: 12:00}", YEAR, "2h 1d2h"),
        ("{cron: 0 12 * * *}", YEAR, "2h 1d2h"),
        ("{after: 12:00, before: 13:00}", YEAR, "2h 1d2h"),
        ("{at: 2027-01-05T10:00}", YEAR, "1d"),
        ("{at: 2027-01-05T10:00, grace: forever}", YEAR, "1d"),
        ("{every: 1d, starting: 2027-01-04T12:00}", YEAR, "2h 1d2h"),
        ("{every: 1d}", YEAR, "1d 2d"),
        # These have fired at their time by the false clock.
        ("{at: 11:00}", HOUR, "1d1h"),
        ("{at: 2027-01-04T11:00}", HOUR, ""),
    ],
)
def test_a_schedule_goes_by_the_true_time(when, step, times):
    assert logged(f"{{when: {when}, then: {LOG}}}", step=step) == times


@pytest.mark.parametrize(
    "keys", ["{cooldown: 10m}", f"{{then: [{LOG}, {{disable: a, for: 10m}}]}}"]
)
def test_a_cooldown_and_a_snooze_end(keys):
    scene = data(f"{{when: {{event: go}}, then: {LOG}}}") | data(keys)
    assert logged(scene, ahead=[GO], later=[("10m", GO), ("12m", GO)]) == "12m"


def test_a_report_is_not_beaten_by_one_from_the_false_future():
    start = story([]).start
    ahead = inputs.Report("door", {"open": False}, time=start + YEAR)
    later = inputs.Report("door", {"open": True}, time=start + 120 * SECOND)
    scene = f"{{when: {{device: door, attribute: open, is: true}}, then: {LOG}}}"
    assert logged(scene, ahead=[ahead], later=[("2m", later)]) == "2m"


def test_a_snooze_from_before_keeps_its_end():
    scene = f"{{when: {{event: go}}, then: [{LOG}, {{disable: a, for: 3h}}]}}"
    later = [("150m", GO), ("181m", GO)]
    assert logged(scene, before=[GO], step=HOUR, later=later) == "3h1m"


def test_a_small_step_repeats_no_date_though_the_site_has_had_a_quiet_night():
    told = story(f"{{when: {{at: 2027-01-04T15:00}}, then: {LOG}}}")
    site, due_at = Site(Definition(Settings()), SiteMemory("test"), Timers()), told.start + 5 * HOUR
    site.apply(inputs.Save(told.plan), told.start)
    for event, now in ((inputs.Wake(), due_at), (inputs.Rewind(HOUR), due_at - HOUR)) * 2:
        site.apply(event, now)
        while site.timers.any_due(now):
            site.apply(inputs.Wake(), now)
    assert len(site.take_changes().runs) == 1


def test_a_reading_from_the_false_future_shuts_out_no_other():
    scene = f"{{when: {{weather: temperature, above: 30}}, then: {LOG}}}"
    told = story(scene, site="{latitude: 52, longitude: 13}")
    site = Site(Definition(Settings()), SiteMemory("test"), Timers())
    site.apply(inputs.Save(told.plan), told.start)
    for made_at, value in ((told.start + YEAR, 20), (told.start, 31)):
        reading = Reading(made_at, made_at + HOUR, {"temperature": value}, 0, {})
        site.apply(inputs.NewWeather(reading, (52, 13)), told.start)
    assert len(site.take_changes().runs) == 1


def test_a_site_that_was_loaded_again_numbers_its_timers_alike():
    scene = data(f"{{when: {{after: '12:00', before: '13:00'}}, then: {LOG}}}")
    told, site = story([scene, scene]), Site(Definition(Settings()), SiteMemory("test"), Timers())
    ahead = told.start + HOUR
    site.apply(inputs.Save(told.plan), ahead)
    edit = edit_of_document({"scenes": [scene | {"id": "a", "cooldown": "1s"}]})
    site.apply(inputs.Save(make_plan(site.definition, edit)), ahead)
    rows = {key: encode(row) for key, row in site.take_changes().all_rows().items() if row}
    timers = Timers()
    timers.load(site.timers.loaded(), ahead + YEAR)
    loaded = Site.restore(site.definition, rows, (), (), timers)
    for each in (site, loaded):
        each.apply(inputs.Rewind(HOUR), told.start)
    assert sorted(loaded.timers.loaded()) == sorted(site.timers.loaded())
