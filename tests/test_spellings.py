"""A scenario, with its site and its reports, as editors save it and as people type it."""

import json
import unicodedata

import pytest

import cuelight
from support.engine import data

STORY = """\
site: {timezone: America/New_York}
devices:
  - id: café
    attributes:
      température: {type: number, unit: °C}
      mode: {type: enum, values: [été, off], writable: true}
scenes:
  - id: aérer
    mode: single
    when: {device: café, attribute: température, above: 30.5, for: 90s}
    if: {expr: 'devices["café"].température < 40'}
    then:
      - {device: café, set: {mode: été}}
      - {notify: sms, to: "+15550100", message: "Déjà {{ trigger.value }}"}
start: 2027-06-14T10:00:00
steps:
  - {at: 30s, device: café, report: {température: 31.5}}
until: 1h
expect:
  - {at: 2m, device: café, set: {mode: été}}
  - {at: 2m, notify: sms, to: "+15550100", message: Déjà 31.5}
"""


def decomposed(text):
    return unicodedata.normalize("NFD", text)


def outcome(path, content):
    path.write_bytes(content)
    played = cuelight.simulate(path)
    return played.passed, [action["time"] for action in played.actions]


PASSED = True, ["2027-06-14T10:02:00-04:00"] * 2
SAVINGS = {
    "as it is": str.encode,
    "with a byte-order mark": lambda text: text.encode("utf-8-sig"),
    "as UTF-16": lambda text: text.encode("utf-16"),
    "with CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "with CR": lambda text: text.replace("\n", "\r").encode(),
    "with stray blanks": lambda text: ("\n" + text.replace("\n", " \t\n \n")).encode(),
    "with accents apart": lambda text: decomposed(text).encode(),
    "with some accents apart": lambda text: (text[:300] + decomposed(text[300:])).encode(),
}


@pytest.mark.parametrize("suffix", [".yaml", ".JSON"])
@pytest.mark.parametrize("how", SAVINGS)
def test_it_may_be_saved_in_any_way(tmp_path, how, suffix):
    text = STORY if suffix == ".yaml" else json.dumps(data(STORY), indent="\t", ensure_ascii=False)
    assert outcome(tmp_path / f"story{suffix}", SAVINGS[how](text)) == PASSED


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        (" ", "\xa0"),
        ("America/New_York", "america/new york"),
        ("type: number", "type: Number"),
        ("writable: true", "writable: Yes"),
        ("mode: single", "mode: SINGLE"),
        ("id: café", 'id: " café\u200b"'),
        ("above: 30.5", 'above: "30,5"'),
        ("for: 90s", "for: 1 minute and 30 seconds"),
        ("{mode: été}", "{mode: ÉTÉ}"),
        ("+15550100", "+1 (555) 01–00"),
        ('["café"]', "[“café”]"),
        ("2027-06-14T10:00:00", "June 14, 2027 10:00 AM"),
        ("at: 30s", "at: 14.06.2027 10:00:30"),
        ("température: 31.5", 'température : "31,5 °C"'),
    ],
)
def test_it_may_be_typed_in_any_way(tmp_path, clean, typed):
    text = STORY.replace(clean, typed).replace("Déjà\xa0", "Déjà ")
    assert text != STORY
    assert outcome(tmp_path / "story.yaml", text.encode()) == PASSED


@pytest.mark.parametrize(
    ("clean", "typed", "message"),
    [
        ("site:", "```yaml\nsite:", ":1: a line with ``` belongs to Markdown"),
        ("above: 30.5", "above: 30,5", ":10: .*A comma ends a text or a number"),
        ("above: 30.5", "above:30.5", ":10: .*a colon needs a space"),
        ("above: 30.5", 'above: "30,500"', ":10: .*ambiguous. Write 30500 or 30.500"),
        ("id: aérer", "id: “aérer”", ":8: .*only straight quotes"),
        ("id: aérer", "id: Vent #2", ":8: .*takes #2 for the start of a comment"),
        ("values: [été, off]", "values: 'été, off'", ":6: .*one item or several"),
        ("2027-06-14T10:00:00", "6/7/2027 10:00", ':15: .*"2027-06-07" or "2027-07-06"'),
    ],
)
def test_what_may_mean_two_things_is_refused_with_its_cause(tmp_path, clean, typed, message):
    with pytest.raises(cuelight.InvalidFileError, match=message):
        outcome(tmp_path / "story.yaml", STORY.replace(clean, typed).encode())


@pytest.mark.parametrize("suffix", [".yaml", ".json"])
@pytest.mark.parametrize(
    ("content", "message"),
    [(b" \n", "the file is empty"), ('\n"été"'.encode("cp1252"), ":2: .*Save the file as UTF-8")],
)
def test_a_file_without_readable_text_is_refused(tmp_path, suffix, content, message):
    with pytest.raises(cuelight.InvalidFileError, match=message):
        outcome(tmp_path / f"story{suffix}", content)
