"""A site's events: those of the past, those that happen now, and those posted to it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated

from fastapi import Header, Path, Query, Request
from fastapi.responses import StreamingResponse
from fastapi.sse import KEEPALIVE_COMMENT, format_sse_event
from pydantic import AfterValidator

from cuelight.api.access import Operator, RequestContext, Viewer
from cuelight.api.bodies import mapping_of, read_body
from cuelight.api.queries import During, IdFilter, Paging
from cuelight.api.routing import Router
from cuelight.api.schemas import takes
from cuelight.engine.model.events import require_pattern
from cuelight.engine.model.limits import MAX_REPORT_BYTES
from cuelight.engine.model.scalars import read_data, read_id
from cuelight.engine.model.shown import EnvelopeData, Free
from cuelight.runtime.base.errors import RefusalError
from cuelight.runtime.events import ledger
from cuelight.runtime.events.streams import DeviceStateEvent, RunSkippedEvent, SiteChangedEvent
from cuelight.runtime.runs.controls import PostedEvent

router = Router(prefix="/sites/{site}", tags=["events"])

_Pattern = Annotated[Annotated[str, AfterValidator(require_pattern)] | None, Query(max_length=100)]


@router.post("/events/{name}", openapi_extra=takes(Free, required=False))
async def post_event(
    ctx: Operator, name: Annotated[str, Path(), AfterValidator(read_id)], request: Request
) -> PostedEvent:
    """For `{event: name}`. The body becomes `trigger.data`."""
    data = read_data(mapping_of(await read_body(request, MAX_REPORT_BYTES), optional=True))
    return await ctx.operations.runs.post(ctx.caller, ctx.site, name, data)


@router.get("/ledger")
async def search_ledger(
    ctx: Viewer,
    page: Paging,
    period: During,
    q: Annotated[str | None, Query(max_length=200, description="Text in any value.")] = None,
    event: _Pattern = None,
    scene: IdFilter = None,
    device: IdFilter = None,
    run: IdFilter = None,
    trace: IdFilter = None,
) -> ledger.EnvelopePage:
    """Envelopes, newest first. A page of a search may be short, and still have a `next`."""
    filters = ledger.LedgerFilters(q, event, scene, device, run, trace, period)
    return await ctx.runtime.read(ledger.search, ctx.caller, ctx.site, page, filters)


@router.get(
    "/stream",
    response_class=StreamingResponse,
    response_model=EnvelopeData | DeviceStateEvent | RunSkippedEvent | SiteChangedEvent,
    responses={200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}},
)
async def follow_stream(
    ctx: Viewer,
    last_event_id: Annotated[str | None, Header(alias="Last-Event-ID")] = None,
    seconds: Annotated[float | None, Query(gt=0, le=86_400, description="End after this.")] = None,
) -> StreamingResponse:
    """Server-sent events: `Envelope`, `DeviceStateEvent`, `RunSkippedEvent`, `SiteChangedEvent`."""
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(
        _frames(ctx, last_event_id, seconds), 200, headers, "text/event-stream"
    )


async def _frames(
    ctx: RequestContext, last_event_id: str | None, seconds: float | None
) -> AsyncIterator[bytes]:
    ends_at = seconds and asyncio.get_running_loop().time() + seconds
    async with aclosing(ctx.runtime.streams.follow(ctx.caller, ctx.site, last_event_id)) as stream:
        with suppress(RefusalError, TimeoutError, StopAsyncIteration):
            while True:
                async with asyncio.timeout_at(ends_at):
                    items = await anext(stream)
                await ctx.require_again()
                frames = (format_sse_event(data_str=i.data, event=i.event, id=i.id) for i in items)
                yield b"".join(frames) or KEEPALIVE_COMMENT
