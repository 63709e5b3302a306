"""A request may hold only what its route reads. What is ignored would pass for a filter."""

from collections import Counter
from collections.abc import Iterator
from typing import get_origin

from fastapi import Request
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute

from cuelight.api.bodies import MAX_BODY_BYTES, read_content
from cuelight.engine.model.faults import Fault, InvalidError, stop_at_many, suggest
from cuelight.engine.wording.faults import Wrong
from cuelight.engine.wording.hints import Hint

# What clients send when they have nothing to say.
_EMPTY_BODIES = (b"", b"{}", b"null")


async def require_understood(request: Request) -> None:
    """A route that takes a body says so with `takes`, and its form refuses unknown keys."""
    route: APIRoute = request.scope["route"]
    faults = _query_faults(request, route) if request.scope["query_string"] else []
    if "requestBody" not in (route.openapi_extra or {}):
        content = await read_content(request, MAX_BODY_BYTES)
        if content.translate(None, b" \t\r\n") not in _EMPTY_BODIES:
            faults.append(Fault((), Wrong.unexpected_body()))
    if faults:
        raise InvalidError(faults)


def _query_faults(request: Request, route: APIRoute) -> list[Fault]:
    known, faults = dict(sorted(_parameters(route.dependant))), list[Fault]()
    for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
        if name not in known:
            hint = suggest(name, list(known)) if known else Hint.takes_no_parameters()
            faults.append(Fault((name,), Wrong.no_query_parameter(hint=hint)))
        elif count > 1 and not known[name]:
            faults.append(Fault((name,), Wrong.query_parameter_repeated(count=count)))
        stop_at_many(faults)
    return faults


def _parameters(dependant: Dependant) -> Iterator[tuple[str, bool]]:
    """The name of each, and whether it may be repeated."""
    for field in dependant.query_params:
        yield field.alias, get_origin(field.field_info.annotation) is tuple
    for each in dependant.dependencies:
        yield from _parameters(each)
