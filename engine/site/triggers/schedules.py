"""A site's schedules: one timer each, which moves on in the transaction that starts the run.

So an occurrence fires once, whatever crashes. Each is worked out from the one before it and not
from the clock, so a late run shifts none of the next.
"""

from collections.abc import Iterator
from heapq import merge
from itertools import groupby, islice

from msgspec import structs

from cuelight.engine.model.durations import HOUR, SECOND, Millis, show_duration
from cuelight.engine.model.instants import NEVER, Instant
from cuelight.engine.model.times import FOREVER, TimeOfDay
from cuelight.engine.model.words import describe_moment
from cuelight.engine.rules.nodes import Scheduled
from cuelight.engine.rules.scope import QUIET, Firing
from cuelight.engine.rules.timed import is_closed_for_good, next_change, openings
from cuelight.engine.schedule import occurrences
from cuelight.engine.schedule.calendars import Calendar, Clock
from cuelight.engine.schedule.occurrences import Held, Interval, Once, Schedule
from cuelight.engine.site.runs.lifecycle import Runs
from cuelight.engine.site.scenes.registry import SceneRegistry
from cuelight.engine.site.scenes.versions import DUE, SceneVersion, Watch
from cuelight.engine.site.state.journal import Journal
from cuelight.engine.site.state.memory import HeldTime
from cuelight.engine.site.state.records import SCHEDULE
from cuelight.engine.site.triggers.held_times import due_after, schedule_of, time_in
from cuelight.engine.wording.runs import Ending

# No timer fires in the very millisecond, so `grace: 0` allows this much.
_LEAST_GRACE = SECOND
# As for cron: a clock that moves by this much was wrong. A smaller step repeats no time of day.
LEAP = 3 * HOUR


def firings(version: SceneVersion, clock: Clock) -> Iterator[Instant]:
    """The firings that the clock alone decides. A schedule not yet begun counts from now."""
    every_trigger = merge(*(_firings(watch, clock) for watch in version.triggers()))
    return (at for at, _ in groupby(every_trigger))


def _firings(watch: Watch, clock: Clock) -> Iterator[Instant]:
    if (schedule := schedule_of(watch)) is None:
        return openings(watch.rule, clock) if watch.timed else iter(())
    memory = watch.memory
    if memory.spent or (memory.held and DUE not in memory.marks):
        return iter(())
    due_at = memory.marks.get(DUE) or occurrences.first(schedule, clock.calendar, clock.now)
    count = schedule.count if isinstance(schedule, Interval) else None
    return islice(_onwards(schedule, clock, due_at), count and count - memory.fired)


def _onwards(schedule: Schedule, clock: Clock, due_at: Instant) -> Iterator[Instant]:
    while due_at < NEVER:
        yield due_at
        due_at = occurrences.following(schedule, clock.calendar, due_at)


class Schedules:
    """Arms the timers of schedules, and moves each on as it comes due."""

    def __init__(self, journal: Journal, scenes: SceneRegistry, runs: Runs) -> None:
        self._journal, self._clock = journal, journal.clock
        self._watches, self._scenes, self._runs = scenes.watches, scenes, runs

    def begin(self, version: SceneVersion, made_at: Instant) -> None:
        """Starts the schedules that a save has added."""
        for watch in version.triggers():
            if isinstance(schedule := watch.schedule, Held):
                self.follow(watch)
            elif schedule and not (watch.memory.spent or watch.memory.marks):
                is_dated = isinstance(schedule, Once) or (
                    isinstance(schedule, Interval) and schedule.starting
                )
                since = made_at if is_dated else self._clock.now + self._journal.lag
                self._arm(watch, occurrences.first(schedule, self._clock.calendar, since))
        self._review(version)

    def follow(self, watch: Watch) -> None:
        """Moves the timer of a held time. One that has passed today comes tomorrow."""
        memory, calendar, now = watch.memory, self._clock.calendar, self._clock.now
        time = time_in(watch, self._watches.scope(watch, QUIET))
        if memory.held and memory.held.time == time:
            return
        after = now + self._journal.lag
        if (due_at := memory.marks.get(DUE, NEVER)) <= now:
            # The server is catching up, so that day is still owed its run, or a missed one.
            after = calendar.clock_time(calendar.local(due_at).date(), TimeOfDay(0)) - 1
        memory.held = structs.replace(memory.held or HeldTime(), time=time, since=now)
        self._arm(watch, due_after(watch, calendar, after))
        self._journal.changes.reviewed.add(watch.version.key)
        self._review(watch.version)

    def recalculate(self, version: SceneVersion, old: Calendar) -> None:
        """Follows the site's new calendar. What is overdue, or has fired, stays so."""
        calendar, now = self._clock.calendar, self._clock.now
        for watch in version.triggers():
            if watch.memory.held:
                # The site may have gained or lost its sun.
                self.follow(watch)
            schedule, memory = schedule_of(watch), watch.memory
            if schedule is None or (due_at := memory.marks.get(DUE, NEVER)) <= now:
                continue
            if isinstance(schedule, Once):
                self._arm(watch, NEVER if due_at == NEVER else calendar.instant(schedule.moment))
            elif not isinstance(schedule, Interval):
                change = schedule, old, calendar, due_at, now
                self._arm(watch, occurrences.carried_over(*change, has_fired=memory.fired > 0))
            elif schedule.starting and not memory.fired:
                is_ahead = old.instant(schedule.starting) == due_at
                since = min(now, calendar.instant(schedule.starting)) if is_ahead else now
                self._arm(watch, occurrences.first(schedule, calendar, since))
        self._review(version)

    def rewind(self, version: SceneVersion, step: Millis) -> None:
        """Follows a clock that has come back by this much."""
        calendar, now = self._clock.calendar, self._clock.now
        has_leapt = step >= LEAP and (self._journal.memory.leapt_from or NEVER) <= now
        for watch in version.triggers():
            schedule, memory = watch.schedule, watch.memory
            if isinstance(schedule, Held):
                self._rewind_held(watch, step)
                continue
            if schedule is None or (isinstance(schedule, Interval) and memory.spent):
                continue
            next_at = occurrences.first(schedule, calendar, now)
            if isinstance(schedule, Once):
                # It may be the clock that is wrong now, so one fires again only after a leap.
                if next_at < NEVER and (not memory.fired or has_leapt):
                    memory.fired = 0
                    self._arm(watch, next_at)
            elif isinstance(schedule, Interval) and not schedule.starting:
                if memory.marks[DUE] > next_at:
                    self._arm(watch, memory.marks[DUE] - step)
            elif step >= LEAP or occurrences.follows_elapsed_time(schedule):
                self._arm(watch, min(next_at, memory.marks.get(DUE, NEVER)))
        self._review(version)

    def _rewind_held(self, watch: Watch, step: Millis) -> None:
        now, held = self._clock.now, watch.memory.held
        assert held
        held.since = min(held.since, now)
        if step >= LEAP and held.fired_at > now:
            held.fired_at, held.fired_on = 0, None
        next_at = due_after(watch, self._clock.calendar, now)
        self._arm(watch, min(next_at, watch.memory.marks.get(DUE, NEVER)))

    def take(self, version: SceneVersion, due_at: Instant) -> Firing | None:
        """Moves on each schedule that is due then. Returns what starts the scene, if any does."""
        calendar, now = self._clock.calendar, self._clock.now
        is_active = self._scenes.memories[version.scene.id].active
        fired, missed = None, None
        for watch in version.triggers():
            if watch.memory.marks.get(DUE) != due_at or not isinstance(watch.rule, Scheduled):
                continue
            schedule, grace = schedule_of(watch), watch.rule.grace
            assert schedule
            next_at = occurrences.following(schedule, calendar, due_at)
            if next_at <= now:
                # Only the latest counts, and it takes its turn among the other overdue timers.
                self._arm(watch, occurrences.latest(schedule, calendar, next_at, now))
                continue
            firing = Firing(SCHEDULE, watch.rule.source.id, watch.path, due_at=due_at)
            if is_active and (grace == FOREVER or now - due_at <= max(grace, _LEAST_GRACE)):
                fired = fired or firing
                watch.memory.fired += 1
                if held := watch.memory.held:
                    day = occurrences.day_of(schedule, calendar, due_at)
                    held.fired_at, held.fired_on = due_at, day.isoformat()
            elif is_active and grace != FOREVER:
                missed = missed or (firing, grace)
            used_up = isinstance(schedule, Interval) and schedule.count == watch.memory.fired
            self._arm(watch, NEVER if used_up else next_at)
        if missed and not fired and not version.is_shell:
            due, grace_text = describe_moment(calendar.local(due_at)), show_duration(missed[1])
            self._runs.miss(version, missed[0], Ending.missed(due=due, grace=grace_text))
        self._review(version)
        return None if version.is_shell else fired

    def _arm(self, watch: Watch, due_at: Instant) -> None:
        # A held time may always be given another.
        watch.memory.spent = due_at == NEVER and not watch.memory.held
        self._watches.set_alarm(watch, DUE, due_at)

    def _review(self, version: SceneVersion) -> None:
        if version.partners:
            return
        triggers, clock, next_at = version.triggers(), self._clock, NEVER
        for watch in triggers:
            next_at = min(
                next_at, watch.memory.marks.get(DUE) or next(_firings(watch, clock), NEVER)
            )
        is_over = next_at == NEVER and bool(triggers) and all(map(self._is_over, triggers))
        # A fleet's shell has only the schedules among its triggers.
        is_over &= version.watches.keys() >= {*version.program.names.get("/when", ())}
        self._scenes.foresee(version.scene.id, None if next_at == NEVER else next_at, is_over)

    def _is_over(self, trigger: Watch) -> bool:
        if trigger.schedule:
            return trigger.memory.spent
        if is_closed_for_good(trigger.rule, self._clock):
            return True
        by_clock_alone = trigger.timed and not trigger.keys and not trigger.remembering
        return by_clock_alone and next_change(trigger.rule, self._clock) == NEVER
