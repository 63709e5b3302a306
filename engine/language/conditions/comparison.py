"""What the conditions that compare one value have in common."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any, Self

from pydantic import Field, model_validator

from cuelight.engine.checks.formulas import check_formula
from cuelight.engine.checks.places import Place
from cuelight.engine.checks.types import NUMBER, Type, type_of
from cuelight.engine.language.base import AnyCondition, Condition, For, Trigger, Updates
from cuelight.engine.model.base import Listed
from cuelight.engine.model.devices import Attribute
from cuelight.engine.model.faults import FaultError
from cuelight.engine.model.scalars import Flag, Number, Scalar
from cuelight.engine.model.words import either
from cuelight.engine.rules.comparisons import BOUNDS, operators_of
from cuelight.engine.rules.nodes import Compare, ComputedCompare, Hysteresis, Node
from cuelight.engine.rules.operands import Bound, Computed, Operand
from cuelight.engine.rules.scope import Key
from cuelight.engine.wording.faults import Wrong

OPERATORS = ("is", "is_not", "in", *BOUNDS)

_WORDS = {"is": "", "is_not": "not ", "in": "", "at_least": "at least ", "at_most": "at most "}


def describe_operators(operators: Mapping[str, object]) -> str:
    return " and ".join(
        _WORDS.get(op, f"{op} ") + (each.words() if isinstance(each, Computed) else either(each))
        for op, each in operators.items()
    )


def read_values(leaf: Trigger, names: Iterable[str], attribute: Attribute, place: Place) -> Updates:
    """These fields of a leaf, each a value or several, by the attribute's type."""
    updates: Updates = {}
    for name in names:
        with place.noting(name.rstrip("_")):
            if (given := getattr(leaf, name)) == ():
                raise FaultError(Wrong.no_values_listed())
            if isinstance(given, tuple):
                updates[name] = tuple(map(attribute.require, given))
            elif given is not None and not isinstance(given, Computed):
                updates[name] = attribute.require(given)
    return updates


class Comparison(Condition):
    """The operators of a leaf, all of which a value must pass."""

    is_: Operand | None = Field(None, alias="is")
    is_not: Operand | None = None
    in_: Listed[Scalar] | None = Field(None, alias="in")
    above: Bound | None = None
    at_least: Bound | None = None
    below: Bound | None = None
    at_most: Bound | None = None
    hysteresis: Number | None = None
    if_unknown: Flag | None = None
    hold: For = None
    clear: AnyCondition | None = None

    @model_validator(mode="after")
    def _has_an_operator(self) -> Self:
        if not self.operators():
            raise FaultError(Wrong.test_needs_operator(operators=OPERATORS))
        return self

    def operators(self) -> dict[str, Scalar | tuple[Scalar, ...] | Computed]:
        given = self.is_, self.is_not, self.in_, self.above, self.at_least, self.below, self.at_most
        return {op: value for op, value in zip(OPERATORS, given, strict=True) if value is not None}

    def _computed(self) -> dict[str, Computed]:
        return {op: each for op, each in self.operators().items() if isinstance(each, Computed)}

    def _constants(self) -> dict[str, Any]:
        return {op: each for op, each in self.operators().items() if not isinstance(each, Computed)}

    def _refuses_computed(self, place: Place, wrong: Wrong) -> bool:
        """For a kind that cannot follow such operands. Returns whether it has any."""
        for operator in self._computed():
            place.fault(wrong(), operator)
        return bool(self._computed())

    def _passing(self) -> str:
        return describe_operators(self.operators())

    def _compare(self, key: Key, kind: type[Compare] = Compare, margin: float = 0) -> Compare:
        given, constants = self.operators(), self._constants()
        operators = operators_of(constants, margin)
        if len(constants) == len(given):
            return kind(self, key, operators, self.if_unknown)
        formulas = {op: self._formula(each) for op, each in self._computed().items()}
        return ComputedCompare(self, key, operators, self.if_unknown, given | formulas, margin)

    def _lower_for(self, key: Key, slot: str, kind: type[Compare] = Compare) -> Node:
        strict = self._compare(key, kind)
        if not self.hysteresis:
            return strict
        return Hysteresis(self, f"{slot}h", strict, self._compare(key, kind, self.hysteresis))

    def _check_against(self, name: str, attribute: Attribute, place: Place) -> Updates:
        before = len(place.scene.faults)
        updates = read_values(self, ("is_", "is_not", "in_"), attribute, place)
        leaf = self.model_copy(update=updates) if updates else self
        leaf.check_bounds(name, attribute, place, before)
        self._check_formulas(type_of(attribute), place)
        return updates

    def _check_formulas(self, tested: Type, place: Place) -> None:
        for operator, formula in self._computed().items():
            wanted = NUMBER if operator in BOUNDS else tested
            check_formula(formula, wanted, place.at(operator), has_hysteresis=bool(self.hysteresis))

    def check_bounds(self, name: str, attribute: Attribute, place: Place, before: int) -> None:
        """`before` is the number of faults that the scene had without this leaf."""
        bounds = [op for op in self.operators() if op in BOUNDS]
        for operator in bounds if attribute.type != "number" else ():
            place.fault(Wrong.bound_needs_number(name=name), operator)
        if self.hysteresis is not None:
            with place.noting("hysteresis"):
                if self.hysteresis < 0:
                    raise FaultError(Wrong.negative_hysteresis())
                if not bounds:
                    raise FaultError(Wrong.hysteresis_needs_bound())
                if attribute.momentary:
                    raise FaultError(Wrong.momentary_keeps_no_value())
        if (
            len(place.scene.faults) == before
            and len(self._constants()) > 1
            and not self._can_pass()
        ):
            place.fault(Wrong.operators_contradict())

    def _can_pass(self) -> bool:
        """Tries the values that the leaf names, or else one in each gap between its bounds."""
        constants = self._constants()
        named: list[Any] = [constants["is"]] if "is" in constants else list(self.in_ or ())
        if not named:
            points: list[Any] = list(constants.values())
            points.sort()
            gaps = [a / 2 + b / 2 for a, b in pairwise(points)]
            named = [*points, *gaps, -float("inf"), float("inf")]
        return any(map(operators_of(constants, 0).admit, named))
