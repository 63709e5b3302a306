from typing import TypedDict

from fastapi import Request

from cuelight.api.access import Admin, Gateway, GatewayKeeper, PathId, Person, RequestContext
from cuelight.api.bodies import mapping_of, read_body, read_form
from cuelight.api.preconditions import ETags, GivenETags, Precondition, TaggedResponse, tagged
from cuelight.api.queries import Paging
from cuelight.api.routing import Router
from cuelight.api.schemas import takes
from cuelight.engine.model.limits import MAX_REPORT_BYTES
from cuelight.runtime.base.paging import Paged
from cuelight.runtime.gateways import views
from cuelight.runtime.gateways.heartbeats import (
    ENGLISH,
    TURKISH,
    Heartbeat,
    Language,
    TurkishHeartbeat,
)
from cuelight.runtime.gateways.registry import GatewayForm, Gateways, register
from cuelight.runtime.gateways.views import NewGateway, ShownGateway

router = Router(tags=["gateways"])


class GatewayStatus(TypedDict):
    status: str


class TurkishGatewayStatus(GatewayStatus):
    durum: str


@router.get("/gateways")
async def list_gateways(ctx: Person, page: Paging) -> Paged[ShownGateway]:
    return await ctx.runtime.read(views.page, ctx.caller, page, ctx.runtime.clock())


@router.post("/gateways", status_code=201, openapi_extra=takes(GatewayForm))
async def register_gateway(ctx: GatewayKeeper, request: Request) -> NewGateway:
    """The reply holds its `key`, which is never shown again."""
    form = await read_form(request, GatewayForm)
    return await ctx.runtime.accounts.write(register, ctx.caller, form)


async def _gateways_of(ctx: RequestContext, gateway_id: str) -> Gateways:
    return ctx.runtime.operations(await ctx.runtime.read(views.site_of, gateway_id)).gateways


def _check(ctx: RequestContext, gateway_id: str, etags: GivenETags) -> Precondition[ShownGateway]:
    """Another gateway may have been registered under the id of the one that was read."""
    now = ctx.runtime.clock()
    return Precondition(
        lambda db: views.one(db, ctx.caller, gateway_id, now), etags, must_exist=True
    )


async def _take_heartbeat(ctx: Gateway, request: Request, language: Language) -> str:
    raw = mapping_of(await read_body(request, MAX_REPORT_BYTES), optional=True)
    gateways = await _gateways_of(ctx, next(iter(ctx.caller.devices), ""))
    return await gateways.take_heartbeat(ctx.caller, raw, language)


@router.post("/gateways/heartbeat", openapi_extra=takes(Heartbeat))
async def post_heartbeat(ctx: Gateway, request: Request) -> GatewayStatus:
    """Answers with the `status` that the directory shows."""
    return {"status": await _take_heartbeat(ctx, request, ENGLISH)}


@router.post("/koordinator/nabiz", openapi_extra=takes(TurkishHeartbeat))
async def post_heartbeat_in_turkish(ctx: Gateway, request: Request) -> TurkishGatewayStatus:
    status = await _take_heartbeat(ctx, request, TURKISH)
    return {"status": status, "durum": status}


@router.get("/gateways/{id}")
async def get_gateway(ctx: Person, id: PathId, response: TaggedResponse) -> ShownGateway:
    return tagged(response, await ctx.runtime.read(views.one, ctx.caller, id, ctx.runtime.clock()))


@router.post("/gateways/{id}/approve")
async def approve_gateway(ctx: Admin, id: PathId, etags: ETags) -> ShownGateway:
    """Lists it in the public directory, and makes it a device of its site."""
    return await (await _gateways_of(ctx, id)).approve(ctx.caller, id, _check(ctx, id, etags))


@router.delete("/gateways/{id}", status_code=204)
async def delete_gateway(ctx: GatewayKeeper, id: PathId, etags: ETags) -> None:
    """Also revokes its key."""
    await (await _gateways_of(ctx, id)).delete(ctx.caller, id, _check(ctx, id, etags))
