"""Telling sites that the server has started, without loading any.

Each site with a `start` trigger gets a timer that is due. Like any other, it loads its site, waits
for the backlog, and fires once, whichever worker has the site by then.
"""

from collections.abc import Callable

from sqlalchemy import exists
from sqlmodel import Session, col, select

from cuelight.engine.model.health import SERVER_START
from cuelight.engine.model.instants import Instant
from cuelight.engine.site import START_TIMER
from cuelight.runtime.store import statements
from cuelight.runtime.store.tables import RelianceRow, SiteRow, TimerRow

_PUT_TIMER = statements.upsert(TimerRow, "due_at", "number")


def set_start_timers(
    session: Session, now: Instant, was_down: Callable[[str], bool] = lambda _: True
) -> None:
    """No site that `was_down` may be in memory."""
    listens = exists().where(
        col(RelianceRow.site_id) == SiteRow.id, col(RelianceRow.subject) == SERVER_START
    )
    site_ids = sorted(filter(was_down, session.exec(select(SiteRow.id).where(listens))))
    if rows := [(site_id, START_TIMER, now, 0) for site_id in site_ids]:
        statements.execute(session.connection(), {_PUT_TIMER: rows})
