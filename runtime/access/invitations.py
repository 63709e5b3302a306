"""Invitations: a grant for whoever first brings its token."""

import secrets
from dataclasses import replace
from typing import Annotated, cast

from pydantic import AfterValidator
from sqlmodel import Session, col, func, select

from cuelight.engine.model.base import Model
from cuelight.engine.model.durations import DAY, Millis, Span
from cuelight.engine.model.faults import FaultError, invalid
from cuelight.engine.model.instants import NEVER, Instant, show_instant
from cuelight.engine.model.limits import MAX_INVITATION_DAYS, MAX_INVITATIONS
from cuelight.engine.model.scalars import Text
from cuelight.engine.model.shown import Moment
from cuelight.engine.wording.faults import Wrong
from cuelight.runtime.access import keys, members, names, users
from cuelight.runtime.access.callers import AuditEntry, Caller, RepeatedRequestError
from cuelight.runtime.access.members import GrantForm, ShownGrant, ShownMember, show_grant
from cuelight.runtime.access.policy.grants import in_site
from cuelight.runtime.access.tokens import Identity, bearer_of
from cuelight.runtime.base.errors import ConflictError, ForbiddenError, GoneError, NotFoundError
from cuelight.runtime.base.paging import Page, Paged
from cuelight.runtime.store.tables import InvitationRow, MemberRow

_NO_NAME = "guest"


def _not_too_long(life: Millis) -> Millis:
    if life > MAX_INVITATION_DAYS * DAY:
        raise FaultError(Wrong.invitation_too_long(limit=MAX_INVITATION_DAYS))
    return life


class InvitationForm(GrantForm):
    # Whom it is for, as a note to the site's owners.
    name: Text | None = None
    # For how long it can be accepted. `expires_at` ends the grant that it gives.
    valid_for: Annotated[Span, AfterValidator(_not_too_long)] = 7 * DAY


class TokenForm(Model):
    token: Text


class AcceptanceForm(TokenForm):
    # For someone who is no user yet.
    name: Text | None = None


class Invitation(ShownGrant):
    id: str
    name: str | None
    created_at: Moment
    valid_until: Moment


class NewInvitation(Invitation, total=False):
    """A repeat under the same Idempotency-Key lacks the `token` and the `url`."""

    token: str
    url: str


class InvitationOffer(ShownGrant):
    """What an invitation gives, for the one who holds its token."""

    site_name: str
    valid_until: Moment


class NewMember(ShownMember):
    """It has a `key` if the invitation has made a user."""

    key: str | None


def show(row: InvitationRow) -> Invitation:
    return {
        **show_grant(row),
        "id": row.id,
        "name": row.name,
        "created_at": show_instant(row.created_at),
        "valid_until": show_instant(row.valid_until),
    }


def page(session: Session, now: Instant, site_id: str, page: Page) -> Paged[Invitation]:
    query = select(InvitationRow).filter_by(site_id=site_id).where(InvitationRow.valid_until > now)
    return page.of(session, query, InvitationRow.id, show)


def create(
    session: Session, caller: Caller, now: Instant, site_id: str, form: InvitationForm
) -> NewInvitation:
    """Its reply is the only one that shows the token."""
    grant, token = form.checked(session, caller, site_id), secrets.token_urlsafe(32)
    if (ends_at := grant["expires_at"] or NEVER) <= now:
        raise invalid(Wrong.expiry_in_past(), "expires_at")
    is_open = InvitationRow.site_id == site_id, InvitationRow.valid_until > now
    if session.exec(select(func.count()).where(*is_open)).one() >= MAX_INVITATIONS:
        raise ConflictError("too_many", f"A site has at most {MAX_INVITATIONS:,} open invitations.")
    row = InvitationRow(
        id=secrets.token_hex(6),
        site_id=site_id,
        digest=keys.digest_of(token),
        name=form.name,
        created_at=now,
        valid_until=min(now + form.valid_for, ends_at),
        user_id=caller.user_id,
        key_id=caller.key_id,
        **grant,
    )
    session.add(row)
    entry = AuditEntry("invitation.create", row.id, None, show_grant(row))
    members.audit(session, caller, now, site_id, entry)
    caller.keep_only_reply(session, now, show(row))
    return cast(NewInvitation, show(row)) | {"token": token}


def withdraw(session: Session, caller: Caller, now: Instant, site_id: str, name: str) -> None:
    is_it = col(InvitationRow.site_id) == site_id, col(InvitationRow.id) == name
    if not members.withdraw_invitations(session, caller, now, *is_it):
        raise NotFoundError("invitation", name)


def preview(session: Session, now: Instant, form: TokenForm) -> InvitationOffer:
    row = _open(session, now, form)
    return {
        **show_grant(row),
        "site_name": names.of_site(session, row.site_id) or row.site_id,
        "valid_until": show_instant(row.valid_until),
    }


def accept(session: Session, caller: Caller, now: Instant, form: AcceptanceForm) -> NewMember:
    """For a user."""
    if not caller.needs_grant:
        raise ForbiddenError("An admin needs no invitation, so it is still unused.")
    if (earlier := caller.earlier_reply(session, now)) is not None:
        raise RepeatedRequestError(earlier)
    row = _open(session, now, form)
    if in_site(session, caller, row.site_id, now).sees(row.site_id):
        raise ConflictError("already_member", "You are a member already, so it is still unused.")
    reply: NewMember = {**_join(session, caller, now, row), "key": None}
    caller.keep_reply(session, now, reply, reply["site_id"])
    return reply


def accept_as_newcomer(
    session: Session, caller: Caller, now: Instant, form: AcceptanceForm
) -> NewMember:
    """Makes a user, with a key that only this reply shows."""
    row = _open(session, now, form)
    user = users.add(session, caller, now, users.UserForm(name=form.name or row.name or _NO_NAME))
    caller = replace(caller, user_id=user.id or 0, user_name=user.name)
    _, secret = keys.new_key(session, caller, now, keys.KeyForm(name="invited", user_id=user.id))
    return {**_join(session, caller, now, row), "key": secret}


def accept_as_bearer(
    session: Session, caller: Caller, now: Instant, form: AcceptanceForm, identity: Identity
) -> NewMember:
    """Makes the token's user, if there is none yet."""
    if bearer_of(session, identity) is None:
        name = form.name or identity.name or _open(session, now, form).name or _NO_NAME
        users.add(session, caller, now, users.UserForm(name=name, external_id=identity.external_id))
    bearer = bearer_of(session, identity)
    assert bearer is not None
    return accept(session, replace(bearer, idempotency=caller.idempotency), now, form)


def _open(session: Session, now: Instant, form: TokenForm) -> InvitationRow:
    query = select(InvitationRow).filter_by(digest=keys.digest_of(form.token.strip()))
    if (row := session.scalar(query.where(InvitationRow.valid_until > now))) is None:
        raise GoneError("This invitation is unknown, used or expired. Ask for a new one.")
    return row


def _join(session: Session, caller: Caller, now: Instant, row: InvitationRow) -> ShownMember:
    grant = row.model_dump(include={"site_id", "role", "devices", "tags", "scenes", "expires_at"})
    member = MemberRow(user_id=caller.user_id, created_at=now, is_introduced=True, **grant)
    session.delete(row)
    members.audit(session, caller, now, row.site_id, AuditEntry("invitation.accept", row.id))
    return members.show(session, caller, now, members.admit(session, caller, now, member))
