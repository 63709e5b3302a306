"""The loop guard, the last check that a start passes.

Repetition alone cannot tell a loop from a person at a switch, and misses a counter. So laps are
counted along the path of causes, and a chain is stopped that keeps coming back to a scene, or that
storms a group. The rule on repeats and the token buckets need no cause, and so also see a loop that
passes through the room. They only defer. A press or an event from outside is no such loop, so only
its own wide bucket holds it back.
"""

from bisect import bisect_right
from hashlib import blake2b
from itertools import islice
from operator import itemgetter

from cuelight.engine.language.scenes import Scene
from cuelight.engine.model.durations import MINUTE, show_duration
from cuelight.engine.model.instants import NEVER, Instant
from cuelight.engine.model.limits import MAX_DEFERRED, MAX_PRESS_DELAY
from cuelight.engine.program.instructions import Emit, Invoke, Signal, Write
from cuelight.engine.rules.causes import FINGERPRINT, PACED, PRESSED, Laps, scenes_on
from cuelight.engine.rules.operands import RefusedError
from cuelight.engine.site.guard.buckets import GuardBucket, GuardBuckets
from cuelight.engine.site.limits import GuardLimits
from cuelight.engine.site.scenes.registry import SceneRegistry
from cuelight.engine.site.scenes.versions import SceneVersion
from cuelight.engine.site.state import timer_kinds
from cuelight.engine.site.state.memory import GuardDeed, GuardMemory, SceneMemory, StartRequest
from cuelight.engine.site.state.records import BY_HAND, SCHEDULE, LoopNotice, Run
from cuelight.engine.site.state.site_state import SiteState
from cuelight.engine.wording.phrases import Phrase
from cuelight.engine.wording.runs import Detail, Ending

_CHAINS_REMEMBERED = 64
# Repeats are looked for among so many times as many starts, which bounds a scene's row.
_VALUES_REMEMBERED = 10
_SCENES_NAMED = 12
_SLOWED_FOR_LONG = 10 * MINUTE


def _fingerprint(*parts: object) -> str:
    """`hash` would not do, since it differs from one process to the next."""
    return FINGERPRINT + blake2b(ascii(parts).encode(), digest_size=8).hexdigest()


def _circle(laps: Laps, scene_id: str) -> list[str]:
    """From the scene round to itself, without the scenes that only led into the loop."""
    path = scenes_on(laps)
    circle = [*path[path.index(scene_id) if scene_id in path else 0 :], scene_id]
    if len(circle) > _SCENES_NAMED:
        circle[1 : 1 - _SCENES_NAMED] = ["…"]
    return circle


def _laps_before(run: Run) -> Laps:
    return run.trigger.cause.laps if run.trigger.cause else {}


def _is_from_outside(start: StartRequest) -> bool:
    """Whether it is a press or an event, or follows from one at once."""
    cause = start.trigger.cause
    return not start.is_lap and (start.is_single or bool(cause and PRESSED in cause.laps))


def _is_a_press(start: StartRequest) -> bool:
    return start.is_single and not start.is_lap and start.trigger.event is None


class LoopGuard:
    """Stops, slows or puts off the starts of scenes that go round in a loop."""

    def __init__(self, state: SiteState, scenes: SceneRegistry, limits: GuardLimits) -> None:
        self._journal, self._scenes, self._limits = state.journal, scenes, limits
        self._buckets, self._devices = GuardBuckets(limits, state.groups), state.definition.devices

    def admit(self, version: SceneVersion, run: Run, waiting: StartRequest | None) -> Phrase | None:
        """`waiting` is how the start would be deferred. None if it has been, or never is."""
        trigger, key = run.trigger, run.key
        # What tells keys apart counts, but never the key itself, which a loop might keep changing.
        source = key if trigger.key is None else (key, trigger.device)
        fingerprint = _fingerprint(source, trigger.path, trigger.value, trigger.data)
        run.laps = self._one_more(_laps_before(run), key, fingerprint)
        if trigger.kind in (BY_HAND, SCHEDULE):
            return None
        row = self._scenes.touch(key)
        memory = row.guard = row.guard or GuardMemory()
        if waiting:
            waiting.is_lap = bool(trigger.cause) and run.scene in scenes_on(_laps_before(run))
            if waiting.is_single:
                run.laps.setdefault(PRESSED, (1, 0))
            else:
                # Only the latest change for a key counts, whether it runs now or later.
                memory.deferred = [
                    d for d in memory.deferred if d.is_single or d.trigger.key != trigger.key
                ]
            if throttled := self._hold_back(version, memory, run, fingerprint, waiting):
                return throttled
            self._buckets.of_scene(waiting).take(memory, self._journal.now)
            if version.scene.on_loop != "allow" and not _is_from_outside(waiting):
                memory.recent.append((fingerprint, self._journal.now))
        if trigger.cause:
            self._note_pace(version.scene, row, memory, run)
        return None

    def admit_call(self, callee: SceneVersion, run: Run) -> None:
        """A `run` action cannot be deferred: it is refused. Many scenes may share one, often."""
        scene, now, fingerprint = callee.scene, self._journal.now, _fingerprint(callee.key, "run")
        laps, row = self._one_more(run.laps, scene.id, fingerprint), self._scenes.touch(scene.id)
        memory = row.guard = row.guard or GuardMemory()
        is_looping = self._is_looping(scene, scene.id, memory, run.chain, laps, fingerprint)
        if marked := memory if is_looping else not run.is_shadow and self._storm(callee, run):
            ending = self._stop(scene, marked, run, run.laps)
            raise RefusedError(ending.code, ending.message)
        is_lap = scene.id in run.laps
        bucket = self._buckets.laps if is_lap else self._buckets.presses
        if run.is_shadow:
            bucket = bucket._replace(name=f"{bucket.name}/shadow")
        # Each member of a fleet has been through a bucket of its own.
        if is_lap or (run.member is None and run.trigger.kind not in (BY_HAND, SCHEDULE)):
            if bucket.next_token_at(memory) > now:
                raise RefusedError("rate_limited", f"{scene.label} is over {bucket.in_words()}.")
            bucket.take(memory, now)
        run.laps = laps

    def note_order(self, run: Run, order: Write) -> None:
        """As it is performed, for a start may well take a branch that commands no group."""
        site, now = self._journal.memory, self._journal.now
        # One scene that keeps commanding a group is no storm, and has its laps and its own buckets.
        if run.is_shadow or (site.guard and site.guard.last_echo == run.key):
            return
        for bucket in self._buckets.of_groups([order], run.scene, run.trigger):
            memory = site.guard = site.guard or GuardMemory()
            memory.buckets = {name: at for name, at in memory.buckets.items() if at > now}
            memory.last_echo = run.key
            bucket.take(memory, now)

    def release(self, version: SceneVersion) -> StartRequest | None:
        """The next deferred start, if its time has come. To be asked until there is none."""
        memory, now = self._scenes.touch(version.key).guard, self._journal.now
        if memory is None:
            return None
        self._end_slowing(version.scene, memory)
        memory.deferred = [
            each
            for each in memory.deferred
            if not _is_a_press(each) or now <= each.put_off_at + MAX_PRESS_DELAY
        ]
        due_at = NEVER
        for index, start in enumerate(memory.deferred):
            if (due_at := min(due_at, self._next_start(version, memory, start)[0])) <= now:
                self._buckets.of_scene(start).take(memory, now)
                return memory.deferred.pop(index)
        if memory.deferred:
            self._journal.set_timer(f"{timer_kinds.GUARD}/{version.key}", due_at)
        return None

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
        version: SceneVersion,
        memory: GuardMemory,
        run: Run,
        fingerprint: str,
        waiting: StartRequest,
    ) -> Phrase | None:
        scene, now = version.scene, self._journal.now
        is_looping = run.trigger.cause and self._is_looping(
            scene, run.key, memory, run.chain, run.laps, fingerprint
        )
        if is_looping and scene.on_loop != "slow":
            return self._stop(scene, memory, run, _laps_before(run))
        if version.group_orders and (storm := self._storm(version, run)):
            return self._stop(scene, storm, run, _laps_before(run))
        self._end_slowing(scene, memory)
        repeats = not _is_from_outside(waiting) and self._repeats(memory, fingerprint)
        repeats = repeats and not self._only_counts(version)
        if (is_looping or repeats) and not memory.slowed and scene.on_loop != "allow":
            memory.slowed = now, now
            self._notify(scene, run, "slowed")
        due_at, bucket = self._next_start(version, memory, waiting)
        own = self._buckets.of_scene(waiting)
        if due_at <= now and not any(self._buckets.of_scene(d) is own for d in memory.deferred):
            return None
        if waiting.is_lap or (memory.slowed and not _is_from_outside(waiting)):
            self._note(scene, run, "slowed")
        if not memory.slowed or _is_from_outside(waiting):
            return self._defer(version, memory, waiting, bucket)
        since, last = memory.slowed
        memory.slowed = since, now
        if last < since + _SLOWED_FOR_LONG <= now:
            self._notify(scene, run, "still_slowed")
        return self._defer(version, memory, waiting, None)

    def _repeats(self, memory: GuardMemory, fingerprint: str) -> bool:
        limits, recent = self._limits, memory.recent
        del recent[: -limits.repeats * _VALUES_REMEMBERED]
        del recent[: bisect_right(recent, self._journal.now - limits.window, key=itemgetter(1))]
        return len(recent) >= limits.repeats and (
            sum(each == fingerprint for each, _ in recent) >= limits.repeats
        )

    def _only_counts(self, version: SceneVersion) -> bool:
        """Whether it sets virtual values and sends nothing out, so that no room can answer it."""
        is_virtual, partners = [], version.partners or {}
        for each in version.program.instructions():
            if isinstance(each, Write) and not each.tag:
                devices = (self._devices.get(partners.get(name, name)) for name in each.devices)
                is_virtual += [bool(device and device.virtual) for device in devices]
            elif isinstance(each, Write | Invoke | Signal) or (
                isinstance(each, Emit) and each.needs
            ):
                return False
        return bool(is_virtual) and all(is_virtual)

    def _storm(self, version: SceneVersion, run: Run) -> GuardMemory | None:
        """The site's memory, if this start would add to a storm and its scene stops loops."""
        memory = self._journal.memory.guard
        if memory and run.trigger.cause and version.scene.on_loop in ("stop", "disable"):
            for bucket in self._buckets.of_groups(version.group_orders, run.scene, run.trigger):
                is_empty = bucket.next_token_at(memory) > self._journal.now
                if bucket.is_for_laps and (is_empty or run.chain in memory.stopped):
                    return memory
        return None

    def _defer(
        self,
        version: SceneVersion,
        memory: GuardMemory,
        waiting: StartRequest,
        bucket: GuardBucket | None,
    ) -> Phrase:
        """`bucket` is the one that holds it back. None if the scene is slowed."""
        if len(memory.deferred) >= MAX_DEFERRED and (waiting.is_single or version.scene.key):
            return Ending.too_many_deferred(limit=MAX_DEFERRED)
        waiting.put_off_at = now = self._journal.now
        memory.deferred.append(waiting)
        due_at = min(self._next_start(version, memory, each)[0] for each in memory.deferred)
        self._journal.set_timer(f"{timer_kinds.GUARD}/{version.key}", max(due_at, now))
        if bucket is None:
            return Ending.slowed(interval=show_duration(self._limits.slow_interval))
        delay = (
            Detail.put_off_briefly(longest=show_duration(MAX_PRESS_DELAY))
            if _is_a_press(waiting)
            else Detail.put_off()
        )
        return Ending.rate_limited(limit=bucket.in_words(), delay=delay)

    def _is_looping(
        self, scene: Scene, key: str, memory: GuardMemory, chain: int, laps: Laps, fingerprint: str
    ) -> bool:
        return scene.on_loop != "allow" and (
            laps[key][0] > self._limits.any_laps
            or laps[fingerprint][0] > self._limits.same_laps
            or chain in memory.stopped
        )

    def _stop(self, scene: Scene, memory: GuardMemory, run: Run, before: Laps) -> Phrase:
        """The chain is marked, so that its other branches end here too."""
        closing = [] if run.is_shadow else self._to_disable(scene, before)
        circle = list(map(self._label_of, _circle(before, scene.id)))
        names = (each.label if each is scene else self._label_of(each.id) for each in closing)
        ending = (
            Ending.loop_disabled(scenes=circle, scene=", ".join(islice(names, _SCENES_NAMED)))
            if closing
            else Ending.loop_stopped(scenes=circle)
        )
        # A chain that is stopped already may come back by way of other scenes.
        enabled = [each for each in closing if self._scenes.memories[each.id].enabled]
        for each in enabled:
            self._notify(each, run, "loop_disabled")
            self._scenes.switch(each.id, False)
        if run.chain not in memory.stopped and not run.is_shadow:
            memory.stopped = [*memory.stopped, run.chain][-_CHAINS_REMEMBERED:]
            if not enabled:
                self._notify(scene, run, "loop_stopped")
        for each in closing or [scene]:
            self._note(each, run, "disabled" if closing else "stopped")
        return ending

    def _to_disable(self, scene: Scene, before: Laps) -> list[Scene]:
        """All on the loop that ask for it: which of them meets the guard first is chance."""
        path = scenes_on(before)
        others = path[path.index(scene.id) + 1 :] if scene.id in path else []
        versions = filter(None, map(self._scenes.current.get, others))
        on_loop = scene, *(each.scene for each in versions if not each.scene.shadow)
        return [each for each in on_loop if each.on_loop == "disable"]

    def _label_of(self, scene_id: str) -> str:
        """The name of a reserved scene is for admins."""
        version = self._scenes.current.get(scene_id)
        return version.scene.label if version and not version.scene.is_reserved else scene_id

    def _note_pace(self, scene: Scene, row: SceneMemory, memory: GuardMemory, run: Run) -> None:
        chain, laps = memory.chain or (0, 0)
        if chain != run.chain:
            memory.chain = run.chain, 0
        elif run.laps[run.key][0] == 1 and self._journal.now >= (row.started_at or 0) + PACED:
            memory.chain = chain, laps + 1
            if laps + 1 == self._limits.same_laps and scene.on_loop != "allow":
                self._notify(scene, run, "paced_loop")

    def _note(self, scene: Scene, run: Run, deed: GuardDeed) -> None:
        if not run.is_shadow:
            self._scenes.note_guarded(scene.id, deed)

    def _notify(self, scene: Scene, run: Run, code: str) -> None:
        if run.is_shadow:
            return
        cause = run.trigger.cause
        chain = scenes_on(run.laps)
        if cause and cause.scene not in chain:
            chain.insert(0, cause.scene)
        self._journal.changes.loops.append(
            LoopNotice(run.number, scene.id, code, scene.on_loop, chain)
        )

    def _next_start(
        self, version: SceneVersion, memory: GuardMemory, start: StartRequest
    ) -> tuple[Instant, GuardBucket]:
        """When it may run, and the bucket that is the last to allow it."""
        bucket = self._buckets.of_scene(start)
        latest = bucket.next_token_at(memory), bucket
        if version.group_orders and (site := self._journal.memory.guard):
            for each in self._buckets.of_groups(
                version.group_orders, version.scene.id, start.trigger
            ):
                latest = max(latest, (each.next_token_at(site), each))
        if memory.slowed and not _is_from_outside(start):
            started_at = self._scenes.memories[version.key].started_at or 0
            return max(latest[0], started_at + self._limits.slow_interval), latest[1]
        return latest
