"""Durations, held as whole milliseconds."""

import re
from typing import Annotated

from pydantic import AfterValidator, PlainSerializer, PlainValidator

from cuelight.engine.model.faults import FaultError, suggest
from cuelight.engine.model.limits import MAX_DURATION_DAYS
from cuelight.engine.model.scalars import as_number
from cuelight.engine.model.shown import titled
from cuelight.engine.model.spelling import (
    LONGEST_SPELLING,
    is_like_an_expression,
    number_hint,
    plain,
)
from cuelight.engine.wording.faults import Wrong

Millis = int

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_SPELLINGS = {
    7 * DAY: "w week weeks",
    DAY: "d day days",
    HOUR: "h hr hrs hour hours",
    MINUTE: "m min mins minute minutes",
    SECOND: "s sec secs second seconds",
    1: "ms millisecond milliseconds",
}
_UNITS = {word: size for size, words in _SPELLINGS.items() for word in words.split()}
_AMOUNT = r"(\d+(?:[.,]\d+)?|\.\d+)"
_PART = re.compile(rf"{_AMOUNT} ?([a-z]+)(?:\.?,? (?:and )?|\.$)?")
_PARTS = re.compile(rf"(?:{_PART.pattern})+")
_CLOCK = re.compile(r"(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")
_ISO = re.compile(r"p(?:0y)?(?:0m)?([\d.,wd]*)(?:t([\d.,hms]+))?")


def read_duration(raw: object) -> Millis:
    length = _length(raw)
    if length < 0:
        raise FaultError(Wrong.negative_duration(given=raw))
    if length > MAX_DURATION_DAYS * DAY:
        raise FaultError(Wrong.duration_too_long(limit=MAX_DURATION_DAYS))
    return round(length)


def _length(raw: object) -> float:
    if (seconds := as_number(raw)) is not None:
        return seconds * SECOND
    if isinstance(raw, dict) and raw:
        return sum(_part(amount, plain(str(unit))) for unit, amount in raw.items())
    text = plain(raw) if isinstance(raw, str) and len(raw) < LONGEST_SPELLING else ""
    if clock := _CLOCK.fullmatch(text):
        return sum(map(_part, clock.groups(), "hms"))
    if halves := re.fullmatch(r"(\d+):(\d\d)", text):
        large, small = map(int, halves.groups())
        raise FaultError(Wrong.ambiguous_duration(given=raw, large=large, small=small))
    if iso := _ISO.fullmatch(text):
        text = "".join(iso.groups(""))
    if _PARTS.fullmatch(text):
        return sum(_part(amount, unit) for amount, unit in _PART.findall(text))
    hint = number_hint(raw) if text[-1:].isdigit() or is_like_an_expression(raw) else None
    raise FaultError(Wrong.expected_duration(given=raw, hint=hint))


def _part(amount: object, unit: str) -> float:
    if unit not in _UNITS:
        plurals = [words.split()[-1] for words in _SPELLINGS.values()]
        raise FaultError(Wrong.no_time_unit(name=unit, hint=suggest(unit, plurals)))
    number = as_number(amount)
    if number is None or number < 0:
        raise FaultError(Wrong.expected_amount(unit=unit, given=amount, hint=number_hint(amount)))
    return number * _UNITS[unit]


def show_duration(length: Millis) -> str:
    text = ""
    for unit in ("d", "h", "m", "s", "ms"):
        amount, length = divmod(length, _UNITS[unit])
        text += f"{amount}{unit}" if amount else ""
    return text or "0s"


def _not_zero(length: Millis) -> Millis:
    if not length:
        raise FaultError(Wrong.zero_duration())
    return length


Duration = Annotated[
    Millis,
    PlainValidator(read_duration, json_schema_input_type=str | float | dict[str, float]),
    PlainSerializer(show_duration),
    titled("Duration"),
]
Span = Annotated[Duration, AfterValidator(_not_zero)]
