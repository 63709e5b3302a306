import pytest

from cuelight.engine.simulation.expectations import compare
from cuelight.engine.simulation.player import play
from support.engine import story


def differences(then, expect):
    """`=` for a match, `-` for what is missing and `+` for what is surplus."""
    told = story(f"then: {then}", "1m run a", expect=expect)
    rows = compare(told.expected, play(told).lines)
    return "".join("=" if row.matches else "+" if row.sent else "-" for row in rows)


@pytest.mark.parametrize(
    ("entry", "result"),
    [
        ("{at: 1m, scene: a, device: lamp, command: dim, with: {to: 5.0}}", "="),
        ("{device: lamp}", "="),
        ("{at: 2027-01-04T10:01:00Z}", "="),
        ("{at: 3m, within: 2m}", "="),
        ("{at: 3m, within: 119s}", "-+"),
        ("{at: 61s}", "-+"),
        ("{scene: b}", "-+"),
        ("{with: {to: 6}}", "-+"),
        ("{set: {level: 5}}", "-+"),
    ],
)
def test_an_entry_matches_on_the_keys_that_it_gives(entry, result):
    assert differences("{device: lamp, command: dim, with: {to: 5}}", entry) == result


@pytest.mark.parametrize(("logs", "result"), [("ac", "=+="), ("abxc", "==-="), ("ab", "==+")])
def test_one_difference_shows_as_one(logs, result):
    assert differences("[{log: a}, {log: b}, {log: c}]", [{"log": x} for x in logs]) == result
