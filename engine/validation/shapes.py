"""Plain data into models, with pydantic's errors put into our words."""

import re
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from cuelight.engine.model.base import KIND_MARK, Model, UnknownKey
from cuelight.engine.model.faults import (
    Fault,
    InvalidError,
    Path,
    invalid,
    nearest,
    phrase_of,
    quote,
    stop_at_many,
    suggest,
)
from cuelight.engine.model.limits import MAX_FAULTS, MAX_PART_VALUES
from cuelight.engine.wording.faults import Wrong
from cuelight.engine.wording.hints import Hint
from cuelight.engine.wording.phrases import Phrase, Verbatim

M = TypeVar("M", bound=Model)

# Harmless parts that stand in for unreadable ones, so that the rest can still be checked.
_STAND_INS = {"action": {"stop": ""}, "condition": {"expr": "true"}, "trigger": {"expr": "true"}}
_UNKNOWN_KINDS = {
    "action": Wrong.not_an_action,
    "condition": Wrong.not_a_condition,
    "trigger": Wrong.not_a_trigger,
    "step": Wrong.not_a_step,
}
# Keys that people put in the wrong place, with where they belong.
_BELONGING = {
    "on_error": Hint.key_of_scene,
    "fire_if_true": Hint.key_of_condition,
    "unchanged_for": Hint.key_stands_alone,
}
# What the readers of fixed values make of an `{expr: …}`.
_NOT_READ = {each.name for each in (Wrong.no_time_unit, Wrong.expected_text, Wrong.expected_number)}
# Keys whose part still makes sense without them.
_DISPENSABLE = frozenset({"for", "hysteresis", "if_unknown"})


def read_shape(model: type[M], raw: Any, path: Path, faults: list[Fault]) -> M | None:
    """The model, or None with the faults added."""
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        # At most half of them are left out below.
        errors = error.errors(include_url=False)[: 2 * (MAX_FAULTS + 1)]
        # A misspelt key is one fault, not also the absence of the right one.
        meant = {
            (*each["loc"][:-1], nearest(str(each["loc"][-1]), each["input"].valid))
            for each in errors
            if isinstance(each["input"], UnknownKey)
        }
        faults.extend(
            _fault(each, path)
            for each in errors
            if each["type"] != "missing" or each["loc"] not in meant
        )
    stop_at_many(faults)
    return None


def require_small(raw: Any, path: Path) -> None:
    """A list of one counts as its item, so that a part has the same size in its export."""
    count, waiting = 0, [raw] if isinstance(raw, dict | list) else []
    while waiting:
        item = waiting.pop()
        count += 0 if isinstance(item, list) and len(item) == 1 else len(item)
        if count > MAX_PART_VALUES:
            raise invalid(Wrong.part_too_large(limit=MAX_PART_VALUES), *path)
        inner = item.values() if isinstance(item, dict) else item
        waiting += [each for each in inner if isinstance(each, dict | list)]


def require_shape(model: type[M], raw: Any) -> M:
    faults: list[Fault] = []
    if (shape := read_shape(model, raw, (), faults)) is None:
        raise InvalidError(faults)
    return shape


def salvage(model: type[M], raw: Any, **defaults: Any) -> M | None:
    """What can be read of faulty data. It is never saved, only searched for further faults."""
    if not isinstance(raw, dict):
        return None
    raw = deepcopy(raw)
    for _ in range(4):
        try:
            return model.model_validate(raw := defaults | raw)
        except ValidationError as error:
            for details in error.errors():
                _cut_out(raw, details)
    return None


def _cut_out(raw: dict[str, Any], error: ErrorDetails) -> None:
    place, stand_in = error["loc"][:1], None
    for index, part in enumerate(error["loc"]):
        noun = str(part).removeprefix(KIND_MARK).partition(" ")[0]
        if str(part).startswith(KIND_MARK) and noun in _STAND_INS:
            place, stand_in = error["loc"][:index], _STAND_INS[noun]
    if error["type"] == "unknown_kind":
        place, stand_in = error["loc"], _STAND_INS.get(error["ctx"]["noun"])
    elif error["type"] == "extra_forbidden" or _DISPENSABLE.intersection(_path(error["loc"])[-1:]):
        place, stand_in = error["loc"], None
    parent: Any = None
    key: str | int = ""
    item: Any = raw
    for part in _path(place):
        if isinstance(part, int) and not isinstance(item, list):
            continue
        if isinstance(part, str) and not (isinstance(item, dict) and part in item):
            return
        parent, key, item = item, part, item[part]
    if stand_in:
        parent[key] = dict(stand_in)
    elif isinstance(parent, dict):
        del parent[key]


def _path(location: Path) -> Path:
    return tuple(p for p in location if p != "[key]" and not str(p).startswith(KIND_MARK))


def _fault(error: ErrorDetails, path: Path) -> Fault:
    return Fault(path + _path(error["loc"]), _phrase(error))


def _hint_for_key(key: str, valid: Sequence[str]) -> Phrase | None:
    return _BELONGING[key]() if key in _BELONGING else suggest(key, valid)


def _phrase(error: ErrorDetails) -> Phrase:
    given = error["input"]
    match error["type"]:
        case "extra_forbidden" if isinstance(given, UnknownKey):
            key = str(error["loc"][-1])
            return Wrong.unknown_key(key=key, hint=_hint_for_key(key, given.valid))
        case "missing":
            return Wrong.key_required()
        case "value_error":
            phrase = phrase_of(error["ctx"]["error"])
            is_computed = isinstance(given, dict) and given.keys() == {"expr"}
            return Wrong.takes_no_expr() if is_computed and phrase.code in _NOT_READ else phrase
        case "literal_error":
            *choices, last = re.findall("'([^']*)'", error["ctx"]["expected"])
            if not choices:
                return Wrong.expected_word(word=last, given=given)
            return Wrong.expected_choice(choices=choices, last=last, given=given)
        case "model_type" | "dict_type" if "://" in quote(given):
            # A URL may hold a secret.
            return Wrong.expected_mapping_with_url()
        case "model_type" | "dict_type":
            return Wrong.expected_mapping(given=given)
        case "unknown_kind":
            *keys, last = error["ctx"]["keys"].split()
            return _UNKNOWN_KINDS[error["ctx"]["noun"]](given=given, keys=keys, last=last)
        case "recursion_loop":
            return Wrong.recursion_too_deep()
    return Verbatim.verbatim(text=f"{error['msg'][0].lower()}{error['msg'][1:]}.")
