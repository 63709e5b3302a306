import pytest

from support.engine import fired, sent, truth

OFFLINE = "{device: meter, attribute: online, is: false}"
ECHO = """
    when: {event: show}
    then: {log: '{{ devices["room"].temperature }} {{ devices["room"].humidity }}'}
"""


def test_a_report_changes_only_what_it_names_and_can_be_read():
    steps = ["1s room temperature=20 humidity=50", "2s room temperature=NaN humidity=60 other=1"]
    steps += ["3s event show", "4s room temperature=21", "5s event show"]
    assert sent(ECHO, *steps) == ["3s 20 60", "5s 21 60"]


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
    steps = ["1m probe level=1", "5m probe level=1", "9m probe level=unavailable"]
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


def test_a_virtual_device_obeys_after_the_run_even_when_others_do_not():
    scenes = """
        - then:
            - {device: flags, set: {count: {expr: 'devices["flags"].count + 1'}}}
            - log: still {{ devices["flags"].count }}
        - when: {device: flags, attribute: count}
          then: {log: "now {{ trigger.value }}"}
    """
    lines = sent(scenes, "1s run a", obey=False)
    assert lines == ["1s flags: set count = 1", "1s still 0", "1s now 1"]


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
