import pytest

from support.engine import data, playback, sent

WITNESS = data("""
    when: [{device: lamp, attribute: level}, {device: lamp, attribute: power}]
    then: {log: "{{ trigger.by_scene }}"}
""")
STATE = {"lamp": {"level": 0, "power": "off"}}


def level(number):
    return {"device": "lamp", "set": {"level": number}}


@pytest.mark.parametrize(
    ("then", "reports", "by_scene"),
    [
        (level(50), ["1s lamp level=50"], "true"),
        (level(50), ["1s lamp level=49"], "true"),
        (level(50), ["1s lamp level=52", "2s lamp level=50"], "false true"),
        (level(50), [f"{n}s lamp level={n}" for n in (9, 29, 49, 50, 60)], "true " * 4 + "false"),
        (
            level(50),
            [f"{n}s lamp level={v}" for n, v in enumerate((20, 5, 30))],
            "true false false",
        ),
        (
            level(50),
            [f"{n}s lamp level={v}" for n, v in enumerate((49, 9, 50))],
            "true false false",
        ),
        (level(0), ["1s lamp level=40", "2s lamp level=20"], "false false"),
        (level(50), ["1s down 1s", "9s lamp level=20"], "true"),
        ("{device: lamp, set: {power: off}}", ["1s lamp power=off level=40"], "false"),
        ("{device: lamp, command: toggle}", ["1s lamp power=off", "2s lamp power=on"], "true"),
        (level(50), ["1s lamp power=on"], "false"),
        (level(50), ["29s lamp level=50"], "true"),
        (level(50), ["31s lamp level=50"], "false"),
        (level(50), ["1s down 5s", "9s lamp level=50"], "true"),
        (
            level(50),
            ["1s lamp level=50", "2s lamp level=9", "3s lamp level=50"],
            "true false false",
        ),
        ([level(20), level(50)], ["1s lamp level=20", "2s lamp level=50"], "true true"),
        ([level(20), level(50)], ["1s lamp level=50", "2s lamp level=20"], "true false"),
        (level(0), ["1s lamp level=0", "2s lamp level=9", "3s lamp level=0"], "false false"),
        ("{device: lamp, command: dim, with: {to: 7}}", ["1s lamp level=7"], "true"),
        (
            "{device: lamp, command: toggle}",
            ["1s lamp power=on", "2s lamp power=off"],
            "true false",
        ),
    ],
)
def test_a_report_answers_the_oldest_command_that_it_matches(then, reports, by_scene):
    result = playback(
        [{"then": data(then)}, WITNESS], "0s run a", *reports, state=STATE, obey=False
    )
    assert " ".join(line.action["log"] for line in result.lines if line.scene == "b") == by_scene


def test_a_cause_passes_through_run_delay_and_for():
    scenes = """
        - then: {run: b}
        - then: [{delay: 1m}, {device: lamp, set: {power: on}}]
        - when: {device: lamp, attribute: power, is: on, for: 5m}
          then: {device: flags, set: {away: true}}
        - {when: {device: flags, attribute: away}, then: {log: x}}
    """
    first, second, third = playback(scenes, "0s run a", "3m down 1s").runs.values()
    assert (second.trigger.cause.scene, third.trigger.cause.scene) == ("a", "c")
    assert third.chain == first.number


def test_a_scene_can_ignore_its_own_echo():
    scene = """
        when: {device: lamp, attribute: power}
        if: {expr: not trigger.by_scene}
        then: {device: lamp, command: toggle}
    """
    assert sent(scene, "1s lamp power=on", state=STATE) == ["1s lamp: toggle"]


def test_each_attribute_of_a_report_has_its_own_cause():
    scenes = [{"then": {"device": "lamp", "set": {"power": "on"}}}] + [
        {"when": {"device": "lamp", "attribute": name}, "then": WITNESS["then"]}
        for name in ("power", "level")
    ]
    lines = sent(scenes, "0s run a", "1s lamp power=on level=40", state=STATE, obey=False)
    assert lines[1:] == ["1s true", "1s false"]


def test_a_group_has_the_cause_of_the_member_that_has_changed():
    lamp = {
        "id": "lamp",
        "tags": "lamps",
        "attributes": {"level": {"type": "number", "writable": True}},
    }
    group = {"when": {"tag": "lamps", "attribute": "level", "above": 5}, "then": WITNESS["then"]}
    assert sent([{"then": level(9)}, group], "0s run a", devices=[lamp])[1:] == ["0s true"]


def test_a_loop_through_a_side_effect_is_still_stopped():
    scene = "{when: {device: lamp, attribute: level}, then: {device: lamp, command: toggle}}"
    steps = [f"{n}s lamp level={n} power={'off' if n % 2 else 'on'}" for n in range(1, 50)]
    assert len(sent(scene, *steps, state=STATE, obey=False, until="33s")) == 32
