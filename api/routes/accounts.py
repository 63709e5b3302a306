"""Users, their keys, and the audit trail of what they have done."""

from typing import Annotated

from fastapi import Query, Request, Response

from cuelight.api.access import Admin, AnyKey, Member, UserProvisioner, Viewer
from cuelight.api.bodies import mapping_of, read_body, read_form
from cuelight.api.erasures import MAY_GO_ON, Erase, erased
from cuelight.api.preconditions import ETags, Precondition, TaggedResponse, tagged
from cuelight.api.queries import During, IdFilter, Paging, Search, UserId
from cuelight.api.routing import Router
from cuelight.api.schemas import takes
from cuelight.engine.validation.shapes import require_shape
from cuelight.runtime.access import audit, keys, own_keys, users
from cuelight.runtime.access.audit import AuditFilters, Kind, ShownAuditEntry
from cuelight.runtime.access.keys import ApiKey, KeyForm, ListedKey, NewKey
from cuelight.runtime.access.own_keys import OwnKeyForm
from cuelight.runtime.access.policy.rights import Role
from cuelight.runtime.access.users import Me, User, UserForm
from cuelight.runtime.base.paging import Paged

people = Router(tags=["users"])
keyring = Router(prefix="/keys", tags=["keys"])
trail = Router(tags=["audit"])

_By = Annotated[str | None, Query(max_length=200, description="Text in a user's or a key's name.")]


@people.get("/me")
async def get_me(ctx: AnyKey) -> Me:
    return await ctx.runtime.read(users.me, ctx.caller, ctx.runtime.clock())


@people.get("/me/keys")
async def list_own_keys(ctx: Member, page: Paging) -> Paged[ApiKey]:
    """A member's keys that work."""
    return await ctx.runtime.read(own_keys.page, ctx.caller, ctx.runtime.clock(), page)


@people.post("/me/keys", status_code=201, openapi_extra=takes(OwnKeyForm))
async def create_own_key(ctx: Member, request: Request) -> NewKey:
    """Another key with a member's grants, which ends with the one that asks for it."""
    form = await read_form(request, OwnKeyForm)
    return await ctx.runtime.accounts.write(own_keys.create, ctx.caller, form)


@people.delete("/me/keys/{id}", status_code=204)
async def revoke_own_key(ctx: Member, id: str) -> None:
    """Also those that were made with it, except the one that asks and those made with that."""
    await ctx.runtime.accounts.write(own_keys.revoke, ctx.caller, id)


@people.get("/users")
async def list_users(
    ctx: Admin,
    page: Paging,
    external_id: Annotated[str | None, Query(max_length=255)] = None,
    q: Annotated[str | None, Query(max_length=200, description="In the name or email.")] = None,
) -> Paged[User]:
    return await ctx.runtime.read(users.page, page, external_id, q)


@people.post("/users", status_code=201, openapi_extra=takes(UserForm))
async def create_user(ctx: UserProvisioner, request: Request) -> User:
    form = await read_form(request, UserForm)
    return await ctx.runtime.accounts.write(users.create, ctx.caller, form)


@people.get("/users/{id}")
async def get_user(ctx: Admin, id: UserId, response: TaggedResponse) -> User:
    return tagged(response, await ctx.runtime.read(users.one, id))


@people.put("/users/{id}", openapi_extra=takes(UserForm))
async def put_user(
    ctx: Admin, id: UserId, request: Request, response: TaggedResponse, etags: ETags
) -> User:
    form = await read_form(request, UserForm)
    work = Precondition(lambda db: users.one(db, id), etags, must_exist=True).before(users.replace)
    return tagged(response, await ctx.runtime.accounts.write(work, ctx.caller, id, form))


@people.delete("/users/{id}", status_code=204, responses=MAY_GO_ON)
async def delete_user(ctx: Admin, id: UserId, etags: ETags, erase: Erase = False) -> Response:
    """Also revokes the user's keys, and ends their memberships."""
    # One who has been deleted can still be erased.
    check = Precondition(lambda db: users.one(db, id), etags, must_exist=None if erase else True)
    if erase:
        return erased(await ctx.operations.erasures.erase_user(ctx.caller, id, check))
    await ctx.runtime.accounts.write(check.before(users.delete), ctx.caller, id)
    return Response(status_code=204)


@keyring.get("")
async def list_keys(
    ctx: Admin,
    page: Paging,
    user_id: Annotated[int | None, Query(ge=0, lt=2**31)] = None,
    role: Role | None = None,
    works: Annotated[bool | None, Query(description="Neither revoked nor expired.")] = None,
    q: Search = None,
) -> Paged[ListedKey]:
    """`q` also finds the keys of a user of that name."""
    return await ctx.runtime.read(keys.search, ctx.runtime.clock(), page, user_id, role, works, q)


@keyring.post("", status_code=201, openapi_extra=takes(KeyForm))
async def create_key(ctx: Admin, request: Request) -> NewKey:
    """The reply holds the `key` itself, which is never shown again."""
    source = await read_body(request)
    with source.placing_faults():
        form = require_shape(KeyForm, mapping_of(source, optional=True))
        return await ctx.runtime.accounts.write(keys.create_key, ctx.caller, form)


@keyring.get("/{id}")
async def get_key(ctx: Admin, id: str) -> ApiKey:
    return await ctx.runtime.read(keys.one, id)


@keyring.delete("/{id}", status_code=204)
async def revoke_key(ctx: Admin, id: str) -> None:
    await ctx.runtime.accounts.write(keys.revoke_key, ctx.caller, id)


@trail.get("/sites/{site}/audit")
async def list_site_audit(
    ctx: Viewer,
    page: Paging,
    period: During,
    scene: IdFilter = None,
    device: IdFilter = None,
    product: IdFilter = None,
    kind: Kind | None = None,
    by: _By = None,
) -> Paged[ShownAuditEntry]:
    """Who changed what and when, with the before and after. Newest first."""
    targets = {"scene": scene, "device": device, "product": product}
    filters = AuditFilters(kind, by)
    return await ctx.runtime.read(audit.page, ctx.caller, ctx.site, page, targets, period, filters)


@trail.get("/audit")
async def list_audit(
    ctx: Admin,
    page: Paging,
    period: During,
    site: IdFilter = None,
    kind: Kind | None = None,
    by: _By = None,
) -> Paged[ShownAuditEntry]:
    """The whole server's trail: also users, keys and deleted sites."""
    filters = AuditFilters(kind, by, site)
    return await ctx.runtime.read(audit.page, ctx.caller, None, page, {}, period, filters)
