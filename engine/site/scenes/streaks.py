"""How often in a row a scene has failed, or has been skipped for an unknown `if`.

A streak is a row of its own, so it can end while its scene is dormant on disk.
"""

from collections.abc import Iterable

from cuelight.engine.rules.keys import is_group
from cuelight.engine.rules.scope import Key
from cuelight.engine.site.scenes.versions import SceneVersion
from cuelight.engine.site.state.memory import RowKind, Streak
from cuelight.engine.site.state.records import BY_HAND, Run
from cuelight.engine.site.state.site_state import SiteState
from cuelight.engine.wording.phrases import Phrase

FAILED, UNKNOWN = CODES = "runs_failing", "condition_unknown"


class Streaks:
    """The streaks of a site's scenes and members."""

    def __init__(self, state: SiteState) -> None:
        self._journal, self._values = state.journal, state.devices.values
        # By code, and then by the key of the scene or member.
        self.open: dict[str, dict[str, Streak]] = {code: {} for code in CODES}
        # For each value that an `if` lacks, the keys of those that wait for it.
        self.awaited: dict[Key, set[str]] = {}

    def restore(self, name: str, streak: Streak) -> None:
        code, _, key = name.partition("/")
        self.open[code][key] = streak
        for each in streak.lacks:
            self.awaited.setdefault(each, set()).add(key)

    def note_start(self, version: SceneVersion, run: Run, blocked: Phrase | None) -> None:
        if blocked and blocked.code == UNKNOWN:
            keys = (key for watch in version.watches_at("/if") for key in watch.keys)
            lacks = tuple(key for key in keys if key not in self._values or is_group(key))
            self._extend(UNKNOWN, version.key, blocked.params["condition"], lacks)
        elif blocked and blocked.code == "key_unknown" and version.scene.key:
            self._extend(UNKNOWN, version.key, version.scene.key.expr, ())
        elif self.open[UNKNOWN] and run.trigger.kind != BY_HAND:
            self._end(UNKNOWN, version.key)

    def note_end(self, version: SceneVersion, run: Run) -> None:
        if run.failure is not None:
            self._extend(FAILED, version.key, run.failure, ())
        elif self.open[FAILED]:
            self._end(FAILED, version.key)

    def note_changed(self, changed: Iterable[Key]) -> None:
        for each in changed:
            if each in self._values and each in self.awaited:
                for key in sorted(self.awaited[each]):
                    self._end(UNKNOWN, key)

    def forget(self, key: str) -> None:
        for code in CODES:
            self._end(code, key)

    def _extend(self, code: str, key: str, message: str, lacks: tuple[Key, ...]) -> None:
        old = self._end(code, key) or Streak(0, self._journal.now, "")
        streak = Streak(old.count + 1, old.since, message, lacks)
        self.restore(f"{code}/{key}", streak)
        self._store(code, key, streak)

    def _end(self, code: str, key: str) -> Streak | None:
        if (streak := self.open[code].pop(key, None)) is not None:
            self._store(code, key, None)
            for each in set(streak.lacks):
                self.awaited[each].remove(key)
                if not self.awaited[each]:
                    del self.awaited[each]
        return streak

    def _store(self, code: str, key: str, streak: Streak | None) -> None:
        self._journal.changes.rows[RowKind.STREAK, f"{code}/{key}"] = streak
        self._journal.changes.reviewed.add(key)
