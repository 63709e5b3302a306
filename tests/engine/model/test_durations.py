import pytest

from cuelight.engine.model.durations import read_duration, show_duration
from support.engine import data


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("90s", "1m30s"),
        ("1h30m", "1h30m"),
        ("1 h 30 min", "1h30m"),
        ("1.5h", "1h30m"),
        ("1,5h", "1h30m"),
        ("1 Hour, and 30 Mins.", "1h30m"),
        ("５\u00a0min", "5m"),
        ("P0Y0M1DT0,5S", "1d500ms"),
        ("2d", "2d"),
        ("250ms", "250ms"),
        ('"00:05:00"', "5m"),
        ("25:00:01", "1d1h1s"),
        ("{minutes: 5}", "5m"),
        ("{hours: 1, seconds: 0.50}", "1h500ms"),
        ("PT5M", "5m"),
        ("P1DT2H0.5S", "1d2h500ms"),
        ("P2W", "14d"),
        ("90", "1m30s"),
        ("'0.1'", "100ms"),
        ("0", "0s"),
    ],
)
def test_a_duration_may_be_written_in_many_ways(written, canonical):
    assert show_duration(read_duration(data(written))) == canonical


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ('"05:00"', "ambiguous. Write 5h0m or 5m0s"),
        ("22:30", "ambiguous"),
        ("-5", "cannot be negative"),
        ("-5m", "expected a duration"),
        ("P1M", "expected a duration"),
        ("1h30", "expected a duration"),
        ("1,500s", "ambiguous. Write 1500 or 1.500"),
        ("1,500", "ambiguous. Write 1500 or 1.500"),
        ("true", "expected a duration"),
        ("5 minuts", 'Did you mean "minutes"'),
        ("{minutes: many}", "expected a number of minutes"),
        ("9999d", "over the limit"),
        ("1e308", "over the limit"),
    ],
)
def test_a_doubtful_duration_is_refused(written, message):
    with pytest.raises(ValueError, match=message):
        read_duration(data(written))
