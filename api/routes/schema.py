"""What an editor needs: the language's schemas, and conversion between JSON and YAML."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from math import isfinite
from typing import Annotated, Any, TypedDict

from fastapi import Request
from msgspec import Meta

from cuelight.api.access import Person
from cuelight.api.bodies import read_body
from cuelight.api.routing import Router
from cuelight.api.schemas import Schema, json_schema, takes
from cuelight.engine.language.base import ACTIONS, CONDITIONS, TRIGGERS
from cuelight.engine.language.conditions.comparison import OPERATORS
from cuelight.engine.language.scenes import Scene
from cuelight.engine.model.base import Kinds
from cuelight.engine.model.devices import Device
from cuelight.engine.model.faults import InvalidError, ShownFault, invalid, pointer
from cuelight.engine.model.limits import KIB
from cuelight.engine.model.scalars import Unquoted
from cuelight.engine.model.shown import Free
from cuelight.engine.model.times import DAY_GROUPS, WEEK
from cuelight.engine.model.weather import FIELDS
from cuelight.engine.validation.yaml_writing import write_yaml
from cuelight.engine.wording.faults import Wrong
from cuelight.engine.wording.listing import ShownCodes, all_codes
from cuelight.runtime.events import shapes

router = Router(tags=["schema"])

# Room for the largest scene that anyone edits by hand.
MAX_CONVERTED_BYTES = 256 * KIB
_MOST_VALUES = 50_000


class ShownKind(TypedDict):
    key: str
    kind: str
    sentence: str
    step_sentence: str | None


class Vocabulary(TypedDict):
    scene: Schema
    device: Schema
    actions: list[ShownKind]
    conditions: list[ShownKind]
    triggers: list[ShownKind]
    reply_keys: list[str]
    operators: Mapping[str, Sequence[str]]
    weather: dict[str, Annotated[Free, Meta(title="Attribute")]]
    days: Sequence[str]


class Conversion(TypedDict):
    data: Any
    yaml: str | None
    lines: dict[str, int]
    errors: list[ShownFault]


def _kinds(kinds: Kinds) -> list[ShownKind]:
    """In the order in which the keys are tried. A kind is named by its first key."""
    models: dict[str, Any] = kinds.by_key
    names = {model: key for key, model in reversed(models.items())}
    return [
        {
            "key": key,
            "kind": names[model],
            "sentence": model.sentence + model.ending,
            "step_sentence": model.step_sentence,
        }
        for key, model in models.items()
    ]


@cache
def _schema() -> Vocabulary:
    equality = ["is", "is_not", "in"]
    operators = {"number": OPERATORS} | dict.fromkeys(("boolean", "enum", "string"), equality)
    weather = {name: field.as_data() for name, field in FIELDS.items()}
    return {
        "scene": json_schema(Scene),
        "device": json_schema(Device),
        "actions": _kinds(ACTIONS),
        "conditions": _kinds(CONDITIONS),
        "triggers": _kinds(TRIGGERS),
        "reply_keys": sorted(Scene.reply_keys),
        "operators": operators,
        "weather": weather,
        "days": WEEK + DAY_GROUPS,
    }


@router.get("/schema")
async def get_schema(_: Person) -> Vocabulary:
    """For a builder: JSON Schemas, kinds with their sentences, operators, weather fields."""
    return _schema()


@router.get("/schema/events")
async def get_event_schemas(_: Person) -> dict[str, Schema]:
    """The JSON Schema of each event's envelope, by its name."""
    return shapes.schemas()


@router.get("/schema/codes")
async def list_codes(_: Person) -> ShownCodes:
    """Every code of a fault, a finding, a result and a label, with its English template."""
    return all_codes()


@router.post("/convert", openapi_extra=takes(Any))
async def convert(_: Person, request: Request) -> Conversion:
    """For an editor: a JSON or YAML body as `data` and as `yaml`, or the `errors` in its syntax.

    `lines` has the line of each pointer in a YAML body.
    """
    try:
        source = await read_body(request, MAX_CONVERTED_BYTES)
        data = _plain(source.data, iter(range(_MOST_VALUES)))
    except InvalidError as error:
        faults = [each.as_data() for each in error.faults]
        return {"data": None, "yaml": None, "lines": {}, "errors": faults}
    lines = {pointer(path): line for path, line in source.lines.items()}
    text = await asyncio.to_thread(write_yaml, data)
    return {"data": data, "yaml": text, "lines": lines, "errors": []}


def _plain(data: Any, allowance: Iterator[int], *, is_free: bool = False) -> Any:
    """JSON that means in a scene what the source did.

    A scalar such as `1.10` or `2.0` stays text, which is also read where a number is expected.
    Only in data that has no declared type, it must become the number here.
    """
    # A few aliases can stand for very many values.
    if next(allowance, None) is None:
        raise invalid(Wrong.too_many_values(limit=_MOST_VALUES))
    if isinstance(data, dict):
        free = ("match", "metadata", "payload", *(() if "command" in data else ("with",)))
        return {
            str(key): _plain(value, allowance, is_free=is_free or key in free)
            for key, value in data.items()
        }
    if isinstance(data, list):
        return [_plain(each, allowance, is_free=is_free) for each in data]
    if isinstance(data, Unquoted):
        data = data.meaning if is_free else str(data)
    if isinstance(data, float) and not isfinite(data):
        raise invalid(Wrong.expected_finite_number(given=data))
    is_ambiguous = isinstance(data, float) and repr(data).endswith(".0")
    return repr(data) if is_ambiguous and not is_free else data
