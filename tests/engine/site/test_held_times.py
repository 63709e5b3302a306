"""An `at` whose time a device holds. The scenarios begin on a Monday at 10:00."""

import pytest

from cuelight.engine.model.durations import DAY
from cuelight.engine.site import inputs
from support.engine import HOME, data, fired, playback, refusal, sent
from support.lives import Life
from support.loops import verdict_on

ALARM = {"at": {"expr": "devices.room.note"}}
AT_NOON = {"state": "{room: {note: '12:00'}}", "until": "30h"}


def set_to(at, time, **more):
    return {"at": at, "device": "room", "report": {"note": time}} | more


@pytest.mark.parametrize(
    ("steps", "times"),
    [
        ([], "2h 1d2h"),
        ([set_to("1h", "1 pm")], "3h 1d3h"),
        ([set_to("30m", "11:00:00")], "1h 1d1h"),
        ([set_to("90m", "11:00")], "1d1h"),
        ([set_to("150m", "13:00")], "2h 1d3h"),
        ([set_to("130m", None), "135m down 1m", set_to("150m", "13:00")], "2h 1d3h"),
        ([set_to("1h", None)], ""),
        ([set_to("1h", "soon"), set_to("5h", "16:00", snapshot=True)], "6h 1d6h"),
        ([set_to("1h", "sunset")], ""),
        (["1h disable a", "130m enable a", set_to("150m", "13:00")], "3h 1d3h"),
        ([set_to("1h", "2027-01-04T11:30"), set_to("2h", "2027-01-04T15:00+01:00")], "1h30m 4h"),
        (["1h down 62m"], "2h2m 1d2h"),
        (["1h down 2h"], "1d2h"),
    ],
)
def test_it_fires_once_a_day_wherever_its_time_moves(steps, times):
    assert fired(ALARM, *steps, **AT_NOON) == times


def test_it_keeps_to_its_days_and_an_edit_does_not_repeat_it():
    scene = {"id": "a", "when": ALARM | {"days": "mon, wed"}, "then": {"log": "up"}}
    steps = {"at": "130m", "save": scene | {"name": "Up"}}, set_to("150m", "13:00")
    assert sent(scene, *steps, **AT_NOON | {"until": "3d"}) == ["2h up", "2d3h up"]


@pytest.mark.parametrize(
    ("day", "moved_at", "times"),
    [("2027-03-28", "125m", "2h 1d1h45m"), ("2027-10-31", "190m", "2h30m 1d3h45m")],
)
def test_a_time_that_the_clocks_skip_or_repeat_fires_once(day, moved_at, times):
    keys = {"site": "{timezone: Europe/Berlin}", "start": f"{day}T00:00", "until": "30h"}
    steps = set_to("1s", "02:30"), set_to(moved_at, "02:45")
    assert fired(ALARM, *steps, **keys) == times


def test_each_member_has_its_own_time():
    attributes = "attributes: {alarm: {type: string}}"
    devices = f"[{{id: x, tags: t, {attributes}}}, {{id: y, tags: t, {attributes}}}]"
    scene = "{for_each: {tag: t}, when: {at: {expr: this.alarm}}, then: {log: '{{ this.alarm }}'}}"
    steps = "1s x alarm=12:00", "2s y alarm=11:00"
    assert sent(scene, *steps, devices=devices) == ["1h 11:00", "2h 12:00"]


def test_downtime_beyond_its_grace_is_a_missed_run():
    runs = playback({"when": ALARM, "then": []}, "1h down 2h", **AT_NOON).runs
    assert [run.status for run in runs.values()] == ["missed", "succeeded"]


def life_with_alarm():
    return Life({"devices": HOME["devices"], "scenes": {"id": "a", "when": ALARM, "then": []}})


def time_of(life, minutes):
    """So long from now, by the clock of a site in UTC."""
    hour, minute = divmod((life.now // 60_000 + minutes) % 1440, 60)
    return f"{hour:02}:{minute:02}"


def test_a_time_that_is_moved_in_a_backlog_is_still_owed_its_run():
    life = life_with_alarm()
    life.report("room", note=time_of(life, 10))
    life.now += 13 * 60_000
    life.report("room", note=time_of(life, -1))
    life.wait("1h")
    assert len(life.runs()) == 1


def test_a_firing_under_a_false_clock_does_not_use_up_the_true_days():
    life = life_with_alarm()
    life.report("room", note=time_of(life, 10))
    start = life.now
    life.wait("3d")
    life.now = start
    life.apply(inputs.Rewind(3 * DAY))
    life.report("room", note=time_of(life, 20))
    life.wait("1h")
    assert len(life.runs()) == 4


@pytest.mark.parametrize(
    ("value", "told", "troubles"),
    [
        (None, "The value for its time is unknown", ["time_unknown"]),
        ("soon", 'It reads "soon", which is no time', ["time_unknown"]),
        ("2020-01-01T07:00", "which has passed", []),
        ("07:00", "next at", []),
    ],
)
def test_explain_and_health_tell_of_a_value_that_is_no_time(value, told, troubles):
    life = life_with_alarm()
    life.report("room", note="06:00")
    life.site.apply(inputs.Report("room", {"note": value}), life.now)
    assert [each.code for each in life.site.take_changes().troubles["scene/a"]] == troubles
    assert told in life.site.explain("a", life.now)["summary"]
    assert (life.site.scenes["a"].status, life.site.scenes["a"].dormant) == ("active", False)


def test_its_expression_must_give_text():
    scene = {"when": {"at": {"expr": "devices.room.humidity"}}, "then": []}
    assert "at.expr: the expression must be text" in refusal(scene)


def test_a_scene_that_moves_its_own_time_is_not_said_to_settle():
    devices = data("{id: room, virtual: true, attributes: {note: {type: string}}}")
    scene = {
        "id": "a",
        "when": ALARM,
        "then": {"device": "room", "set": {"note": {"expr": "now.time"}}},
    }
    assert verdict_on({"devices": devices, "scenes": [scene]}) == "possible"


@pytest.mark.parametrize(
    ("keys", "steps", "times"),
    [
        ({"offset": "-30m"}, [], "1h30m 1d1h30m"),
        ({"offset": "+ 1 hour"}, ["1h down 1m"], "3h 1d3h"),
        ({"offset": -1800}, [set_to("100m", "13:00")], "1h30m 1d2h30m"),
        ({"offset": "-30m", "days": "tue"}, [set_to("1m", "00:10")], "13h40m"),
        ({"offset": "-30m", "days": "mon"}, [set_to("1m", "00:10")], ""),
        ({"offset": "-30m", "days": "tue"}, [set_to("1m", "2027-01-05T00:10")], "13h40m"),
        ({"offset": "30m", "days": "mon"}, [set_to("1m", "23:50")], "14h20m"),
    ],
)
def test_an_offset_moves_it_and_its_days_stay_those_of_the_time(keys, steps, times):
    assert fired(ALARM | keys, *steps, **AT_NOON) == times


@pytest.mark.parametrize(
    ("when", "fault"),
    [
        ("{at: {expr: devices.room.note - 30m}}", "add a key such as `offset: -30m`"),
        ("{at: {expr: time(devices.room.note) - 1h}}", "add a key such as `offset: -30m`"),
        ("{at: '07:00', offset: -30m}", "Move a fixed one in `at`"),
        ("{at: {expr: devices.room.note}, offset: -13h}", "over the limit of 12h"),
        ("{at: {expr: devices.room.note}, offset: --1h}", "expected a duration"),
    ],
)
def test_other_ways_to_move_a_time_say_what_to_write(when, fault):
    assert fault in refusal({"when": data(when), "then": {"log": "up"}})
