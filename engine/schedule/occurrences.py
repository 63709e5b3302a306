"""The instants at which a schedule is due. NEVER stands for no more."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache

from cronsim import CronSim

from cuelight.engine.model.durations import DAY, Millis
from cuelight.engine.model.instants import NEVER, Instant
from cuelight.engine.model.times import Dates, TimeOfDay, has_year
from cuelight.engine.schedule.calendars import Calendar

# Dates fall on the same weekdays again after 28 years.
_DAYS_SEARCHED = 29 * 366
# The sun's offset, or a gap at midnight, can carry a day's occurrence into a later date.
_DAYS_BACK = 2


@dataclass(frozen=True, slots=True)
class Once:
    moment: datetime


@dataclass(frozen=True, slots=True)
class Daily:
    time: TimeOfDay
    days: tuple[str, ...]
    dates: Dates | None


@dataclass(frozen=True, slots=True)
class Interval:
    every: Millis
    count: int | None
    starting: datetime | None


@dataclass(frozen=True, slots=True)
class Crontab:
    line: str


@dataclass(frozen=True, slots=True)
class Held:
    """A schedule but for its time, which an expression gives."""

    days: tuple[str, ...]
    dates: Dates | None
    offset: Millis


Schedule = Once | Daily | Interval | Crontab


def first(schedule: Schedule, calendar: Calendar, saved_at: Instant) -> Instant:
    """A date that is written out may be the instant of the save. Anything else is later."""
    match schedule:
        case Once(moment):
            due_at = calendar.instant(moment)
            return due_at if due_at >= saved_at else NEVER
        case Interval(starting=datetime() as moment):
            start = calendar.instant(moment)
            return start if start >= saved_at else saved_at + (start - saved_at) % schedule.every
    return following(schedule, calendar, saved_at)


def following(schedule: Schedule, calendar: Calendar, due_at: Instant) -> Instant:
    match schedule:
        case Interval(every):
            return due_at + every
        case Crontab(line):
            return _next_match(line, calendar, due_at)
        case Daily(time, days, dates):
            return _next_day(time, days, dates, calendar, due_at)
        case Once():
            return NEVER


def latest(schedule: Schedule, calendar: Calendar, due_at: Instant, now: Instant) -> Instant:
    """The last occurrence by `now`, found by bisection, as years may have been missed."""
    if isinstance(schedule, Interval):
        return now - (now - due_at) % schedule.every
    none_after = now
    while (step := following(schedule, calendar, due_at)) <= now:
        middle = (due_at + none_after) // 2
        leap = following(schedule, calendar, middle)
        due_at, none_after = (leap, none_after) if leap <= now else (step, middle)
    return due_at


def carried_over(
    schedule: Schedule,
    old: Calendar,
    new: Calendar,
    due_at: Instant,
    now: Instant,
    *,
    has_fired: bool,
) -> Instant:
    """The next occurrence after a change of calendar, if it was to be at `due_at` before.

    An occurrence is known by its local date and time. One that the change has put in the past is
    overdue, and one that has fired does not come again, though its hour may.
    """
    after = min(now, _moved(schedule, old, new, due_at) - 1)
    earlier = following(schedule, old, now - _DAYS_BACK * DAY)
    if has_fired and earlier < due_at < NEVER:
        after = max(after, _moved(schedule, old, new, latest(schedule, old, earlier, due_at - 1)))
    return following(schedule, new, after)


def _moved(schedule: Schedule, old: Calendar, new: Calendar, due_at: Instant) -> Instant:
    if due_at == NEVER or follows_elapsed_time(schedule):
        return due_at
    if isinstance(schedule, Daily):
        return new.time_on(day_of(schedule, old, due_at), schedule.time) or due_at
    return new.instant(old.local(due_at).replace(tzinfo=None))


def day_of(schedule: Schedule, calendar: Calendar, due_at: Instant) -> date:
    """The day that an occurrence belongs to, which an offset may have carried it out of."""
    local = calendar.local(due_at).date()
    if not isinstance(schedule, Daily):
        return local
    days = (local + timedelta(offset) for offset in (0, -1, 1))
    return next((day for day in days if calendar.time_on(day, schedule.time) == due_at), local)


def follows_elapsed_time(schedule: Schedule) -> bool:
    """Whether it goes by its intervals, and not by the time of day."""
    return (
        _has_wildcard(schedule.line)
        if isinstance(schedule, Crontab)
        else isinstance(schedule, Interval)
    )


def _has_wildcard(line: str) -> bool:
    minute, hour, *_ = line.split()
    return minute.startswith("*") or hour.startswith("*")


@lru_cache(maxsize=4096)
def _next_day(
    time: TimeOfDay, days: tuple[str, ...], dates: Dates | None, calendar: Calendar, after: Instant
) -> Instant:
    start = calendar.local(after).date() - timedelta(_DAYS_BACK)
    if dates is not None and has_year(dates.first):
        start = max(start, datetime.fromisoformat(dates.first).date())
    for day in (start + timedelta(offset) for offset in range(_DAYS_SEARCHED)):
        if dates is not None and dates.are_over_by(day):
            break
        due_at = calendar.time_on(day, time) if calendar.allows(day, days, dates) else None
        if due_at is not None and due_at > after:
            return due_at
    return NEVER


@lru_cache(maxsize=4096)
def _next_match(line: str, calendar: Calendar, after: Instant) -> Instant:
    """cronsim sees only local times: given a zone, it can answer with the past."""
    start = calendar.local(after).replace(tzinfo=None)
    if not _has_wildcard(line):
        instants = map(calendar.instant, CronSim(line, start))
        return next((due_at for due_at in instants if due_at > after), NEVER)
    # Such a line fires in both passes of a repeated hour, and in no gap.
    earlier, later = calendar.readings(start)
    soonest = NEVER
    for match in CronSim(line, start - timedelta(milliseconds=later - earlier)):
        earlier, later = calendar.readings(match)
        if after < earlier <= later:
            return min(earlier, soonest)
        if earlier < later and after < later:
            soonest = min(later, soonest)
    return soonest
