import asyncio
from collections.abc import Iterator
from math import isfinite
from typing import Any

from fastapi import APIRouter, Request

from cuelight.api.access import Person
from cuelight.api.bodies import read_body
from cuelight.api.schemas import takes
from cuelight.engine.model.faults import InvalidError, invalid, pointer
from cuelight.engine.model.limits import KIB
from cuelight.engine.model.scalars import Unquoted
from cuelight.engine.validation.yaml_writing import write_yaml
from cuelight.runtime.callers import Reply

router = APIRouter(tags=["schema"])

# Room for the largest scene that anyone edits by hand.
MAX_CONVERTED_BYTES = 256 * KIB
_MOST_VALUES = 50_000


@router.post("/convert", openapi_extra=takes({}))
async def convert(_: Person, request: Request) -> Reply:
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


def _plain(data: Any, allowance: Iterator[int]) -> Any:
    """A scalar such as `1.10` stays text, which is also read where a number is expected."""
    # A few aliases can stand for very many values.
    if next(allowance, None) is None:
        raise invalid(f"over the limit of {_MOST_VALUES:,} values.")
    if isinstance(data, dict):
        return {str(key): _plain(value, allowance) for key, value in data.items()}
    if isinstance(data, list):
        return [_plain(each, allowance) for each in data]
    if isinstance(data, float) and not isfinite(data):
        raise invalid(f"expected a finite number, not {data}.")
    return str(data) if isinstance(data, Unquoted) else data
