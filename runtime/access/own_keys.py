"""The keys that members keep for themselves, such as one for each phone.

Such a key has only its user's grants, so another one reaches no further than the first.
"""

from sqlmodel import Session, func, select
from sqlmodel.sql.expression import SelectOfScalar

from cuelight.engine.model.base import Model
from cuelight.engine.model.instants import NEVER, Instant, show_instant
from cuelight.engine.model.limits import MAX_OWN_KEYS
from cuelight.engine.model.scalars import Text
from cuelight.runtime.access import keys
from cuelight.runtime.access.callers import Caller
from cuelight.runtime.access.keys import ApiKey, KeyForm, NewKey
from cuelight.runtime.base.errors import (
    ConflictError,
    ForbiddenError,
    UnauthorizedError,
    must_exist,
)
from cuelight.runtime.base.paging import Page, Paged
from cuelight.runtime.store.tables import KeyRow


class OwnKeyForm(Model):
    name: Text


def _working(caller: Caller, now: Instant) -> SelectOfScalar[KeyRow]:
    if caller.role != "member":
        raise ForbiddenError("Only members keep their own keys. An admin has them all in /keys.")
    return select(KeyRow).filter_by(user_id=caller.user_id, role="member").where(keys.works_at(now))


def page(session: Session, caller: Caller, now: Instant, page: Page) -> Paged[ApiKey]:
    return page.of(session, _working(caller, now), KeyRow.id, keys.show)


def create(session: Session, caller: Caller, now: Instant, form: OwnKeyForm) -> NewKey:
    """It ends when the caller's key does."""
    count = select(func.count()).select_from(_working(caller, now).subquery())
    # A key would go on working after the identity provider has shut its user out.
    if caller.key_id is None:
        raise ForbiddenError("A token cannot make a key. Sign in with your provider there too.")
    # It may have been revoked since the request came in, and would then leave an heir.
    if session.get_one(KeyRow, caller.key_id).revoked_at is not None:
        raise UnauthorizedError(keys.REVOKED)
    if session.exec(count).one() >= MAX_OWN_KEYS:
        raise ConflictError("too_many", f"You have {MAX_OWN_KEYS} keys. Revoke one first.")
    end = None if caller.expires_at == NEVER else show_instant(caller.expires_at)
    key = KeyForm.model_validate({"name": form.name, "user_id": caller.user_id, "expires_at": end})
    return keys.create_key(session, caller, now, key)


def revoke(session: Session, caller: Caller, now: Instant, key_id: str) -> None:
    must_exist(session.scalar(_working(caller, now).filter_by(id=key_id)), "key", key_id)
    keys.revoke_key(session, caller, now, key_id)
