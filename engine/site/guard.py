"""The loop guard, the last gate of a start.

Repetition alone cannot tell a loop from a person at a switch, and misses a counter. So the first
two layers count along the path of causes, and stop a chain that keeps coming back to a scene. The
other two need no cause, and so also see a loop that passes through the room. They only defer.
"""

from hashlib import blake2b
from typing import NamedTuple

from cuelight.engine.model.durations import MINUTE, SECOND, show_duration
from cuelight.engine.model.instants import Instant
from cuelight.engine.model.limits import MAX_DEFERRED
from cuelight.engine.model.scenes import Scene
from cuelight.engine.rules.causes import FINGERPRINT, PACED, Laps, scenes_on
from cuelight.engine.site import timer_kinds
from cuelight.engine.site.journal import Journal
from cuelight.engine.site.limits import GuardLimits
from cuelight.engine.site.memory import Deferred, GuardMemory, SceneMemory
from cuelight.engine.site.records import BY_HAND, SCHEDULE, LoopNotice, Run
from cuelight.engine.site.scenes import Scenes

_CHAINS_REMEMBERED = 8
_SCENES_NAMED = 12
_SLOWED_FOR_LONG = 10 * MINUTE


class Throttled(NamedTuple):
    code: str
    message: str


def _fingerprint(*parts: object) -> str:
    """Not `hash`, which differs from one process to the next."""
    return FINGERPRINT + blake2b(ascii(parts).encode(), digest_size=8).hexdigest()


def _circle(laps: Laps, scene_id: str) -> str:
    """From the scene round to itself, without the scenes that only led into the loop."""
    path = scenes_on(laps)
    circle = [*path[path.index(scene_id) if scene_id in path else 0 :], scene_id]
    if len(circle) > _SCENES_NAMED:
        circle[1 : 1 - _SCENES_NAMED] = ["…"]
    return " → ".join(circle)


def _laps_before(run: Run) -> Laps:
    return run.trigger.cause.laps if run.trigger.cause else {}


class Guard:
    def __init__(self, journal: Journal, scenes: Scenes, limits: GuardLimits) -> None:
        self._journal, self._scenes, self._limits = journal, scenes, limits
        self._token = round(SECOND / limits.rate)

    def admit(self, scene: Scene, run: Run, waiting: Deferred | None) -> Throttled | None:
        """`waiting` is how the start would be deferred. None if it has been, or never is."""
        trigger, now, key = run.trigger, self._journal.now, run.key
        fingerprint = _fingerprint(key, trigger.path, trigger.value, trigger.data)
        run.laps = self._one_more(_laps_before(run), key, fingerprint)
        if trigger.kind in (BY_HAND, SCHEDULE):
            return None
        row = self._scenes.touch(key)
        memory = row.guard = row.guard or GuardMemory()
        if memory.recent and memory.recent[0][1] <= now - self._limits.window:
            memory.recent = [each for each in memory.recent if each[1] > now - self._limits.window]
        if waiting and (
            throttled := self._hold_back(scene, row, memory, run, fingerprint, waiting)
        ):
            return throttled
        if scene.on_loop != "allow":
            memory.recent.append((fingerprint, now))
        self._take_token(memory)
        if trigger.cause:
            self._note_pace(scene, row, memory, run)
        return None

    def admit_call(self, callee: Scene, run: Run) -> Throttled | None:
        """A `run` action cannot be deferred: it is dropped. Many scenes may share one, often."""
        fingerprint = _fingerprint(callee.id, "run")
        laps, row = self._one_more(run.laps, callee.id, fingerprint), self._scenes.touch(callee.id)
        memory = row.guard = row.guard or GuardMemory()
        if self._is_looping(callee, callee.id, memory, run.chain, laps, fingerprint):
            return self._stop(callee, memory, run, run.laps)
        # Each member of a fleet has been through a bucket of its own.
        is_limited = run.member is None and run.trigger.kind not in (BY_HAND, SCHEDULE)
        if is_limited or callee.id in run.laps:
            if self._next_token_at(memory) > self._journal.now:
                return Throttled("rate_limited", f"{callee.id} {self._rate()}")
            self._take_token(memory)
        run.laps = laps
        return None

    def release(self, scene_id: str) -> Deferred | None:
        """The next deferred start, if its time has come. To be asked until there is none."""
        row = self._scenes.touch(scene_id)
        if row.guard is None or not row.guard.deferred:
            return None
        self._end_slowing(self._scenes.current[scene_id].scene, row.guard)
        if (due_at := self._next_start_at(row, row.guard)) > self._journal.now:
            self._journal.set_timer(f"{timer_kinds.GUARD}/{scene_id}", due_at)
            return None
        return row.guard.deferred.pop(0)

    def _one_more(self, laps: Laps, scene_id: str, fingerprint: str) -> Laps:
        """Past the limit values no longer matter, and a counter would add one for ever."""
        is_past = scene_id in laps and laps[scene_id][0] >= self._limits.any_laps
        laps = laps.copy()
        for key in (scene_id,) if is_past else (scene_id, fingerprint):
            laps[key] = laps.pop(key, (0, 0))[0] + 1, 0
        return laps

    def _end_slowing(self, scene: Scene, memory: GuardMemory) -> None:
        if memory.slowed and (
            scene.on_loop == "allow" or self._journal.now >= memory.slowed[1] + self._limits.window
        ):
            memory.slowed = None

    def _hold_back(
        self,
        scene: Scene,
        row: SceneMemory,
        memory: GuardMemory,
        run: Run,
        fingerprint: str,
        waiting: Deferred,
    ) -> Throttled | None:
        limits, now = self._limits, self._journal.now
        is_looping = run.trigger.cause and self._is_looping(
            scene, run.key, memory, run.chain, run.laps, fingerprint
        )
        if is_looping and scene.on_loop != "slow":
            return self._stop(scene, memory, run, _laps_before(run))
        self._end_slowing(scene, memory)
        repeats = len(memory.recent) >= limits.repeats and (
            sum(each == fingerprint for each, _ in memory.recent) >= limits.repeats
        )
        if (is_looping or repeats) and not memory.slowed and scene.on_loop != "allow":
            memory.slowed = now, now
            self._notify(scene, run, "slowed")
        due_at = self._next_start_at(row, memory)
        if due_at <= now and not memory.deferred:
            return None
        if memory.slowed:
            since, last = memory.slowed
            memory.slowed = since, now
            if last < since + _SLOWED_FOR_LONG <= now:
                self._notify(scene, run, "still_slowed")
        return self._defer(run.key, memory, waiting, due_at)

    def _defer(
        self, key: str, memory: GuardMemory, waiting: Deferred, due_at: Instant
    ) -> Throttled:
        self._journal.set_timer(f"{timer_kinds.GUARD}/{key}", max(due_at, self._journal.now))
        if not waiting.is_single:
            memory.deferred = [each for each in memory.deferred if each.is_single]
        if len(memory.deferred) >= MAX_DEFERRED and waiting.is_single:
            return Throttled(
                "too_many_deferred", f"It has the limit of {MAX_DEFERRED} starts put off."
            )
        memory.deferred.append(waiting)
        if memory.slowed:
            pace = show_duration(self._limits.slow_interval)
            return Throttled(
                "slowed", f"It keeps starting, so it is put off: it runs once in {pace}."
            )
        return Throttled("rate_limited", f"It {self._rate()} This start is put off.")

    def _is_looping(
        self, scene: Scene, key: str, memory: GuardMemory, chain: int, laps: Laps, fingerprint: str
    ) -> bool:
        return scene.on_loop != "allow" and (
            laps[key][0] > self._limits.any_laps
            or laps[fingerprint][0] > self._limits.same_laps
            or chain in memory.stopped
        )

    def _stop(self, scene: Scene, memory: GuardMemory, run: Run, before: Laps) -> Throttled:
        """The chain is marked, so that its other branches end here too."""
        is_closing = scene.on_loop == "disable"
        code = "loop_disabled" if is_closing else "loop_stopped"
        if run.chain not in memory.stopped:
            memory.stopped = [*memory.stopped, run.chain][-_CHAINS_REMEMBERED:]
            self._notify(scene, run, code)
            if is_closing:
                self._scenes.switch(scene.id, False)
        circle = _circle(before, scene.id)
        outcome = f"{scene.id} was disabled" if is_closing else "it was stopped here"
        return Throttled(
            code, f"Scenes were starting each other in a loop ({circle}), and {outcome}."
        )

    def _note_pace(self, scene: Scene, row: SceneMemory, memory: GuardMemory, run: Run) -> None:
        chain, laps = memory.chain or (0, 0)
        if chain != run.chain:
            memory.chain = run.chain, 0
        elif run.laps[run.key][0] == 1 and self._journal.now >= (row.started_at or 0) + PACED:
            memory.chain = chain, laps + 1
            if laps + 1 == self._limits.same_laps and scene.on_loop != "allow":
                self._notify(scene, run, "paced_loop")

    def _notify(self, scene: Scene, run: Run, code: str) -> None:
        cause = run.trigger.cause
        chain = scenes_on(run.laps)
        if cause and cause.scene not in chain:
            chain.insert(0, cause.scene)
        self._journal.changes.loops.append(
            LoopNotice(run.number, scene.id, code, scene.on_loop, chain)
        )

    def _next_start_at(self, row: SceneMemory, memory: GuardMemory) -> Instant:
        pause = self._limits.slow_interval if memory.slowed else 0
        return max(self._next_token_at(memory), (row.started_at or 0) + pause)

    def _next_token_at(self, memory: GuardMemory) -> Instant:
        return memory.full_at - self._token * (self._limits.burst - 1)

    def _take_token(self, memory: GuardMemory) -> None:
        memory.full_at = max(memory.full_at, self._journal.now) + self._token

    def _rate(self) -> str:
        limits = self._limits
        return f"is over the limit of {limits.burst} starts at once, then {limits.rate:g} a second."
