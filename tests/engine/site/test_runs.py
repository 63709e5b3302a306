import pytest

from cuelight.engine.model.limits import MAX_RUNS_PER_SCENE
from support.engine import data, playback, sent

JOB = data("""
    when: {event: go}
    then: [{log: "start {{trigger.data.n}}"}, {delay: 10s}, {log: "end {{trigger.data.n}}"}]
    finally: {log: "finally {{trigger.data.n}}"}
""")
TWICE = ["0s event go n=1", "5s event go n=2"]
FIRST_ALONE = ["0s start 1", "10s end 1", "10s finally 1"]
FAILING = {"log": "{{ trigger.value }}"}


@pytest.mark.parametrize("restart", [[], ["7s down 1s"]])
@pytest.mark.parametrize(
    ("mode", "lines"),
    [
        (None, "0s start 1, 5s finally 1, 5s start 2, 15s end 2, 15s finally 2"),
        ("single", "0s start 1, 10s end 1, 10s finally 1"),
        ("queued", "0s start 1, 10s end 1, 10s finally 1, 10s start 2, 20s end 2, 20s finally 2"),
        ("parallel", "0s start 1, 5s start 2, 10s end 1, 10s finally 1, 15s end 2, 15s finally 2"),
    ],
)
def test_the_mode_decides_what_a_second_trigger_does(mode, lines, restart):
    assert sent(JOB | {"mode": mode}, *TWICE, *restart) == lines.split(", ")


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ("{if: {expr: trigger.data.n == 1}, cooldown: 1m, mode: single}", "condition_false"),
        ("{cooldown: 1m, mode: single}", "cooldown"),
        ("{cooldown: 1m}", "cooldown"),
        ("{mode: single}", "already_running"),
    ],
)
def test_the_first_gate_that_blocks_is_named_and_cancels_nothing(keys, code):
    assert [run.code for run in playback(JOB | data(keys), *TWICE).runs.values()] == ["ok", code]


def test_only_a_start_begins_a_cooldown():
    scene = "{when: {event: go}, if: {expr: trigger.data.n > 0}, cooldown: 1m, then: {log: x}}"
    steps = ["0s event go n=0", *(f"{second}s event go n=1" for second in (10, 69, 70))]
    assert sent(scene, *steps) == ["10s x", "1m10s x"]


def test_a_run_by_hand_skips_every_gate_but_the_mode():
    scene = JOB | data("{enabled: false, if: {expr: 'false'}, cooldown: 1h, mode: single}")
    lines = sent(scene, "0s run a n=1", "5s run a n=2", "20s run a n=3", until="20s")
    assert lines == [*FIRST_ALONE, "20s start 3"]


def test_a_queued_run_passes_its_gates_when_it_is_queued():
    scene = JOB | data("{mode: queued, if: {device: flags, attribute: away, is: false}}")
    assert "10s start 2" in sent(scene, *TWICE, "6s flags away=true")


def test_disabling_runs_finally_only_for_runs_that_began():
    assert sent(JOB | {"mode": "queued"}, *TWICE, "6s disable a") == ["0s start 1", "6s finally 1"]


OFF = "{device: lamp, set: {power: off}}"
WHICH = """{if: {expr: WHO == 1}, then: {log: one}, else: {log: two}}"""


def count(change):
    return f"{{device: flags, set: {{count: {{expr: {change}}}}}}}"


@pytest.mark.parametrize(
    ("first", "last", "at_the_replacement"),
    [
        ("", OFF, []),
        ("", "{device: lamp, command: toggle}", ["lamp: toggle"]),
        (
            "{delay: 1s}," + count("trigger.data.n") + ",",
            WHICH.replace("WHO", "devices.flags.count"),
            ["one"],
        ),
        ("", f"{OFF}, {{log: '{{{{ trigger.data.n }}}}'}}", ["1"]),
        ("", "{device: lamp, set: {level: {expr: 0 * trigger.data.n}}}", []),
        ("", "{device: lamp, set: {level: {expr: trigger.data.n}}}", ["lamp: set level = 1"]),
        ("", "{notify: push, message: done}, {disable: b, for: 1m}", []),
        ("", "{notify: push, template: bye}", ["push: bye 1"]),
        ("", "{run: b, with: {n: 7}}", []),
        ("", "{run: b, with: {n: {expr: trigger.data.n}}}", ["b 1"]),
        ("", WHICH.replace("WHO", "trigger.data.n"), ["one"]),
        (
            count("trigger.data.n") + ",",
            WHICH.replace("WHO", "devices.flags.count"),
            ["one", "flags: set count = 2"],
        ),
        (
            count("devices.flags.count + 1") + ",",
            count("devices.flags.count - 1"),
            ["flags: set count = 0", "flags: set count = 1"],
        ),
    ],
)
@pytest.mark.parametrize("pause", ["{delay: 10s}", "{wait: {event: never}, timeout: 10s}"])
def test_a_replaced_run_does_what_the_new_ones_finally_would_not(
    first, last, at_the_replacement, pause
):
    scenes = [
        data(f"{{when: {{event: go}}, then: [{first} {pause}], finally: [{last}]}}"),
        {"then": {"log": "b {{ trigger.data.n }}"}},
    ]
    outlets = {
        "channels": "{id: push}",
        "templates": "{id: bye, message: 'bye {{trigger.data.n}}'}",
    }
    lines = sent(scenes, *TWICE, "7s event never", "3s down 1s", **outlets)
    assert [line[3:] for line in lines if line.startswith("5s")] == at_the_replacement


def test_a_run_that_never_ends_can_be_replaced():
    scene = JOB | {"then": [{"log": "lap"}, {"delay": "4s"}, {"run": "a"}], "finally": {"log": "x"}}
    assert sent(scene, *TWICE, until="6s") == ["0s lap", "4s lap", "5s lap"]


def test_a_run_of_an_older_version_is_finished_if_the_new_one_has_no_such_finally():
    edit = {"at": "2s", "save": {"id": "a", "when": {"event": "go"}, "then": {"log": "new"}}}
    assert sent(JOB, *TWICE, edit) == ["0s start 1", "5s finally 1", "5s new"]


def test_finally_follows_a_stop():
    assert sent("{then: [{stop: x}, {log: a}], finally: {log: b}}", "0s run a") == ["0s b"]


@pytest.mark.parametrize(
    ("keys", "lines"),
    [
        ({"then": {"log": "fine"}}, ["0s fine"]),
        ({"then": [FAILING, {"delay": 5}, FAILING]}, ["1s rescue"]),
        ({"then": [], "finally": FAILING}, ["1s rescue"]),
    ],
)
def test_on_failure_runs_once_and_only_after_a_failure(keys, lines):
    scene = keys | {"on_failure": [FAILING, {"delay": 1}, {"log": "rescue"}]}
    assert sent(scene, "0s run a") == lines


def test_a_scene_holds_a_limited_number_of_runs():
    steps = ["0s event go n=1"] * (MAX_RUNS_PER_SCENE + 2)
    *started, skipped = playback(JOB | {"mode": "parallel"}, *steps, guard=False).runs.values()
    assert (len(started), skipped.code, skipped.count) == (MAX_RUNS_PER_SCENE, "too_many_runs", 2)


def test_waiting_runs_resume_before_scenes_start_in_the_order_of_their_creation():
    scenes = """
        - {id: z, when: {event: go}, then: [{log: z}, {disable: y}]}
        - {id: y, when: {event: go}, then: {log: y}}
        - {id: x, then: [{wait: {event: go}}, {log: x}, {enable: w}]}
        - {id: w, enabled: false, when: {event: go}, then: {log: w}}
    """
    assert sent(scenes, "0s run x", "1s event go") == ["1s x", "1s z", "1s y"]


def test_timers_go_before_an_input_and_in_the_order_they_were_set():
    scenes = """
        - {when: {event: go}, then: {log: input}}
        - then: [{delay: 5s}, {log: set second}]
        - then: [{delay: 10s}, {log: set first}]
    """
    lines = sent(scenes, "0s run c", "5s run b", "10s event go")
    assert lines == ["10s set first", "10s set second", "10s input"]


def test_a_run_that_resumes_late_measures_its_next_delay_from_then():
    scene = "then: [{delay: 1m}, {log: a}, {delay: 1m}, {log: b}]"
    assert sent(scene, "0s run a", "30s down 5m") == ["5m30s a", "6m30s b"]
