"""A bound, a `for` and a time of day that an expression gives."""

import pytest

from cuelight.engine.model.durations import DAY
from cuelight.engine.site import inputs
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
        ("if", f"{WARM}, for: {{expr: trigger.value}}", "for.expr: `for` looks back"),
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
        "device: room, attribute: note, is: x, for: {expr: devices.meter.watts}",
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


OPEN = "{device: door, attribute: open, is: true, for: {expr: devices.meter.watts}}"
A_MINUTE = "{door: {open: false}, meter: {watts: 60}}"


@pytest.mark.parametrize(
    ("steps", "times"),
    [
        ([], "1m10s"),
        (["30s meter watts=120", "40s down 1s"], "2m10s"),
        (["30s meter watts=30"], "40s"),
        (["30s meter watts=5"], "30s"),
        (["5s meter watts=0"], "10s"),
        (["80s meter watts=120"], "1m10s"),
        (["30s meter watts=null", "40s down 1s", "50s meter watts=90"], "1m40s"),
        (["30s meter watts=-1", "5m meter watts=90"], "5m"),
        (["20s meter watts=null", "30s door open=false", "40s meter watts=5"], ""),
        (["20s door open=false", "30s door open=true"], "1m30s"),
    ],
)
def test_a_hold_counts_from_its_start_by_the_length_of_the_moment(steps, times):
    assert fired(OPEN, "10s door open=true", *steps, state=A_MINUTE) == times


@pytest.mark.parametrize(("length", "result"), [(70, True), (600, False)])
def test_a_hold_that_has_passed_is_measured_again_in_an_if(length, result):
    steps = "10s door open=true", f"90s meter watts={length}"
    assert truth(OPEN, *steps, at="100s", state=A_MINUTE) is result


def test_a_hold_that_is_cut_short_names_what_it_tests():
    scene = {"when": data(OPEN), "then": {"log": "{{ trigger.device }} {{ trigger.value }}"}}
    assert sent(scene, "10s door open=true", "30s meter watts=5", state=A_MINUTE) == [
        "30s door true"
    ]


def test_a_hold_on_a_window_counts_from_its_opening():
    when = "{after: '10:10', before: '11:00', for: {expr: devices.meter.watts}}"
    assert fired(when, "5m down 330s", "640s meter watts=120", state=A_MINUTE) == "12m"


def test_a_hold_comes_back_with_the_clock():
    life = Life({"devices": HOME["devices"], "scenes": {"id": "a", "when": data(OPEN), "then": []}})
    start, life.now = life.now, life.now + DAY
    life.report("door", open=True)
    life.now = start
    life.apply(inputs.Rewind(DAY))
    life.report("meter", watts=60)
    life.wait("1h")
    assert [at for at, *_ in life.runs()] == [start + 60_000]


def test_a_loop_through_a_hold_of_no_length_is_found():
    test = "device: lamp, attribute: power, for: {expr: devices.meter.watts}"
    when = f"[{{{test}, is: on}}, {{{test}, is: off}}]"
    scene = data(f"{{id: a, when: {when}, then: {{device: lamp, command: toggle}}}}")
    assert verdict_on({"devices": HOME["devices"], "scenes": [scene]}) == "endless"


@pytest.mark.parametrize(
    "scene",
    [
        "{for_each: {tag: t}, if: {device: this, attribute: x, is: {expr: 1 +}}, then: []}",
        "{then: {tag: t, set: {level: {expr: 1 +}}}}",
    ],
)
def test_an_expression_is_checked_though_its_group_has_no_member(scene):
    assert "expr: the expression ends too early" in refusal(scene)


def test_the_guard_follows_a_loop_through_a_bound():
    test = data("{device: room, attribute: humidity, above: {expr: devices.lamp.level}}")
    scenes = [
        {"when": when, "then": {"device": "lamp", "set": {"level": level}}}
        for when, level in ((test, 100), ({"not": test}, 0))
    ]
    state = "{room: {humidity: 50}, lamp: {level: 100}}"
    assert len(sent(scenes, "1s lamp level=0", state=state)) == 10


def test_a_bound_may_be_a_total_or_a_devices_metadata():
    level = "attributes: {level: {type: number}}"
    devices = f"[{{id: x, metadata: {{margin: 2}}, {level}}}, {{id: y, tags: t, {level}}}]"
    bound = "mean(tags.t.level) + devices.x.metadata.margin"
    when = {"device": "x", "attribute": "level", "above": {"expr": bound}}
    assert fired(when, "1s y level=4", "2s x level=5", "3s y level=2", devices=devices) == "3s"
