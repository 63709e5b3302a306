"""A site's people, and the invitations by which they join."""

from dataclasses import replace
from functools import partial
from typing import Any

from fastapi import Request

from cuelight.api.access import (
    PUBLIC_FORM,
    IdempotencyKey,
    Invited,
    MemberKeeper,
    Owner,
    RequestContext,
    Viewer,
    idempotency_of,
)
from cuelight.api.bodies import mapping_of, read_body, read_form
from cuelight.api.preconditions import ETags, Precondition, TaggedResponse, tagged
from cuelight.api.queries import Paging, UserId
from cuelight.api.routing import Router
from cuelight.api.schemas import takes
from cuelight.engine.validation.shapes import require_shape
from cuelight.runtime.access import invitations as invited
from cuelight.runtime.access import members
from cuelight.runtime.access.callers import SYSTEM
from cuelight.runtime.access.invitations import (
    AcceptanceForm,
    Invitation,
    InvitationForm,
    InvitationOffer,
    NewInvitation,
    NewMember,
    TokenForm,
)
from cuelight.runtime.access.members import GrantForm, ShownMember, SiteAccess
from cuelight.runtime.access.tokens import Identity
from cuelight.runtime.base.paging import Paged
from cuelight.runtime.hosting.facade import Runtime

router = Router(prefix="/sites/{site}", tags=["members"])
invitations = Router(tags=["invitations"])


def _member(ctx: RequestContext, user_id: int, session: Any) -> ShownMember:
    return members.one(session, ctx.caller, ctx.runtime.clock(), ctx.site, user_id)


@router.get("/access")
async def get_access(ctx: Viewer) -> SiteAccess:
    """What the caller may do in this site, so that an app can offer only that."""
    return await ctx.runtime.read(members.access_of, ctx.caller, ctx.site)


@router.get("/members")
async def list_members(ctx: Owner, page: Paging) -> Paged[ShownMember]:
    """Also those whose grant has expired."""
    return await ctx.runtime.read(members.page, ctx.caller, ctx.runtime.clock(), ctx.site, page)


@router.get("/members/{user_id}")
async def get_member(ctx: Viewer, user_id: UserId, response: TaggedResponse) -> ShownMember:
    """Anyone may read their own."""
    ctx.caller.require_say_over(user_id)
    return tagged(response, await ctx.runtime.read(partial(_member, ctx, user_id)))


@router.put("/members/{user_id}", openapi_extra=takes(GrantForm))
async def put_member(
    ctx: MemberKeeper, user_id: UserId, request: Request, response: TaggedResponse, etags: ETags
) -> ShownMember:
    """Gives a user this grant, in the place of any that they had."""
    source = await read_body(request)
    with source.placing_faults():
        form = require_shape(GrantForm, mapping_of(source))
        put = Precondition(partial(_member, ctx, user_id), etags).before(members.put)
        member = await ctx.runtime.accounts.write(put, ctx.caller, ctx.site, user_id, form)
    return tagged(response, member)


@router.delete("/members/{user_id}", status_code=204)
async def delete_member(ctx: Viewer, user_id: UserId, etags: ETags) -> None:
    """Anyone may leave. The scenes that they have saved stay."""
    ctx.caller.require_say_over(user_id)
    check = Precondition(partial(_member, ctx, user_id), etags, must_exist=True)
    await ctx.runtime.accounts.write(check.before(members.remove), ctx.caller, ctx.site, user_id)


@invitations.get("/sites/{site}/invitations")
async def list_invitations(ctx: Owner, page: Paging) -> Paged[Invitation]:
    """Those that can still be accepted."""
    return await ctx.runtime.read(invited.page, ctx.runtime.clock(), ctx.site, page)


@invitations.post("/sites/{site}/invitations", status_code=201, openapi_extra=takes(InvitationForm))
async def create_invitation(ctx: Owner, request: Request) -> NewInvitation:
    """The reply holds its `token` and its `url`, which are never shown again."""
    source = await read_body(request)
    with source.placing_faults():
        form = require_shape(InvitationForm, mapping_of(source))
        made = await ctx.runtime.accounts.write(invited.create, ctx.caller, ctx.site, form)
    # A fragment reaches no server's log.
    return made | {"url": f"{request.base_url}#/invitation/{made['token']}"}


@invitations.delete("/sites/{site}/invitations/{id}", status_code=204)
async def delete_invitation(ctx: Owner, id: str) -> None:
    await ctx.runtime.accounts.write(invited.withdraw, ctx.caller, ctx.site, id)


@invitations.post("/invitations/preview", dependencies=PUBLIC_FORM, openapi_extra=takes(TokenForm))
async def preview_invitation(request: Request) -> InvitationOffer:
    """Says what it offers, and uses nothing up. It takes no key."""
    runtime: Runtime = request.app.state.runtime
    form = await read_form(request, TokenForm)
    return await runtime.read(invited.preview, runtime.clock(), form)


@invitations.post("/invitations/accept", openapi_extra=takes(AcceptanceForm))
async def accept_invitation(
    ctx: Invited, request: Request, key: IdempotencyKey = None
) -> NewMember:
    """Makes the caller a member. A token whose `sub` is unknown also makes its user.

    On a server without an identity provider, a call with no key makes a user and gives their `key`.
    """
    runtime: Runtime = request.app.state.runtime
    form = await read_form(request, AcceptanceForm)
    caller = ctx.caller if isinstance(ctx, RequestContext) else SYSTEM
    caller = replace(caller, idempotency=await idempotency_of(request, key))
    if isinstance(ctx, Identity):
        return await runtime.accounts.write(invited.accept_as_bearer, caller, form, ctx)
    if ctx is None:
        return await runtime.accounts.write(invited.accept_as_newcomer, SYSTEM, form)
    return await runtime.accounts.write(invited.accept, caller, form)
