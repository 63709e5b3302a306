"""A site: `apply` takes one input and the time, and `take_changes` says what came of it.

The server, the simulator and the tests all drive this class, so what was tried in virtual time
is what will happen. A driver owes it three things: a `Wake` for each timer that is due before any
other input, a `Result` for each command, and storage for the changes.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import assert_never

from msgspec.json import decode

from cuelight.engine.model.devices import ONLINE, Device
from cuelight.engine.model.instants import NEVER, Instant
from cuelight.engine.rules.measures import EVERY_MEASURE
from cuelight.engine.rules.nodes import Changed
from cuelight.engine.rules.scope import QUIET, TICK, Firing, Moment, Scope
from cuelight.engine.schedule.calendars import Calendar, Clock
from cuelight.engine.schedule.timers import Timers
from cuelight.engine.site import deadlines, guard, inputs, weather
from cuelight.engine.site.actions import Actions
from cuelight.engine.site.attribution import attribute
from cuelight.engine.site.chains import MAX_REACTIONS, Chains
from cuelight.engine.site.commands import Commands, VirtualReport, obey
from cuelight.engine.site.devices import Devices
from cuelight.engine.site.dormancy import Dormancy
from cuelight.engine.site.guard import Guard
from cuelight.engine.site.journal import Changes, Journal
from cuelight.engine.site.ledger import take_facts
from cuelight.engine.site.limits import DEFAULT_LIMITS, Limits
from cuelight.engine.site.memory import (
    Deferred,
    DeviceMemory,
    RetiredMemory,
    RowKind,
    SceneMemory,
    SiteMemory,
    WeatherMemory,
)
from cuelight.engine.site.messages import Messages
from cuelight.engine.site.records import BY_HAND, Run, Strand
from cuelight.engine.site.results import Results
from cuelight.engine.site.runs import Runs
from cuelight.engine.site.scenes import Scenes
from cuelight.engine.site.schedules import Schedules
from cuelight.engine.site.strands import Strands, trigger_of
from cuelight.engine.site.versions import CLOCK, DUE, Version, Watch
from cuelight.engine.site.watches import Watches
from cuelight.engine.site.weather import Weather
from cuelight.engine.validation.definitions import Definition

_SITE_ROW = (RowKind.SITE, "")


class Site:
    def __init__(
        self,
        definition: Definition,
        memory: SiteMemory,
        timers: Timers,
        limits: Limits = DEFAULT_LIMITS,
    ) -> None:
        """An empty site. `restore` makes one from what was stored."""
        self.definition, self.timers = definition, timers
        self.journal = journal = Journal(memory, timers, Calendar.of(definition.settings))
        self.devices = Devices(journal)
        self.watches = Watches(journal, self.devices.values)
        self.weather = Weather(journal, self.devices.values, definition.settings.location)
        self.scenes = Scenes(journal, self.watches, self.weather)
        self.commands = Commands(journal, definition.devices, self.devices)
        self._chains = Chains(limits.chain_steps)
        self._reactions = 0
        self._guard = Guard(journal, self.scenes, limits.guard) if limits.guard else None
        self.messages = Messages(journal, definition.outlets)
        actions = Actions(self.commands, self.scenes)
        self._strands = Strands(
            journal,
            self.devices.values,
            self.scenes,
            self.watches,
            actions,
            self.messages,
            self._chains,
            self._guard,
            QUIET,
        )
        self.runs = Runs(journal, self.scenes, self._strands)
        self._results = Results(self.commands, self.messages, self.runs)
        self._schedules = Schedules(journal, self.watches, self.scenes, self.runs)
        self.dormancy = Dormancy(definition, self.scenes, self.runs, timers)

    @classmethod
    def restore(
        cls,
        definition: Definition,
        rows: Mapping[tuple[str, str], bytes],
        open_runs: Iterable[bytes],
        timers: Timers,
        limits: Limits = DEFAULT_LIMITS,
    ) -> "Site":
        site = cls(definition, decode(rows[_SITE_ROW], type=SiteMemory), timers, limits)
        for device in definition.devices.values():
            row = rows.get((RowKind.DEVICE, device.id))
            site.devices.restore(device, decode(row, type=DeviceMemory) if row else None)
        if row := rows.get(weather.ROW):
            site.weather.memory = decode(row, type=WeatherMemory)
        for scene in definition.scenes.values():
            site.scenes.restore(scene, decode(rows[RowKind.SCENE, scene.id], type=SceneMemory))
        for (kind, key), row in rows.items():
            if kind == RowKind.RETIRED:
                site.scenes.restore_retired(int(key), decode(row, type=RetiredMemory))
        for run in sorted((decode(row, type=Run) for row in open_runs), key=lambda r: r.number):
            site.runs.restore(run)
            site.messages.pending |= run.messages
            for command in run.pending.values():
                site.commands.restore(command)
        site.weather.changes_at = site.weather.next_change()
        site.weather.review_needs(site._may_run)
        return site

    def apply(self, event: inputs.Input, now: Instant) -> Run | None:
        """Returns the run that an input by hand has made."""
        memory = self.journal.memory
        # Time never runs back, whatever the wall clock does.
        if now > memory.now:
            memory.now = self.journal.clock.now = now
            self._chains.time_passed()
            # Ahead of its timer, so that no overdue run reads weather that has expired since.
            if now >= self.weather.changes_at:
                self._react(self.weather.refresh())
                self._drain_virtual_reports()
        run = self._take(event)
        self._drain_virtual_reports()
        return run

    def _drain_virtual_reports(self) -> None:
        reports, most = self.commands.virtual_reports, self._reactions + MAX_REACTIONS
        while reports:
            if self._reactions < most:
                self._react(self._store_virtual(reports.popleft()))
                continue
            # Few steps, but each heard by many scenes. The rest count as one report, and the last.
            rest = Moment({}, {}, certainty_changed=True)
            while reports:
                moment = self._store_virtual(reports.popleft())
                rest.changed = moment.changed | rest.changed
                rest.pressed = rest.pressed | moment.pressed
                if moment.cause:
                    rest.cause = moment.cause
                    self._chains.exhaust(moment.cause.chain)
            self._react(rest)

    def _store_virtual(self, report: VirtualReport) -> Moment:
        # The edit that cancelled a run may have removed what its `finally` has set.
        if (device := self.definition.devices.get(report.device)) is None:
            return Moment({}, {})
        obeyed = obey(device, report.effect, self.devices.values)
        memory = self.devices.memory(device.id)
        moment = self.devices.store(device, memory, obeyed, self.journal.now)
        moment.cause = report.cause
        return moment

    def take_changes(self) -> Changes:
        if self.scenes.retired and self.journal.changes.runs:
            self.scenes.forget_retired(self.runs.revisions_in_use())
            self.weather.set_timer()
        changes, self.journal.changes = self.journal.changes, Changes()
        self.weather.note_runs(changes.runs.values())
        if self.weather.needs_review:
            changes.needs = self.weather.review_needs(self._may_run)
        changes.facts = take_facts(self.journal, changes, self.definition)
        changes.rows[_SITE_ROW] = self.journal.memory
        changes.timers = self.timers.take_changes()
        return changes

    def _may_run(self, version: Version) -> bool:
        """Another scene may run or enable a disabled one at any moment, with no time to fetch."""
        memory = version.row
        if not isinstance(memory, SceneMemory) or memory.enabled or memory.called:
            return True
        return any(run.revision == version.revision for run in self.runs.open.values())

    def _take(self, event: inputs.Input) -> Run | None:
        match event:
            case inputs.Report():
                # A connector may still hold a report from a device that has just been removed.
                if device := self.definition.devices.get(event.device):
                    self._report(device, event)
            case inputs.Result():
                self._results.take(event)
            case inputs.Wake():
                self._wake()
            case inputs.Malformed():
                if event.device in self.definition.devices:
                    memory = self.devices.memory(event.device)
                    memory.malformed += 1
                    memory.last_problem = event.reason, self.journal.now
            case inputs.PostEvent():
                self._react(Moment(event=event.name, data=event.data))
            case inputs.NewWeather():
                self._react(self.weather.take(event.reading, event.location))
                for watch, keys in self.weather.still_unseen(event.location):
                    self.watches.await_only(watch, keys)
            case inputs.RunByHand():
                trigger = Firing(BY_HAND, data=event.data or None)
                return self.runs.start(self.scenes.current[event.scene], trigger)
            case inputs.SendByHand():
                return self.runs.send_by_hand(event)
            case inputs.Switch():
                self._switch(event.scene, event.enabled)
            case inputs.Cancel():
                run = self.runs.open[event.run]
                self.runs.cancel([run], ("cancelled", "It was cancelled by hand."))
                return run
            case inputs.Save():
                self._save(event)
            case _:
                assert_never(event)
        return None

    def _report(self, device: Device, report: inputs.Report) -> None:
        now, memory = self.journal.memory.now, self.devices.memory(device.id)
        time = now if report.time is None else min(report.time, now)
        values = self.devices.read(device, memory, report)
        cause = attribute(memory.expected, device, values, now) if memory.expected else None
        filled: Iterable[Watch] = ()
        if report.snapshot:
            known = self.devices.values
            fills = {n: values.pop(n) for n in list(values) if (device.id, n) not in known}
            filled = self._absorb(self.devices.store(device, memory, fills, time))
        moment = self.devices.store(device, memory, values, time)
        if device.confirm_within and not report.snapshot:
            self._results.confirm(device, values, moment)
        if moment.changed or filled:
            moment.cause, moment.context, moment.time = cause, report.context, report.time
            self._react(moment, filled)

    def _absorb(self, moment: Moment, also: Iterable[Watch] = ()) -> list[Watch]:
        """Follows a change without firing. Returns the watches with runs that may now resume."""
        watches = [*self.watches.affected(moment), *also]
        for watch in watches:
            self.watches.follow(watch, moment)
            if watch.role == "when":
                self.watches.fires(watch, moment)
        return [watch for watch in watches if watch.waiters]

    def _react(
        self, moment: Moment, also: Iterable[Watch] = (), chosen: dict[str, Deferred] | None = None
    ) -> None:
        """Chooses the scenes that fire, resumes the runs that waited, then starts the scenes."""
        chosen = chosen or {}
        resumed: dict[int, tuple[Run, Strand]] = {}
        for watch in (*self.watches.affected(moment), *also):
            # A run that resumes costs about as much as four conditions.
            self._reactions += 1 + 4 * len(watch.waiters)
            if watch.remembering or watch.timed:
                self.watches.follow(watch, moment)
            if watch.role != "when":
                for number, (run, strand) in watch.waiters.items():
                    if watch.rule.truth(self.watches.scope(watch, moment, trigger_of(run, strand))):
                        resumed[number] = run, strand
            elif watch.memory.unseen and self.watches.sees_first_weather(watch, moment):
                self.watches.fires(watch, moment)
            elif self.watches.fires(watch, moment):
                scene_id = watch.version.scene.id
                if scene_id not in chosen and self.scenes.memories[scene_id].active:
                    firing = self.watches.firing(watch, moment)
                    is_single = (
                        bool(moment.event) or (firing.device, firing.attribute) in moment.pressed
                    )
                    chosen[scene_id] = Deferred(firing, watch.name, is_single)
        if not chosen and not resumed:
            return
        self._strands.moment = moment
        for number in sorted(resumed):
            self.runs.resume(*resumed[number], timed_out=False)
        trace = self.journal.next_number() if len(chosen) > 1 else None
        for scene_id, start in chosen.items():
            start.trigger.trace = trace
            self.runs.start(self.scenes.current[scene_id], start.trigger, start)
        self._strands.moment = QUIET

    def _wake(self) -> None:
        timer = self.timers.first()
        # The weather's timer may have been moved since the driver looked.
        if timer is None or timer.due_at > self.journal.now:
            return
        self.timers.cancel(timer.key)
        self.watches.timers_reached = max(self.watches.timers_reached, timer.due_at)
        match timer.key.split("/"):
            case ["run", number, part]:
                run = self.runs.open[int(number)]
                [strand] = [strand for strand in run.strands() if strand.part == part]
                self.runs.resume(run, strand, timed_out=True)
            case ["watch", kind, key, name, slot]:
                self.dormancy.compile(key)
                if (watch := self.scenes.watch(kind, key, name)) is None:
                    raise ValueError(f"the scene of the timer {timer.key} is not loaded")
                if slot in (CLOCK, DUE):
                    self._tick(watch, timer.due_at)
                else:
                    self._react(QUIET, [watch])
            case ["silence", device_id, name]:
                self._react(self.devices.wake(self.definition.devices[device_id], name, timer))
            case [weather.TIMER]:
                pass
            case [guard.TIMER, scene_id]:
                self._release(scene_id)
            case [deadlines.EXPIRY]:
                self._results.expire()
            case [deadlines.CONFIRMATION, command_id]:
                self._results.check(command_id)
            case ["snooze", scene_id]:
                self.scenes.snooze(scene_id, None)
            case _:
                raise ValueError(f"no timer of the kind {timer.key}")

    def _release(self, scene_id: str) -> None:
        """A start that was put off happens only if its trigger is still there, and still true."""
        # An edit may have made the scene dormant since, and it has no such trigger then.
        version = self.scenes.current.get(scene_id)
        while version and self._guard and (start := self._guard.release(scene_id)):
            watch = version.watches.get(start.watch)
            if watch is None or not self.scenes.memories[scene_id].active:
                continue
            is_passing = start.is_single or isinstance(watch.rule, Changed)
            if is_passing or self.watches.truth(watch, QUIET, None):
                self.runs.start(version, start.trigger)

    def _tick(self, watch: Watch, due_at: Instant) -> None:
        """All of a scene's triggers that are due at one instant go together, and start it once."""
        if watch.role != "when":
            self._react(TICK, [watch])
            return
        version = watch.version
        firing = self._schedules.take(version, due_at)
        opening = [each for each in version.triggers() if each.memory.marks.get(CLOCK) == due_at]
        self._react(
            TICK, opening, {version.scene.id: Deferred(firing, watch.name)} if firing else None
        )

    def _follow_calendar(self) -> list[Watch]:
        """After the site's settings have changed. Returns the watches that read the clock."""
        if (calendar := Calendar.of(self.definition.settings)) == self.journal.clock.calendar:
            return []
        self.journal.clock.calendar = calendar
        watches = [
            w for version in self.scenes.by_revision.values() for w in version.watches.values()
        ]
        timed = [watch for watch in watches if watch.timed and watch.remembers]
        for watch in timed:
            self.watches.set_alarm(watch, CLOCK, NEVER)
        for version in self.scenes.current.values():
            self._schedules.recalculate(version)
        return timed

    def _switch(self, scene_id: str, enabled: bool) -> None:
        self.scenes.switch(scene_id, enabled)
        if not enabled:
            self._cancel_runs({scene_id}, "disabled")

    def _cancel_runs(self, scene_ids: Collection[str], why: str) -> None:
        for scene_id in self.scenes.memories.keys() & scene_ids:
            self.scenes.drop_deferred(scene_id)
        runs = self.runs.open.values() if scene_ids else ()
        waiting = [run for run in runs if run.scene in scene_ids and (run.queued or run.strands())]
        self.runs.cancel(waiting, (f"scene_{why}", f"Its scene was {why}."))

    def _save(self, save: inputs.Save) -> None:
        plan, definition = save.plan, self.definition
        removed = {scene_id for scene_id, scene in plan.scenes.items() if scene is None}
        # First, while the devices that their `finally` commands are still there.
        self._cancel_runs(removed, "deleted")
        if save.weather or self.weather.memory.readings:
            self._react(
                self.weather.take(save.weather, None) if save.weather else self.weather.refresh()
            )
        changed = self.weather.move((plan.settings or definition.settings).location)
        for moved in self.watches.affected(Moment(dict.fromkeys(changed), certainty_changed=True)):
            if moved.role == "when":
                self.watches.await_weather(moved)
        for device_id, device in plan.devices.items():
            changed += self.devices.redefine(definition.devices.get(device_id), device)
        definition.adopt(plan)
        timed = self._follow_calendar()
        for device_id, values in save.state.items():
            self._report(definition.devices[device_id], inputs.Report(device_id, values))
        long_held = {(d, name) for d, values in save.state.items() for name in (*values, ONLINE)}
        long_held |= {EVERY_MEASURE} if save.weather else set()
        waits = self._absorb(Moment(dict.fromkeys(changed), certainty_changed=True), timed)
        self._react(QUIET, waits)
        in_use = self.runs.revisions_in_use()
        for scene_id, scene in plan.scenes.items():
            if scene is None:
                self.scenes.remove(scene_id, in_use)
            else:
                self.scenes.save(scene, in_use, long_held)
                made_at = self.journal.now if save.made_at is None else save.made_at
                self._schedules.begin(self.scenes.current[scene_id], made_at)
        self.scenes.note_named(filter(None, plan.scenes.values()))
        if self.dormancy.is_whole:
            self.scenes.forget_callers()
        self.weather.needs_review = True
        self.weather.set_timer()
        memories = self.scenes.memories
        switches = {name: on for name, on in plan.switches.items() if on != memories[name].enabled}
        for scene_id, enabled in switches.items():
            self.scenes.switch(scene_id, enabled)
        self._cancel_runs({name for name, on in switches.items() if not on}, "disabled")
        self._results.withdraw(plan.devices)
        for scene_id in plan.given.get("scenes", ()) if save.fire_if_true else ():
            if (watch := self.true_trigger(scene_id, self.journal.clock)) and memories[
                scene_id
            ].active:
                self.runs.start(watch.version, self.watches.firing(watch, QUIET))

    def true_trigger(self, scene_id: str, clock: Clock) -> Watch | None:
        for watch in self.scenes.current[scene_id].triggers():
            if watch.rule.truth(Scope(self.devices.values, QUIET, None, watch.memory.marks, clock)):
                return watch
        return None
