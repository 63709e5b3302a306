import pytest

from support.engine import data, playback, sent

HELD = data("{device: door, attribute: open, is: true, for: 5m}")


def save(at, scene):
    return {"at": at, "save": {"id": "a"} | data(scene)}


def test_a_waiting_run_finishes_on_the_version_that_it_began_with():
    scene = {"then": [{"wait": HELD}, {"log": "old"}], "finally": {"log": "old finally"}}
    steps = ["0s run a", "1m door open=true", save("2m", "then: {log: new}"), "3m down 1m"]
    assert sent(scene, *steps, "9m run a") == ["6m old", "6m old finally", "9m new"]


def test_run_performs_the_version_that_is_current_when_it_is_reached():
    scenes = "[{then: [{delay: 2m}, {log: old}]}, {then: [{run: a}, {run: a}]}]"
    assert sent(scenes, "0s run b", save("1m", "then: {log: new}")) == ["2m old", "2m new"]


@pytest.mark.parametrize(
    ("when", "line"),
    [
        ([{"event": "go"}, HELD], "6m new"),
        (HELD | {"id": "named", "for": 300, "is": "on"}, "6m new"),
        (HELD | {"for": "4m"}, "7m new"),
    ],
)
def test_a_trigger_is_known_by_its_content(when, line):
    edit = save("3m", {"when": when, "then": {"log": "new"}})
    assert sent({"when": HELD, "then": {"log": "old"}}, "1m door open=true", edit) == [line]


def test_only_a_different_definition_makes_a_version():
    steps = [save("1m", "{enabled: false, then: [{delay: 60}]}"), "2m run a"]
    steps += [save("4m", "then: {delay: 61}"), "5m run a"]
    assert [run.version for run in playback("then: {delay: 1m}", *steps).runs.values()] == [1, 2]


@pytest.mark.parametrize(("enabled", "lines"), [(None, []), (True, ["3m x"])])
def test_an_omitted_enabled_keeps_its_value(enabled, lines):
    scene = data("{when: {event: go}, then: {log: x}}")
    edit = save("2m", scene | {"name": "Edited", "enabled": enabled})
    assert sent(scene, "1m disable a", edit, "3m event go") == lines


def test_an_identical_save_keeps_a_snooze():
    scene = data("{enabled: true, when: {event: go}, then: [{log: x}, {disable: a, for: 1h}]}")
    steps = ["0s event go", save("1m", scene), "2m event go", "1h event go"]
    assert sent(scene, *steps) == ["0s x", "1h x"]
