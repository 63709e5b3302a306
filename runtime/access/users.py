"""Users. Each is one person, whatever keys and sites they have."""

from typing import Annotated, TypedDict

from pydantic import AfterValidator
from sqlmodel import Session, select

from cuelight.engine.model.base import Model
from cuelight.engine.model.faults import FaultError, quote
from cuelight.engine.model.instants import Instant, show_instant
from cuelight.engine.model.scalars import Text
from cuelight.engine.model.shown import Moment
from cuelight.engine.wording.faults import Wrong
from cuelight.runtime.access import keys, members, names
from cuelight.runtime.access.callers import SYSTEM_USER, AuditEntry, Caller
from cuelight.runtime.access.members import ShownGrant
from cuelight.runtime.access.policy.grants import is_current
from cuelight.runtime.access.policy.rights import Role
from cuelight.runtime.base.errors import ConflictError, must_exist
from cuelight.runtime.base.paging import Page, Paged
from cuelight.runtime.store.tables import KeyRow, MemberRow, UserRow

# OpenID Connect's limit for a `sub`.
LONGEST_EXTERNAL_ID = 255


def _short(text: str) -> str:
    if not 0 < len(text) <= LONGEST_EXTERNAL_ID:
        raise FaultError(Wrong.external_id_length(limit=LONGEST_EXTERNAL_ID))
    return text


ExternalId = Annotated[Text, AfterValidator(_short)]


class UserForm(Model):
    reply_keys = frozenset({"id", "created_at"})

    name: Text
    email: Text | None = None
    # The `sub` of their tokens.
    external_id: ExternalId | None = None


class User(TypedDict):
    id: int
    name: str
    email: str | None
    created_at: Moment
    external_id: str | None


class Me(TypedDict):
    user: User
    key_id: str | None
    role: Role
    sites: list[str]
    devices: list[str]
    for_company: bool
    grants: list[ShownGrant]
    expired_grants: list[ShownGrant]


def show(row: UserRow) -> User:
    return {
        "id": row.id or 0,
        "name": row.name,
        "email": row.email,
        "created_at": show_instant(row.created_at),
        "external_id": row.external_id,
    }


def one(session: Session, user_id: int) -> User:
    return show(_row(session, user_id))


def page(session: Session, page: Page, external_id: str | None, q: str | None) -> Paged[User]:
    query = select(UserRow)
    query = query.where(names.has(q, UserRow.name, UserRow.email)) if q else query
    query = query if external_id is None else query.filter_by(external_id=external_id)
    return page.of(session, query, UserRow.id, show)


def me(session: Session, caller: Caller, now: Instant) -> Me:
    nobody = UserRow(id=SYSTEM_USER, name="system", created_at=caller.key_created_at)
    grants, expired = (
        members.grants_of(session, caller.user_id, state) if caller.needs_grant else []
        for state in (is_current(now), ~is_current(now))
    )
    return {
        "user": show(session.get(UserRow, caller.user_id) or nobody),
        "key_id": caller.key_id,
        "role": caller.role,
        "sites": sorted(caller.sites) or [each["site_id"] for each in grants],
        "devices": sorted(caller.devices),
        "for_company": caller.for_company,
        "grants": grants,
        "expired_grants": expired,
    }


def create(session: Session, caller: Caller, now: Instant, form: UserForm) -> User:
    reply = show(add(session, caller, now, form))
    caller.keep_only_reply(session, now, reply)
    return reply


def add(session: Session, caller: Caller, now: Instant, form: UserForm) -> UserRow:
    _require_unused(session, form.external_id, None)
    row = UserRow(**form.model_dump(), created_at=now)
    session.add(row)
    session.flush()
    caller.audit(session, now, [AuditEntry("user.create", str(row.id), None, show(row))])
    return row


def replace(session: Session, caller: Caller, now: Instant, user_id: int, form: UserForm) -> User:
    row = _row(session, user_id)
    _require_unused(session, form.external_id, user_id)
    before = show(row)
    row.sqlmodel_update(form.model_dump())
    caller.audit(session, now, [AuditEntry("user.update", str(user_id), before, show(row))])
    return show(row)


def delete(session: Session, caller: Caller, now: Instant, user_id: int) -> None:
    row = _row(session, user_id)
    for key in session.exec(select(KeyRow).filter_by(user_id=user_id)).all():
        keys.revoke(session, caller, key, now)
    keys.require_an_admin(session, caller, now)
    for member in session.exec(select(MemberRow).filter_by(user_id=user_id)).all():
        members.drop(session, caller, now, member)
    caller.audit(session, now, [AuditEntry("user.delete", str(user_id), show(row))])
    session.delete(row)


def _row(session: Session, user_id: int) -> UserRow:
    return must_exist(session.get(UserRow, user_id), "user", user_id)


def _require_unused(session: Session, external_id: str | None, user_id: int | None) -> None:
    query = select(UserRow.id).filter_by(external_id=external_id)
    if external_id is not None and (other := session.scalar(query)) not in (None, user_id):
        message = f"User {other} has the `external_id` {quote(external_id)}."
        raise ConflictError("exists", message, user_id=other)
