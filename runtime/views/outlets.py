"""Webhooks, channels and templates, without their secrets; and the log of attempts."""

from msgspec.json import decode
from sqlmodel import Session, select

from cuelight.runtime.callers import Caller, Reply
from cuelight.runtime.errors import NotFoundError
from cuelight.runtime.events.endpoints import State, lane_of
from cuelight.runtime.store.deliveries import count_waiting
from cuelight.runtime.store.tables import AttemptRow, OutletRow
from cuelight.runtime.views.pages import Page, mentions
from cuelight.runtime.views.visibility import outlet_for


def one(kind: str, caller: Caller, session: Session, site_id: str, name: str) -> Reply:
    return _show(session, caller, _row(session, site_id, kind, name))


def _row(session: Session, site_id: str, kind: str, name: str) -> OutletRow:
    row = session.exec(select(OutletRow).filter_by(site_id=site_id, kind=kind, id=name)).first()
    if row is None:
        raise NotFoundError(kind.removesuffix("s"), name)
    return row


def page(
    session: Session, caller: Caller, site_id: str, kind: str, page: Page, q: str | None
) -> Reply:
    query = (
        select(OutletRow).filter_by(site_id=site_id, kind=kind).where(mentions(OutletRow.search, q))
    )
    return page.of(
        session,
        query,
        OutletRow.position,
        lambda rows: [_show(session, caller, row) for row in rows],
    )


def attempts(session: Session, site_id: str, kind: str, name: str, page: Page) -> Reply:
    _row(session, site_id, kind, name)
    query = select(AttemptRow).filter_by(site_id=site_id, lane=lane_of((kind, name)))
    return page.of(
        session,
        query,
        AttemptRow.id,
        lambda rows: [decode(row.body) for row in rows],
        newest_first=True,
    )


def _show(session: Session, caller: Caller, row: OutletRow) -> Reply:
    shown, state = decode(row.definition, type=Reply), decode(row.state, type=State)
    if row.kind == "templates":
        return shown
    shown["waiting"] = count_waiting(session, row.site_id, lane_of((row.kind, row.id)))
    if row.kind == "channels":
        return shown | {"has_url": state.secret is not None}
    status = {
        "status": "disabled" if state.disabled_reason else "active",
        "disabled_reason": state.disabled_reason,
    }
    return {"id": row.id, "events": [], "scenes": []} | outlet_for(caller, shown) | status
