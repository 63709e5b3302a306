"""A bound, a `for` and a time of day that an expression gives."""

import pytest

from cuelight.runtime.access.policy.grants import Footprint
from support.engine import HOME, data, fired, refusal, sent, story, truth
from support.lives import Life
from support.loops import verdict_on

WARM = "device: room, attribute: temperature, above: {expr: devices.meter.watts}"


def test_a_trigger_fires_when_either_its_value_or_its_bound_crosses_the_other():
    told = "{{ trigger.device }} {{ trigger.previous }} {{ trigger.value }} {{ trigger.threshold }}"
    scene = {"when": data(f"{{{WARM}}}"), "then": {"log": told}}
    steps = "1s room temperature=26", "2s meter watts=30", "3s down 1s", "5s meter watts=24"
    state = "{room: {temperature: 20}, meter: {watts: 25}}"
    assert sent(scene, *steps, "6s meter watts=23", state=state) == [
        "1s room 20 26 25",
        "5s room 26 26 24",
    ]


def test_hysteresis_moves_with_its_bound_and_outlasts_a_gap_in_it():
    steps = [f"{at}s meter watts={w}" for at, w in enumerate((19, 21, "null", 21, 19, 22, 19), 1)]
    assert fired(f"{{{WARM}, hysteresis: 2}}", *steps, state="{room: {temperature: 20}}") == "1s 7s"


@pytest.mark.parametrize(
    ("more", "result"), [("", None), ("if_unknown: true", True), ("below: 10", False)]
)
def test_an_unknown_bound_makes_a_test_unknown_unless_another_decides(more, result):
    assert truth(f"{{{WARM}, {more}}}", state="{room: {temperature: 20}}") is result


def test_an_if_may_compare_with_its_trigger_and_takes_no_text_for_a_bound():
    test = "{device: room, attribute: temperature, at_most: {expr: trigger.data.n}}"
    scene = {"when": {"event": "go"}, "if": data(test), "then": {"log": "yes"}}
    steps = "1s event go n=19", "2s event go n=20", "3s event go n=hot"
    assert sent(scene, *steps, state="{room: {temperature: 20}}") == ["2s yes"]


def test_a_press_is_compared_with_what_another_device_holds():
    when = "{device: button, attribute: press, is: {expr: devices.room.note}}"
    steps = "1s room note=double", "2s button press=single", "3s button press=double"
    assert fired(when, *steps, "4s room note=single") == "3s"


def test_each_member_has_its_own_bound():
    attributes = "attributes: {level: {type: number}, least: {type: number}}"
    devices = f"[{{id: x, tags: t, {attributes}}}, {{id: y, tags: t, {attributes}}}]"
    scene = """
        for_each: {tag: t}
        when: {device: this, attribute: level, below: {expr: this.least}}
        then: {log: "{{ trigger.device }}"}
    """
    steps = "1s x level=5 least=3", "2s y level=5 least=7", "3s x least=6"
    assert sent(scene, *steps, devices=devices) == ["2s y", "3s x"]


def test_explain_shows_the_value_and_what_its_bound_has_read():
    life = Life(
        {"devices": HOME["devices"], "scenes": data(f"{{id: a, when: {{{WARM}}}, then: []}}")}
    )
    life.report("room", temperature=20)
    [shown] = life.site.explain("a", life.now)["when"]
    assert shown["text"] == "room temperature is above (devices.meter.watts)"
    assert (shown["value"], shown["values"]) == (20, {"devices.meter.watts": None})


@pytest.mark.parametrize(
    ("key", "test", "told"),
    [
        ("when", "device: room, attribute: humidity, above: {expr: devices.room.note}", "a number"),
        ("when", "device: door, attribute: open, is: {expr: '1'}", "is.expr: the expression must"),
        ("when", "device: room, attribute: note, is: {expr: devices.button.press}", "keeps no"),
        ("when", "device: room, attribute: humidity, above: {expr: now.hour}", "not followed"),
        ("when", "tag: t, attribute: level, above: {expr: '1'}", "above: a group is tested"),
        ("when", "sun: elevation, above: {expr: '1'}", "above: this test takes no `expr`"),
        ("if", f"{WARM}, below: {{expr: trigger.value}}, hysteresis: 1", "between runs"),
    ],
)
def test_a_fault_is_named_at_the_save(key, test, told):
    site = "{latitude: 40, longitude: 30}"
    assert told in refusal(f"{{{key}: {{{test}}}, then: []}}", site=site)


@pytest.mark.parametrize(
    "when",
    [
        WARM,
        f"{WARM}, hysteresis: 1",
    ],
)
def test_what_a_formula_reads_is_in_use_and_needs_a_grant(when):
    plan = story(f"{{when: {{{when}}}, then: []}}").plan
    assert (
        set(plan.uses["a"].devices) == Footprint.of(plan.scenes["a"]).devices == {"room", "meter"}
    )


@pytest.mark.parametrize("more", ["", "hysteresis: 1", "average: 1m"])
def test_a_loop_through_a_bound_is_never_said_to_settle(more):
    test = f"device: room, attribute: humidity, above: {{expr: devices.lamp.level}}, {more}"
    scenes = data(f"""
        - {{id: a, when: {{{test}}}, then: {{device: lamp, set: {{level: 100}}}}}}
        - {{id: b, when: {{not: {{{test}}}}}, then: {{device: lamp, set: {{level: 0}}}}}}
    """)
    verdict = verdict_on({"devices": HOME["devices"], "scenes": scenes})
    assert verdict in (("endless", "possible") if more else ("endless",))
