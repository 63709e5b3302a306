"""What people write first, when they have only read the manual. It works, or says what to write."""

import pytest

import cuelight
from support.engine import HOME, data, refusal, sent

HOT = "{device: room, attribute: temperature, above: 30}"


@pytest.mark.parametrize(
    ("scene", "fault"),
    [
        ("then: {let: {a: devices.lamp.level}}", "would stay this very text"),
        ("then: {let: {a: 'It is {{ fixed(trigger.value, 1) }}'}}", "would stay this very text"),
        ("then: {emit: a, with: {b: '{{ trigger.device }}'}}", "would stay this very text"),
        ("then: {wait: {event: a, where: {b: trigger.data.b}}}", "would stay this very text"),
        ("then: {device: lamp, set: {level: vars.a}}", "write {expr: …}"),
        ("then: {delay: '{{ vars.a }}'}", "write {expr: …}"),
        ("then: [{let: {a: 1}}, {delay: {expr: a * 2}}]", "Write vars.a."),
        ("then: [{let: {a: 5m}}, {delay: {expr: vars.a * 2}}]", "Write duration(…)."),
        ("then: [{let: {a: 5m}}, {delay: {expr: vars.a + 1m}}]", "Write duration(…)."),
        ("then: [{let: {a: 5m}}, {let: {a: soon}}, {delay: {expr: vars.a}}]", "not text"),
        ("then: {each: a, in: {tag: lamps}, do: {log: a}}", "name the devices"),
        ("then: [{each: a, in: [1], do: {log: a}}, {log: '{{ vars.a }}'}]", "ends with its `do`"),
        (f"{{when: {HOT}, then: {{let: {{a: 1}}}}, on_clear: {{delay: {{expr: vars.a}}}}}}", "own"),
        ("then: {log: '{{ devices[trigger.device].open }}'}", "with the id written out"),
        ("then: {log: '{{ avg(1, 2) }}'}", 'no function "avg"'),
        ("then: {repeat: {expr: '2'}, do: {log: a}}", "takes no `expr`"),
        ("then: {wait: {after: {expr: devices.room.note}}}", "takes no `expr`"),
        ("{cooldown: {expr: '2'}, then: {log: a}}", "takes no `expr`"),
        ("then: {log: a, on_error: stop}", "It is a key of the scene."),
        ("{when: {event: a, fire_if_true: true}, then: {log: a}}", "that is a condition"),
        ("then: {wait: {device: room, attribute: humidity, above: 1, unchanged_for: 1h}}", "`all`"),
    ],
)
def test_a_mistake_is_told_its_fix(scene, fault):
    assert fault in refusal(scene)


def test_a_text_that_only_resembles_a_reference_stays_text():
    scene = "then: [{let: {a: [devices.txt, '{{ name }}', trigger.]}}, {log: '{{ join(vars.a) }}'}]"
    assert sent(scene, "0s run a") == ["0s devices.txt, {{ name }}, trigger."]


def test_a_duration_in_a_variable_is_waited_for():
    scene = """
        then:
          - let: {pause: 5m}
          - {delay: {expr: vars.pause}}
          - each: zone
            in: [{time: 1m}, {time: 90 seconds}]
            do: [{wait: {event: b}, timeout: {expr: vars.zone.time}}, {log: "{{ vars.zone.time }}"}]
          - {delay: {expr: duration(vars.pause) * 2}}
          - {log: done}
    """
    assert sent(scene, "0s run a") == ["6m 1m", "7m30s 90 seconds", "17m30s done"]


@pytest.mark.parametrize(
    ("other", "ending"),
    [
        ("{when: {event: too-hot}, then: {log: a}}", None),
        ("then: {repeat: 2, do: {wait: {event: too-hot}}}", None),
        ("{when: {event: too_hot}, then: {log: a}}", 'which a emits. Did you mean "too_hot"?'),
        ("{when: {event: too_hot}, then: {log: a}, source: system}", "which a emits."),
    ],
)
def test_an_event_that_no_scene_hears_gets_a_notice(other, ending):
    scenes = [{"id": "a", "then": {"emit": "too-hot"}}, {"id": "b"} | data(other)]
    found = cuelight.check({"devices": HOME["devices"], "scenes": scenes})
    messages = [each["message"] for each in found if each["kind"] == "no_listener"]
    assert messages == ([f'No scene hears the event "too-hot" yet, {ending}'] if ending else [])


@pytest.mark.parametrize(
    ("expect", "passed"),
    [
        ("[{log: a}]", True),
        ("[{at: 1s, emit: left, with: {n: 2}}, {log: a}, {emit: gone}]", True),
        ("[{emit: left, with: {n: 3}}, {log: a}, {emit: gone}]", False),
        ("[{emit: left}, {log: a}]", False),
    ],
)
def test_a_scenario_that_expects_one_event_is_compared_on_all(expect, passed):
    scene = data("{id: a, then: [{emit: left, with: {n: {expr: 1 + 1}}}, {log: a}, {emit: gone}]}")
    story = {"scenes": [scene], "steps": [{"at": "1s", "run": "a"}], "expect": data(expect)}
    assert cuelight.simulate(HOME | story).passed is passed


def test_a_loop_through_fire_if_true_is_told_as_the_enable_that_it_is():
    when = data(HOT) | {"fire_if_true": True}
    scene = {"id": "a", "when": when, "then": [{"disable": "a"}, {"enable": "a"}]}
    [finding] = cuelight.check({"devices": HOME["devices"], "scenes": [scene]})
    assert finding["message"].startswith("a enables itself. This may go on for ever")
