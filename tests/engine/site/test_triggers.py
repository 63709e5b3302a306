import pytest

from support.engine import fired, sent

HOT = "{device: room, attribute: temperature, above: 30}"
HOT_5M = "{device: room, attribute: temperature, above: 30, for: 5m}"
DAMP_5M = "{device: room, attribute: humidity, above: 70, for: 5m}"
HIGH = "{device: probe, attribute: level, above: 5}"
HIGH_5M = "{device: probe, attribute: level, above: 5, for: 5m}"
OPEN = "{device: door, attribute: open, is: true}"
SINGLE = "{device: button, attribute: press, is: single}"


def series(device, attribute, values):
    """A report a minute, from 1m."""
    return [f"{i}m {device} {attribute}={value}" for i, value in enumerate(values.split(), 1)]


@pytest.mark.parametrize(
    ("keys", "values", "times"),
    [
        ("above: 30", "31 32 30 31", "1m 4m"),
        ("above: 30", "31 unavailable null 31", "1m"),
        ("above: 30, hysteresis: 2", "31 28.1 31 28 30 31", "1m 6m"),
        ("at_least: 30, hysteresis: 2", "30 28 30 27.9 30", "1m 5m"),
        ("below: 0.3, hysteresis: 0.1", "0.2 0.39 0.2 0.4 0.2", "1m 5m"),
        ("above: 10, below: 20, hysteresis: 1", "15 20.5 15 9.5 15 21 15", "1m 7m"),
        ("above: 30, for: 90s", "31 20 31 32 33", "4m30s"),
        ("above: 30, for: 90s, hysteresis: 2", "31 29", "2m30s"),
        ("above: 30, for: 1m", "31 20", "2m"),
        ("is: 1", "1 2 3 1.0", "1m 4m"),
        ("is_not: 1", "2 3 1 2", "1m 4m"),
        ("in: [1, 2]", "1 2 3 2", "1m 4m"),
        ("id: any-change", "1 1 2 null 2 3", "3m 6m"),
        ("to: 0", "0 1 0 2", "3m"),
        ("from: 0", "0 1 0 2", "2m 4m"),
        ("from: [1, 2], to: 3", "1 3 2 3 4 3", "2m 4m"),
    ],
)
def test_a_leaf_fires_on_its_edge(keys, values, times):
    when = f"{{device: room, attribute: temperature, {keys}}}"
    assert fired(when, *series("room", "temperature", values)) == times


@pytest.mark.parametrize(
    ("when", "steps", "times"),
    [
        (HIGH, ["1m probe level=9", "20m probe level=9"], "1m"),
        (HIGH_5M, ["1m probe level=9", "20m probe level=9"], "6m"),
        (HIGH_5M, ["1m probe level=9", "20m probe level=1", "21m probe level=9"], "6m 26m"),
        (HIGH_5M, ["1m probe level=9", *(f"2{n}m probe level={n}" for n in (6, 7))], "6m"),
        (f"{{all: {HIGH_5M}, for: 1m}}", ["1m probe level=9", "20m probe level=9"], "7m"),
        (
            "{device: probe, attribute: level, above: 5, for: 15m}",
            ["1m probe level=9", "12m probe level=9", "20m probe level=9"],
            "27m",
        ),
        (
            "{device: probe, attribute: level, above: 5, hysteresis: 2}",
            ["1m probe level=9", "20m probe level=4", "21m probe level=9"],
            "1m",
        ),
        (
            "{device: probe, attribute: level}",
            ["1m probe level=1", "20m probe level=1", "40m probe level=2"],
            "40m",
        ),
        (
            "{device: probe, attribute: level, below: 0, if_unknown: true}",
            ["1m probe level=1", "5m probe level=high"],
            "11m",
        ),
    ],
)
def test_unknown_resets_a_clock_but_re_arms_nothing(when, steps, times):
    assert fired(when, *steps) == times


def test_a_combination_fires_whichever_part_changed_last():
    steps = ["1m room temperature=31", "2m door open=1", "3m room temperature=9"]
    assert fired(f"{{all: [{HOT}, {OPEN}]}}", *steps, "4m room temperature=31") == "2m 4m"


def test_any_is_one_trigger_and_a_list_is_several():
    steps = ["1m room temperature=31", "2m door open=true"]
    assert fired(f"{{any: [{HOT}, {OPEN}]}}", *steps) == "1m"
    assert fired(f"[{HOT}, {OPEN}]", *steps) == "1m 2m"


def test_any_is_re_armed_while_one_of_its_holds_is_only_counting():
    steps = ["1m door open=true", "2m room temperature=31", "3m door open=false"]
    assert fired(f"{{any: [{HOT_5M}, {OPEN}]}}", *steps) == "1m 7m"


def test_any_is_not_re_armed_by_a_hold_that_went_stale():
    steps = ["0s door open=false", "1m probe level=9", "20m probe level=9", "21m down 0s"]
    assert fired(f"{{any: [{HIGH_5M}, {OPEN}]}}", *steps) == "6m"


def test_one_report_starts_a_scene_once():
    when = f"[{HOT}, {{device: room, attribute: humidity, above: 70}}]"
    assert fired(when, "1m room temperature=31 humidity=80", "2m room humidity=81") == "1m"


@pytest.mark.parametrize(
    ("when", "times"),
    [
        (SINGLE, "1m 2m 4m"),
        ("{device: button, attribute: press}", "1m 2m 3m 4m"),
        ("{device: button, attribute: press, to: double}", "3m"),
        ("{device: button, attribute: press, is_not: single}", "3m"),
        ("""{expr: 'devices["button"].press == "single"'}""", "1m 2m 4m"),
        (f"{{all: [{SINGLE}, {OPEN}]}}", "2m 4m"),
        (f"{{any: [{SINGLE}, {OPEN}]}}", "1m 1m30s 2m 4m"),
    ],
)
def test_a_momentary_attribute_fires_on_every_report_that_passes(when, times):
    presses = series("button", "press", "single single double single")
    assert fired(when, *presses, "90s door open=true", "5m button press=single snapshot") == times


@pytest.mark.parametrize(
    ("match", "body", "fires"),
    [
        ("{}", "{}", True),
        ("{zone: 7}", "{zone: 7, more: 1}", True),
        ("{zone: 7}", "{zone: '7'}", True),
        ("{zone: 7}", "{zone: 8}", False),
        ("{zone: 7}", "{}", False),
        ("{zone: true}", "{zone: 1}", False),
        ("{a: {b: 1}}", "{a: {b: 1, c: 2}}", True),
        ("{a: [1, 2]}", "{a: [1]}", False),
    ],
)
def test_an_event_fires_if_its_body_matches(match, body, fires):
    steps = [f"{{at: 1m, event: go, data: {body}}}", f"{{at: 2m, event: other, data: {body}}}"]
    assert fired(f"{{event: go, match: {match}}}", *steps) == ("1m" if fires else "")


@pytest.mark.parametrize("when", [HOT, HOT_5M])
def test_what_has_long_been_true_must_become_false_first(when):
    steps = series("room", "temperature", "32 20")
    assert fired(when, *steps, state={"room": {"temperature": 31}}) == ""


def test_a_hold_starts_its_clock_at_the_save():
    save = f"{{at: 1h, save: {{id: b, when: {HOT_5M}, then: {{log: held}}}}}}"
    assert sent([], save, state={"room": {"temperature": 31}}) == ["1h5m held"]


@pytest.mark.parametrize(
    ("when", "steps", "times"),
    [
        (HOT, ["1m room temperature=31 snapshot", "2m room temperature=32"], ""),
        (HOT, ["1m room temperature=20", "2m room temperature=31 snapshot"], "2m"),
        (HOT_5M, ["1m room temperature=31 snapshot"], "6m"),
        (HIGH, ["1m probe level=1", "20m probe level=9 snapshot"], ""),
    ],
)
def test_a_snapshot_fills_silently_and_otherwise_counts(when, steps, times):
    assert fired(when, *steps) == times


def test_enabling_fires_nothing():
    steps = ["0s disable a", "90s enable a", *series("room", "temperature", "31 32 20 31")]
    assert fired(HOT, *steps) == "4m"


def test_a_run_sees_what_started_it():
    scene = """
        when: [{event: go}, {id: warm, device: room, attribute: temperature, above: 30}]
        then:
          log: "{{trigger.id}} {{trigger.device}} {{trigger.attribute}}
            {{trigger.previous}} {{trigger.value}} {{trigger.by_scene}}"
    """
    steps = series("room", "temperature", "20.0 31.5")
    assert sent(scene, *steps) == ["2m warm room temperature 20 31.5 false"]


@pytest.mark.parametrize(
    ("junction", "line"), [("any", "6m temperature 31"), ("all", "7m humidity 80")]
)
def test_of_several_holds_the_trigger_is_the_one_that_passed(junction, line):
    scene = f"when: {{{junction}: [{HOT_5M}, {DAMP_5M}]}}\n"
    scene += "then: {log: '{{trigger.attribute}} {{trigger.value}}'}"
    assert sent(scene, "1m room temperature=31", "2m room humidity=80", "3m down 0s") == [line]
