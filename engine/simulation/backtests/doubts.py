"""What a backtest cannot know or may mislead about, which its reader must be told."""

from collections.abc import Iterator, Set
from typing import Literal, NamedTuple

from cuelight.engine.language.scenes import Scene
from cuelight.engine.model.faults import quote
from cuelight.engine.model.instants import Instant, show_instant
from cuelight.engine.rules.keys import attribute_in
from cuelight.engine.rules.measures import is_weather
from cuelight.engine.rules.nodes import Started
from cuelight.engine.simulation.backtests.plays import Play
from cuelight.engine.simulation.backtests.trials import Trial

NoteKind = Literal[
    "short_history",
    "unrecorded",
    "silent",
    "no_weather",
    "disabled",
    "shadow",
    "refused",
    "loop",
    "stopped",
]


class Note(NamedTuple):
    kind: NoteKind
    scene: str | None
    message: str


def _hears_starts(scene: Scene) -> bool:
    return any(isinstance(node, Started) for node in scene.lower().nodes())


class Doubts:
    """Watches the play of the drafts."""

    def __init__(self, trial: Trial, after: Play, since: Instant) -> None:
        self._trial, self._after, self._since = trial, after, since
        self._weather = {s.id: set(filter(is_weather, s.lower().keys_read())) for s in trial.drafts}
        # When each draft was last seen to lack its weather, or to be disabled.
        self._lacking: dict[str, Instant] = {}
        self._disabled: set[str] = set()

    def look(self, now: Instant) -> None:
        """Is called now and then, and before each input that may end such a state."""
        site = self._after.site
        for name, keys in self._weather.items() if now > self._since else ():
            if not site.scenes[name].enabled:
                self._disabled.add(name)
            elif not all(key in site.values for key in keys):
                self._lacking[name] = now

    def notes(self, hidden: Set[str]) -> Iterator[Note]:
        for name, at in self._lacking.items():
            message = (
                f"The weather that {quote(name)} reads was unknown for some or all of the time up "
                f"to {show_instant(at)}. Weather is fetched only for saved scenes that are enabled."
            )
            yield Note("no_weather", name, message)
        for name in sorted(self._disabled - self._trial.switched.keys()):
            message = f"{quote(name)} was disabled for some or all of the time, and is played so."
            hint = "" if self._trial.enabled.get(name, True) else " Give it `enabled: true`."
            yield Note("disabled", name, message + hint)
        yield from (note for note in self._unrecorded() if note.scene not in hidden)
        for name in (each for each in self._trial.shadows if each not in hidden):
            message = (
                f"{quote(name)} is a shadow scene, but its draft is played as if it were live."
            )
            yield Note("shadow", name, f"{message} Runs in shadow do not count.")
        for scene in (each for each in self._trial.drafts if each.id not in hidden):
            name = scene.id
            if what := next(self._never_reported(scene), None):
                message = f"{quote(name)} reads {quote(what)}, which had never been reported."
                yield Note("silent", name, message)
            if _hears_starts(scene) and not any(
                map(_hears_starts, self._trial.saved.scenes.values())
            ):
                message = "The server's starts are recorded only while a saved scene has `start`"
                yield Note("unrecorded", name, f"{message}, so {quote(name)} may miss some.")
            if step := self._after.refusals.get(name):
                message = f"An action of {quote(name)} is refused, first at {show_instant(step.at)}"
                yield Note("refused", name, f"{message}: {step.message}")
        for name, (at, notice) in self._after.loops.items():
            if name not in hidden:
                loop = " → ".join(each for each in notice.chain or [name] if each not in hidden)
                yield Note("loop", name, f"The guard met a loop at {show_instant(at)}: {loop}.")

    def _never_reported(self, scene: Scene) -> Iterator[str]:
        """Of the devices that it names. A press leaves no value, so there any report counts."""
        site = self._after.site
        for key in scene.lower().keys_read():
            if is_weather(key) or (device := site.definition.devices.get(key[0])) is None:
                continue
            name, memory = attribute_in(key), site.device(device.id)
            attribute = device.attributes.get(name)
            if not attribute or device.is_virtual(name) or name in site.unrecorded.get(key[0], ()):
                continue
            if memory.seen_at is None if attribute.momentary else name not in memory.values:
                yield f"{device.id}.{name}"

    def _unrecorded(self) -> Iterator[Note]:
        site = self._after.site
        anywhere = {name for names in site.unrecorded.values() for name in names}
        for scene in self._trial.drafted.scenes.values() if anywhere else ():
            for key in scene.lower().keys_read():
                # A fleet or a group may read it on any device.
                is_named = key[0] in site.definition.devices
                names = site.unrecorded.get(key[0], ()) if is_named else anywhere
                if not is_weather(key) and (name := attribute_in(key)) in names:
                    what = f"{key[0]}.{name}" if is_named else name
                    message = f"{quote(scene.id)} reads {quote(what)}, which has `history: false`."
                    yield Note("unrecorded", scene.id, f"{message} It is played as unknown.")
                    break
