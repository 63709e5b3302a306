"""A site's members, each a user with a grant."""

from collections.abc import Iterator, Set
from typing import Annotated, Any, Literal, TypedDict, cast

from pydantic import Field
from sqlalchemy import ColumnElement
from sqlmodel import Session, col, func, select

from cuelight.engine.model.base import Many, Model
from cuelight.engine.model.faults import Fault, InvalidError, suggest
from cuelight.engine.model.instants import NEVER, DateTime, Instant, show_instant, to_instant
from cuelight.engine.model.limits import MAX_GRANTED, MAX_MEMBERS
from cuelight.engine.model.scalars import Id
from cuelight.engine.model.shown import Moment
from cuelight.engine.model.sites import Settings
from cuelight.engine.wording.faults import Wrong
from cuelight.runtime.access.callers import AuditEntry, Caller
from cuelight.runtime.access.policy.abilities import Ability, abilities_of
from cuelight.runtime.access.policy.grants import is_current
from cuelight.runtime.access.policy.rights import Role, SiteRole
from cuelight.runtime.base.errors import ConflictError, ForbiddenError, must_exist
from cuelight.runtime.base.paging import Page, Paged
from cuelight.runtime.base.replies import AnyReply, show_time
from cuelight.runtime.store.database import write_alone
from cuelight.runtime.store.tables import (
    DeviceRow,
    InvitationRow,
    MemberRow,
    SceneRow,
    UserRow,
    site_row,
)

_Granted = Annotated[Many[Id], Field(max_length=MAX_GRANTED)] | None
_LISTS = "devices", "tags", "scenes"


class GrantForm(Model):
    """A role in a site. If any list is given, it reaches only what the lists name."""

    reply_keys = frozenset({"site_id", "user_id", "name", "created_at", "expired"})

    role: SiteRole
    devices: _Granted = None
    tags: _Granted = None
    scenes: _Granted = None
    expires_at: DateTime | None = None

    def checked(self, session: Session, caller: Caller, site_id: str) -> dict[str, Any]:
        """The columns of its row. A time without an offset is the site's."""
        if faults := list(self._faults(session, site_id)):
            raise InvalidError(faults)
        zone = Settings.model_validate_json(site_row(session, site_id).definition).zone
        expires_at = to_instant(self.expires_at, zone) if self.expires_at else None
        if not caller.for_company and (expires_at or NEVER) > caller.role_ends_at:
            end = show_instant(caller.role_ends_at)
            raise ForbiddenError(f"Your own access ends at {end}, and you cannot give any longer.")
        lists = {key: getattr(self, key) for key in _LISTS}
        distinct = {
            key: ids if ids is None else [*dict.fromkeys(ids)] for key, ids in lists.items()
        }
        return {"role": self.role, "expires_at": expires_at} | distinct

    def _faults(self, session: Session, site_id: str) -> Iterator[Fault]:
        for key in _LISTS if self.role == "owner" else ():
            if getattr(self, key) is not None:
                yield Fault((key,), Wrong.owner_cannot_be_narrowed())
        devices = select(DeviceRow.id).filter_by(site_id=site_id)
        scenes = select(SceneRow.id).filter_by(site_id=site_id, source="api")
        for key, query in (("devices", devices), ("scenes", scenes)):
            known = set(session.exec(query)) if (ids := getattr(self, key)) else set()
            for index, name in enumerate(ids or ()):
                if name not in known:
                    wrong = Wrong.no_device if key == "devices" else Wrong.no_scene
                    yield Fault((key, index), wrong(name=name, hint=suggest(name, known)))
                    break


class ShownGrant(TypedDict):
    site_id: str
    role: SiteRole
    devices: list[str] | None
    tags: list[str] | None
    scenes: list[str] | None
    expires_at: Moment | None


class ShownMember(ShownGrant):
    user_id: int
    name: str | None
    created_at: Moment
    expired: bool


class SiteAccess(TypedDict):
    """A key with a role of its own has no `grant`."""

    role: Role
    grant: ShownGrant | None
    may: list[Ability]


def show_grant(row: MemberRow | InvitationRow) -> ShownGrant:
    return {
        "site_id": row.site_id,
        "role": cast(SiteRole, row.role),
        "devices": row.devices,
        "tags": row.tags,
        "scenes": row.scenes,
        "expires_at": show_time(row.expires_at),
    }


def show(session: Session, caller: Caller, now: Instant, row: MemberRow) -> ShownMember:
    is_known = row.is_introduced or caller.for_company or caller.user_id == row.user_id
    return {
        **show_grant(row),
        "user_id": row.user_id,
        "name": session.get_one(UserRow, row.user_id).name if is_known else None,
        "created_at": show_instant(row.created_at),
        "expired": row.expires_at is not None and row.expires_at <= now,
    }


def one(session: Session, caller: Caller, now: Instant, site_id: str, user_id: int) -> ShownMember:
    return show(session, caller, now, _row(session, site_id, user_id))


def page(
    session: Session, caller: Caller, now: Instant, site_id: str, page: Page
) -> Paged[ShownMember]:
    query = select(MemberRow).filter_by(site_id=site_id)
    return page.of(session, query, MemberRow.user_id, lambda row: show(session, caller, now, row))


def access_of(session: Session, caller: Caller, site_id: str) -> SiteAccess:
    grant = show_grant(_row(session, site_id, caller.user_id)) if caller.is_member else None
    return {"role": caller.role, "grant": grant, "may": abilities_of(caller)}


def grants_of(session: Session, user_id: int, state: ColumnElement[bool]) -> list[ShownGrant]:
    query = select(MemberRow).filter_by(user_id=user_id).where(state)
    return [show_grant(row) for row in session.exec(query.order_by(MemberRow.site_id))]


def put(
    session: Session, caller: Caller, now: Instant, site_id: str, user_id: int, form: GrantForm
) -> ShownMember:
    must_exist(session.get(UserRow, user_id), "user", user_id)
    row = MemberRow(
        site_id=site_id,
        user_id=user_id,
        created_at=now,
        is_introduced=caller.for_company,
        **form.checked(session, caller, site_id),
    )
    if not caller.may("manage_people") and _count(session, site_id):
        old = session.get(MemberRow, (site_id, user_id))
        if old is None or show_grant(old) != show_grant(row):
            raise ForbiddenError("This site has members, so its owners decide who joins it.")
    return show(session, caller, now, admit(session, caller, now, row))


def admit(session: Session, caller: Caller, now: Instant, new: MemberRow) -> MemberRow:
    site_id = new.site_id
    if old := session.get(MemberRow, (site_id, new.user_id)):
        new.created_at = old.created_at
        new.is_introduced |= old.is_introduced
        if new.role != "owner" or (new.expires_at or NEVER) < (old.expires_at or NEVER):
            _end_ownership(session, caller, now, old)
    elif _count(session, site_id) >= MAX_MEMBERS:
        raise ConflictError("too_many", f"A site has at most {MAX_MEMBERS:,} members.")
    if old is None or show_grant(new) != show_grant(old):
        states = _audited(session, old) if old else None, _audited(session, new)
        action = "member.update" if old else "member.create"
        audit(session, caller, now, site_id, AuditEntry(action, str(new.user_id), *states))
    return session.merge(new)


def remove(session: Session, caller: Caller, now: Instant, site_id: str, user_id: int) -> None:
    drop(session, caller, now, _row(session, site_id, user_id))


def drop(session: Session, caller: Caller, now: Instant, row: MemberRow) -> None:
    _end_ownership(session, caller, now, row)
    entry = AuditEntry("member.delete", str(row.user_id), _audited(session, row))
    audit(session, caller, now, row.site_id, entry)
    session.delete(row)
    # Or its provisioner could name another first member.
    site_row(session, row.site_id).created_by = None


def _audited(session: Session, row: MemberRow) -> AnyReply:
    """The site's people read its trail, so it has only a name that they have been told."""
    name = session.get_one(UserRow, row.user_id).name if row.is_introduced else None
    return {**show_grant(row), "name": name}


def _end_ownership(session: Session, caller: Caller, now: Instant, row: MemberRow) -> None:
    """An owner's open invitations would be a way back in."""
    if row.role != "owner":
        return
    others = MemberRow.role == "owner", MemberRow.user_id != row.user_id, is_current(now)
    is_over = (row.expires_at or NEVER) <= now
    if not (caller.for_company or is_over or _count(session, row.site_id, *others)):
        raise ConflictError("last_owner", "This would leave no owner. Make another first.")
    theirs = col(InvitationRow.site_id) == row.site_id, col(InvitationRow.user_id) == row.user_id
    withdraw_invitations(session, caller, now, *theirs)


def withdraw_invitations(
    session: Session, caller: Caller, now: Instant, *where: ColumnElement[bool]
) -> int:
    rows = session.exec(select(InvitationRow).where(*where)).all()
    for row in rows:
        entry = AuditEntry("invitation.delete", row.id, show_grant(row))
        audit(session, caller, now, row.site_id, entry)
        session.delete(row)
    return len(rows)


def forget(
    session: Session, site_id: str, key: Literal["devices", "scenes"], ids: Set[str]
) -> None:
    """Takes what is deleted from every grant, since its id can be used again."""
    write_alone(session.connection(), is_batch=True)
    for table in (MemberRow, InvitationRow):
        for row in session.exec(select(table).filter_by(site_id=site_id)).all():
            if not ids.isdisjoint(granted := getattr(row, key) or ()):
                setattr(row, key, [name for name in granted if name not in ids])


def audit(session: Session, caller: Caller, now: Instant, site_id: str, entry: AuditEntry) -> None:
    caller.audit(session, now, [entry], site_id, site_row(session, site_id).token)


def _row(session: Session, site_id: str, user_id: int) -> MemberRow:
    return must_exist(session.get(MemberRow, (site_id, user_id)), "member", user_id)


def _count(session: Session, site_id: str, *where: Any) -> int:
    return session.exec(select(func.count()).where(MemberRow.site_id == site_id, *where)).one()
