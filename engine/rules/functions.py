"""The functions of expressions. None makes a value that is much larger than those it is given."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from typing import Any, Literal, NamedTuple

from cuelight.engine.model.durations import SECOND, read_duration, show_duration
from cuelight.engine.model.faults import FaultError
from cuelight.engine.model.instants import read_datetime, to_instant
from cuelight.engine.model.limits import (
    KIB,
    MAX_COMPUTED_BYTES,
    MAX_NESTING,
    MAX_SPLIT_PARTS,
    MAX_TEXT_LENGTH,
)
from cuelight.engine.model.scalars import as_number, show, tidy
from cuelight.engine.model.times import TimeOfDay, read_time
from cuelight.engine.rules.references import UnresolvedError
from cuelight.engine.schedule.calendars import Clock
from cuelight.engine.wording.faults import Wrong

Kind = Literal["number", "boolean", "text", "list", "any"]

_MOST_DIGITS = 15
# strftime would also take a width, as in %99999999Y.
_TIME_CODES = "YymdHIMSpaAbB%"


class Function(NamedTuple):
    call: Callable[..., Any]
    gives: Kind
    # None if it has a check of its own.
    takes: tuple[Kind, ...] | None
    # How many of the last arguments may be left out.
    optional: int = 0
    # What it is given ahead of its arguments.
    needs: Literal["clock", "dice"] | None = None
    # Reads its last argument at the save, if that is a written text. Raises FaultError.
    reads: Callable[[str], object] | None = None


def over(limit: str) -> UnresolvedError:
    """A scene may feed a result back, and double it with each lap."""
    return UnresolvedError(f"the expression's result is over the limit of {limit}.")


def plain(result: Any, depth: int = 0) -> Any:
    """A value of rule-engine's as JSON would hold it."""
    if depth > MAX_NESTING:
        raise over(f"{MAX_NESTING} levels of nesting")
    if isinstance(result, Decimal):
        if not math.isfinite(number := float(result)):
            raise OverflowError
        return tidy(number)
    if isinstance(result, tuple):
        return [plain(item, depth + 1) for item in result]
    if isinstance(result, dict):
        return {key: plain(item, depth + 1) for key, item in result.items()}
    return result


def _round(number: Decimal, digits: Decimal = Decimal(0)) -> Decimal:
    """Halves go away from zero, as they do at school."""
    places = int(digits.min(_MOST_DIGITS).max(-_MOST_DIGITS))
    return number.scaleb(places).to_integral_value(ROUND_HALF_UP).scaleb(-places)


def _fixed(number: Decimal, digits: Decimal) -> str:
    places = int(digits.min(_MOST_DIGITS).max(0))
    return f"{_round(Decimal(repr(plain(number))), digits) or 0:.{places}f}"


def _number(value: object) -> int | float:
    if (number := as_number(plain(value))) is None:
        raise FaultError(Wrong.not_a_number(given=plain(value)))
    return number


def _join(items: tuple[Any, ...], between: str = ", ") -> str:
    if not isinstance(items, tuple):
        raise TypeError
    texts = [show(plain(item)) for item in items]
    if sum(map(len, texts)) + len(between) * (len(texts) - 1) > MAX_COMPUTED_BYTES:
        raise over(f"{MAX_COMPUTED_BYTES // KIB} KiB")
    return between.join(texts)


def _split(text: str, at: str | None = None) -> list[str]:
    if len(parts := text.split(at or None, MAX_SPLIT_PARTS)) > MAX_SPLIT_PARTS:
        raise over(f"{MAX_SPLIT_PARTS:,} parts")
    return parts


def _read_moment(given: object) -> TimeOfDay | datetime:
    is_dated = not isinstance(given, str) or re.search(r"\d{4}", given)
    return read_datetime(given) if is_dated else read_time(given)


def _time(clock: Clock, given: object) -> float:
    calendar, moment = clock.calendar, _read_moment(plain(given))
    if isinstance(moment, datetime):
        return (to_instant(moment) if moment.tzinfo else calendar.instant(moment)) / SECOND
    if (at := calendar.time_on(calendar.local(clock.now).date(), moment)) is None:
        raise UnresolvedError(f"the site has no {moment.event} today.")
    return at / SECOND


def _read_pattern(pattern: str) -> str:
    for code in re.findall(r"%(.?)", pattern[:MAX_TEXT_LENGTH], re.DOTALL):
        if not code or code not in _TIME_CODES:
            raise FaultError(Wrong.no_time_code(code=code, known=[f"%{c}" for c in _TIME_CODES]))
    return pattern[:MAX_TEXT_LENGTH]


def format_time(clock: Clock, time: Decimal | float, pattern: str = "%H:%M") -> str:
    return clock.calendar.local(round(time * SECOND)).strftime(_read_pattern(pattern))


def format_duration(seconds: Decimal | float) -> str:
    whole: int = round(plain(seconds))
    return "-" * (whole < 0) + show_duration(abs(whole) * SECOND)


def _random(dice: Iterator[float], *given: Any) -> Any:
    share = Decimal(next(dice))
    if not given:
        return share
    if not given[1:]:
        [items] = given
        if not (items and isinstance(items, tuple)):
            raise UnresolvedError("`random` needs a list that is not empty.")
        return items[int(share * len(items))]
    low, high = math.ceil(plain(min(given))), math.floor(plain(max(given)))
    if low > high:
        raise UnresolvedError("no whole number lies between the bounds of `random`.")
    return low + int(share * (high - low + 1))


def _mean(numbers: Sequence[Decimal]) -> Decimal:
    return sum(numbers, Decimal(0)) / len(numbers)


FUNCTIONS: Mapping[str, Function] = {
    "abs": Function(abs, "number", ("number",)),
    "round": Function(_round, "number", ("number", "number"), optional=1),
    "min": Function(min, "number", None),
    "max": Function(max, "number", None),
    "sum": Function(lambda *all_: sum(all_ if all_[1:] else all_[0]), "number", None),
    "mean": Function(lambda *all_: _mean(all_ if all_[1:] else all_[0]), "number", None),
    "random": Function(_random, "number", None, needs="dice"),
    "number": Function(_number, "number", ("any",), reads=_number),
    "text": Function(lambda value: _join((value,)), "text", ("any",)),
    "fixed": Function(_fixed, "text", ("number", "number")),
    "upper": Function(str.upper, "text", ("text",)),
    "lower": Function(str.lower, "text", ("text",)),
    "trim": Function(str.strip, "text", ("text",)),
    "join": Function(_join, "text", ("list", "text"), optional=1),
    "split": Function(_split, "list", ("text", "text"), optional=1),
    "length": Function(len, "number", None),
    "contains": Function(lambda whole, part: part in whole, "boolean", None),
    "starts_with": Function(str.startswith, "boolean", ("text", "text")),
    "ends_with": Function(str.endswith, "boolean", ("text", "text")),
    "time": Function(_time, "number", ("any",), needs="clock", reads=_read_moment),
    "duration": Function(
        lambda given: read_duration(plain(given)) / SECOND, "number", ("any",), reads=read_duration
    ),
    "format_time": Function(
        format_time, "text", ("number", "text"), optional=1, needs="clock", reads=_read_pattern
    ),
    "format_duration": Function(format_duration, "text", ("number",)),
}
