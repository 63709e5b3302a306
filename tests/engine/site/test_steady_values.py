"""`unchanged_for`, and a change with `for`."""

import pytest

from cuelight.engine.site import inputs
from support.engine import HOME, data, fired, refusal, sent, truth
from support.lives import Life
from support.loops import verdict_on

STUCK = "{device: probe, attribute: level, unchanged_for: 5m}"


def levels(told):
    """`1m=3` is a report of the probe, whose value goes stale after ten minutes."""
    return [each.replace("=", " probe level=") for each in told.split()]


@pytest.mark.parametrize(
    ("told", "times"),
    [
        ("", ""),
        ("1m=1 2m=1 5m=1 9m=1 15m=1", "6m"),
        ("1m=1 4m=2 8m=1", "13m"),
        ("1m=1 7m=2", "6m 12m"),
        ("1m=1 2m=null 3m=1", "6m"),
        ("1m=1 2m=null 3m=2", "8m"),
        ("1m=1 2m=null 8m=1", "8m"),
        ("1m=1 20m=1", "6m"),
        ("1m=1 20m=2", "6m 25m"),
    ],
)
def test_a_known_value_that_stays_fires_once_until_it_changes(told, times):
    assert fired(STUCK, *levels(told)) == times


def test_it_counts_from_the_save_and_through_a_restart():
    edit = f"{{at: 3m, save: {{id: a, when: {STUCK}, then: {{log: stuck}}}}}}"
    assert sent({"then": []}, "1m probe level=1", edit, "4m down 2m") == ["8m stuck"]


@pytest.mark.parametrize(
    ("told", "result"), [("", None), ("1m=1", True), ("1m=1 4m=1", True), ("1m=1 4m=2", False)]
)
def test_it_is_a_condition_too(told, result):
    assert truth(STUCK, *levels(told), at="7m") is result


def test_an_action_sees_the_change_that_the_one_before_has_made():
    quiet = {"device": "flags", "attribute": "count", "unchanged_for": "1m"}
    ask = {"if": quiet, "then": {"log": "quiet"}, "else": {"log": "moved"}}
    then = [ask, {"device": "flags", "set": {"count": 1}}, ask, {"wait": quiet}, ask]
    lines = sent({"then": then}, "2m run a")
    assert lines == ["2m quiet", "2m flags: set count = 1", "2m moved", "3m quiet"]


def test_each_member_has_its_own_and_gets_its_all_clear():
    meters = [{"id": n, "tags": "m", "attributes": {"kwh": {"type": "number"}}} for n in "xy"]
    scene = """
        for_each: {tag: m}
        when: {device: this, attribute: kwh, unchanged_for: 5m}
        then: {log: "{{ trigger.device }} at {{ trigger.value }}"}
        on_clear: {log: "{{ trigger.device }} counts"}
    """
    steps = "1m x kwh=1", "2m y kwh=7", "3m x kwh=2", "9m y kwh=8"
    lines = sent(scene, *steps, devices=meters, until="10m")
    assert lines == ["7m y at 7", "8m x at 2", "9m y counts"]


@pytest.mark.parametrize(
    ("ends", "told", "times"),
    [
        ("to: 2", "1m=2", ""),
        ("to: 2", "1m=1 2m=2 3m=2 9m=2", "7m"),
        ("to: 2", "1m=1 2m=2 3m=3", ""),
        ("to: 2", "1m=1 2m=2 3m=null 4m=2", "7m"),
        ("to: 2", "1m=1 2m=2 8m=1 9m=2", "7m 14m"),
        ("to: [2, 3]", "1m=1 2m=2 3m=3", "7m"),
        ("from: 1, to: 2", "1m=0 2m=2", ""),
        ("from: 1, to: [2, 3]", "1m=1 2m=2 3m=3 8m=2", "7m"),
        ("from: 1", "1m=1 2m=2", "7m"),
        ("from: 1", "1m=1 2m=2 3m=3", ""),
        ("id: any", "1m=1 2m=2 3m=3", "8m"),
    ],
)
def test_a_change_fires_when_it_has_lasted(ends, told, times):
    assert fired(f"{{device: probe, attribute: level, {ends}, for: 5m}}", *levels(told)) == times


def test_a_change_follows_a_length_that_is_worked_out():
    when = "{device: probe, attribute: level, for: {expr: devices.room.humidity * 60}}"
    steps = "1m probe level=1", "2m probe level=2", "3m room humidity=3", "4m probe level=3"
    assert fired(when, *steps, "5m room humidity=2", "7m room humidity=1") == "6m"


def test_a_change_that_has_lasted_names_both_values_after_a_restart():
    scene = """
        when: {device: room, attribute: humidity, from: 1, for: 5m}
        then: {log: "{{ trigger.previous }} to {{ trigger.value }}"}
    """
    steps = "9m room humidity=2", "10m down 1m"
    assert sent(scene, *steps, state="{room: {humidity: 1}}") == ["14m 1 to 2"]


@pytest.mark.parametrize(
    ("part", "fault"),
    [
        ("when: {device: button, attribute: press, unchanged_for: 1m}", "momentary"),
        ("when: {device: button, attribute: press, to: single, for: 1m}", "momentary"),
        ("when: {device: door, attribute: open, unchanged_for: 0}", "when[0].unchanged_for: "),
        ("on_failure: {wait: {device: door, attribute: open, for: 1m}}", "or `unchanged_for`"),
    ],
)
def test_what_cannot_last_is_refused(part, fault):
    assert fault in refusal(f"{{{part}, then: []}}")


@pytest.mark.parametrize(
    ("when", "is_enabled", "codes"),
    [
        ("unchanged_for: 5m", True, ["hold_broken", "holding"]),
        ("to: 9, for: 5m", True, ["other_value"]),
        ("to: 2, for: 1m", True, ["fired", "never_true"]),
        ("to: 2, for: 1m", False, ["disabled", "never_true"]),
    ],
)
def test_the_past_is_explained(when, is_enabled, codes):
    scene = data(f"{{id: a, when: {{device: probe, attribute: level, {when}}}, then: []}}")
    life = Life({"devices": HOME["devices"], "scenes": [scene | {"enabled": is_enabled}]})
    replay = life.backtest().original.site
    for level in (1, 2):
        life.report("probe", level=level)
        life.wait("2m")
    hindsight = replay.hindsight("a", None, life.since)
    for entry in life.entries[1:]:
        replay.replay(entry)
        hindsight.follow(entry, replay.take_changes())
    [trigger] = hindsight.explain(life.now)["when"]
    assert [each["code"] for each in trigger["reasons"] if each["code"] != "silent"] == codes


def test_it_keeps_its_length_when_the_clock_comes_back():
    life = Life(
        {"devices": HOME["devices"], "scenes": [{"id": "a", "when": data(STUCK), "then": []}]}
    )
    life.wait("1h")
    life.report("probe", level=1)
    life.now = life.since
    life.apply(inputs.Rewind(3_600_000))
    life.wait("6m")
    assert [at - life.since for at, *_ in life.runs()] == [300_000]


@pytest.mark.parametrize(
    ("when", "then", "verdict"),
    [
        ("unchanged_for: 1s}", "command: toggle", "endless"),
        ("unchanged_for: 1s}", "set: {power: on}", "settles"),
        ("for: 1s}", "command: toggle", "endless"),
        ("from: on, for: 1s}", "command: toggle", "settles"),
        (
            "to: on}, if: {device: door, attribute: open, unchanged_for: 1s}",
            "command: toggle",
            "possible",
        ),
    ],
)
def test_the_detector_follows_them(when, then, verdict):
    scene = (
        f"{{id: a, when: {{device: lamp, attribute: power, {when}, then: {{device: lamp, {then}}}}}"
    )
    assert verdict_on({"devices": HOME["devices"], "scenes": [data(scene)]}) == verdict
