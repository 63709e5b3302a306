"""`fire_if_true`: a trigger that also fires if it is true when it is first seen."""

import pytest

from cuelight.engine.site import inputs
from support.engine import HOME, data, fired, playback, refusal, sent
from support.lives import Life
from support.loops import analysed, verdict_on

OPEN = data("{device: door, attribute: open, is: true, fire_if_true: true}")
ALARM = {"id": "a", "when": OPEN, "then": {"log": "open"}}
IS_OPEN = "{door: {open: true}}"


def save(at, scene):
    return {"at": at, "save": scene}


@pytest.mark.parametrize(
    ("steps", "times"),
    [
        (["1m door open=true", "2m door open=false", "3m door open=true"], "1m 3m"),
        (["1m door open=true snapshot"], "1m"),
        (["1m door open=true snapshot", "2m down 1m", "4m door open=true snapshot"], "1m"),
        (["1m door open=true", "2m door open=null", "3m door open=true snapshot"], "1m"),
        (["1m disable a", "2m door open=true", "3m down 1m", "5m enable a"], "5m"),
        (["1m door open=true", "2m enable a", "3m disable a", "4m enable a"], "1m 4m"),
        (["1m disable a", "2m door open=true", "3m door open=false", "4m enable a"], ""),
        (["1m door open=true", save("2m", ALARM | {"name": "Edited"})], "1m"),
    ],
)
def test_it_fires_once_when_it_is_first_seen_to_be_true(steps, times):
    assert fired(OPEN, *steps) == times


def test_a_save_fires_it_unless_the_scene_is_off_or_it_has_yet_to_hold():
    steps = "1m door open=true", save("2m", ALARM), "3m down 1m"
    assert sent({"then": []}, *steps) == ["2m open"]
    assert sent(ALARM | {"enabled": False}, "5m enable a", state=IS_OPEN) == ["5m open"]
    held = save("2m", ALARM | {"when": OPEN | {"for": "1m"}})
    assert sent({"then": []}, "1m door open=true", held) == ["3m open"]


def test_going_live_fires_it():
    assert sent(ALARM | {"shadow": True}, save("1m", ALARM), state=IS_OPEN) == ["1m open"]


def test_the_end_of_a_snooze_fires_only_what_has_turned_true_meanwhile():
    scenes = [ALARM, {"id": "b", "then": {"disable": "a", "for": "5m"}}]
    assert sent(scenes, "1m run b", "2m door open=true", "7m run b") == ["6m open"]


def test_the_first_weather_fires_it():
    frost = "{weather: temperature, below: 2, fire_if_true: true}"
    reading = "{at: 1m, weather: {temperature: -3}}"
    assert fired(frost, reading, site="{latitude: 50, longitude: 0}") == "1m"


def test_each_device_starts_the_scene_once_and_gets_its_all_clear():
    devices = [HOME["devices"][2] | {"id": name, "tags": "doors"} for name in "xyz"]
    state = {name: {"open": name != "z"} for name in "xyz"}
    scene = {"then": {"log": "{{ trigger.device }}"}, "on_clear": {"log": "shut"}}
    listed = {"when": [OPEN | {"device": [*"xyz"]}, OPEN | {"device": "x", "is_not": False}]}
    fleet = {"for_each": {"tag": "doors"}, "when": OPEN | {"device": "this"}}
    for keys in (listed, fleet):
        lines = sent(scene | keys, "1m y open=false", devices=devices, state=state)
        assert lines == ["0s x", "0s y", "1m shut"]


@pytest.mark.parametrize(("recheck", "lines"), [(False, []), (True, ["1m open"])])
def test_its_if_is_asked_once_unless_the_scene_rechecks(recheck, lines):
    scene = ALARM | {"if": {"device": "flags", "attribute": "away", "is": True}, "recheck": recheck}
    assert sent(scene, "1m flags away=true", state=IS_OPEN) == lines


@pytest.mark.parametrize("is_asked_too", [False, True])
def test_a_save_starts_it_once_and_does_not_say_that_it_must_be_false_first(is_asked_too):
    life = Life({"devices": HOME["devices"]})
    life.report("door", open=True)
    plan = life._plan({"scenes": [ALARM]})
    assert life.site.findings(plan, life.now) == []
    life.apply(inputs.Save(plan, is_asked_too))
    assert (len(life.runs()), life.site.findings(plan, life.now)) == (1, [])


def test_a_scene_that_enables_itself_is_a_loop_to_the_detector_and_the_guard():
    scene = ALARM | {"then": [{"disable": "a"}, {"enable": "a"}]}
    assert verdict_on({"devices": HOME["devices"], "scenes": [scene]}) == "possible"
    runs = playback(scene, state=IS_OPEN).runs.values()
    assert [run.code for run in runs][5:] == ["loop_stopped"]
    assert playback(scene, state=IS_OPEN, guard=False).stopped


def test_one_that_is_always_true_is_no_mistake():
    when = {"device": "lamp", "attribute": "level", "at_least": 0, "fire_if_true": True}
    assert not analysed({"devices": HOME["devices"], "scenes": [ALARM | {"when": when}]}).findings()


def test_only_a_trigger_that_can_stay_true_has_it():
    assert "if[0].fire_if_true: only a trigger" in refusal({"if": OPEN, "then": []})
    press = OPEN | {"device": "button", "attribute": "press", "is": "single"}
    assert "fire_if_true: a momentary" in refusal({"when": press, "then": []})
