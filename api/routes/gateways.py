from fastapi import APIRouter, Request

from cuelight.api.access import Admin, AnyEditor, Gateway, PathId, Person, Visit
from cuelight.api.bodies import mapping_of, read_body, read_form
from cuelight.api.queries import Paging
from cuelight.api.schemas import takes
from cuelight.engine.model.limits import MAX_REPORT_BYTES
from cuelight.runtime.callers import Reply
from cuelight.runtime.gateways import views
from cuelight.runtime.gateways.heartbeats import ENGLISH, TURKISH, Language
from cuelight.runtime.gateways.registry import GatewayForm, Gateways, register

router = APIRouter(tags=["gateways"])


@router.get("/gateways")
async def list_gateways(visit: Person, page: Paging) -> Reply:
    return await visit.runtime.read(views.page, visit.caller, page, visit.runtime.clock())


@router.post("/gateways", status_code=201, openapi_extra=takes(GatewayForm))
async def register_gateway(visit: AnyEditor, request: Request) -> Reply:
    """The reply holds its `key`, which is never shown again."""
    runtime, form = visit.runtime, await read_form(request, GatewayForm)
    return await register(runtime.accounts, runtime.clock, visit.caller, form)


async def _keeper(visit: Visit, gateway_id: str) -> Gateways:
    return visit.runtime.host_of(await visit.runtime.read(views.site_of, gateway_id)).gateways


async def _hear(visit: Gateway, request: Request, language: Language) -> Reply:
    raw = mapping_of(await read_body(request, MAX_REPORT_BYTES), optional=True)
    keeper = await _keeper(visit, next(iter(visit.caller.devices), ""))
    status = await keeper.hear(visit.caller, raw, language)
    return {"status": status, language.fields.get("status", "status"): status}


@router.post("/gateways/heartbeat", openapi_extra=takes({"type": "object", "required": ["status"]}))
async def post_heartbeat(visit: Gateway, request: Request) -> Reply:
    """Answers with the `status` that the directory shows."""
    return await _hear(visit, request, ENGLISH)


@router.post("/koordinator/nabiz", openapi_extra=takes({"type": "object", "required": ["durum"]}))
async def post_heartbeat_in_turkish(visit: Gateway, request: Request) -> Reply:
    return await _hear(visit, request, TURKISH)


@router.get("/gateways/{id}")
async def get_gateway(visit: Person, id: PathId) -> Reply:
    return await visit.runtime.read(views.one, visit.caller, id, visit.runtime.clock())


@router.post("/gateways/{id}/approve")
async def approve_gateway(visit: Admin, id: PathId) -> Reply:
    """Lists it in the public directory, and makes it a device of its site."""
    return await (await _keeper(visit, id)).approve(visit.caller, id)


@router.delete("/gateways/{id}", status_code=204)
async def delete_gateway(visit: AnyEditor, id: PathId) -> None:
    """Also revokes its key."""
    await (await _keeper(visit, id)).delete(visit.caller, id)
