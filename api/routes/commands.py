from typing import Annotated

from fastapi import APIRouter, Query, Request

from cuelight.api.access import Editor, PathId, Reporter
from cuelight.api.bodies import read_form
from cuelight.api.queries import Limit
from cuelight.api.schemas import takes
from cuelight.engine.model.actions import Order
from cuelight.runtime.callers import Reply
from cuelight.runtime.reports import ResultForm

router = APIRouter(prefix="/sites/{site}/devices/{id}/commands", tags=["commands"])

MAX_POLL_SECONDS = 120


@router.post("", status_code=202, openapi_extra=takes(Order))
async def send_command(visit: Editor, id: PathId, request: Request) -> Reply:
    """A command by hand. It passes the whitelist like any other, and its run holds the result."""
    order = await read_form(request, Order)
    return await visit.host.controls.command(visit.caller, visit.site, id, order)


@router.get("")
async def poll_commands(
    visit: Reporter,
    id: PathId,
    request: Request,
    wait: Annotated[float, Query(ge=0, le=MAX_POLL_SECONDS, description="Seconds.")] = 25,
    limit: Limit = 100,
) -> Reply:
    """The device's commands that have no result yet, in order. It waits if there are none."""
    visit.require_device(id)

    async def is_heard() -> bool:
        (await visit.require_again()).require_device(id)
        return not await request.is_disconnected()

    commands = await visit.host.reports.poll(visit.caller, visit.site, id, wait, limit, is_heard)
    (await visit.require_again()).require_device(id)
    return commands


@router.post("/{command_id}/result", openapi_extra=takes(ResultForm, required=False))
async def post_result(visit: Reporter, id: PathId, command_id: str, request: Request) -> Reply:
    visit.require_device(id)
    form = await read_form(request, ResultForm)
    return await visit.host.reports.take_result(visit.caller, visit.site, id, command_id, form)
