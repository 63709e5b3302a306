"""An order for the device that an expression names."""

import pytest

from cuelight.runtime.access.policy.grants import Footprint
from support.engine import data, playback, refusal, sent, story
from support.loops import verdict_on

VALVE = "attributes: {open: {type: boolean, writable: true}}"
DEVICES = f"""
    - {{id: north, tags: valves, links: {{twin: south}}, {VALVE}}}
    - {{id: south, tags: valves, links: {{twin: north}}, {VALVE}}}
    - {{id: "7", {VALVE}}}
    - {{id: panel, attributes: {{zone: {{type: string}}, count: {{type: number}}}}}}
"""


def opening(among, expr="trigger.data.zone", value=True):
    return {"device": {"expr": expr}, "among": data(among), "set": {"open": value}}


def on_go(*then):
    return {"when": {"event": "go"}, "then": list(then)}


@pytest.mark.parametrize("among", ["[north, south]", "{tag: valves}"])
def test_only_the_named_device_gets_the_order_and_none_outside_among(among):
    steps = "1s event go zone=south", "2s event go zone=7", "3s event go"
    played = playback(on_go(opening(among)), *steps, devices=DEVICES)
    assert [(step.action.get("device"), step.code, step.message) for _, step in played.steps] == [
        ("south", None, None),
        (None, "not_allowed", 'the device "7" is not one of `among`.'),
        (None, "unresolved_value", "trigger.data.zone is unknown."),
    ]


def test_a_number_names_the_device_with_that_id():
    assert sent(on_go(opening("['7']")), "1s event go zone=7", devices=DEVICES) == [
        "1s 7: set open = true"
    ]


def test_a_member_chooses_among_its_own_partners():
    order = opening("[this, this.twin]", 'trigger.data.own ? "this" : "this.twin"')
    scene = on_go(order) | {"for_each": {"tag": "valves"}}
    lines = sent(scene, "1s event go own=false", devices=DEVICES)
    assert lines == ["1s south: set open = true", "1s north: set open = true"]


def test_a_replaced_run_closes_its_own_valve_unless_the_new_run_will():
    scene = on_go({"delay": "1m"}) | {"finally": opening("{tag: valves}", value=False)}
    steps = "1s event go zone=north", "2s event go zone=north", "3s event go zone=south"
    assert sent(scene, *steps, "5s down 1s", devices=DEVICES) == [
        "3s north: set open = false",
        "1m3s south: set open = false",
    ]


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({"among": None}, "device: a device that is worked out needs `among`"),
        ({"device": "north"}, "device: with `among`, write {expr: …} here"),
        ({"among": []}, "among: the list holds no device"),
        ({"among": ["north", "suoth"]}, 'among[1]: no device "suoth". Did you mean "south"?'),
        ({"among": ["north", "panel"]}, '"panel" has no attribute "open"'),
        ({"among": {"tags": "valves"}}, 'Did you mean "tag"?'),
        ({"among": {"tag": "none"}, "set": {"open": {"expr": "1 +"}}}, "ends too early"),
        ({"device": {"expr": "devices.panel.count"}}, "must be text, not a number"),
    ],
)
def test_a_fault_is_named_at_the_save(changes, told):
    order = {
        key: value for key, value in (opening("[north]") | changes).items() if value is not None
    }
    assert told in refusal(on_go(order), devices=DEVICES)


def test_a_grant_must_cover_all_that_it_may_name_and_what_names_it():
    then = opening("['7']", "devices.panel.zone"), opening("{tag: valves}")
    scene = story({"then": list(then)}, devices=DEVICES).plan.scenes["a"]
    assert Footprint.of(scene) == Footprint({"7", "panel"}, {"valves"}, None)


@pytest.mark.parametrize("among", ["[north, south]", "{tag: valves}"])
@pytest.mark.parametrize(
    ("expr", "verdict"),
    [("trigger.device", "endless"), ("devices.panel.zone", "endless"), ('"south"', "settles")],
)
def test_the_detector_follows_the_order_to_the_device_that_is_named(among, expr, verdict):
    then = opening(among, expr, {"expr": "not trigger.value"})
    scene = {"id": "a", "when": {"device": "north", "attribute": "open"}, "then": then}
    assert verdict_on({"devices": data(DEVICES), "scenes": [scene]}) == verdict


def test_a_stray_key_does_not_make_an_order_a_computed_one():
    assert "`among`" not in refusal("{then: {device: lamp, command: blink, amount: 5}}")
