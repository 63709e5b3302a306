"""An `at` whose time an expression gives.

Its watch remembers that time, so it is a schedule like any other until the time changes. It also
remembers the day for which it last fired, which is what keeps a time that moves to once a day.
"""

from datetime import date, datetime, timedelta

from cuelight.engine.model.faults import FaultError
from cuelight.engine.model.instants import NEVER, Instant
from cuelight.engine.model.limits import SHORTEST_INTERVAL
from cuelight.engine.model.scalars import show
from cuelight.engine.model.times import TimeOfDay, read_time_or_date, show_time
from cuelight.engine.rules.scope import Scope
from cuelight.engine.schedule import occurrences
from cuelight.engine.schedule.calendars import Calendar
from cuelight.engine.schedule.occurrences import Daily, Held, Once, Schedule
from cuelight.engine.site.scenes.versions import Watch
from cuelight.engine.wording.phrases import Phrase
from cuelight.engine.wording.runs import Why


def time_in(watch: Watch, scope: Scope) -> str | None:
    """What its expression gives now, in one spelling. None if that is unknown, or no time."""
    if not isinstance(value := watch.rule.formulas()[0].result(scope), str):
        return None
    try:
        time = read_time_or_date(value)
    except FaultError:
        return None
    lacks_sun = isinstance(time, TimeOfDay) and time.event and not scope.clock.calendar.sun
    return None if lacks_sun else show_time(time)


def schedule_of(watch: Watch) -> Schedule | None:
    """That of any trigger, as it stands."""
    schedule, held = watch.schedule, watch.memory.held
    if not isinstance(schedule, Held):
        return schedule
    if held is None or held.time is None:
        return None
    time = read_time_or_date(held.time)
    if isinstance(time, datetime):
        return Once(time + timedelta(milliseconds=schedule.offset))
    moved = TimeOfDay(time.offset + schedule.offset, time.event)
    return Daily(moved, schedule.days, schedule.dates)


def due_after(watch: Watch, calendar: Calendar, after: Instant) -> Instant:
    kept, held = watch.schedule, watch.memory.held
    assert isinstance(kept, Held)
    assert held
    match schedule_of(watch):
        case Once(moment):
            due_at = calendar.instant(moment)
            # A scene may set its own next date, and the guard holds back no schedule.
            is_ahead = due_at > after and due_at >= held.fired_at + SHORTEST_INTERVAL
            day = calendar.local(due_at - kept.offset).date()
            return due_at if is_ahead and calendar.allows(day, kept.days, kept.dates) else NEVER
        case Daily() as daily:
            done_at = held.fired_on and calendar.time_on(
                date.fromisoformat(held.fired_on), daily.time
            )
            return occurrences.following(daily, calendar, max(after, done_at or after))
    return NEVER


def why_not_due(watch: Watch, scope: Scope) -> Phrase:
    """For one that has no timer."""
    value, text = watch.rule.formulas()[0].result(scope), watch.rule.source.describe()
    if value is None:
        return Why.time_unknown(trigger=text)
    why = Why.time_not_ahead if time_in(watch, scope) else Why.time_unreadable
    return why(value=show(value), trigger=text)
