from typing import Annotated

from fastapi import APIRouter, Path, Request

from cuelight.api.access import Admin, AnyKey
from cuelight.api.bodies import read_form
from cuelight.api.queries import Paging
from cuelight.api.schemas import takes
from cuelight.runtime.accounts import UserForm
from cuelight.runtime.callers import Reply

router = APIRouter(tags=["users"])

UserId = Annotated[int, Path(ge=0, lt=2**31)]


@router.get("/me")
async def get_me(visit: AnyKey) -> Reply:
    return await visit.runtime.accounts.me(visit.caller)


@router.get("/users")
async def list_users(visit: Admin, page: Paging) -> Reply:
    return await visit.runtime.accounts.users(page)


@router.post("/users", status_code=201, openapi_extra=takes(UserForm))
async def create_user(visit: Admin, request: Request) -> Reply:
    form = await read_form(request, UserForm)
    return await visit.runtime.accounts.create_user(visit.caller, form)


@router.get("/users/{id}")
async def get_user(visit: Admin, id: UserId) -> Reply:
    return await visit.runtime.accounts.user(id)


@router.put("/users/{id}", openapi_extra=takes(UserForm))
async def put_user(visit: Admin, id: UserId, request: Request) -> Reply:
    form = await read_form(request, UserForm)
    return await visit.runtime.accounts.replace_user(visit.caller, id, form)


@router.delete("/users/{id}", status_code=204)
async def delete_user(visit: Admin, id: UserId) -> None:
    """Also revokes the user's keys."""
    await visit.runtime.accounts.delete_user(visit.caller, id)
