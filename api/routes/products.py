from fastapi import APIRouter, Request, Response

from cuelight.api.access import Editor, PathId, Viewer
from cuelight.api.parts import Parts
from cuelight.api.preconditions import IfMatch
from cuelight.api.queries import Paging, Search
from cuelight.api.schemas import takes
from cuelight.engine.model.devices import Product
from cuelight.runtime.callers import Reply
from cuelight.runtime.views import devices

router = APIRouter(prefix="/sites/{site}/products", tags=["products"])

_PRODUCTS = Parts("products", devices.product)


@router.get("")
async def list_products(visit: Viewer, page: Paging, q: Search = None) -> Reply:
    return await visit.runtime.read(devices.products, visit.site, page, q)


@router.post("", status_code=201, openapi_extra=takes(Product))
async def create_product(visit: Editor, request: Request, response: Response) -> Reply:
    return await _PRODUCTS.post(visit, request, response)


@router.get("/{id}")
async def get_product(visit: Viewer, id: PathId, response: Response) -> Reply:
    return await _PRODUCTS.get(visit, response, id)


@router.put("/{id}", openapi_extra=takes(Product))
async def put_product(
    visit: Editor, id: PathId, request: Request, response: Response, if_match: IfMatch = None
) -> Reply:
    return await _PRODUCTS.put(visit, request, response, id, if_match)


@router.delete("/{id}", status_code=204)
async def delete_product(visit: Editor, id: PathId, if_match: IfMatch = None) -> None:
    await _PRODUCTS.delete(visit, id, if_match)
