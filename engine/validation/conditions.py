"""Checks of conditions and triggers against a site's devices."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Literal, TypeVar

from cuelight.engine.model.conditions import (
    AllOf,
    AnyOf,
    Change,
    DeviceTest,
    Event,
    ExpressionTest,
    Not,
    Trigger,
    parts_of,
)
from cuelight.engine.model.devices import Attribute
from cuelight.engine.model.faults import Fault, Path, quote
from cuelight.engine.model.limits import MAX_DEPTH
from cuelight.engine.rules.expressions import parse_expression
from cuelight.engine.rules.nodes import compile_condition
from cuelight.engine.rules.references import DeviceReference, Reference
from cuelight.engine.rules.scope import Scope
from cuelight.engine.validation.catalog import Catalog
from cuelight.engine.validation.expressions import ANY, BOOLEAN, TEXT, Type, expect, infer, type_of
from cuelight.engine.validation.noting import noting

T = TypeVar("T", bound=Trigger)

_TRIGGER_TYPES = {"id": TEXT, "device": TEXT, "attribute": TEXT, "by_scene": BOOLEAN, "data": ANY}


@dataclass(frozen=True, slots=True)
class Place:
    """Where in a scene a condition or an expression stands."""

    key: Literal["when", "if", "wait", "action"]
    held: bool = False
    depth: int = 1


@dataclass(slots=True)
class ConditionCheck:
    """Checks the conditions of one scene, and returns them with their values read by type."""

    catalog: Catalog
    faults: list[Fault]
    # The type of `trigger.value` and `trigger.previous`.
    value_type: Type = ANY
    devices: set[str] = field(default_factory=set)
    count: int = 0

    def check_all(self, conditions: tuple[T, ...], path: Path, place: Place) -> tuple[T, ...]:
        return tuple(self.check(each, (*path, i), place) for i, each in enumerate(conditions))

    def check(self, condition: T, path: Path, place: Place) -> T:
        self.count += 1
        if place.depth > MAX_DEPTH:
            self._fault(path, f"over the limit of {MAX_DEPTH} for the depth of conditions.")
            return condition
        if condition.id is not None and (place.key != "when" or place.depth > 1):
            self._fault((*path, "id"), "only a trigger, directly under `when`, has an id.")
        if not isinstance(condition, Change | Event) and condition.hold:
            place = replace(place, held=True)
        update: dict[str, Any] = {}
        match condition:
            case DeviceTest() | Change():
                update = self._leaf(condition, path, place)
            case ExpressionTest():
                with noting(self.faults, (*path, "expr")):
                    expect(self.expression(condition.expr, place), BOOLEAN, "a condition")
            case AllOf() | AnyOf() | Not():
                inner = replace(place, depth=place.depth + 1)
                parts = tuple(self.check(p, path + at, inner) for at, p in parts_of(condition))
                if not parts:
                    self._fault(path, "the list holds no condition.")
                update = {"part": parts[0]} if isinstance(condition, Not) else {"parts": parts}
        return condition.model_copy(update=update) if update else condition  # type: ignore[return-value]

    def expression(self, text: str, place: Place) -> Type:
        return infer(parse_expression(text), lambda reference: self.reference(reference, place))

    def reference(self, reference: Reference, place: Place) -> Type:
        if isinstance(reference, DeviceReference):
            return type_of(self._attribute(*reference.key, place))
        if place.key == "when":
            raise ValueError("`trigger` has no value yet in `when`. Test it in `if`.")
        if place.held:
            raise ValueError("`for` looks back to before the run, when `trigger` had no value.")
        return _TRIGGER_TYPES.get(reference.field, self.value_type)

    def _fault(self, path: Path, message: str) -> None:
        self.faults.append(Fault(path, message))

    def _attribute(self, device_id: str, name: str, place: Place) -> Attribute:
        self.devices.add(device_id)
        attribute = self.catalog.attribute(device_id, name)
        if attribute.momentary and place.held:
            raise ValueError(f"{quote(name)} is momentary, so it cannot hold `for` a time.")
        if attribute.momentary and place.key == "if":
            raise ValueError(
                f"{quote(name)} is momentary, and has no value to test here. "
                "Put it in `when`, or test trigger.value."
            )
        return attribute

    def _leaf(self, leaf: DeviceTest | Change, path: Path, place: Place) -> dict[str, Any]:
        attribute = None
        culprit = "attribute" if leaf.device in self.catalog.devices else "device"
        with noting(self.faults, (*path, culprit)):
            attribute = self._attribute(leaf.device, leaf.attribute, place)
        if attribute is None:
            return {}
        before = len(self.faults)
        update: dict[str, Any] = {}
        for name in ("from_", "to") if isinstance(leaf, Change) else ("is_", "is_not", "in_"):
            with noting(self.faults, (*path, name.rstrip("_"))):
                if (given := getattr(leaf, name)) == ():
                    raise ValueError("the list holds no value.")
                if isinstance(given, tuple):
                    update[name] = tuple(map(attribute.require, given))
                elif given is not None:
                    update[name] = attribute.require(given)
        if isinstance(leaf, Change):
            if attribute.momentary and leaf.from_:
                self._fault((*path, "from"), "a momentary attribute has no earlier value.")
            return update
        self._bounds(leaf, attribute, path)
        if len(self.faults) == before and len(leaf.operators()) > 1:
            self._refuse_empty(leaf.model_copy(update=update), path)
        return update

    def _bounds(self, leaf: DeviceTest, attribute: Attribute, path: Path) -> None:
        bounds = [op for op in leaf.operators() if op not in ("is", "is_not", "in")]
        for operator in bounds if attribute.type != "number" else ():
            message = f"{quote(leaf.attribute)} is not a number. Test it with is, is_not or in."
            self._fault((*path, operator), message)
        if leaf.hysteresis is not None:
            with noting(self.faults, (*path, "hysteresis")):
                if leaf.hysteresis < 0:
                    raise ValueError("cannot be negative.")
                if not bounds:
                    raise ValueError("needs a bound to move: above, at_least, below or at_most.")
                if attribute.momentary:
                    raise ValueError("a momentary attribute keeps no value.")

    def _refuse_empty(self, leaf: DeviceTest, path: Path) -> None:
        """Tries the values that the leaf names, and one in each gap between its bounds."""
        named: list[Any] = [leaf.is_] if leaf.is_ is not None else list(leaf.in_ or ())
        if not named:
            points: list[Any] = list(leaf.operators().values())
            points.sort()
            gaps = [a / 2 + b / 2 for a, b in pairwise(points)]
            named = [*points, *gaps, -float("inf"), float("inf")]
        test = compile_condition(leaf.model_copy(update={"hold": None}))
        key = (leaf.device, leaf.attribute)
        if not any(test.truth(Scope({key: value})) for value in named):
            self._fault(
                path, "no value passes all of these operators. For one or the other, use `any`."
            )
