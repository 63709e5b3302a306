"""A trigger with a list of devices is one trigger for each."""

import pytest

from support.engine import HOME, data, playback, refusal, sent
from support.lives import Life
from support.loops import verdict_on

DEVICES = HOME["devices"] + data("""
    - {id: gate, virtual: true, attributes: {open: {type: boolean}}}
    - {id: hatch, attributes: {open: {type: enum, values: ["true", "false"]}}}
""")
OPEN = "device: [door, gate], attribute: open, is: true"
TELL = "then: {log: '{{ trigger.device }}'}"


def test_each_device_has_its_own_edge():
    steps = "1m door open=true", "2m gate open=true", "3m door open=false", "4m door open=true"
    lines = sent(f"{{when: {{{OPEN}}}, {TELL}}}", *steps, devices=DEVICES)
    assert lines == ["1m door", "2m gate", "4m door"]


def test_each_device_has_its_own_hold_through_a_restart():
    steps = "1m door open=true", "2m gate open=true", "3m down 1m"
    played = playback(f"{{when: {{{OPEN}, for: 5m}}, {TELL}}}", *steps, devices=DEVICES)
    first, second = played.runs.values()
    assert second.started_at - first.started_at == 60_000
    assert (first.trigger.path, second.trigger.path) == ("/when/0/device/0", "/when/0/device/1")


def test_a_device_that_joins_the_list_leaves_the_others_hold_alone():
    scene = f"{{when: {{device: door, attribute: open, is: true, for: 5m}}, {TELL}}}"
    edit = f"{{at: 3m, save: {{id: a, when: {{{OPEN}, for: 5m}}, {TELL}}}}}"
    steps = "1m door open=true", "2m gate open=true", edit
    assert sent(scene, *steps, devices=DEVICES) == ["6m door", "8m gate"]


def test_each_device_has_its_own_all_clear():
    scene = f"{{when: {{{OPEN}}}, then: [], on_clear: {{log: '{{{{ trigger.device }}}}'}}}}"
    steps = "1m door open=true", "2m gate open=true", "3m gate open=false", "4m door open=false"
    assert sent(scene, *steps, devices=DEVICES) == ["3m gate", "4m door"]


def test_each_device_is_tried_again():
    scene = f"{{when: {{{OPEN}}}, if: {{expr: devices.flags.away}}, recheck: true, {TELL}}}"
    steps = "1m door open=true", "2m gate open=true", "3m flags away=true"
    assert sent(scene, *steps, devices=DEVICES) == ["3m door", "3m gate"]


def test_explain_has_each_device():
    scene = data(f"{{id: a, when: [{{id: in, {OPEN}}}, {{id: go, event: go}}], then: []}}")
    life = Life({"devices": DEVICES, "scenes": [scene]})
    life.report("gate", open=True)
    shown = life.site.explain("a", life.now)["when"]
    assert [(each["path"], each["id"], each.get("device"), each["armed"]) for each in shown] == [
        ("/when/0", "in", "door", True),
        ("/when/0", "in", "gate", False),
        ("/when/1", "go", None, True),
    ]


def test_the_detector_follows_each_device():
    flip = "[{device: gate, set: {open: false}}, {device: gate, set: {open: true}}]"
    scene = data(f"{{id: a, when: {{{OPEN}}}, then: {flip}}}")
    assert verdict_on({"devices": DEVICES, "scenes": [scene]}) == "endless"


@pytest.mark.parametrize(
    ("key", "devices", "fault"),
    [
        ("when", "[door, gat]", 'device[1]: no device "gat". Did you mean "gate"?'),
        ("when", "[door, door]", 'device[1]: "door" is given twice.'),
        ("when", "[door, hatch]", 'device[1]: "hatch" spells its values unlike'),
        ("when", "[door, a/b]", "device[1]: "),
        ("when", "[door, room, lamp]", 'attribute: "room" has no attribute "open"'),
        ("when", "[]", "device: the list holds no device."),
        ("if", "[door, gate]", "device: only a trigger, directly under `when`"),
    ],
)
def test_a_faulty_list_is_refused(key, devices, fault):
    scene = f"{{{key}: {{device: {devices}, attribute: open, is: true}}, then: []}}"
    [line] = refusal(scene, devices=DEVICES).splitlines()
    assert line.startswith(f"scenes[0].{key}[0].{fault}")


def test_each_device_counts_towards_the_limit_of_conditions():
    doors = [DEVICES[2] | {"id": f"d{number}"} for number in range(501)]
    when = {"device": [each["id"] for each in doors], "attribute": "open"}
    assert "500 conditions" in refusal({"when": when, "then": []}, devices=doors)
