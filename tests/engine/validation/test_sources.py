import pytest

from cuelight.engine.model.faults import InvalidError
from cuelight.engine.validation.sources import read_source
from support.engine import data, definition, faults

TYPED = "0042 1.10 1.0 +905550000000 0x00158d0001a2b3c4 400000011E08 on no 22:30 True 1_000"
TYPED += " 2027-01-04 89900000000000000012 .inf -0"


@pytest.mark.parametrize("text", TYPED.split())
def test_text_is_taken_as_typed(text):
    site = definition(f"""
        devices:
          name: {text}
          id: x
          attributes: {{mode: {{type: enum, values: [{text}]}}}}
          metadata:
            iccid: {text}
    """)
    device = site.devices["x"]
    assert device.name == str(device.metadata["iccid"]) == text
    assert device.attributes["mode"].values == (text,)


def test_a_comment_is_not_mistaken_for_text():
    text = "a: #first\n  b: 5 #2 was too few\n  c: x # 2\n  d: #not yet\n  e: y  #3"
    assert data(text) == {"a": {"b": 5, "c": "x", "d": None, "e": "y"}}


def test_a_stray_space_that_yaml_cannot_pass_is_pointed_out():
    with pytest.raises(InvalidError, match="Remove the spaces from the empty line"):
        read_source(b"a:\n  b: |\n \n    c", is_json=False)


def test_json_keeps_a_version_number_as_typed():
    source = read_source(b'{"devices": {"id": 1.10}}', is_json=True)
    assert list(definition(source.data).devices) == ["1.10"]


def test_anchors_and_merges_are_followed():
    assert data("a: &x {b: 1, c: 2}\nd: {c: 3, <<: *x}")["d"] == {"b": 1, "c": 3}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("is_json", [False, True])
def test_a_file_may_be_saved_as_windows_does(encoding, is_json):
    content = '{\r\n"unit": "°C"}\r\n'.encode(encoding)
    assert read_source(content, is_json=is_json).data == {"unit": "°C"}


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("name: */15 * * * *", "in quotes"),
        ("name: Alarm: hot", 'log: "Alarm: hot"'),
        ("then: {log: Hot, open the vent}", "A comma ends a text"),
        ("name: {{ trigger.value }}", "in quotes"),
        ("then: {log: It is {{ trigger.value }}}", "in quotes"),
        ("name: !important", "in quotes"),
        ("name: @home", "in quotes"),
        ("name: [urgent]", "in quotes"),
        ('name: "open', "Close the quotes"),
        ("\tname: x", "not tabs"),
        ("name: #ff0000", "takes #ff0000 for the start of a comment"),
        ("name: Room 5 #2", "takes #2 for the start of a comment"),
        ("name: > 30 degrees", "one of * & ! % @ >"),
        ("id: again", "given twice"),
    ],
)
def test_where_yaml_trips_the_fault_says_what_to_do(line, hint):
    rest = "" if line.startswith("then") else "  then: []\n"
    [fault] = faults(f"scenes:\n  id: a\n  {line}\n{rest}")
    assert fault.line == 3
    assert hint in fault.message


@pytest.mark.parametrize("space", ["\xa0", "\u3000", "\t"])
def test_any_space_parts_a_key_from_its_value_and_stays_itself_in_a_text(space):
    assert data(f"a:{space}b{space}c{space}\n{space}\nd: 1") == {"a": f"b{space}c", "d": 1}


LAUGHS = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "is_json", "message"),
    [
        pytest.param(LAUGHS, False, "repeated by aliases", id="aliases"),
        pytest.param("[" * 200 + "]" * 200, False, "levels of nesting", id="deep YAML"),
        pytest.param("[" * 5000 + "]" * 5000, True, "levels of nesting", id="deep JSON"),
        ("a: &a [*a]", False, "no anchor"),
        ("format: 1\n---\nformat: 1", False, "one document"),
        ("- id: a", False, "expected a mapping"),
        ('{"format": 1,}', True, "not valid JSON at column"),
        ('{"format": 1, "format": 1}', True, "given twice"),
        (r'{"site": {"name": "\ud800"}}', True, "surrogate"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused(text, is_json, message):
    [fault] = faults(text, is_json=is_json)
    assert message in fault.message
