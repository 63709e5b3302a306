from fastapi import APIRouter, Request, Response

from cuelight.api.access import Editor, PathId, Viewer
from cuelight.api.parts import Parts
from cuelight.api.preconditions import IfMatch
from cuelight.api.queries import IdFilter, Paging, Search
from cuelight.api.schemas import takes
from cuelight.engine.model.devices import Device
from cuelight.runtime.callers import Reply
from cuelight.runtime.views import devices

router = APIRouter(prefix="/sites/{site}", tags=["devices"])

_DEVICES = Parts("devices", devices.device)


@router.get("/devices")
async def list_devices(
    visit: Viewer, page: Paging, q: Search = None, tag: IdFilter = None, product: IdFilter = None
) -> Reply:
    return await visit.runtime.read(devices.devices, visit.site, page, q, tag, product)


@router.post("/devices", status_code=201, openapi_extra=takes(Device))
async def create_device(visit: Editor, request: Request, response: Response) -> Reply:
    return await _DEVICES.post(visit, request, response)


@router.get("/devices/{id}")
async def get_device(visit: Viewer, id: PathId, response: Response) -> Reply:
    """With its product's keys merged, its state, and what was wrong with its reports."""
    return await _DEVICES.get(visit, response, id)


@router.put("/devices/{id}", openapi_extra=takes(Device))
async def put_device(
    visit: Editor, id: PathId, request: Request, response: Response, if_match: IfMatch = None
) -> Reply:
    return await _DEVICES.put(visit, request, response, id, if_match)


@router.delete("/devices/{id}", status_code=204)
async def delete_device(visit: Editor, id: PathId, if_match: IfMatch = None) -> None:
    await _DEVICES.delete(visit, id, if_match)


@router.get("/tags")
async def list_tags(visit: Viewer, page: Paging) -> Reply:
    return await visit.runtime.read(devices.tags, visit.site, page)
