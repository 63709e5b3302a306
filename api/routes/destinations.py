"""Webhooks, channels and templates, and the dead letters that did not reach them."""

from functools import partial
from typing import Annotated, Any, cast

from fastapi import Depends, Path, Request

from cuelight.api.access import Editor, PathId, RequestContext, Viewer
from cuelight.api.bodies import read_form
from cuelight.api.parts import add_routes
from cuelight.api.preconditions import ETags, GivenETags, Precondition
from cuelight.api.queries import During, IdFilter, Ids, Paging, Search
from cuelight.api.routing import Router
from cuelight.api.schemas import takes
from cuelight.engine.model.destinations import DESTINATIONS
from cuelight.engine.model.faults import invalid
from cuelight.engine.wording.faults import Wrong
from cuelight.runtime.base.paging import Paged
from cuelight.runtime.events.delivery import dead_letters, destinations
from cuelight.runtime.events.delivery.controls import ReplayedLetters, Retry, Rotation, RotationForm
from cuelight.runtime.events.delivery.dead_letters import ListedDeadLetter
from cuelight.runtime.events.delivery.destinations import SAVED, DeliveryAttempt, SavedDestination

router = Router(prefix="/sites/{site}")
letters = Router(prefix="/sites/{site}/dead-letters", tags=["dead letters"])


def _add_routes(kind: str) -> None:
    own, noun = Router(tags=[kind]), kind.removesuffix("s")

    @own.get(f"/{kind}", name=f"list_{kind}", response_model=cast(Any, Paged)[SAVED[kind]])
    async def _list(
        ctx: Viewer, page: Paging, q: Search = None, ids: Ids = ()
    ) -> Paged[SavedDestination]:
        return await ctx.runtime.read(destinations.page, ctx.caller, ctx.site, kind, page, q, ids)

    add_routes(
        own,
        kind,
        DESTINATIONS[kind],
        SAVED[kind],
        lambda who: partial(destinations.one, kind, who),
        has_state=kind != "templates",
    )
    if kind != "templates":

        @own.get(f"/{kind}/{{id}}/attempts", name=f"list_{noun}_attempts")
        async def _attempts(
            ctx: Viewer, id: PathId, page: Paging, period: During
        ) -> Paged[DeliveryAttempt]:
            return await ctx.runtime.read(destinations.attempts, ctx.site, kind, id, page, period)

    router.include_router(own)


for _kind in DESTINATIONS:
    _add_routes(_kind)


def _as_read(ctx: RequestContext, id: str, etags: GivenETags) -> Precondition[SavedDestination]:
    return Precondition(
        lambda db: destinations.one("webhooks", ctx.caller, db, ctx.site, id), etags
    )


@router.post("/webhooks/{id}/ping", tags=["webhooks"])
async def ping_webhook(ctx: Editor, id: PathId, etags: ETags) -> DeliveryAttempt:
    """Posts a signed `webhook.ping.v1`, once, and answers with the attempt."""
    return await ctx.operations.deliveries.ping(ctx.caller, ctx.site, id, _as_read(ctx, id, etags))


@router.post("/webhooks/{id}/retry", tags=["webhooks"])
async def retry_webhook(ctx: Editor, id: PathId, etags: ETags) -> Retry:
    """What waits for a later attempt is tried now. If that fails, its retries stay."""
    return await ctx.operations.deliveries.retry(ctx.caller, ctx.site, id, _as_read(ctx, id, etags))


@router.post(
    "/webhooks/{id}/rotate", tags=["webhooks"], openapi_extra=takes(RotationForm, required=False)
)
async def rotate_webhook_secret(
    ctx: Editor, id: PathId, request: Request, etags: ETags
) -> Rotation:
    """The reply holds the new `secret`, which is never shown again."""
    form, check = await read_form(request, RotationForm), _as_read(ctx, id, etags)
    return await ctx.operations.deliveries.rotate(ctx.caller, ctx.site, id, form, check)


async def _lane(webhook: IdFilter = None, channel: IdFilter = None) -> str | None:
    if webhook and channel:
        raise invalid(Wrong.webhook_or_channel(), "channel")
    return dead_letters.lane_for(webhook, channel)


_Lane = Annotated[str | None, Depends(_lane)]


@letters.get("")
async def list_dead_letters(
    ctx: Viewer, page: Paging, period: During, lane: _Lane
) -> Paged[ListedDeadLetter]:
    return await ctx.runtime.read(dead_letters.page, ctx.caller, ctx.site, page, lane, period)


@letters.post("/replay")
async def replay_dead_letters(ctx: Editor, lane: _Lane) -> ReplayedLetters:
    """The oldest 1,000 that can be sent. `more` says whether there are others."""
    return await ctx.operations.deliveries.replay(ctx.caller, ctx.site, None, lane)


@letters.post("/{id}/replay")
async def replay_dead_letter(
    ctx: Editor, id: Annotated[int, Path(ge=0, lt=2**62)]
) -> ReplayedLetters:
    """It goes again under its old id, with all of its retries."""
    return await ctx.operations.deliveries.replay(ctx.caller, ctx.site, id, None)
