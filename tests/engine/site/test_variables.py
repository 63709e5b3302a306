import pytest

from cuelight.engine.model.limits import MAX_KEPT_TEXT, MAX_VARIABLES
from support.engine import HOME, data, playback, refusal, sent
from support.loops import verdict_on

FLASH = """
    when: {event: go}
    then:
      - let: {was: {expr: devices.lamp.level}, twice: {expr: vars.was * 2}}
      - {device: lamp, set: {level: {expr: vars.twice}}}
      - delay: 10s
    finally: {device: lamp, set: {level: {expr: vars.was}}}
"""
DIM = "{lamp: {level: 20}}"


@pytest.mark.parametrize(
    "between", [[], ["5s down 1s"], ["{at: 5s, save: {id: a, then: {let: {was: other}}}}"]]
)
def test_a_variable_holds_its_value_through_a_restart_or_an_edit(between):
    assert sent(FLASH, "1s event go", *between, state=DIM) == [
        "1s lamp: set level = 40",
        "11s lamp: set level = 20",
    ]


def test_the_finally_of_a_replaced_run_reads_that_runs_variables():
    assert sent(FLASH, "1s event go", "5s event go", state=DIM)[1] == "5s lamp: set level = 20"


def test_a_called_scene_has_variables_of_its_own_at_each_call():
    scenes = """
        - then:
            - let: {n: 1}
            - {run: b, with: {n: 2}}
            - log: "a {{ vars.n }}"
            - {run: b, with: {n: 0}}
          finally: {log: "finally {{ vars.n }}"}
        - then:
            - {if: {expr: trigger.data.n > 0}, then: {let: {n: {expr: trigger.data.n}}}}
            - delay: 5s
            - {if: {expr: vars.n > 0}, then: {log: "b {{ vars.n }}"}, else: {log: none}}
    """
    assert sent(scenes, "1s run a", "2s down 0s") == [
        "6s b 2",
        "6s a 1",
        "11s none",
        "11s finally 1",
    ]


def test_a_wait_reads_the_variables_of_its_own_run():
    scene = """
        mode: parallel
        then:
          - let: {goal: {expr: trigger.data.goal}}
          - wait: {expr: devices.room.humidity > vars.goal}
          - log: "past {{ vars.goal }}"
    """
    steps = "1s run a goal=60", "2s run a goal=50", "3s room humidity=55", "4s room humidity=65"
    assert sent(scene, *steps) == ["3s past 50", "4s past 60"]


def test_a_variable_that_fails_is_unknown_and_the_others_are_set():
    scene = """
        then:
          - let: {x: 1}
          - let: {x: {expr: devices.room.humidity}, y: 2}
          - log: "{{ vars.x }}"
        on_failure: {log: "failed {{ vars.y }}"}
    """
    assert sent(scene, "1s run a") == ["1s failed 2"]
    _, step = playback(scene, "1s run a").steps[1]
    assert (step.action, step.status) == ({"let": {"x": None, "y": 2}}, "failed")


def test_on_failure_ends_a_wait_by_a_variable_and_the_queue_moves_on():
    scene = """
        mode: queued
        then:
          - let: {failed: false}
          - delay: 5s
          - log: "{{ devices.room.note }}"
          - wait: {expr: vars.failed}
          - log: over
        on_failure: [{delay: 1s}, {let: {failed: true}}]
    """
    assert sent(scene, "1s run a", "2s run a") == ["7s over", "13s over"]


def test_a_notifications_with_hides_no_variable():
    notify = "{notify: sms, to: '+15555550100', message: '{{ n }} {{ vars.n.a }}', with: {n: 2}}"
    [line] = sent(f"then: [{{let: {{n: {{a: 1}}}}}}, {notify}]", "1s run a", channels="{id: sms}")
    assert line.endswith(": 2 1")


def test_a_runs_variables_are_bounded_and_its_steps_keep_their_beginnings():
    then = [{"let": {"a": ["x" * 4000] * 20, "b": {"expr": "vars.a"}}}]
    [(run, step)] = playback({"then": then}, "1s run a").steps
    assert "128 KiB for a run's variables" in step.message
    assert (len(step.action["let"]["a"]), run.variables[""]["b"]) == (MAX_KEPT_TEXT, None)


@pytest.mark.parametrize(
    ("then", "message"),
    [
        ("{let: {level: 1}}, {log: '{{ vars.levl }}'}", 'Did you mean "level"?'),
        ("{let: {n: {expr: vars.n + 1}}}", 'then[0].let.n.expr: no variable "n" is set before'),
        ("{let: {n: 1}}, {let: {n: high}}", "`vars.n`, as it was set before, must be a number"),
        ("{let: {n: high}}, {device: lamp, set: {level: {expr: vars.n}}}", "must be a number"),
        ("{let: {p: {expr: devices.lamp.power}}}, {wait: {expr: vars.p == 'of'}}", '"off"'),
        ("{let: {n: 1}}, {log: '{{ n }}'}", "Write vars.n."),
        ("{let: {n: 1}}, {log: '{{ vars.n.x }}'}", "must be a mapping"),
        ("{let: {n: {low: 1}}}, {log: '{{ vars.n.lo }}'}", 'Did you mean "low"?'),
        ("{let: {n: true}}, {wait: {expr: vars.n, for: 1m}}", "`vars` had no value"),
        ("{let: {my-level: 1}}", "letters, digits and _"),
        ("{let: {n: [{expr: '1'}]}}", "is not worked out"),
        ("{let: {}}", "names no variable"),
        ("{delay: {expr: vars}}", "expected vars.name"),
    ],
)
def test_a_mistake_is_refused_at_the_save(then, message):
    assert message in refusal(f"then: [{then}]")


def test_too_many_or_too_large_variables_are_refused():
    many = {f"v{n}": n for n in range(MAX_VARIABLES + 1)}
    assert "50 variables" in refusal({"then": {"let": many}})
    assert "128 KiB" in refusal({"then": {"let": {"a": ["x" * 4000] * 40}}})


def test_an_all_clear_has_none_of_the_alarms_variables():
    scene = (
        "{when: {expr: devices.door.open}, then: {let: {n: 1}}, on_clear: {log: '{{ vars.n }}'}}"
    )
    assert "on_clear.log: `on_clear` is a run of its own" in refusal(scene).replace("[0]", "")


AWAY = "{device: flags, attribute: away}"
SET = "{device: flags, set: {away: {expr: vars.x}}}"
FLIP = "{device: flags, set: {away: {expr: not devices.flags.away}}}"


@pytest.mark.parametrize(
    ("when", "rest", "verdict"),
    [
        (AWAY, f"then: [{{let: {{x: {{expr: not trigger.value}}}}}}, {SET}]", "endless"),
        (AWAY, f"then: [{{let: {{x: {{expr: trigger.value}}}}}}, {{delay: 1s}}, {SET}]", "settles"),
        (AWAY, f"then: {{let: {{x: {{expr: not trigger.value}}}}}}, finally: {SET}", "endless"),
        (
            AWAY,
            "then: [{let: {n: {expr: devices.room.humidity}}},"
            f" {{if: {{expr: vars.n * 2 == 77}}, then: {FLIP}}}]",
            "possible",
        ),
        (
            AWAY,
            f"then: [{{let: {{x: null}}}}, {{if: {{not: {{expr: vars.x}}}}, else: {FLIP}}}]",
            "possible",
        ),
    ],
)
def test_the_detector_follows_variables(when, rest, verdict):
    scene = data(f"{{id: a, when: {when}, {rest}}}")
    assert verdict_on({"devices": HOME["devices"], "scenes": [scene]}) == verdict


def test_the_detector_doubts_a_calculation_with_a_number_that_a_call_has_handed_on():
    scenes = f"""
        - {{id: a, when: {AWAY}, then: {{run: b, with: {{n: {{expr: devices.room.humidity}}}}}}}}
        - id: b
          when: {{event: x}}
          then: {{if: {{expr: trigger.data.n * 2 == 77}}, then: {FLIP}}}
    """
    assert verdict_on({"devices": HOME["devices"], "scenes": data(scenes)}) == "possible"
