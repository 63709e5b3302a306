import pytest

from support.engine import data, sent

ADD = data("{device: flags, set: {count: {expr: devices.flags.count + 1}}}")
SHOW = {"log": "{{ devices.flags.count }}"}
AWAY = "{device: flags, attribute: away, is: true}"
LEAVE, RETURN = (data(f"{{device: flags, set: {{away: {flag}}}}}") for flag in ("true", "false"))


def logs(scenes, *steps, **keys):
    return [line for line in sent(scenes, *steps, **keys) if ": " not in line]


def test_actions_read_what_earlier_ones_have_set_in_any_run():
    scenes = [{"when": {"event": "go"}, "then": [ADD, ADD, SHOW]}] * 2
    assert logs(scenes, "0s event go", "1s down 1s", "5s event go") == [
        "0s 2",
        "0s 4",
        "5s 6",
        "5s 8",
    ]


def test_gates_see_the_state_at_their_input_and_triggers_fire_afterwards_in_order():
    scenes = [
        {"when": {"event": "go"}, "then": [ADD, ADD]},
        data("{when: {event: go}, if: {expr: devices.flags.count == 0}}") | {"then": SHOW},
        data("""
            when: {device: flags, attribute: count}
            if: {expr: devices.flags.count == trigger.value}
            then: {log: "{{ trigger.value }} of {{ devices.flags.count }}"}
        """),
    ]
    assert logs(scenes, "0s event go") == ["0s 2", "0s 1 of 2", "0s 2 of 2"]


def test_while_reads_the_count_of_the_lap_before():
    loop = {"repeat": 10, "while": {"expr": "devices.flags.count < 3"}, "do": ADD}
    assert logs({"then": [loop, SHOW]}, "0s run a") == ["0s 3"]


@pytest.mark.parametrize(
    ("condition", "answer"),
    [
        ("{device: f1, attribute: up, is: true}", "yes"),
        ("{device: f1, attribute: up, is: true, for: 1s}", "no"),
        ("{device: f2, attribute: up, is: true}", "no"),
        ("{tag: all, attribute: up, is: true, count: {is: 1}}", "yes"),
        ("{tag: all, attribute: up, is: false, count: {is: 2}}", "no"),
    ],
)
def test_an_if_step_sees_toggles_and_groups(condition, answer):
    flag = data("""
        virtual: true
        tags: all
        attributes: {up: {type: boolean, initial: false}}
        commands: {flip: {toggles: up}}
    """)
    flips = {"device": ["f1", "f2", "f2"], "command": "flip"}
    branch = {"if": data(condition), "then": {"log": "yes"}, "else": {"log": "no"}}
    devices = [flag | {"id": name} for name in ("f1", "f2")]
    assert logs({"then": [flips, branch]}, "5s run a", devices=devices) == [f"5s {answer}"]


@pytest.mark.parametrize(("before", "at"), [([LEAVE], "0s"), ([LEAVE, RETURN], "9s")])
def test_a_wait_goes_by_the_latest_value_and_not_by_one_set_before_it(before, at):
    scene = {"then": [*before, {"wait": data(AWAY)}, {"log": "gone"}]}
    assert logs(scene, "0s run a", "9s flags away=true") == [f"{at} gone"]


@pytest.mark.parametrize(
    "wait",
    [
        "{device: flags, attribute: count}",
        "{device: flags, attribute: count, above: 30, hysteresis: 2}",
    ],
)
def test_a_wait_for_a_change_or_a_latch_hears_what_its_run_has_set(wait):
    sets = [{"device": "flags", "set": {"count": n}} for n in (31, 29)]
    assert logs({"then": [*sets, {"wait": data(wait)}, SHOW]}, "0s run a") == ["0s 29"]


def test_an_order_to_several_devices_has_one_value():
    flags = [{"id": n, "virtual": True, "attributes": {"x": {"type": "number"}}} for n in "pq"]
    both = {"device": ["p", "q"], "set": {"x": {"expr": "devices.p.x + 1"}}}
    then = [{"device": "p", "set": {"x": 0}}, both, {"log": "{{ devices.q.x }}"}]
    assert logs({"then": then}, "0s run a", devices=flags) == ["0s 1"]
