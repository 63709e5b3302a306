"""What a change sets off: conditions are followed, runs resume, and scenes start."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from cuelight.engine.model.devices import Device
from cuelight.engine.model.instants import Instant
from cuelight.engine.rules.nodes import Changed
from cuelight.engine.rules.scope import QUIET, TICK, Moment
from cuelight.engine.site import inputs
from cuelight.engine.site.alarms import Alarms
from cuelight.engine.site.attribution import attribute
from cuelight.engine.site.averages import Averages
from cuelight.engine.site.chains import MAX_REACTIONS, Chains
from cuelight.engine.site.devices import Devices
from cuelight.engine.site.groups import Groups
from cuelight.engine.site.guard import Guard
from cuelight.engine.site.journal import Journal
from cuelight.engine.site.memory import Deferred
from cuelight.engine.site.records import Run, Strand
from cuelight.engine.site.results import Results
from cuelight.engine.site.runs import Runs
from cuelight.engine.site.scenes import Scenes
from cuelight.engine.site.schedules import Schedules
from cuelight.engine.site.strands import Strands, trigger_of
from cuelight.engine.site.versions import CLOCK, Watch
from cuelight.engine.site.virtual import VirtualReport, VirtualReports, obey
from cuelight.engine.site.watches import Watches
from cuelight.engine.validation.definitions import Definition


@dataclass(slots=True)
class Reactions:
    definition: Definition
    journal: Journal
    devices: Devices
    watches: Watches
    groups: Groups
    averages: Averages
    scenes: Scenes
    virtual: VirtualReports
    chains: Chains
    guard: Guard | None
    strands: Strands
    runs: Runs
    results: Results
    schedules: Schedules
    alarms: Alarms
    # Conditions read so far, by which a flood of virtual reports is bounded.
    _work: int = 0

    def report(self, device: Device, report: inputs.Report) -> None:
        now, memory = self.journal.memory.now, self.devices.memory(report.device)
        time = now if report.time is None else min(report.time, now)
        values = self.devices.read(device, memory, report)
        causes = (
            attribute(memory, device, values, self.devices.values, now) if memory.expected else None
        )
        filled: Collection[Watch] = ()
        if report.snapshot:
            known = self.devices.values
            fills = {n: values.pop(n) for n in list(values) if (device.id, n) not in known}
            moment = self.devices.store(device, memory, fills, time)
            self.averages.follow(device.id, fills, moment)
            filled = self.absorb(moment)
        moment = self.devices.store(device, memory, values, time)
        if self.averages.wanted:
            self.averages.follow(device.id, values, moment)
        if device.confirm_within and not report.snapshot:
            self.results.confirm(device, values, moment)
        if moment.changed or filled:
            moment.context, moment.time = report.context, report.time
            if causes:
                moment.causes = causes
                moment.cause = next((causes[k] for k in moment.changed if k in causes), None)
            self.react(moment, filled)

    def drain(self) -> None:
        reports, most = self.virtual.queue, self._work + MAX_REACTIONS
        while reports or self.scenes.unblocked:
            if not reports:
                self.alarms.recheck()
                continue
            if self._work < most:
                self.react(self._store_virtual(reports.popleft()))
                continue
            # Few steps, but each heard by many scenes. The rest count as one report, and the last.
            rest = Moment({}, {}, certainty_changed=True)
            while reports:
                moment = self._store_virtual(reports.popleft())
                rest.changed = moment.changed | rest.changed
                rest.pressed = rest.pressed | moment.pressed
                if moment.cause:
                    rest.cause = moment.cause
                    self.chains.exhaust(moment.cause.chain)
            self.react(rest)

    def _store_virtual(self, report: VirtualReport) -> Moment:
        # The edit that cancelled a run may have removed what its `finally` has set.
        if (device := self.definition.devices.get(report.device)) is None:
            return Moment({}, {})
        obeyed = obey(device, report.values, self.devices.values)
        memory = self.devices.memory(device.id)
        moment = self.devices.store(device, memory, obeyed, self.journal.now)
        self.averages.follow(device.id, obeyed, moment)
        moment.cause, moment.number = report.cause, report.number
        return moment

    def absorb(self, moment: Moment, also: Iterable[Watch] = ()) -> list[Watch]:
        """Follows a change without firing. Returns the watches that may now resume or clear."""
        self.groups.follow(moment)
        watches = [*self.watches.affected(moment), *also]
        for watch in watches:
            self.watches.follow(watch, moment)
            if watch.role == "when":
                self.watches.fires(watch, moment)
        return [
            watch
            for watch in watches
            if watch.waiters or watch.is_rechecked or watch.memory.blocked or _has_cleared(watch)
        ]

    def react(
        self,
        moment: Moment,
        also: Collection[Watch] = (),
        chosen: dict[str, Deferred] | None = None,
    ) -> None:
        """Chooses the scenes that fire, resumes the runs that waited, then starts the scenes."""
        if self.groups.counts and moment.changed:
            self.groups.follow(moment)
        affected = self.watches.affected(moment)
        if not (affected or also or chosen):
            return
        chosen = chosen or {}
        cleared: list[Watch] = []
        resumed: dict[int, tuple[Run, Strand]] = {}
        for watch in (*affected, *also):
            # A run that resumes costs about as much as four conditions.
            self._work += 1 + 4 * len(watch.waiters)
            if watch.remembering or watch.timed:
                self.watches.follow(watch, moment)
            if watch.role != "when":
                if watch.is_rechecked:
                    self.scenes.unblocked[watch.version.key] = None
                for number, (run, strand) in watch.waiters.items():
                    scope = self.watches.scope(watch, moment, trigger_of(run, strand))
                    if number > (moment.number or number):
                        # It began after these values were set, and has seen later ones.
                        scope.values = self.virtual.latest
                    if watch.rule.truth(scope):
                        resumed[number] = run, strand
            elif watch.memory.unseen and self.watches.sees_first_weather(watch, moment):
                self.watches.fires(watch, moment)
            elif self.watches.fires(watch, moment):
                self._choose(watch, moment, chosen)
            elif watch.memory.blocked:
                # Its block may have lifted while it was unknown.
                self.scenes.unblocked[watch.version.key] = None
            if _has_cleared(watch):
                cleared.append(watch)
        if not (chosen or resumed or cleared):
            return
        self.strands.moment = moment
        for watch in cleared:
            self.alarms.clear(watch, moment)
        for number, (run, strand) in sorted(resumed.items()):
            # An all-clear may have cancelled it just now.
            if strand.paused == number:
                self.runs.resume(run, strand, timed_out=False)
        trace = self.journal.next_number() if len(chosen) > 1 else None
        for scene_id, start in chosen.items():
            start.trigger.trace = trace
            self.alarms.start(self.scenes.current[scene_id], start)
        self.strands.moment = QUIET

    def _choose(self, trigger: Watch, moment: Moment, chosen: dict[str, Deferred]) -> None:
        version = trigger.version
        memory = self.scenes.memories[version.scene.id]
        if version.key in chosen or not memory.enabled:
            return
        firing = self.watches.firing(trigger, moment)
        if memory.active:
            is_single = bool(moment.event) or (firing.device, firing.attribute) in moment.pressed
            chosen[version.key] = Deferred(firing, trigger.name, is_single)
        else:
            self.alarms.note_blocked(trigger, firing)

    def release(self, scene_id: str) -> None:
        """A start that was put off happens only if its trigger is still there, and still true."""
        # An edit may have made the scene dormant since, and it has no such trigger then.
        version = self.scenes.current.get(scene_id)
        while version and self.guard and (start := self.guard.release(version)):
            watch = version.watches.get(start.watch)
            if watch is None or not self.scenes.memories[version.scene.id].active:
                continue
            is_passing = start.is_single or isinstance(watch.rule, Changed)
            if is_passing or self.watches.truth(watch, None):
                self.alarms.start(version, start, may_defer=False)

    def tick(self, watch: Watch, due_at: Instant) -> None:
        """All of a scene's triggers that are due at one instant go together, and start it once."""
        if watch.role != "when":
            self.react(TICK, [watch])
            return
        version = watch.version
        firing = self.schedules.take(version, due_at)
        opening = [each for each in version.triggers() if each.memory.marks.get(CLOCK) == due_at]
        self.react(TICK, opening, {version.key: Deferred(firing, watch.name)} if firing else None)


def _has_cleared(trigger: Watch) -> bool:
    memory = trigger.memory
    return not memory.spent and bool(memory.raised or memory.blocked)
