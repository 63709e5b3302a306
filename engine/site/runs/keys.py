"""A scene's `key`, which gives each of its values a `mode` and a `cooldown` of its own.

A start's key is worked out once, and stays with its trigger. A key is open while it has a run that
waits, or a cooldown that lasts. Nothing is kept of any other.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from cuelight.engine.model.base import NOTHING
from cuelight.engine.model.instants import Instant
from cuelight.engine.model.limits import MAX_ID_LENGTH, MAX_KEYED_RUNS, MAX_OPEN_KEYS
from cuelight.engine.model.scalars import show
from cuelight.engine.model.spelling import composed
from cuelight.engine.rules.nodes import Evaluate
from cuelight.engine.rules.references import UnresolvedError
from cuelight.engine.rules.scope import QUIET, Firing
from cuelight.engine.site.scenes.registry import SceneRegistry
from cuelight.engine.site.scenes.versions import SceneVersion
from cuelight.engine.site.state import timer_kinds
from cuelight.engine.site.state.journal import Journal
from cuelight.engine.site.state.records import BY_HAND, CALL, CLEAR, Run
from cuelight.engine.wording.phrases import Phrase
from cuelight.engine.wording.runs import Ending

# These starts take place whatever comes of the key. Without one, they share the empty key.
_NEVER_SKIPPED = BY_HAND, CALL, CLEAR


def rivals(lane: Sequence[Run], key: str | None) -> Sequence[Run]:
    """Those that a start replaces, yields to or follows. With no key, that is all of them."""
    return lane if key is None else [run for run in lane if run.trigger.key == key]


def next_in_line(lane: Sequence[Run]) -> Run | None:
    """The first queued run that has no rival ahead of it."""
    if lane[0].queued or lane[-1].trigger.key is lane[0].trigger.key is None:
        return lane[0] if lane[0].queued else None
    ahead = set[str | None]()
    for run in lane:
        if run.queued and run.trigger.key is not None and run.trigger.key not in ahead:
            return run
        ahead.add(run.trigger.key)
    return None


def _prefix(version: SceneVersion) -> str:
    """A start in shadow holds back no real one."""
    return "shadow#" if version.scene.shadow else "#"


class Keys:
    """Works out the keys of starts, and keeps their cooldowns."""

    def __init__(self, journal: Journal, scenes: SceneRegistry) -> None:
        self._journal, self._scenes = journal, scenes

    def given(self, version: SceneVersion, trigger: Firing) -> Firing:
        """A copy with its key, which is None if that cannot be worked out."""
        key = trigger.key if version.scene.key else None
        if version.scene.key and key is None:
            try:
                key = self._work_out(version, trigger)
            except UnresolvedError:
                key = "" if trigger.kind in _NEVER_SKIPPED else None
        return replace(trigger, key=key)

    def blocked(self, version: SceneVersion, trigger: Firing, lane: Sequence[Run]) -> Phrase | None:
        """Why it has no key, or why there is no room for its key."""
        try:
            key = self._work_out(version, trigger) if trigger.key is None else trigger.key
        except UnresolvedError as error:
            return Ending.key_unknown(reason=str(error))
        running = {run.trigger.key for run in lane}
        if key in running and version.scene.mode in ("restart", "single"):
            return None
        if len(lane) >= MAX_KEYED_RUNS:
            return Ending.too_many_runs(limit=MAX_KEYED_RUNS)
        if len(running) + len(self._scenes.memories[version.key].keys) < MAX_OPEN_KEYS:
            return None
        is_full = (
            len(running.union(self.cooling(version, self._journal.now), [key])) > MAX_OPEN_KEYS
        )
        return Ending.too_many_keys(limit=MAX_OPEN_KEYS) if is_full else None

    def started_at(self, version: SceneVersion, trigger: Firing) -> Instant | None:
        """The start from which this one's cooldown counts."""
        memory = self._scenes.memories[version.key]
        if version.scene.key is None:
            return memory.started_at
        return None if trigger.key is None else memory.keys.get(_prefix(version) + trigger.key)

    def cooling(self, version: SceneVersion, now: Instant) -> dict[str, Instant]:
        """The keys whose cooldown lasts, each with its end."""
        prefix, cooldown = _prefix(version), version.scene.cooldown or 0
        return {
            name.removeprefix(prefix): at + cooldown
            for name, at in self._scenes.memories[version.key].keys.items()
            if at + cooldown > now and name.startswith(prefix)
        }

    def note_start(self, version: SceneVersion, key: str) -> None:
        if version.scene.cooldown:
            memory = self._scenes.touch(version.key)
            memory.keys = {**memory.keys, _prefix(version) + key: self._journal.now}
            self.forget_idle(version)

    def forget_idle(self, version: SceneVersion) -> None:
        """It is done at each start, and by a timer when the last cooldown is over."""
        memory, cooldown = self._scenes.touch(version.key), version.scene.cooldown or 0
        since = self._journal.now - cooldown
        memory.keys = {name: at for name, at in memory.keys.items() if at > since} or NOTHING
        if memory.keys:
            due_at = max(memory.keys.values()) + cooldown
            self._journal.set_timer(f"{timer_kinds.KEYS}/{version.key}", due_at)

    def _work_out(self, version: SceneVersion, trigger: Firing) -> str:
        """As in a `match`, `7` is the same as `"7"`. Raises UnresolvedError."""
        [watch] = version.watches_at("/key")
        assert isinstance(watch.rule, Evaluate)
        value = watch.rule.expression.evaluate(self._scenes.watches.scope(watch, QUIET, trigger))
        if isinstance(value, list | dict) or len(key := composed(show(value))) > MAX_ID_LENGTH:
            raise UnresolvedError(f"it must be one value, of {MAX_ID_LENGTH} characters at most.")
        return key
