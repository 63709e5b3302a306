"""What one trigger has been through in a replay, since it last fired."""

from dataclasses import dataclass, field
from math import inf
from typing import Literal

from cuelight.engine.model.instants import NEVER, Instant
from cuelight.engine.model.scalars import Value
from cuelight.engine.rules import nodes
from cuelight.engine.rules.comparisons import ANYWHERE
from cuelight.engine.rules.scope import IDLE, Key, Scope, StateChange
from cuelight.engine.site import history, inputs
from cuelight.engine.site.scenes.versions import DUE, Watch
from cuelight.engine.site.state.memory import SceneMemory
from cuelight.engine.site.state.records import Run

# Why a trigger that turned true has started nothing.
Excuse = Literal["disabled", "snoozed", "true_when_saved", "first_value"]


@dataclass(slots=True)
class LeafTrack:
    """What has been seen of one test."""

    # When it was last seen to give the result that its trigger needs.
    passed_at: Instant | None = None
    is_passing: bool = False
    # The number that came nearest to its bounds: how far off, which, and when.
    nearest: tuple[float, Value, Instant] | None = None
    # The latest press, change or event that it has read.
    heard: tuple[Value | None, Instant] | None = None


@dataclass(slots=True)
class Track:
    """One trigger. It is told of each entry after the site has taken that."""

    # From when it has been as it is: armed, or spent.
    since: Instant
    is_spent: bool
    # Its latest firing, with the run as that was then.
    run: Run | None = None
    excuse: tuple[Excuse, Instant] | None = None
    # The start and the end of the longest hold that did not last.
    broken: tuple[Instant, Instant] | None = None
    # By each leaf's place in the walk of its tree.
    leaves: dict[int, LeafTrack] = field(default_factory=dict)
    _values: list[object] = field(default_factory=list)
    _known: dict[Key, Value] = field(default_factory=dict)
    _marks: dict[str, Instant] = field(default_factory=dict)
    _began: dict[str, Instant] = field(default_factory=dict)

    def follow(
        self, watch: Watch, scope: Scope, scene: SceneMemory, entry: history.Entry, run: Run | None
    ) -> None:
        """`run` is the scene's, if this entry has fired any of its triggers."""
        memory, now, event = watch.memory, entry.at, entry.event
        values: list[object] = [scope.values.get(key) for key in watch.keys]
        is_same = (values, memory.marks, memory.spent) == (self._values, self._marks, self.is_spent)
        may_pass = IDLE in values or type(event) in (inputs.PostEvent, inputs.ServerStart)
        if is_same and not (run or may_pass):
            return
        scope.change = self._change(watch, scope, entry)
        has_turned = not self.is_spent and (memory.spent or watch.rule.truth(scope))
        if watch.schedule:
            has_turned = memory.marks.get(DUE) != self._marks.get(DUE, now + 1) <= now
        elif isinstance(watch.rule, nodes.Started):
            has_turned = type(event) is inputs.ServerStart
        elif nodes.held_change(watch.rule):
            slot = watch.remembering[0].slot
            has_turned = slot not in memory.marks and self._marks.get(slot, NEVER) <= now
        if run and (has_turned or run.trigger.path == watch.path):
            self.run, self.excuse = run, None
            self._begin(now)
        else:
            if has_turned and not (self.run and self.run.started_at == now):
                self.excuse = _excuse(scene, event), now
            if memory.spent != self.is_spent or (has_turned and nodes.held_change(watch.rule)):
                self._begin(now)
            else:
                self._note_holds(watch, now)
        self.look(watch, scope, now)

    def look(self, watch: Watch, scope: Scope, now: Instant) -> None:
        """Notes how things stand."""
        self.is_spent, self._marks = watch.memory.spent, dict(watch.memory.marks)
        self._began = watch.memory.began or {}
        self._values = [scope.values.get(key) for key in watch.keys]
        for key in watch.keys:
            if (value := scope.values.get(key)) is not None and value is not IDLE:
                self._known[key] = value
        is_firing = self.run is not None and self.run.started_at == now
        for index, (node, wanted) in enumerate(leaves_of(watch.rule)):
            leaf = self.leaves.setdefault(index, LeafTrack())
            if not is_firing:
                _note_leaf(leaf, node, scope, now, wanted=wanted)

    def _begin(self, now: Instant) -> None:
        self.since, self.broken, self.leaves = now, None, {}

    def _change(self, watch: Watch, scope: Scope, entry: history.Entry) -> StateChange:
        """What the entry was to this trigger."""
        event, change = entry.event, StateChange()
        if isinstance(event, inputs.PostEvent):
            change.event, change.data = event.name, event.data
        stated = event.values if isinstance(event, history.Reported | history.Derived) else {}
        for key in watch.keys:
            if (value := scope.values.get(key)) is not IDLE:
                if value not in (None, self._known.get(key)):
                    change.changed[key] = self._known.get(key)
            elif key[0] == entry.device and (pressed := stated.get(key[1])) is not None:
                change.pressed[key], change.changed[key] = pressed, None
        return change

    def _note_holds(self, watch: Watch, now: Instant) -> None:
        for hold in watch.remembering:
            due_at = self._marks.get(hold.slot)
            goes_on = hold.slot in watch.memory.marks or watch.memory.began_at(hold.slot)
            if nodes.steady_in(hold) and not watch.memory.began_at(hold.slot):
                # A later end means that it has started anew.
                goes_on = watch.memory.marks.get(hold.slot) in (due_at, nodes.RIPE)
            if isinstance(hold, nodes.Hold) and due_at and not goes_on:
                start = self._began.get(hold.slot, due_at - hold.length)
                if self.broken is None or now - start >= self.broken[1] - self.broken[0]:
                    self.broken = start, now


def leaves_of(node: nodes.Node, *, wanted: bool = True) -> list[tuple[nodes.Node, bool]]:
    """Its tests, each with the result that would help it to be true."""
    parts = parts_of(node)
    inner = wanted != isinstance(node, nodes.Negation)
    return [leaf for part in parts for leaf in leaves_of(part, wanted=inner)] or [(node, wanted)]


def parts_of(node: nodes.Node) -> tuple[nodes.Node, ...]:
    if change := nodes.held_change(node):
        return (change,)
    if isinstance(node, nodes.Latch):
        return (node.part,)
    return () if isinstance(node, nodes.Steady) else node.children()


def _excuse(scene: SceneMemory, event: history.Event) -> Excuse:
    if not scene.active:
        return "snoozed" if scene.enabled else "disabled"
    return "true_when_saved" if isinstance(event, history.Edited) else "first_value"


def _note_leaf(
    leaf: LeafTrack, node: nodes.Node, scope: Scope, now: Instant, *, wanted: bool
) -> None:
    is_passing, change = node.truth(scope) is wanted, scope.change
    if is_passing or (leaf.is_passing and not leaf.heard):
        leaf.passed_at = now
    leaf.is_passing = is_passing
    if isinstance(node, nodes.Posted) and change.event == node.event:
        leaf.heard = None, now
    for key in node.own_keys():
        if key in change.pressed or (isinstance(node, nodes.Changed) and key in change.changed):
            leaf.heard = scope.value(key), now
    test = node.strict if isinstance(node, nodes.Hysteresis) else node
    if isinstance(test, nodes.Compare) and test.operators.range != ANYWHERE:
        value = scope.value(test.key)
        if value is not None and not isinstance(value, str | bool):
            distance = min(abs(value - bound) for bound in test.operators.range)
            if distance < (leaf.nearest[0] if leaf.nearest else inf):
                leaf.nearest = distance, value, now
