import pytest

from support.engine import fired, refusal, sent

ECHO = """
    - then: {device: lamp, set: {power: on}}
    - {when: {device: lamp, attribute: power, is: on}, then: {log: seen}}
"""


@pytest.mark.parametrize(
    ("keys", "lines"),
    [({}, ["1s seen"]), ({"lag": "500ms"}, ["1s500ms seen"]), ({"obey": False}, [])],
)
def test_devices_obey_at_once_late_or_never(keys, lines):
    assert sent(ECHO, "1s run a", **keys)[1:] == lines


def test_until_is_inclusive():
    assert fired("{event: go}", "1m event go", "61s event go", until="1m") == "1m"


def test_steps_go_by_their_time_which_may_be_a_date():
    steps = ["2027-01-04T13:02:00+03:00 event go", "2027-01-04T13:01 event go", "3m event go"]
    assert fired("{event: go}", *steps, site="{timezone: Europe/Istanbul}") == "1m 2m 3m"


def test_reports_and_events_are_lost_while_the_server_is_down():
    steps = ["1m down 1m", "90s event go", "100s button press=single", "2m event go"]
    assert fired("[{event: go}, {device: button, attribute: press}]", *steps) == "2m"


@pytest.mark.parametrize(("until", "times"), [("1h", "2m"), ("110s", "")])
def test_a_run_by_hand_waits_for_the_server_without_ending_its_downtime(until, times):
    assert fired("{event: go}", "1m down 1m", "70s run a", "80s event go", until=until) == times


@pytest.mark.parametrize(
    ("step", "keys", "message"),
    [
        ("1s dor open=1", {}, 'steps[0].device: no device "dor". Did you mean "door"?'),
        ("1s run b", {}, 'steps[0].run: no scene "b".'),
        ("2020-01-01T00:00 run a", {}, "steps[0].at: this is before the start."),
        ("{at: 1s}", {}, "is no step"),
        ("{at: 1s, save: {id: b, then: {run: c}}}", {}, "steps[0].save.then[0].run: no scene"),
        ("1s run a", {"state": "{door: {open: ajar}}"}, "state.door.open: expected true or false"),
        ("1s run a", {"use": "farm.yaml"}, "either `use` or the site itself"),
    ],
)
def test_a_story_is_checked_against_its_site(step, keys, message):
    assert message in refusal("then: []", step, **keys)
