"""`no_fallback` notices: a dead sensor leads to a command, and the scene has not said that it may.

An unknown `if` takes its `else`, and a `wait` that times out goes on. `finally` is meant to be
performed however a run ends, so its commands are no reason for a notice on the steps before it.
"""

from collections.abc import Callable, Iterator, Mapping

from cuelight.engine.language.base import lower_block
from cuelight.engine.language.scenes import Scene
from cuelight.engine.model.devices import Device
from cuelight.engine.program.instructions import (
    Block,
    Halt,
    Instruction,
    Invoke,
    Loop,
    Pick,
    Select,
    Suspend,
    Write,
)
from cuelight.engine.rules.keys import is_detail
from cuelight.engine.rules.nodes import Evaluate, Node
from cuelight.engine.rules.references import keys_in
from cuelight.engine.rules.scope import Key
from cuelight.engine.wording.findings import Remark
from cuelight.engine.wording.phrases import Phrase

_SAYING_SO = frozenset({"on_unknown", "on_timeout"})


class Fallbacks:
    """Looks through scenes for such paths. It is given the site as an edit would leave it."""

    def __init__(
        self, scene_of: Callable[[str], Scene | None], devices: Mapping[str, Device]
    ) -> None:
        self._scene_of, self._devices = scene_of, devices
        self._commanding: dict[str, bool] = {}

    def missing_in(self, scene: Scene) -> Iterator[tuple[str, Phrase]]:
        """Each with the pointer of its step."""
        for key, actions in scene.parts().items():
            yield from self._walk(scene, lower_block(actions), f"/{key}", ())

    def _walk(
        self, scene: Scene, block: Block, at: str, after: Block
    ) -> Iterator[tuple[str, Phrase]]:
        """`after` is what follows the block."""
        for index, each in enumerate(block):
            if not each.blocks:
                continue
            is_an_option = isinstance(each, Select) and each.is_an_option
            rest = after if is_an_option else (*block[index + 1 :], *after)
            if not is_an_option and (remark := self._remark(scene, each, rest)):
                yield f"{at}/{index}", remark
            for key, inner in each.blocks.items():
                again = inner if isinstance(each, Loop) else ()
                then = (*again, *rest) if self._commands(again) else rest
                yield from self._walk(scene, inner, f"{at}/{index}/{key}", then)

    def _remark(self, scene: Scene, step: Instruction, rest: Block) -> Phrase | None:
        if not _SAYING_SO.isdisjoint(step.source.model_fields_set):
            return None
        if isinstance(step, Suspend) and _may_go_on_unawares(scene, step) and self._commands(rest):
            condition = step.source.record()["wait"]
            return Remark.timeout_leads_to_command(scene=scene.label, condition=condition)
        for choice, otherwise in _choices(step):
            # What follows is performed either way, unless the true branch may keep it from that.
            is_a_guard = any(isinstance(each, Halt) for each in _within(choice.blocks["then"]))
            unsure = next(filter(self._is_unsure, choice.tests), None)
            if unsure and self._commands((*otherwise, *rest) if is_a_guard else otherwise):
                condition = unsure.source.describe()
                return Remark.unknown_leads_to_command(scene=scene.label, condition=condition)
        return None

    def _is_unsure(self, test: Node) -> bool:
        """Whether it reads a value that can be unknown, and has no `if_unknown` for that."""
        leaves = (n for n in test.walk() if getattr(n.source, "if_unknown", None) is None)
        return not all(self._is_always_known(*key) for leaf in leaves for key in _needed(leaf))

    def _is_always_known(self, device_id: str, name: str) -> bool:
        if is_detail(device := self._devices.get(device_id), name):
            return True
        attribute = device and device.is_virtual(name) and device.attribute(name)
        return bool(attribute and attribute.initial is not None and not attribute.stale_after)

    def _commands(self, block: Block) -> bool:
        """Whether some way through it commands a device."""
        for each in block:
            if isinstance(each, Write) or any(map(self._commands, each.blocks.values())):
                return True
            if isinstance(each, Invoke) and self._leads_to_a_command(each.scene):
                return True
            if _always_stops((each,)):
                break
        return False

    def _leads_to_a_command(self, scene_id: str) -> bool:
        if scene_id not in self._commanding:
            self._commanding[scene_id] = any(isinstance(i, Write) for i in self._called(scene_id))
        return self._commanding[scene_id]

    def _called(self, scene_id: str) -> Iterator[Instruction]:
        """All that a `run` of it can perform, through any number of others."""
        waiting, seen = [scene_id], {scene_id}
        for scene in filter(None, map(self._scene_of, waiting)):
            for each in _within(lower_block(scene.then)):
                yield each
                if isinstance(each, Invoke) and each.scene not in seen:
                    seen.add(each.scene)
                    waiting.append(each.scene)


def _needed(leaf: Node) -> tuple[Key, ...]:
    """Its keys, but not those for which an expression has a default."""
    if not isinstance(leaf, Evaluate):
        return leaf.own_keys()
    references, optional = leaf.expression.references, leaf.expression.optional
    return keys_in(each for symbol, each in references.items() if symbol not in optional)


def _may_go_on_unawares(scene: Scene, wait: Suspend) -> bool:
    """Whether it has a timeout at which the run neither stops, nor asks how the wait has ended."""
    if not (wait.tests and wait.operands) or _always_stops(wait.blocks["else"]):
        return False
    return not wait.variable or f"vars.{wait.variable}.timed_out" not in scene.as_json()


def _choices(step: Instruction) -> Iterator[tuple[Instruction, Block]]:
    """Each `if` of a step, with what is performed unless it is true."""
    if isinstance(step, Select):
        yield step, step.blocks["else"]
    elif isinstance(step, Pick):
        options = step.blocks["choose"]
        for index, option in enumerate(options):
            yield option, (*options[index + 1 :], *step.blocks["else"])


def _within(block: Block) -> Iterator[Instruction]:
    for each in block:
        yield each
        for inner in each.blocks.values():
            yield from _within(inner)


def _always_stops(block: Block) -> bool:
    return any(isinstance(each, Halt) or _stops_either_way(each) for each in block)


def _stops_either_way(step: Instruction) -> bool:
    if not isinstance(step, Select | Pick) or "else" not in step.blocks:
        return False
    ways = [way for choice, _ in _choices(step) for way in choice.blocks.values()]
    return all(
        map(_always_stops, ways if isinstance(step, Select) else [*ways, step.blocks["else"]])
    )
