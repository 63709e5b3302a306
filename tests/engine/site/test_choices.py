import pytest

from support.engine import HOME, data, playback, refusal, sent
from support.loops import analysed, verdict_on

CLIMATE = """
    then:
      - choose:
          - {if: {device: room, attribute: temperature, above: 30}, then: [{delay: 5s}, {log: hot}]}
          - {if: {device: room, attribute: temperature, above: 25}, then: []}
          - {if: {device: room, attribute: humidity, above: 70}, then: {log: damp}}
        else: {log: fine}
      - log: end
"""


@pytest.mark.parametrize(
    ("room", "lines"),
    [
        ("temperature: 31, humidity: 80", ["6s hot", "6s end"]),
        ("temperature: 26, humidity: 80", ["1s end"]),
        ("humidity: 80", ["1s damp", "1s end"]),
        ("temperature: 20, humidity: 50", ["1s fine", "1s end"]),
    ],
)
def test_only_the_first_true_branch_is_performed(room, lines):
    assert sent(CLIMATE, "1s run a", "2s down 1s", state=f"{{room: {{{room}}}}}") == lines


def test_each_branch_that_was_asked_has_a_step_with_what_it_read():
    steps = [s for _, s in playback(CLIMATE, "1s run a", state="{room: {humidity: 80}}").steps]
    assert [(step.path, step.code, step.read.tests[0].path) for step in steps[2:4]] == [
        ("/then/0/choose/1", "unknown", "/then/0/choose/1/if/0"),
        ("/then/0/choose/2", "true", "/then/0/choose/2/if/0"),
    ]


@pytest.mark.parametrize(
    ("choose", "message"),
    [
        ("[]", "holds no branch"),
        ("[{if: [], then: []}]", "choose[0].if: a branch needs a condition"),
        ("[{if: {expr: 1 > 0}, then: {run: nobody}}]", "choose[0].then"),
        ("[{if: {expr: 1 > 0}, then: [], else: []}]", "choose[0].else"),
    ],
)
def test_a_mistake_is_refused_at_its_place(choose, message):
    assert message in refusal(f"then: [{{choose: {choose}}}]")


def home(when, first, second):
    branches = [
        {"if": {"device": "flags", "attribute": "away", "is": tested}, "then": then}
        for tested, given in (first, second)
        for then in [{"device": "flags", "set": {"away": given}}]
    ]
    scene = {"id": "a", "when": data(when), "then": {"choose": branches}}
    return {"devices": HOME["devices"], "scenes": [scene]}


def test_the_detector_takes_only_the_first_true_branch():
    changes = "{device: flags, attribute: away}"
    assert verdict_on(home(changes, (True, False), (False, True))) == "endless"
    assert verdict_on(home(changes, (True, False), (False, False))) == "settles"


def test_a_branch_that_cannot_be_taken_gets_a_notice():
    opens = {"device": "door", "attribute": "open", "is": True}
    then = {"choose": {"if": opens | {"is": False}, "then": {"log": "shut"}}}
    site = {"devices": HOME["devices"], "scenes": [{"id": "a", "when": opens, "then": then}]}
    [finding] = analysed(site).findings()
    assert finding.steps[0]["pointer"] == "/then/0/choose/0/if"
