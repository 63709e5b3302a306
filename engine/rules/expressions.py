"""Expressions: a safe subset of rule-engine's language.

rule-engine folds constants while it parses, so `1 << 9999999` or a hostile regular expression
would stall the parser before any tree could be inspected. The text is therefore cut into tokens
here, and only these are handed on: numbers, a few operators, and flat symbols that stand for
references, strings, durations and our functions. An unknown value reaches rule-engine only just
before `??`, since there `null != "on"` is true.
"""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any

from msgspec import structs

from cuelight.engine.model.durations import SECOND, read_duration
from cuelight.engine.model.faults import FaultError, quote
from cuelight.engine.model.limits import (
    MAX_EXPRESSION_LENGTH,
    MAX_EXPRESSION_TOKENS,
    MAX_TEXT_LENGTH,
)
from cuelight.engine.model.spelling import composed
from cuelight.engine.rules.fallbacks import in_fallbacks, with_fallback
from cuelight.engine.rules.functions import FUNCTIONS, over, plain
from cuelight.engine.rules.keys import Partners
from cuelight.engine.rules.libraries import rule_engine
from cuelight.engine.rules.references import (
    RECALL,
    REFERENCE,
    REFERRING_FUNCTIONS,
    STRING,
    TOTAL,
    Chance,
    ClockUse,
    LastChanged,
    Now,
    Reference,
    UnresolvedError,
    bound_reference,
    keys_in,
    parse_reference,
    resolve,
    unquote,
)
from cuelight.engine.rules.scope import Key, Scope
from cuelight.engine.rules.units import Unit, unit_of
from cuelight.engine.wording.faults import Wrong
from cuelight.engine.wording.hints import Hint, Words
from cuelight.engine.wording.phrases import Phrase

_TOKEN = re.compile(
    rf"(?P<string>{STRING})"
    r"|(?P<duration>(?:[0-9]+(?:\.[0-9]+)?(?:ms|min|[smhdw]))+\b)"
    r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
    r"|(?P<word>(?:and|or|not|in|true|false)\b)"
    rf"|(?P<name>{TOTAL.pattern}|{RECALL.pattern}|{REFERENCE.pattern})"
    r"|(?P<refused>\*\*|//|<<|>>|[=!]~|&&|\|\|)"
    r"|(?P<operator>[=!<>]=|\?\?|[-+*/%<>()\[\],?:])"
    r"|(?P<stray>\S)"
)
_INSTEAD = {"=": "==", "&&": "and", "||": "or", "!": "not"}
_INSTEAD |= {"−": "-", "–": "-", "×": "*", "≥": ">=", "≤": "<=", "≠": "!="}


@dataclass(frozen=True, slots=True)
class Expression:
    """A parsed expression, with what each of its symbols stands for."""

    rule: "rule_engine.Rule"
    references: Mapping[str, Reference]
    constants: Mapping[str, Any]
    # The references that `??` follows, and those that are only read in their place.
    optional: tuple[str, ...] = ()
    spare: tuple[str, ...] = ()
    # The functions that are given the clock or the dice, which are references under their names.
    needy: tuple[str, ...] = ()
    unit: Unit = None

    def keys(self) -> tuple[Key, ...]:
        return keys_in(self.references.values())

    def bound(self, partners: Partners) -> "Expression":
        references = {s: bound_reference(each, partners) for s, each in self.references.items()}
        return replace(self, references=references)

    @property
    def is_a_copy(self) -> bool:
        """Whether it is one reference, and nothing more."""
        return self.rule.text in self.references

    @property
    def calculates(self) -> bool:
        return any(operator in self.rule.text for operator in "+-*/")

    def evaluate(self, scope: Scope, purpose: object = None) -> Any:
        """Expressions that are alike draw differently if they differ in their `purpose`."""
        if self.needy:
            scope = structs.replace(scope, asker=(scope.asker, purpose))
        if self.optional:
            symbols = {symbol: self._read(symbol, scope) for symbol in self.references}
        else:
            symbols = {symbol: resolve(each, scope) for symbol, each in self.references.items()}
        if not self.is_a_copy:
            symbols = {k: composed(v) if isinstance(v, str) else v for k, v in symbols.items()}
        for name in self.needy:
            symbols[name] = partial(FUNCTIONS[name].call, symbols[name])
        try:
            result = plain(self.rule.evaluate({**self.constants, **symbols}))
        except (rule_engine.errors.EngineError, ArithmeticError, TypeError) as error:
            raise _failure(error) from None
        # A copy has not grown, and met the limits of its report or event.
        if isinstance(result, str) and len(result) > MAX_TEXT_LENGTH and not self.is_a_copy:
            raise over(f"{MAX_TEXT_LENGTH:,} characters for a text")
        return result

    def _read(self, symbol: str, scope: Scope) -> Any:
        try:
            return resolve(self.references[symbol], scope)
        except UnresolvedError as error:
            if symbol in self.optional:
                return None
            if symbol in self.spare:
                return error
            raise


def _reason(error: Exception) -> Phrase:
    if isinstance(error, rule_engine.errors.ArithmeticError | ArithmeticError):
        return Words.bad_arithmetic()
    return Words.bad_types()


def _failure(error: Exception) -> UnresolvedError:
    """rule-engine wraps whatever a function raises."""
    if isinstance(inner := getattr(error, "error", None) or error, UnresolvedError):
        return inner
    reason = inner if isinstance(inner, FaultError) else f"{_reason(inner)}."
    return UnresolvedError(f"the expression failed: {reason}")


def _tokens(text: str) -> Iterator[tuple[str, str]]:
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise FaultError(Wrong.expression_too_long(limit=MAX_EXPRESSION_LENGTH))
    for count, match in enumerate(_TOKEN.finditer(text), 1):
        if count > MAX_EXPRESSION_TOKENS:
            raise FaultError(Wrong.too_many_tokens(limit=MAX_EXPRESSION_TOKENS))
        kind, token = str(match.lastgroup), match[0]
        if kind in ("refused", "stray"):
            hint = Hint.write_instead(operator=_INSTEAD[token]) if token in _INSTEAD else None
            raise FaultError(
                Wrong.token_not_allowed(
                    token=quote(token)[1:-1], position=match.start() + 1, hint=hint
                )
            )
        if kind == "number" and not math.isfinite(float(token)):
            raise FaultError(Wrong.number_too_large(number=token))
        is_called = text[match.end() :].lstrip()[:1] == "("
        if kind == "name" and token in FUNCTIONS and not is_called:
            raise FaultError(Wrong.function_not_called(function=token))
        if (
            kind == "name"
            and is_called
            and token not in (known := [*FUNCTIONS, *REFERRING_FUNCTIONS])
        ):
            raise FaultError(Wrong.no_function(name=token, functions=known))
        yield kind, token


def _value_of(symbols: Mapping[str, Any], name: str) -> Any:
    """A fallback that is unknown too fails only if it is needed."""
    if isinstance(value := symbols[name], UnresolvedError):
        raise value
    return value


@cache
def _context() -> "rule_engine.Context":
    return rule_engine.Context(resolver=_value_of, default_timezone="utc")


@lru_cache(maxsize=4096)
def _parse_shape(shape: str) -> "rule_engine.Rule":
    """Expressions that differ only in what their symbols stand for share one parsed rule."""
    return rule_engine.Rule(shape, _context())


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> Expression:
    """Raises FaultError with a message for the author."""
    references: dict[str, Reference] = {}
    constants: dict[str, Any] = {}
    shape, tokens, units = [], [], dict[str, Unit]()
    for index, (kind, token) in enumerate(_tokens(text)):
        tokens.append(token)
        symbol = f"v{index}"
        if kind == "string":
            constants[symbol] = unquote(token)
        elif kind == "duration":
            constants[symbol], units[symbol] = read_duration(token) / SECOND, "duration"
        elif kind == "name" and (function := FUNCTIONS.get(token)):
            symbol = token
            if function.needs:
                references[symbol] = (Chance if function.needs == "dice" else ClockUse)(token, text)
            else:
                constants[symbol] = function.call
        elif kind == "name":
            references[symbol] = reference = parse_reference(token)
            units[symbol] = "time" if isinstance(reference, Now | LastChanged) else None
        else:
            symbol = repr(float(token)) if kind == "number" else token
        shape.append(symbol)
    optional = tuple(with_fallback(shape, list(references)))
    spare = tuple(symbol for symbol in in_fallbacks(shape) if symbol in references)
    needy = tuple(symbol for symbol in references if symbol in FUNCTIONS)
    rule = _parse(shape, tokens)
    unit = unit_of(rule.statement.expression, units)
    return Expression(rule, references, constants, optional, spare, needy, unit)


def _parse(shape: list[str], tokens: list[str]) -> "rule_engine.Rule":
    try:
        return _parse_shape(" ".join(shape))
    except rule_engine.errors.RuleSyntaxError as error:
        if error.token is None:
            raise FaultError(Wrong.expression_incomplete()) from None
        token = tokens[" ".join(shape)[: error.token.lexpos].count(" ")]
        raise FaultError(Wrong.unexpected_token(token=token)) from None
    except (rule_engine.errors.EngineError, ArithmeticError, TypeError) as error:
        raise FaultError(Wrong.expression_cannot_work(reason=_reason(error))) from None
