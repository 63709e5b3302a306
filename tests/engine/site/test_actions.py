import pytest

from support.engine import playback, sent

OPEN = "{device: door, attribute: open, is: true}"
UNKNOWN = """{expr: 'devices["room"].temperature'}"""


def performed(then, *steps, **keys):
    return sent(f"then: {then}", "0s run a", *steps, **keys)


@pytest.mark.parametrize(
    ("then", "lines"),
    [
        ("{device: lamp, set: {power: ON, level: '40'}}", ["0s lamp: set power = on, level = 40"]),
        ("{device: lamp, command: dim, with: {to: {expr: 20 * 2}}}", ["0s lamp: dim with to = 40"]),
        ("[{delay: 1m}, {log: a}, {delay: {expr: 0.5}}, {log: b}]", ["1m a", "1m500ms b"]),
        ("{repeat: 2, do: [{log: a}, {delay: 1s}]}", ["0s a", "1s a"]),
        ("{repeat: 2, do: {repeat: 2, do: {log: a}}}", ["0s a"] * 4),
        (f"[{{repeat: 2, while: {OPEN}, do: {{log: a}}}}, {{log: b}}]", ["0s b"]),
        ("[{repeat: 2, do: [{log: a}, {stop: enough}]}, {log: b}]", ["0s a"]),
        (f"[{{if: {OPEN}, then: {{log: a}}, else: {{log: b}}}}, {{log: c}}]", ["0s b", "0s c"]),
        ("{if: [{expr: 'true'}, {expr: 'false'}], then: {log: a}, else: {log: b}}", ["0s b"]),
    ],
)
def test_actions_are_performed_in_order(then, lines):
    assert performed(then) == lines


def test_a_list_of_devices_gets_a_command_each():
    keys = {
        "products": "{id: plug, commands: {reset: }}",
        "devices": "[{id: x, product: plug}, {id: y, product: plug}]",
    }
    assert performed("{device: [y, x], command: reset}", **keys) == ["0s y: reset", "0s x: reset"]


def test_while_is_tested_before_every_lap():
    then = f"{{repeat: 9, while: {OPEN}, do: [{{log: a}}, {{delay: 1m}}]}}"
    assert performed(then, "90s door open=0", state={"door": {"open": True}}) == ["0s a", "1m a"]


@pytest.mark.parametrize(
    ("wait", "steps", "lines"),
    [
        (OPEN, ["1m door open=true"], ["2m on"]),
        (OPEN, ["3m door open=true"], ["3m on"]),
        (OPEN, ["3m door open=true snapshot"], ["3m on"]),
        (OPEN, ["7m door open=true"], ["7m late", "7m on"]),
        ("{device: door, attribute: open, is: true, for: 3m}", ["1m door open=1"], ["4m on"]),
        ("{event: go, match: {n: 2}}", [f"{n + 2}m event go n={n}" for n in (1, 2)], ["4m on"]),
        ("{event: go}", ["1m event go"], ["7m late", "7m on"]),
        ("{device: button, attribute: press, is: single}", ["3m button press=single"], ["3m on"]),
    ],
)
def test_a_wait_ends_when_true_or_at_its_timeout(wait, steps, lines):
    scene = f"then: [{{wait: {wait}, timeout: 5m, else: {{log: late}}}}, {{log: on}}]"
    assert sent(scene, "2m run a", *steps) == lines


def test_a_wait_may_compare_with_its_own_trigger():
    scene = """
        when: {event: heat}
        mode: parallel
        then:
          - wait: {expr: 'devices["room"].temperature >= trigger.data.to'}
          - log: reached {{ trigger.data.to }}
    """
    steps = ["1m event heat to=25", "2m event heat to=20"]
    steps += ["3m room temperature=21", "4m room temperature=25"]
    assert sent(scene, *steps) == ["3m reached 20", "4m reached 25"]


@pytest.mark.parametrize(
    ("action", "code"),
    [
        (f"{{device: lamp, set: {{level: {UNKNOWN}}}}}", "unresolved_value"),
        ("{device: lamp, set: {level: {expr: '101'}}}", "not_allowed"),
        ("{device: lamp, command: dim, with: {to: {expr: '101'}}}", "not_allowed"),
        ("""{device: lamp, set: {power: {expr: '"dim"'}}}""", "not_allowed"),
        ("{log: '{{ trigger.value }}'}", "unresolved_value"),
        (f"{{delay: {UNKNOWN}}}", "unresolved_value"),
        ("{delay: {expr: '-1'}}", "invalid_duration"),
    ],
)
def test_a_failed_action_sends_nothing_and_stops_no_other(action, code):
    result = playback(f"then: [{action}, {{log: next}}]", "0s run a")
    [run] = result.runs.values()
    assert [line.action for line in result.lines] == [{"log": "next"}]
    assert (run.steps[0].code, run.status, run.code) == (code, "failed", "partial_failure")


def test_run_performs_another_scene_in_place_without_its_gates():
    scenes = """
        - then: [{run: b, with: {n: {expr: trigger.data.n + 1}}}, {log: "{{ trigger.data.n }}"}]
        - enabled: false
          if: {expr: "false"}
          then: [{delay: 1m}, {log: "{{ trigger.data.n }}"}]
          finally: {log: not performed}
    """
    lines = playback(scenes, "0s run a n=1", "30s down 0s").lines
    assert [(line.scene, line.action["log"]) for line in lines] == [("a", "2"), ("a", "1")]


def test_a_scene_may_run_itself_for_ever_if_it_waits():
    assert len(performed("[{delay: 1m}, {log: lap}, {run: a}]")) == 24 * 60


@pytest.mark.parametrize(
    ("switch", "steps", "times"),
    [
        ("{disable: b}", [], ["1m"]),
        ("{disable: b, for: 5m}", [], ["1m", "11m"]),
        ("{disable: b, for: 5m}", ["1m disable b"], ["1m"]),
        ("[{disable: b, for: 1h}, {enable: b}]", [], ["1m", "3m", "11m"]),
    ],
)
def test_an_action_switches_a_scene_and_its_waiting_runs_go_on(switch, steps, times):
    scenes = f"- then: {switch}\n- {{when: {{event: go}}, then: [{{delay: 1m}}, {{log: b}}]}}"
    events = [f"{minute}m event go" for minute in (0, 2, 10)]
    assert sent(scenes, *events, "1s run a", *steps) == [f"{time} b" for time in times]


@pytest.mark.parametrize(
    ("value", "text"),
    [(2.0, "2"), (2.5, "2.5"), (False, "false"), ("{{ x }}", "{{ x }}"), ([10] * 30, None)],
)
def test_a_placeholder_prints_its_value_whole_and_plainly(value, text):
    step = {"at": 0, "run": "a", "with": {"x": value}}
    assert sent("then: {log: '{{trigger.data.x}}'}", step) == [f"0s {text or value}"]
