import pytest

from cuelight.engine.model.devices import ValueType
from cuelight.engine.model.scalars import read_id


@pytest.mark.parametrize("name", ["a", "x" * 128, "Living room", "客厅", "ışık.1", "This", "..."])
def test_an_id_may_be_of_any_script(name):
    assert read_id(name) == name


def test_an_id_is_normalised():
    assert read_id("cafe\u0301") == "caf\u00e9"


@pytest.mark.parametrize(
    "name", ["", " ", "x" * 129, "a/b", "a+b", "a#b", "a\nb", "a\x00", "a\x7f", ".", "..", "this"]
)
def test_an_id_that_cannot_be_in_a_topic_or_a_path_is_refused(name):
    with pytest.raises(ValueError, match="an id"):
        read_id(name)


@pytest.mark.parametrize(
    ("kind", "value", "spellings"),
    [
        ("number", 21.5, [21.5, "21.5", " 21.50 ", "+2.15e1", "21,5", "２１．５"]),
        ("number", -1234.5, ["−1234.5", "-1,234.5", "-1.234,5", "-1\u202f234,5", "-1'234.5"]),
        ("number", 1234567, ["1,234,567", "1.234.567", "1_234_567", "0x12D687", "\u200b1234567"]),
        ("number", None, ["1,234", "1,2,3", "12 34", "1,234,5", "10³", "1/2", "21 5"]),
        ("number", None, [None, "unavailable", "", "NaN", float("nan"), "1e999", True, [1]]),
        ("boolean", True, [True, "true", "True", 1, "1", "on", "ON"]),
        ("boolean", False, [False, "false", 0, "0", "off"]),
        ("boolean", None, [None, "unavailable", 2, {}]),
        ("enum", "on", ["on", "ON", " On"]),
        ("enum", "1", [1, 1.0, "1"]),
        ("enum", None, [None, "unavailable", True]),
        ("string", "42", ["42", 42]),
        ("string", None, [None, float("nan"), {}]),
    ],
)
def test_a_value_is_read_by_its_declared_type(kind, value, spellings):
    declared = ValueType(type=kind, values=["on", "off", "1"] if kind == "enum" else [])
    assert {repr(declared.read(each)) for each in spellings} == {repr(value)}


def test_a_number_may_come_with_its_own_unit_and_no_other():
    declared = ValueType(type="number", unit="°C")
    assert [declared.read(each) for each in ("21.5°C", "21,5 °C ", "70 °F")] == [21.5, 21.5, None]
