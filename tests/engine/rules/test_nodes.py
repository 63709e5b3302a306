import pytest

from support.engine import truth

STATE = {"room": {"temperature": 20, "note": "0042"}, "door": {"open": True}}
LEAVES = {
    "T": "{device: door, attribute: open, is: true}",
    "F": "{device: door, attribute: open, is: false}",
    "U": "{device: room, attribute: humidity, is_not: 1}",
}


@pytest.mark.parametrize(
    ("operator", "passing", "failing"),
    [
        ("is", "'20.0'", 21),
        ("is_not", 21, 20),
        ("in", [19, 20], 19),
        ("above", 19.9, 20),
        ("at_least", 20, 20.1),
        ("below", 20.1, 20),
        ("at_most", 20, 19.9),
        ("above: 0, below", 21, 19),
    ],
)
def test_an_operator_compares_the_value(operator, passing, failing):
    leaves = [
        f"{{device: room, attribute: temperature, {operator}: {x}}}" for x in (passing, failing)
    ]
    assert [truth(leaf, state=STATE) for leaf in leaves] == [True, False]


@pytest.mark.parametrize(("text", "result"), [("0042", True), ("42", False)])
def test_text_is_compared_as_typed(text, result):
    assert truth(f"{{device: room, attribute: note, is: {text}}}", state=STATE) is result


@pytest.mark.parametrize(
    ("parts", "all_", "any_"),
    [
        ("TT", True, True),
        ("TF", False, True),
        ("UT", None, True),
        ("UF", False, None),
        ("FF", False, False),
        ("UU", None, None),
    ],
)
def test_all_and_any_follow_kleenes_logic(parts, all_, any_):
    listed = ", ".join(LEAVES[part] for part in parts)
    assert truth(f"{{all: [{listed}]}}", state=STATE) is all_
    assert truth(f"{{any: [{listed}]}}", state=STATE) is any_


@pytest.mark.parametrize("decision", [True, False])
@pytest.mark.parametrize(
    "leaf", ["device: door, attribute: open, is: 1", "expr: devices.door.open"]
)
def test_if_unknown_decides_for_a_leaf(leaf, decision):
    assert truth(f"{{{leaf}, if_unknown: {decision}}}") is decision


@pytest.mark.parametrize(("at", "result"), [("0s", None), ("5m59s", False), ("6m", True)])
def test_a_hold_looks_back_in_time(at, result):
    assert truth(f"{{not: {LEAVES['F']}, for: 5m}}", "1m door open=true", at=at) is result


def test_a_hold_on_a_scenarios_state_has_passed_already():
    assert truth(f"{{all: {LEAVES['T']}, for: 1d}}", state=STATE)


def test_hysteresis_keeps_its_state_through_unknown():
    leaf = "{device: probe, attribute: level, above: 5, hysteresis: 2}"
    assert truth(leaf, "1m probe level=9", at="20m") is None
    assert truth(leaf, "1m probe level=9", "20m probe level=4", at="21m") is True
    assert truth(leaf, "20m probe level=4", at="21m") is False
