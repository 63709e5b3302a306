import pytest
from pydantic import TypeAdapter

from cuelight.engine.model.instants import read_datetime
from cuelight.engine.model.times import Date, Days, Time


def canonical(kind, written):
    adapter = TypeAdapter(kind)
    return adapter.dump_python(adapter.validate_python(written), mode="json")


@pytest.mark.parametrize(
    ("meant", "spellings"),
    [
        (
            "2027-03-14T19:30:00",
            "2027-03-14 19:30|2027/3/14 7:30 PM|14.03.2027 19.30|3/14/2027, 7:30pm|20270314T1930"
            "|Sunday, March 14th, 2027 at 7:30 p.m.|14-Mar-2027 19:30:00|2027年3月14日 19:30"
            "|２０２７-０３-１４　１９：３０|202703141930|2027–03–14t19:30",
        ),
        ("2027-03-14T19:30:00+00:00", "2027-03-14 19:30 UTC|Sun, 14 Mar 2027 19:30:00 GMT"),
        ("2027-03-14T19:30:00+03:00", "2027-03-14 19:30 +0300|14 March 2027 19:30 GMT+3"),
        ("2027-03-03T00:00:00", "03/03/2027|20270303"),
    ],
)
def test_a_date_and_time_may_be_written_in_many_ways(meant, spellings):
    assert {read_datetime(each).isoformat() for each in spellings.split("|")} == {meant}


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("03/04/2027 07:00", 'ambiguous. Write "2027-03-04" or "2027-04-03"'),
        ("14/03/27 07:00", "expected a date and time"),
        ("2027-02-29 07:00", "expected a date and time"),
        ("2027-03-14 07:00 EST", "expected a date and time"),
        ("2027-03-14T07:00+03:99", "expected a date and time"),
        ("2027-03-14 13:00 am", "expected a date and time"),
    ],
)
def test_a_doubtful_date_is_refused(written, message):
    with pytest.raises(ValueError, match=message):
        read_datetime(written)


@pytest.mark.parametrize(
    ("kind", "meant", "spellings"),
    [
        (Date, "11-15", "11/15|15.11.|15 Nov|November 15th|11月15日"),
        (Time, "19:30", "19.30|7:30 PM|7.30\u202fp.m.|１９：３０|19:30:00.000"),
        (Time, "sunset - 30m", "Sunset − 30 min|30 minutes before sunset"),
        (Days, ["mon", "tue", "wed"], "Mon – Wed|Monday to Wednesday|Mo, Tu and We|mon;tue;wed"),
    ],
)
def test_days_and_times_may_be_written_in_many_ways(kind, meant, spellings):
    for written in spellings.split("|"):
        assert canonical(kind, written) == meant
