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
from cuelight.engine.model.faults import FaultError, suggest
from cuelight.engine.model.instants import read_datetime, require_year
from cuelight.engine.model.limits import MAX_SUN_OFFSET
from cuelight.engine.model.scalars import as_number, read_text
from cuelight.engine.model.spelling import plain
from cuelight.engine.wording.faults import Wrong
from cuelight.engine.wording.hints import Words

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
    "minute": Words.cron_minutes,
    "hour": Words.cron_hours,
    "day-of-month": Words.cron_days,
    "month": Words.cron_months,
    "day-of-week": Words.cron_weekdays,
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


def read_time(raw: object) -> TimeOfDay:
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
    raise FaultError(Wrong.expected_time(given=raw))


def _by_the_sun(event: str, sign: str | None, length: str | None) -> TimeOfDay:
    if event not in SUN_EVENTS:
        raise FaultError(Wrong.no_time_of_day(name=event, hint=suggest(event, SUN_EVENTS)))
    if as_number(length):
        raise FaultError(Wrong.offset_needs_unit(event=event, sign=sign, length=length))
    offset = read_duration(length or 0)
    if offset > MAX_SUN_OFFSET:
        raise FaultError(Wrong.offset_too_long(limit=show_duration(MAX_SUN_OFFSET)))
    return TimeOfDay(offset if sign == "+" else -offset, event)


def read_time_or_date(raw: object) -> TimeOfDay | datetime:
    if isinstance(raw, list):
        raise FaultError(Wrong.several_times())
    return read_datetime(raw) if is_like_a_date(raw) else read_time(raw)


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
            raise FaultError(Wrong.no_day(name=word, hint=suggest(word, WEEK + DAY_GROUPS)))
    if not days:
        raise FaultError(Wrong.no_days_listed())
    return tuple(day for day in WEEK + DAY_GROUPS if day in days)


def _read_date(raw: object) -> str:
    """As `2027-03-01`, or `03-01` for every year. Dates of one form sort as text."""
    if found := as_date(read_text(raw)):
        day, has_a_year = found
        require_year(day.year)
        return day.isoformat()[0 if has_a_year else 5 :]
    raise FaultError(Wrong.expected_date(given=raw))


def has_year(text: str) -> bool:
    return len(text) > len("11-15")


def _read_grace(raw: object) -> Millis | Literal["forever"]:
    return FOREVER if plain(str(raw)) == FOREVER else read_duration(raw)


def _read_offset(raw: object) -> Millis:
    text = plain(read_text(raw))
    length = read_duration(text[1:] if text.startswith(("-", "+")) else raw)
    if length > MAX_SUN_OFFSET:
        raise FaultError(Wrong.offset_too_long(limit=show_duration(MAX_SUN_OFFSET)))
    return -length if text.startswith("-") else length


def _read_cron(raw: object) -> str:
    line = plain(read_text(raw))
    return _possible(_CRON_MACROS.get(line, line))


@lru_cache(maxsize=4096)
def _possible(line: str) -> str:
    if len(line.split()) != 5:
        raise FaultError(Wrong.cron_field_count(line=line))
    try:
        next(CronSim(line, datetime(LEAP_YEAR, 1, 1)))
    except CronSimError as error:
        field = str(error).lower().removeprefix("bad ")
        allowed = _CRON_FIELDS[field]()
        raise FaultError(
            Wrong.cron_field_impossible(field=field, line=line, allowed=allowed)
        ) from None
    except StopIteration:
        raise FaultError(Wrong.cron_never_matches(line=line)) from None
    return line


Time = Annotated[
    TimeOfDay, PlainValidator(read_time, json_schema_input_type=str), PlainSerializer(str)
]
TimeOrDate = Annotated[
    TimeOfDay | datetime,
    PlainValidator(read_time_or_date, json_schema_input_type=str),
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
Offset = Annotated[
    Millis,
    PlainValidator(_read_offset, json_schema_input_type=str | float),
    PlainSerializer(lambda offset: "-" * (offset < 0) + show_duration(abs(offset))),
]
CronLine = Annotated[str, PlainValidator(_read_cron, json_schema_input_type=str)]


class Dates(Model):
    """Both ends are included."""

    first: Date = Field(alias="from")
    last: Date = Field(alias="to")

    @model_validator(mode="after")
    def _ends_agree(self) -> Self:
        if has_year(self.first) != has_year(self.last):
            raise FaultError(Wrong.dates_differ_in_year())
        if has_year(self.first) and self.first > self.last:
            raise FaultError(Wrong.dates_reversed())
        return self

    def __contains__(self, day: date) -> bool:
        text = day.isoformat()[-len(self.first) :]
        if self.first <= self.last:
            return self.first <= text <= self.last
        return text >= self.first or text <= self.last

    def are_over_by(self, day: date) -> bool:
        return has_year(self.last) and day.isoformat() > self.last
