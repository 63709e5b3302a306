"""Gateways as their owners see them, and as the public does."""

from typing import Annotated, NotRequired, TypedDict

from msgspec import Meta, structs
from msgspec.json import decode
from sqlmodel import Session, col, select

from cuelight.engine.model.instants import Instant, show_instant
from cuelight.engine.model.shown import Free, Moment
from cuelight.runtime.access import names
from cuelight.runtime.access.callers import Caller
from cuelight.runtime.access.policy.visibility import in_reach_of_key
from cuelight.runtime.base.errors import NotFoundError
from cuelight.runtime.base.paging import Page, Paged
from cuelight.runtime.base.replies import show_time
from cuelight.runtime.gateways.heartbeats import Heartbeat, Language, status_of
from cuelight.runtime.store.tables import GatewayRow


class ShownGateway(TypedDict):
    id: str
    name: str | None
    site: str | None
    site_name: str | None
    approved: bool
    created_at: Moment
    status: str
    last_heard_at: Moment | None
    heartbeat: Annotated[Free, Meta(title="Heartbeat")] | None


class NewGateway(ShownGateway):
    """A repeat under the same Idempotency-Key lacks the `key`."""

    key: NotRequired[str]


class PublicGateway(TypedDict):
    id: str
    name: str | None
    status: str
    last_heard_at: Moment | None
    round: int | None
    total_rounds: int | None
    active_workers: int | None
    version: str | None
    message: str | None


def heartbeat_of(row: GatewayRow) -> Heartbeat | None:
    return decode(row.heartbeat, type=Heartbeat) if row.heartbeat else None


def row_of(session: Session, caller: Caller, gateway_id: str) -> GatewayRow:
    row = session.get(GatewayRow, gateway_id)
    if row is None or not caller.sees(row.site or ""):
        raise NotFoundError("gateway", gateway_id)
    return row


def show(session: Session, row: GatewayRow, now: Instant) -> ShownGateway:
    beat = heartbeat_of(row)
    return {
        "id": row.id,
        "name": row.name,
        "site": row.site,
        "site_name": row.site and names.of_site(session, row.site),
        "approved": row.is_approved,
        "created_at": show_instant(row.created_at),
        "status": status_of(beat, row.heard_at, now)[0],
        "last_heard_at": show_time(row.heard_at),
        "heartbeat": structs.asdict(beat) if beat else None,
    }


def one(session: Session, caller: Caller, gateway_id: str, now: Instant) -> ShownGateway:
    return show(session, row_of(session, caller, gateway_id), now)


def page(session: Session, caller: Caller, page: Page, now: Instant) -> Paged[ShownGateway]:
    query = select(GatewayRow).where(in_reach_of_key(caller, GatewayRow.site))
    return page.of(session, query, GatewayRow.id, lambda row: show(session, row, now))


def _listed(row: GatewayRow, language: Language, now: Instant) -> PublicGateway:
    status = status_of(heartbeat_of(row), row.heard_at, now)[0]
    beat = heartbeat_of(row) or Heartbeat("stopped")
    return {
        "id": row.id,
        "name": row.name,
        "status": language.translate(status),
        "last_heard_at": show_time(row.heard_at),
        "round": beat.round,
        "total_rounds": beat.total_rounds,
        "active_workers": beat.active_workers,
        "version": beat.version,
        "message": beat.message,
    }


def directory(
    session: Session, page: Page, language: Language, now: Instant
) -> Paged[PublicGateway]:
    query = select(GatewayRow).where(col(GatewayRow.is_approved))
    return page.of(session, query, GatewayRow.id, lambda r: _listed(r, language, now))


def entry(session: Session, gateway_id: str, language: Language, now: Instant) -> PublicGateway:
    row = session.get(GatewayRow, gateway_id)
    if row is None or not row.is_approved:
        raise NotFoundError("gateway", gateway_id)
    return _listed(row, language, now)


def site_of(session: Session, gateway_id: str) -> str:
    """Empty if the gateway has no site, or does not exist."""
    return session.exec(select(GatewayRow.site).where(GatewayRow.id == gateway_id)).first() or ""
