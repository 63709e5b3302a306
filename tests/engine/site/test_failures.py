"""`on_error: stop`."""

import pytest

from support.engine import HOME, data, playback, sent
from support.loops import analysed

FAILING = {"device": "lamp", "set": {"level": {"expr": "devices.room.humidity"}}}
STOPS = data("""
    when: {event: go}
    on_error: stop
    finally: [{log: "{{ trigger.value }}"}, {log: finally}]
    on_failure: [{log: "{{ trigger.value }}"}, {delay: 1s}, {log: rescue}]
""")
ENDS = ["0s finally", "1s rescue"]
VALVE = data(
    "{id: valve, confirm_within: 30s, attributes: {open: {type: boolean, writable: true}}}"
)


@pytest.mark.parametrize(
    "action",
    [FAILING, {"delay": {"expr": "devices.room.humidity"}}, {"log": "{{ trigger.value }}"}],
)
def test_a_failure_ends_the_run_but_neither_finally_nor_on_failure(action):
    scene = STOPS | {"then": [{"repeat": 2, "do": [action, {"log": "inner"}]}, {"log": "outer"}]}
    assert sent(scene, "0s event go") == ENDS
    [run] = playback(scene, "0s event go").runs.values()
    assert (run.status, run.code) == ("failed", "stopped_on_error")
    assert run.failure in run.message
    assert "0s outer" in sent(scene | {"on_error": "continue"}, "0s event go")


@pytest.mark.parametrize("down", [[], ["10s down 1s"]])
def test_a_command_that_fails_later_ends_the_wait_and_lets_the_next_run_begin(down):
    then = data("[{log: start}, {device: valve, set: {open: true}}, {delay: 1m}, {log: pump}]")
    scene = STOPS | {"then": then, "mode": "queued", "on_failure": []}
    steps = "0s event go", "1s event go", *down
    lines = sent(scene, *steps, devices=[VALVE], obey=False)
    logged = [line for line in lines if "valve" not in line]
    assert logged == ["0s start", "30s finally", "30s start", "1m finally"]


@pytest.mark.parametrize("stopper", [0, 1])
def test_the_caller_may_ask_for_it_and_so_may_the_called_scene(stopper):
    scenes = [{"then": [{"run": "b"}, {"log": "a"}]}, {"then": [FAILING, {"log": "b"}]}]
    scenes[stopper]["on_error"] = "stop"
    assert sent(scenes, "0s run a") == []


def test_it_holds_in_a_scene_that_a_called_one_runs_as_its_last_action():
    scenes = [{"then": {"run": "b"}}, {"on_error": "stop", "then": {"run": "c"}}]
    scenes += [{"then": {"run": "d"}}, {"then": [FAILING, {"log": "d"}]}]
    assert sent(scenes, "0s run a") == []


def test_a_called_scene_is_not_stopped_by_what_failed_before_or_after_it():
    caller = {"then": [FAILING, {"run": "b"}, FAILING, {"log": "a"}]}
    assert sent([caller, {"on_error": "stop", "then": {"log": "b"}}], "0s run a") == [
        "0s b",
        "0s a",
    ]


@pytest.mark.parametrize(("keys", "told"), [({}, 119), ({"spread": "2m"}, 0)])
def test_an_order_still_reaches_its_other_devices_unless_it_is_spread(keys, told):
    level = {"type": "number", "writable": True}
    lamps = [
        {"id": f"l{n:03}", "tags": "all", "attributes": {"level": level | {"max": 100 if n else 1}}}
        for n in range(120)
    ]
    order = {"tag": "all", "set": {"level": {"expr": "trigger.data.n"}}} | keys
    scene = {"on_error": "stop", "then": [order, {"log": "next"}]}
    lines = sent(scene, "0s run a n=5", devices=lamps)
    assert (len(lines), any("next" in line for line in lines)) == (told, False)


@pytest.mark.parametrize("ending", [{"stop": "enough"}, [FAILING, {"log": "next"}], FAILING])
@pytest.mark.parametrize(("keys", "told"), [({}, 120), ({"spread": "2m"}, 1)])
def test_the_end_of_one_branch_cuts_only_a_spread_order_in_another(ending, keys, told):
    level = {"level": {"type": "number", "writable": True}}
    lamps = [{"id": f"l{n:03}", "tags": "all", "attributes": level} for n in range(120)]
    order = [{"tag": "all", "set": {"level": 1}} | keys, {"log": "next"}]
    scene = {"on_error": "stop", "then": {"parallel": [order, ending]}, "finally": {"log": "end"}}
    lines = sent(scene, "0s run a", devices=HOME["devices"] + lamps)
    assert lines == [*(f"0s {each['id']}: set level = 1" for each in lamps[:told]), "0s end"]


def test_a_shadow_run_stops_where_a_live_one_would():
    scene = STOPS | {"shadow": True, "then": [FAILING, {"log": "next"}]}
    lines = playback(scene, "0s event go").shadow_lines
    assert [line.action["log"] for line in lines] == ["finally", "rescue"]


def test_a_replaced_run_cleans_up_what_its_successor_will_not_reach():
    scene = data("""
        on_error: stop
        then:
          - {device: flags, set: {count: 0}}
          - {device: lamp, set: {level: {expr: trigger.data.n}}}
          - {device: flags, set: {count: 1}}
          - {delay: 1m}
        finally: {log: "close {{ devices.flags.count }}"}
    """)
    lines = sent(scene, "0s run a n=1", "5s run a n=101")
    assert [line for line in lines if "close" in line] == ["5s close 1", "5s close 0"]


def test_a_loop_that_only_a_failure_keeps_going_is_not_called_safe():
    scene = data("""
        id: a
        on_error: stop
        when: {device: flags, attribute: away}
        if: {device: lamp, attribute: power, is: on}
        then:
          - {device: flags, set: {away: {expr: not devices.flags.away}}}
          - {log: "{{ trigger.data.none }}"}
          - {device: lamp, set: {power: off}}
    """)
    [finding] = analysed({"devices": HOME["devices"], "scenes": [scene]}).findings()
    assert finding.verdict in ("endless", "possible")
