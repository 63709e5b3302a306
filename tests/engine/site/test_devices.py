import pytest

from support.engine import data, faults, fired, playback, sent, truth

OFFLINE = "{device: meter, attribute: online, is: false}"
ECHO = """
    when: {event: show}
    then: {log: '{{ devices["room"].temperature }} {{ devices["room"].humidity }}'}
"""


def test_a_report_changes_only_what_it_names_and_can_be_read():
    steps = ["1s room temperature=20 humidity=50", "2s room temperature=hot humidity=60 other=1"]
    steps += ["3s event show", "4s room temperature=21", "5s event show"]
    assert sent(ECHO, *steps) == ["3s 20 60", "5s 21 60"]


WARM = "{device: room, attribute: temperature, above: 18"


@pytest.mark.parametrize(
    ("said", "known"),
    [
        *((word, None) for word in (None, "unavailable", "Unknown", "nan", "-nan", "null")),
        (float("nan"), None),
        *((word, True) for word in ("warm", "", [1], float("inf"))),
    ],
)
@pytest.mark.parametrize("restart", [[], ["3s down 1s"]])
def test_no_reading_makes_a_value_unknown_and_garbage_leaves_it(said, known, restart):
    steps = [
        "1s room temperature=20",
        {"at": "2s", "device": "room", "report": {"temperature": said}},
    ]
    assert truth(WARM + "}", *steps, *restart, at="5s") is known
    assert truth(WARM + "}", *steps, "4s room temperature=17", at="5s") is False


def test_a_word_that_an_attribute_can_hold_is_its_value():
    assert truth("{device: room, attribute: note, is: unknown}", "0s room note=unknown")


def test_an_older_report_of_no_reading_changes_nothing():
    steps = [
        {"at": "1m", "device": "room", "report": {"temperature": value}, "time": time}
        for value, time in ((20, "50s"), (None, "40s"))
    ]
    assert truth(WARM + "}", *steps, at="2m")


@pytest.mark.parametrize(
    ("keys", "reports", "times"),
    [
        ("", "1m=20 2m=null 3m=20", "1m"),
        (", for: 5m", "1m=20 2m=null 3m=20", "6m"),
        (", for: 5m", "1m=20 2m=null 9m=20", "9m"),
        (", for: 5m", "1m=20 2m=null", ""),
        (", for: 5m", "1m=20 2m=null 3m=10 4m=20", "9m"),
        (", for: 5m", "1m=20 7m=null 8m=20", "6m"),
        (", average: 1m, for: 5m", "1m=20 2m=20 125s=null 135s=20", "7m"),
        (", average: 10m", "1m=20 5m=null 6m=20 11m=20", "11m"),
        (", average: 10m", "1m=20 2m=null 11m=20 20m=20 21m=20", "21m"),
    ],
)
@pytest.mark.parametrize("restart", [[], ["130s down 1s"]])
def test_a_gap_re_arms_nothing_and_starts_no_clock_anew(keys, reports, times, restart):
    steps = [each.replace("=", " room temperature=") for each in reports.split()]
    assert fired(WARM + keys + "}", *steps, *restart) == times


@pytest.mark.parametrize(
    "condition",
    [
        "tag: doors, attribute: open, is: true",
        "any: [{device: d1, attribute: open, is: true}, {device: d2, attribute: open, is: true}]",
    ],
)
@pytest.mark.parametrize(("said", "times"), [("false", ""), ("null", "1h")])
def test_only_a_gap_keeps_a_for_going_and_not_a_member_that_is_silent(condition, said, times):
    door = {"tags": "doors", "attributes": {"open": {"type": "boolean"}}}
    steps = ["10s d1 open=true", f"20s d1 open={said}", "1m down 1s"]
    steps += ["1h d1 open=true", "1h10s d1 open=false"]
    devices = [door | {"id": name} for name in ("d1", "d2")]
    assert fired(f"{{{condition}, for: 5m}}", *steps, devices=devices) == times


def test_a_gap_that_outlasts_stale_after_ends_a_for():
    steps = ["1m probe level=9", "2m probe level=null", "20m probe level=9"]
    assert fired("{device: probe, attribute: level, above: 5, for: 5m}", *steps) == "25m"


def test_a_range_does_not_bind_a_measurement():
    assert truth("{device: lamp, attribute: level, is: 120}", "0s lamp level=120")


@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [("50s", "40s", 1), ("50s", "50s", 2), ("1h", "90s", 2), (None, "10s", 2), ("50s", None, 2)],
)
def test_only_an_earlier_explicit_time_beats_a_report(first, second, kept):
    steps = [
        {"at": "1m", "device": "room", "report": {"temperature": 1}, "time": first},
        {"at": "2m", "device": "room", "report": {"temperature": 2, "humidity": 3}, "time": second},
    ]
    assert sent(ECHO, *steps, "3m event show") == [f"3m {kept} 3"]


def test_a_hold_counts_from_arrival():
    report = "{at: 10m, device: door, report: {open: true}, time: 1m}"
    assert fired("{device: door, attribute: open, is: true, for: 5m}", report) == "15m"


@pytest.mark.parametrize(("at", "known"), [("14m59s", True), ("15m", None)])
def test_a_value_goes_stale_after_its_last_readable_report(at, known):
    steps = ["1m probe level=1", "5m probe level=1", "9m probe level=high"]
    assert truth("{device: probe, attribute: level, is: 1}", *steps, at=at) is known


@pytest.mark.parametrize(
    ("steps", "times"),
    [
        ([], "1h"),
        (["30m meter watts=1", "80m meter undeclared=1"], "2h20m"),
        (["2h meter watts=1"], "1h 3h"),
        (["5m meter online=false"], "5m"),
    ],
)
def test_silence_or_its_own_word_takes_a_device_offline(steps, times):
    assert fired(OFFLINE, *steps) == times


def test_an_offline_device_keeps_its_values():
    watts = "{device: meter, attribute: watts, is: 5}"
    assert truth(f"{{all: [{OFFLINE}, {watts}]}}", "1m meter watts=5", at="2h")


def test_a_virtual_device_obeys_at_once_even_when_others_do_not():
    scenes = """
        - then:
            - {device: flags, set: {count: {expr: 'devices["flags"].count + 1'}}}
            - log: already {{ devices["flags"].count }}
        - when: {device: flags, attribute: count}
          then: {log: "now {{ trigger.value }}"}
    """
    lines = sent(scenes, "1s run a", obey=False)
    assert lines == ["1s flags: set count = 1", "1s already 1", "1s now 1"]


def test_a_set_of_virtual_and_real_attributes_changes_only_the_virtual_at_once():
    devices = """
        id: heater
        attributes: {eco: {type: boolean, virtual: true}, on: {type: boolean, writable: true}}
    """
    scenes = """
        - then: {device: heater, set: {eco: true, on: true}}
        - {when: {device: heater, attribute: eco, is: true}, then: {log: eco}}
        - {when: {device: heater, attribute: on, is: true}, then: {log: on}}
    """
    assert sent(scenes, "1s run a", devices=devices, lag="2s")[1:] == ["1s eco", "3s on"]


@pytest.mark.parametrize(
    ("keys", "wanted", "confirming", "others"),
    [
        ("", 21, [21, 20.999999], [20, 22, 21.1, None]),
        ("", 21.5, [21.5], [21, 22]),
        ("", 0.7006, [0.7, 0.701], [0.14, 1, 0]),
        ("", 0.701, [0.7006], [0.702]),
        ("", 100 / 3, [33.3, 33.33], [34]),
        ("min: 5, max: 35", 21, [20.7, 21.3], [20, 21.5]),
        ("min: 0, max: 254", 200, [198, 202], [197]),
        ("min: 0, max: 100, tolerance: 5", 50, [45, 55], [56]),
        ("min: 0, max: 100, tolerance: 0", 50, [50], [49]),
    ],
)
def test_a_number_is_confirmed_within_its_tolerance(keys, wanted, confirming, others):
    declared = data(f"{{type: number, writable: true, {keys}}}")
    valve = {"id": "valve", "confirm_within": "9s", "attributes": {"x": declared}}
    scene = {"then": {"device": "valve", "set": {"x": wanted}}}
    for value in (*confirming, *others):
        report = {"at": "1s", "device": "valve", "report": {"x": value}}
        [(_, step)] = playback(scene, "0s run a", report, devices=[valve], obey=False).steps
        assert step.code == (None if value in confirming else "not_confirmed"), value


@pytest.mark.parametrize("keys", ["type: boolean, tolerance: 1", "type: number, tolerance: -1"])
def test_a_tolerance_is_checked(keys):
    [fault] = faults(f"devices: {{id: valve, attributes: {{x: {{{keys}}}}}}}")
    assert fault.path[-1] == "tolerance"


@pytest.mark.parametrize(
    ("action", "lines"),
    [
        ("{log: 'at {{ devices.room.humidity }}'}", ["2s at unknown"]),
        ("{notify: push, message: 'at {{ x }}', with: {x: WET}}", ["2s push: at unknown"]),
        ("{webhook: hook, with: {x: WET}}", ["2s webhook hook with x = null"]),
        ("{notify: push, to: '{{ devices.room.humidity }}', message: x}", []),
        ("{device: lamp, set: {level: WET}}", []),
    ],
)
def test_a_value_without_a_reading_costs_no_message(action, lines):
    then = data(action.replace("WET", "{expr: devices.room.humidity}"))
    steps = ["1s room temperature=9 humidity=80", "2s room temperature=20 humidity=null"]
    outlets = {"channels": "{id: push}", "webhooks": "{id: hook, url: 'https://example.com'}"}
    assert sent({"when": data(WARM + "}"), "then": then}, *steps, **outlets) == lines


def test_a_null_stands_for_all_the_values_under_it():
    bulb = {"id": "bulb", "attributes": {"color.x": {"type": "number"}}}
    steps = ["0s bulb color.x=1", "0s bulb color=null"]
    assert truth("{device: bulb, attribute: color.x, is: 1}", *steps, devices=[bulb]) is None
