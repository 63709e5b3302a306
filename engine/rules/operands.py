"""The values and texts of an action, which may be worked out only when it is due."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any, Self

from msgspec.json import encode
from pydantic import BeforeValidator, Tag

from cuelight.engine.model.base import ORDINARY, SPECIAL, Model, mapping_with
from cuelight.engine.model.durations import Duration, Millis, show_duration
from cuelight.engine.model.faults import FaultError, quote
from cuelight.engine.model.limits import KIB, MAX_COMPUTED_BYTES, MAX_TEXT_LENGTH
from cuelight.engine.model.scalars import Data, Number, Scalar, Text, show
from cuelight.engine.model.times import TimeOrDate
from cuelight.engine.rules.expressions import Expression, parse_expression
from cuelight.engine.rules.functions import format_duration, format_time
from cuelight.engine.rules.references import (
    REFERENCE,
    NoReadingError,
    Reference,
    UnresolvedError,
    Variable,
    parse_reference,
    resolve,
)
from cuelight.engine.rules.scope import Scope
from cuelight.engine.wording.faults import Wrong

NO_READING = "unknown"

_PLACEHOLDER = re.compile(r"\{\{([^{}]*)\}\}")
_FAIL = object()


class RefusedError(Exception):
    """An action cannot be carried out. Its run goes on with the next."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code

    @classmethod
    def for_removed(cls, noun: str, name: str) -> Self:
        return cls("not_allowed", f"the {noun} {quote(name)} has been removed.")


class Computed(Model):
    """A value that is worked out when its action is due."""

    expr: Text

    def words(self) -> str:
        return f"({self.expr})"


def _not_nested(raw: object) -> object:
    if isinstance(raw, dict):
        raise FaultError(Wrong.nested_value(given=raw))
    return raw


_Computed = Annotated[Computed, Tag(SPECIAL)]
_Given = Annotated[Scalar, BeforeValidator(_not_nested), Tag(ORDINARY)]
Argument = Annotated[_Computed | _Given, mapping_with("expr")]
Operand = Annotated[_Computed | Annotated[Scalar, Tag(ORDINARY)], mapping_with("expr")]
Bound = Annotated[_Computed | Annotated[Number, Tag(ORDINARY)], mapping_with("expr")]
Moment = Annotated[_Computed | Annotated[TimeOrDate, Tag(ORDINARY)], mapping_with("expr")]
FreeArgument = Annotated[_Computed | Annotated[Data, Tag(ORDINARY)], mapping_with("expr")]
Length = Annotated[_Computed | Annotated[Duration, Tag(ORDINARY)], mapping_with("expr")]


def show_length(length: Millis | Computed) -> str:
    return length.words() if isinstance(length, Computed) else show_duration(length)


def references_in(values: Iterable[object]) -> Iterator[Reference]:
    for value in values:
        if isinstance(value, Computed):
            yield from parse_expression(value.expr).references.values()


def work_out(given: Mapping[str, Any], scope: Scope, for_a_gap: object = _FAIL) -> dict[str, Any]:
    """`for_a_gap` is the value of an expression that reads a device which has no reading."""
    values, size = dict(given), 0
    for name, value in given.items():
        if not isinstance(value, Computed):
            continue
        try:
            values[name] = parse_expression(value.expr).evaluate(scope, name)
        except UnresolvedError as error:
            if for_a_gap is _FAIL or not isinstance(error, NoReadingError):
                raise RefusedError("unresolved_value", str(error)) from None
            values[name] = for_a_gap
        if (size := size + len(encode(values[name]))) > MAX_COMPUTED_BYTES:
            limit = f"{MAX_COMPUTED_BYTES // KIB} KiB for an action's computed values"
            raise RefusedError("unresolved_value", f"over the limit of {limit}.")
    return values


def render(text: str, scope: Scope) -> str:
    """A message with its placeholders filled in. A value is never searched for ones of its own."""
    parts = enumerate(_parse_message(text))
    text = "".join(p if isinstance(p, str) else _shown(p, scope, i) for i, p in parts)
    return text if len(text) <= MAX_TEXT_LENGTH else text[: MAX_TEXT_LENGTH - 1] + "…"


def placeholders(text: str) -> tuple[Reference, ...]:
    """All that they read. Raises FaultError with a message for the author."""
    read = (p.references.values() if isinstance(p, Expression) else [p] for p in blanks(text))
    return tuple(each for some in read for each in some)


def blanks(text: str) -> list[Reference | Expression]:
    """What stands between each pair of braces. Raises FaultError."""
    return [part for part in _parse_message(text) if not isinstance(part, str)]


def _shown(blank: Reference | Expression, scope: Scope, index: int) -> str:
    try:
        if not isinstance(blank, Expression):
            return show(resolve(blank, scope))
        value = blank.evaluate(scope, index)
        with suppress(TypeError, ValueError, OverflowError):
            if blank.unit == "time":
                return format_time(scope.clock, value, "%Y-%m-%d %H:%M")
            if blank.unit == "duration":
                return format_duration(value)
        return show(value)
    except NoReadingError:
        return NO_READING
    except UnresolvedError as error:
        raise RefusedError("unresolved_value", str(error)) from None


@lru_cache(maxsize=4096)
def _parse_message(text: str) -> tuple[str | Reference | Expression, ...]:
    pieces = _PLACEHOLDER.split(text)
    if any("{{" in piece for piece in pieces[::2]):
        raise FaultError(Wrong.placeholder_not_closed())
    return tuple(_placeholder(p.strip()) if i % 2 else p for i, p in enumerate(pieces) if p)


def _placeholder(text: str) -> Reference | Expression:
    if text.isidentifier():
        return Variable(text)
    return (
        parse_expression(text) if text and not REFERENCE.fullmatch(text) else parse_reference(text)
    )
