"""API keys. Each loses the sites and devices that are deleted.

A key names them by id, and an id can be used again by something that the key was not made for.
"""

import json
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterator, Set
from hashlib import sha256
from typing import NotRequired, TypedDict, cast, get_args

from sqlalchemy import Cast, ColumnElement, String, and_, or_, true
from sqlmodel import Session, col, select

from cuelight.engine.model.base import Many, Model
from cuelight.engine.model.faults import Fault, InvalidError
from cuelight.engine.model.instants import DateTime, Instant, show_instant, to_instant
from cuelight.engine.model.scalars import Flag, Id, Text, Whole
from cuelight.engine.model.shown import Moment
from cuelight.engine.wording.faults import Wrong
from cuelight.runtime.access import names
from cuelight.runtime.access.callers import SYSTEM, SYSTEM_USER, AuditEntry, Caller
from cuelight.runtime.access.members import withdraw_invitations
from cuelight.runtime.access.policy.rights import Role, SiteRole
from cuelight.runtime.base.errors import ConflictError, must_exist
from cuelight.runtime.base.paging import Page, Paged
from cuelight.runtime.base.replies import show_time
from cuelight.runtime.store.database import write_alone
from cuelight.runtime.store.tables import GatewayRow, InvitationRow, KeyRow, SiteRow, UserRow

# For more ids than this, reading a site's keys is quicker than searching each for each.
_MOST_SEARCHED = 50
_SITE_ROLES = get_args(SiteRole)
EXPIRED, REVOKED = "This key has expired.", "This key has been revoked."


class KeyForm(Model):
    """A key has a role of its own, or else the grants of its user."""

    name: Text | None = None
    user_id: Whole | None = None
    role: Role = "member"
    sites: Many[Id] = ()
    devices: Many[Id] = ()
    expires_at: DateTime | None = None
    # By default, a key for a site acts for the company unless it is a user's.
    for_company: Flag | None = None

    @property
    def is_for_company(self) -> bool:
        if self.role not in _SITE_ROLES:
            return self.role in ("admin", "provisioner")
        return self.user_id is None if self.for_company is None else self.for_company

    def faults(self, session: Session) -> Iterator[Fault]:
        if self.role == "gateway":
            yield Fault(("role",), Wrong.key_for_gateway())
            return
        if self.role == "member" and self.user_id is None:
            yield Fault(("role",), Wrong.role_or_user())
            return
        if (is_for_sites := self.role in (*_SITE_ROLES, "device")) != bool(self.sites):
            wrong = Wrong.key_needs_sites if is_for_sites else Wrong.key_takes_no_sites
            yield Fault(("sites",), wrong(role=self.role))
        for index, site_id in enumerate(self.sites):
            if session.get(SiteRow, site_id) is None:
                yield Fault(("sites", index), Wrong.no_site(name=site_id))
        if (self.role == "device") != bool(self.devices):
            yield Fault(("devices",), Wrong.devices_need_device_role())
        if self.for_company not in (None, self.is_for_company):
            yield Fault(("for_company",), Wrong.role_decides(role=self.role))
        if self.user_id is not None and session.get(UserRow, self.user_id) is None:
            yield Fault(("user_id",), Wrong.no_user(user_id=self.user_id))


class ApiKey(TypedDict):
    id: str
    user_id: int
    name: str | None
    role: Role
    sites: list[str]
    devices: list[str]
    created_at: Moment
    revoked_at: Moment | None
    deleted_devices: list[str]
    expires_at: Moment | None
    for_company: bool
    made_with: str | None


class NewKey(ApiKey):
    """A repeat under the same Idempotency-Key lacks the `key`."""

    key: NotRequired[str]


class ListedKey(ApiKey):
    """With what its user, its sites and its devices are called."""

    expired: bool
    user_name: str | None
    site_names: list[str]
    device_names: list[str]


def digest_of(secret: str) -> str:
    # A key is long and random, so a slow hash would add nothing.
    return sha256(secret.encode(errors="replace")).hexdigest()


def works_at(now: Instant) -> ColumnElement[bool]:
    """The test of a `KeyRow`."""
    lasts = or_(col(KeyRow.expires_at).is_(None), col(KeyRow.expires_at) > now)
    return and_(col(KeyRow.revoked_at).is_(None), lasts)


def why_refused(session: Session, secret: str) -> str:
    """Only one who holds a key can ask, so they may know what has become of it."""
    if (key := session.scalar(select(KeyRow).filter_by(digest=digest_of(secret)))) is None:
        return "This key is unknown."
    if key.user_id != SYSTEM_USER and session.get(UserRow, key.user_id) is None:
        return "This key's user has been deleted."
    return EXPIRED if key.revoked_at is None else REVOKED


def show(row: KeyRow) -> ApiKey:
    return {
        "id": row.id,
        "user_id": row.user_id,
        "name": row.name,
        "role": cast(Role, row.role),
        "sites": row.sites,
        "devices": row.devices,
        "created_at": show_instant(row.created_at),
        "revoked_at": show_time(row.revoked_at),
        "deleted_devices": row.deleted_devices,
        "expires_at": show_time(row.expires_at),
        "for_company": row.for_company,
        "made_with": row.made_with,
    }


def one(session: Session, key_id: str) -> ApiKey:
    return show(must_exist(session.get(KeyRow, key_id), "key", key_id))


def page(session: Session, page: Page, user_id: int | None = None) -> Paged[ApiKey]:
    query = select(KeyRow) if user_id is None else select(KeyRow).filter_by(user_id=user_id)
    return page.of(session, query, KeyRow.id, show)


def search(
    session: Session,
    now: Instant,
    page: Page,
    user_id: int | None,
    role: Role | None,
    works: bool | None,
    q: str | None,
) -> Paged[ListedKey]:
    exact = {"user_id": user_id, "role": role}
    query = select(KeyRow).filter_by(**{k: v for k, v in exact.items() if v is not None})
    if works is not None:
        query = query.where(works_at(now) if works else ~works_at(now))
    if q:
        holders = select(UserRow.id).where(names.has(q, UserRow.name))
        query = query.where(names.has(q, KeyRow.name, KeyRow.id) | col(KeyRow.user_id).in_(holders))
    return page.of(session, query, KeyRow.id, lambda row: _listed(session, now, row))


def _listed(session: Session, now: Instant, row: KeyRow) -> ListedKey:
    devices: dict[str, str] = {}
    for site_id in row.sites:
        devices |= names.of_parts(session, "device", site_id, row.devices)
    return {
        **show(row),
        "expired": row.expires_at is not None and row.expires_at <= now,
        "user_name": names.of_user(session, row.user_id),
        "site_names": [names.of_site(session, each) or each for each in row.sites],
        "device_names": [devices.get(each, each) for each in row.devices],
    }


def create_key(session: Session, caller: Caller, now: Instant, form: KeyForm) -> NewKey:
    """Its reply is the only one that shows the key itself."""
    if faults := list(form.faults(session)):
        raise InvalidError(faults)
    reply, secret = new_key(session, caller, now, form)
    caller.keep_only_reply(session, now, reply)
    return {**reply, "key": secret}


def new_key(session: Session, caller: Caller, now: Instant, form: KeyForm) -> tuple[ApiKey, str]:
    secret = f"cue_{secrets.token_urlsafe(32)}"
    return add(session, caller, now, form, secrets.token_hex(6), secret), secret


def add(
    session: Session, caller: Caller, now: Instant, form: KeyForm, key_id: str, secret: str
) -> ApiKey:
    row = KeyRow(
        id=key_id,
        digest=digest_of(secret),
        user_id=form.user_id or SYSTEM_USER,
        name=form.name,
        role=form.role,
        sites=list(form.sites),
        devices=list(form.devices),
        created_at=now,
        expires_at=to_instant(form.expires_at) if form.expires_at else None,
        for_company=form.is_for_company,
        made_with=caller.key_id if caller.role == "member" else None,
    )
    session.add(row)
    caller.audit(session, now, [AuditEntry("key.create", key_id, None, show(row))])
    _tell_sites(session, caller, now, row, is_given=True)
    return show(row)


def revoke_key(session: Session, caller: Caller, now: Instant, key_id: str) -> None:
    key = must_exist(session.get(KeyRow, key_id), "key", key_id)
    for each in (key, *_heirs(session, key, spared=caller.key_id)):
        revoke(session, caller, each, now)
    if key.role == "admin":
        require_an_admin(session, caller, now)


def _heirs(session: Session, key: KeyRow, spared: str | None) -> list[KeyRow]:
    """Those made with it, with those, and so on, even by way of a key that is revoked.

    The line ends before the key that is `spared`: a lost phone is shut out from the tablet.
    """
    made = defaultdict[str | None, list[KeyRow]](list)
    for each in session.exec(select(KeyRow).filter_by(user_id=key.user_id, role="member")):
        if each.id != spared:
            made[each.made_with].append(each)
    heirs = made[key.id]
    for each in heirs:
        heirs += made[each.id]
    return heirs


def revoke(session: Session, caller: Caller, key: KeyRow, now: Instant) -> None:
    if key.revoked_at is None:
        before, key.revoked_at = show(key), now
        caller.audit(session, now, [AuditEntry("key.revoke", key.id, before, show(key))])
        _tell_sites(session, caller, now, key, is_given=False)
        withdraw_invitations(session, caller, now, col(InvitationRow.key_id) == key.id)


def _tell_sites(
    session: Session, caller: Caller, now: Instant, key: KeyRow, *, is_given: bool
) -> None:
    """A site's own trail says who can reach it, but not which other sites they can."""
    shown = {name: show(key)[name] for name in ("name", "user_id", "role", "expires_at")}
    given = AuditEntry("access.give", key.id, None, shown)
    entry = given if is_given else AuditEntry("access.revoke", key.id, shown)
    for site_id in key.sites if key.role in _SITE_ROLES else ():
        if site := session.get(SiteRow, site_id):
            caller.audit(session, now, [entry], site.id, site.token)


def has_admin(session: Session, now: Instant) -> bool:
    query = select(KeyRow.id).filter_by(role="admin").where(works_at(now))
    return session.scalar(query.limit(1)) is not None


def require_an_admin(session: Session, caller: Caller, now: Instant) -> None:
    """Over the API, nobody may lock everyone out. The operator's own command may."""
    if caller is not SYSTEM and not has_admin(session, now):
        raise ConflictError("last_admin_key", "This would leave no admin key. Make another first.")


def forget_site(session: Session, site_id: str) -> None:
    for key in session.exec(select(KeyRow).where(may_hold(KeyRow.sites, [site_id]))).all():
        key.sites = [each for each in key.sites if each != site_id]


def forget_devices(session: Session, site_id: str, device_ids: Set[str], now: Instant) -> None:
    """A key that is left with no device is revoked."""
    write_alone(session.connection(), is_batch=True)
    query = select(KeyRow).filter_by(role="device", revoked_at=None)
    query = query.where(may_hold(KeyRow.sites, [site_id]), may_hold(KeyRow.devices, device_ids))
    for key in session.exec(query).all():
        if site_id in key.sites:
            lost = {f"{site_id}/{name}" for name in key.devices if name in device_ids}
            key.deleted_devices = sorted(lost.union(key.deleted_devices))
            if {f"{s}/{name}" for s in key.sites for name in key.devices} <= {*key.deleted_devices}:
                revoke(session, SYSTEM, key, now)


def may_hold(column: list[str], ids: Collection[str]) -> ColumnElement[bool]:
    """It spares reading most keys, and the two databases have no exact test in common."""
    if len(ids) > _MOST_SEARCHED:
        return true()
    text = Cast(col(column), String)
    return or_(*(text.contains(json.dumps(each), autoescape=True) for each in ids))


def delete_gateway(session: Session, caller: Caller, gateway: GatewayRow, now: Instant) -> None:
    revoke(session, caller, session.get_one(KeyRow, gateway.key_id), now)
    caller.audit(session, now, [AuditEntry("gateway.delete", gateway.id)])
    session.delete(gateway)
