"""Times of day, days, dates and cron lines, as people write them."""

import re
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache
from typing import Annotated, Literal, Self

from cronsim import CronSim, CronSimError
from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from cuelight.engine.model.base import Model, as_list
from cuelight.engine.model.dates import LEAP_YEAR, as_clock_time, as_date, is_like_a_date
from cuelight.engine.model.durations import SECOND, Millis, read_duration, show_duration
from cuelight.engine.model.faults import quote, suggest
from cuelight.engine.model.instants import read_datetime, require_year
from cuelight.engine.model.limits import MAX_SUN_OFFSET
from cuelight.engine.model.scalars import as_number, read_text
from cuelight.engine.model.spelling import plain

SUN_EVENTS = ("dawn", "sunrise", "sunset", "dusk")
WEEK = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
DAY_GROUPS = ("weekdays", "weekends", "workdays", "holidays")
FOREVER: Literal["forever"] = "forever"

_BY_THE_SUN = re.compile(r"([a-z]+)(?: ?([-+]) ?(.+))?")
_BESIDE_THE_SUN = re.compile(r"(.+) (before|after) ([a-z]+)")
_NAMED_TIMES = {"midnight": "00:00", "noon": "12:00"}
_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS = {name[:length]: name[:3] for name in _DAY_NAMES for length in range(2, len(name) + 1)}
_DAYS |= {f"{name}s": name[:3] for name in _DAY_NAMES}
_GROUPS = {spelling: group for group in DAY_GROUPS for spelling in (group, group[:-1])}
_CRON_FIELDS = {
    "minute": "0-59",
    "hour": "0-23",
    "day-of-month": "1-31, as far as the month has them",
    "month": "1-12 or jan-dec",
    "day-of-week": "0-7 or sun-sat, and Sunday is both 0 and 7",
}
_CRON_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


@dataclass(frozen=True, slots=True)
class TimeOfDay:
    # On the wall clock since midnight, or elapsed since the sun's event.
    offset: Millis
    event: str | None = None

    def __str__(self) -> str:
        if self.event is None:
            minutes, seconds = divmod(self.offset // SECOND, 60)
            return f"{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")
        shift = f" {'-' if self.offset < 0 else '+'} {show_duration(abs(self.offset))}"
        return self.event + (shift if self.offset else "")


def _read_time(raw: object) -> TimeOfDay:
    return _time_of(read_text(raw))


@lru_cache(maxsize=4096)
def _time_of(raw: str) -> TimeOfDay:
    text = plain(raw)
    text = _NAMED_TIMES.get(text, text)
    if sun := _BY_THE_SUN.fullmatch(text):
        return _by_the_sun(*sun.groups())
    if sun := _BESIDE_THE_SUN.fullmatch(text):
        return _by_the_sun(sun[3], "+" if sun[2] == "after" else "-", sun[1])
    if (offset := as_clock_time(text)) is not None and not offset % SECOND:
        return TimeOfDay(offset)
    raise ValueError(f'expected a time such as "07:30" or sunset - 30m, not {quote(raw)}.')


def _by_the_sun(event: str, sign: str | None, length: str | None) -> TimeOfDay:
    if event not in SUN_EVENTS:
        hint = f'{suggest(event, SUN_EVENTS)} A time by the clock is written "07:30".'
        raise ValueError(f"no time of day {quote(event)}.{hint}")
    if as_number(length):
        raise ValueError(f"give the offset a unit, as in {event} {sign} {length}m.")
    offset = read_duration(length or 0)
    if offset > MAX_SUN_OFFSET:
        raise ValueError(f"over the limit of {show_duration(MAX_SUN_OFFSET)} for an offset.")
    return TimeOfDay(offset if sign == "+" else -offset, event)


def _read_time_or_date(raw: object) -> TimeOfDay | datetime:
    if isinstance(raw, list):
        raise ValueError("takes one time. For several, list an `at` for each under `when`.")
    return read_datetime(raw) if is_like_a_date(raw) else _read_time(raw)


def show_time(time: TimeOfDay | datetime) -> str:
    return time.isoformat() if isinstance(time, datetime) else str(time)


def _read_days(raw: object) -> tuple[str, ...]:
    days: set[str] = set()
    text = re.sub(" ?- ?| to ", "-", ",".join(plain(read_text(each)) for each in as_list(raw)))
    for word in (word for word in re.findall("[^ ,;.]+", text) if word != "and"):
        first, _, last = map(_DAYS.get, word.partition("-"))
        if word in _DAYS or word in _GROUPS:
            days.add(_DAYS.get(word) or _GROUPS[word])
        elif first and last:
            from_first = (WEEK * 2)[WEEK.index(first) :]
            days.update(from_first[: from_first.index(last) + 1])
        else:
            raise ValueError(f"no day {quote(word)}.{suggest(word, WEEK + DAY_GROUPS)}")
    if not days:
        raise ValueError("the list holds no day.")
    return tuple(day for day in WEEK + DAY_GROUPS if day in days)


def _read_date(raw: object) -> str:
    """As `2027-03-01`, or `03-01` for every year. Dates of one form sort as text."""
    if found := as_date(read_text(raw)):
        day, has_a_year = found
        require_year(day.year)
        return day.isoformat()[0 if has_a_year else 5 :]
    raise ValueError(f'expected a date, month first, as "11-15" or "2027-11-15", not {quote(raw)}.')


def has_year(text: str) -> bool:
    return len(text) > len("11-15")


def _read_grace(raw: object) -> Millis | Literal["forever"]:
    return FOREVER if plain(str(raw)) == FOREVER else read_duration(raw)


def _read_cron(raw: object) -> str:
    line = plain(read_text(raw))
    return _possible(_CRON_MACROS.get(line, line))


@lru_cache(maxsize=4096)
def _possible(line: str) -> str:
    if len(line.split()) != 5:
        raise ValueError(
            f"a cron line has five fields (minute, hour, day, month, weekday), unlike "
            f"{quote(line)}. For seconds, use `at` or `every`."
        )
    try:
        next(CronSim(line, datetime(LEAP_YEAR, 1, 1)))
    except CronSimError as error:
        field = str(error).lower().removeprefix("bad ")
        hint = f"It takes {_CRON_FIELDS[field]}. A range goes from low to high."
        raise ValueError(f"the {field} of {quote(line)} is impossible. {hint}") from None
    except StopIteration:
        raise ValueError(f"no date ever matches {quote(line)}.") from None
    return line


Time = Annotated[
    TimeOfDay, PlainValidator(_read_time, json_schema_input_type=str), PlainSerializer(str)
]
TimeOrDate = Annotated[
    TimeOfDay | datetime,
    PlainValidator(_read_time_or_date, json_schema_input_type=str),
    PlainSerializer(show_time),
]
Days = Annotated[
    tuple[str, ...],
    PlainValidator(_read_days, json_schema_input_type=list[str]),
    PlainSerializer(list),
]
Date = Annotated[str, PlainValidator(_read_date, json_schema_input_type=str)]
Grace = Annotated[
    Millis | Literal["forever"],
    PlainValidator(_read_grace, json_schema_input_type=str | float),
    PlainSerializer(lambda grace: grace if grace == FOREVER else show_duration(grace)),
]
CronLine = Annotated[str, PlainValidator(_read_cron, json_schema_input_type=str)]


class Dates(Model):
    """Both ends are included."""

    first: Date = Field(alias="from")
    last: Date = Field(alias="to")

    @model_validator(mode="after")
    def _ends_agree(self) -> Self:
        if has_year(self.first) != has_year(self.last):
            raise ValueError("give a year in both `from` and `to`, or in neither.")
        if has_year(self.first) and self.first > self.last:
            raise ValueError("`from` is later than `to`.")
        return self

    def __contains__(self, day: date) -> bool:
        text = day.isoformat()[-len(self.first) :]
        if self.first <= self.last:
            return self.first <= text <= self.last
        return text >= self.first or text <= self.last

    def are_over_by(self, day: date) -> bool:
        return has_year(self.last) and day.isoformat() > self.last
