"""A site's scenes as the detector sees them, with stand-ins for those that are not plain."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from cuelight.engine.loops.samples import Sampler
from cuelight.engine.loops.stand_ins import Rewriter, StandIn, is_plain, models_in, names_of
from cuelight.engine.model.actions import Computed, Send
from cuelight.engine.model.conditions import Change, DeviceTest, ExpressionTest
from cuelight.engine.model.devices import Device
from cuelight.engine.model.scenes import Fleet, Scene
from cuelight.engine.rules.expressions import parse_expression


@dataclass
class _Seen:
    scene: Scene
    # Itself, if it is plain.
    whole: StandIn | None

    @cached_property
    def devices(self) -> set[str]:
        """Those that it names."""
        names = set[str]()
        for each in models_in(self.scene):
            match each:
                case DeviceTest() | Change():
                    names.add(each.device)
                case Send():
                    names.update(each.devices)
                case ExpressionTest() | Computed():
                    names.update(key[0] for key in parse_expression(each.expr).keys())  # noqa: SIM118
        return names

    @cached_property
    def scenes(self) -> set[str]:
        return set(self.scene.named_scenes())


class Unfolding:
    """A stand-in that an edit does not change stays the same object."""

    def __init__(self) -> None:
        self._seen: dict[str, _Seen] = {}
        self._sampler = Sampler()
        self._sampled_from: tuple[dict[str, Device], set[str]] = {}, set()
        self._sample: dict[str, Device] = {}
        self._switched: dict[str, list[str]] = {}
        self._made: dict[str, tuple[Scene, list[StandIn]]] = {}

    def follow(
        self, scenes: Mapping[str, Scene], devices: Mapping[str, Device]
    ) -> dict[str, StandIn]:
        """In the order of their scenes."""
        self._seen = {name: self._see(scene) for name, scene in scenes.items()}
        wholes = {name: seen.whole for name, seen in self._seen.items() if seen.whole}
        if len(wholes) == len(scenes):
            return wholes
        source = dict(devices), set[str]().union(*(seen.devices for seen in self._seen.values()))
        sample = self._sample if source == self._sampled_from else self._sampler.sample(*source)
        members = cache(lambda fleet: [each for each in sample.values() if fleet.has(each)])
        switched = {
            name: [n for each in members(scene.for_each) for n in names_of(scene, each.id)]
            if scene.for_each
            else names_of(scene, None)
            for name, scene in scenes.items()
            if scene.for_each or scene.on_clear
        }
        is_sampled = len(sample) < len(devices)
        was_sampled = len(self._sample) < len(self._sampled_from[0])
        is_same = (sample, switched, is_sampled) == (self._sample, self._switched, was_sampled)
        earlier, self._made = self._made if is_same else {}, {}
        self._sampled_from, self._sample, self._switched = source, sample, switched

        def tagged(tag: str) -> list[str]:
            return [each.id for each in members(Fleet(tag=tag))]

        stand_ins: dict[str, StandIn] = {}
        for name, seen in self._seen.items():
            scene = seen.scene
            if seen.whole and seen.scenes.isdisjoint(switched):
                stand_ins[name] = seen.whole
                continue
            if name in earlier and earlier[name][0] is scene:
                made = earlier[name][1]
            else:
                rewriters = (
                    Rewriter(member, tagged, switched)
                    for member in (members(scene.for_each) if scene.for_each else [None])
                )
                made = [s for r in rewriters for s in r.stand_ins(scene, is_sampled=is_sampled)]
            self._made[name] = scene, made
            stand_ins |= {each.scene.id: each for each in made}
        return stand_ins

    def _see(self, scene: Scene) -> _Seen:
        if (seen := self._seen.get(scene.id)) and seen.scene is scene:
            return seen
        return _Seen(scene, StandIn(scene, scene) if is_plain(scene) else None)
