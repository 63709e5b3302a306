"""What every action, trigger and condition must have, and what they all share."""

from abc import abstractmethod
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar

from pydantic import Field

from cuelight.engine.checks.catalog import Catalog
from cuelight.engine.checks.formulas import check_formula
from cuelight.engine.checks.places import Place
from cuelight.engine.checks.types import ANY, NUMBER, Type
from cuelight.engine.language.offers import Offering
from cuelight.engine.language.sentences import Worded
from cuelight.engine.model.base import Kinds, Many
from cuelight.engine.model.durations import Millis
from cuelight.engine.model.limits import MAX_DEPTH
from cuelight.engine.model.scalars import Flag
from cuelight.engine.program.instructions import Block, Instruction, Statement
from cuelight.engine.rules.expressions import parse_expression
from cuelight.engine.rules.nodes import Evaluate, Hold, Latch, Node, Predicate
from cuelight.engine.rules.operands import Computed, Length, show_length
from cuelight.engine.wording.faults import Wrong

# The fields that a check has read by their declared types, to be saved in that form.
Updates = dict[str, Any]

ACTIONS = Kinds("action")
TRIGGERS = Kinds("trigger")
CONDITIONS = Kinds("condition", TRIGGERS, needs=["for", "clear"])


class Action(Statement, Worded, Offering):
    """A kind of action."""

    @abstractmethod
    def check(self, place: Place) -> Updates:
        """Reports its faults to the place, also those of the tests and blocks inside it."""

    @abstractmethod
    def lower(self) -> Instruction:
        """It is asked only once the action has passed its check."""


class Trigger(Predicate, Worded, Offering):
    """A kind of trigger. Others call its methods through `checked`, `describe` and `lowered`."""

    @abstractmethod
    def check(self, place: Place) -> Updates: ...

    @abstractmethod
    def words(self) -> str:
        """How run records, explanations and the command line say it, with ids."""

    @abstractmethod
    def lower(self, slot: str) -> Node:
        """`slot` is its place in its tree, under which its marks are stored."""

    @property
    def date(self) -> datetime | None:
        """The date and time of one that fires once."""
        return None

    @property
    def heard(self) -> str | None:
        """The event that fires it."""
        return None

    def singles(self) -> dict[str, Self]:
        """The triggers that it stands for, by their JSON pointers within it."""
        return {"": self}

    def value_type(self, catalog: Catalog) -> Type:
        """The type of `trigger.value` in the runs that it starts."""
        return ANY

    def describe(self) -> str:
        return self.words()

    def clause(self) -> str:
        return f"when {self.describe()}"

    def lowered(self, slot: str = "") -> Node:
        return self.lower(slot)

    def checked(self, place: Place) -> Self:
        place.scene.conditions += 1
        if place.depth > MAX_DEPTH:
            place.fault(Wrong.conditions_too_deep(limit=MAX_DEPTH))
            return self
        if self.id is not None and not place.may_have_id:
            place.fault(Wrong.id_needs_trigger(), "id")
        updates = self._check_whole(place)
        return self.model_copy(update=updates) if updates else self

    def _check_whole(self, place: Place) -> Updates:
        return self.check(place)

    def _formula(self, computed: Computed) -> Evaluate:
        return Evaluate(self, parse_expression(computed.expr), None)

    def _held(self, node: Node, length: Millis | Computed, slot: str) -> Hold:
        if isinstance(length, Computed):
            return Hold(self, f"{slot}for", node, 0, f"{slot}for?", self._formula(length))
        return Hold(self, f"{slot}for", node, length, f"{slot}for?")

    def _check_hold(self, length: Millis | Computed | None, place: Place) -> None:
        if isinstance(length, Computed):
            check_formula(length, NUMBER, place.at("for", held=True))


class Condition(Trigger):
    """A kind of condition. Its own methods leave out `for` and `clear`, which are added here."""

    ending = (
        "[ for {for:duration}][ (until {clear:condition})]"
        "[{fire_if_true?true} (also if it is so already)]"
    )
    fire_if_true: Flag = False

    if TYPE_CHECKING:
        # Each kind declares these itself, since the order of its keys is part of what is stored.
        hold: Millis | Computed | None = None
        clear: "Condition | None" = None

    @property
    def is_eager(self) -> bool:
        return self.fire_if_true

    def clause(self) -> str:
        return super().clause() + (" (also if it is so already)" if self.fire_if_true else "")

    def describe(self) -> str:
        text = self.words() + (f" for {show_length(self.hold)}" if self.hold else "")
        return f"{text}, until {self.clear.describe()}" if self.clear else text

    def lowered(self, slot: str = "") -> Node:
        node = self.lower(slot)
        if self.hold:
            node = self._held(node, self.hold, slot)
        if self.clear:
            node = Latch(self, f"{slot}alarm", node, self.clear.lowered(f"{slot}clear."))
        return node

    def _check_whole(self, place: Place) -> Updates:
        updates: Updates = {}
        if self.fire_if_true and not place.is_a_trigger:
            place.fault(Wrong.fire_if_true_needs_trigger(), "fire_if_true")
        if self.clear and place.is_a_trigger:
            updates["clear"] = self.clear.checked(place.at("clear", depth=2, is_clear=True))
        elif self.clear:
            place.fault(Wrong.clear_needs_trigger(), "clear")
        self._check_hold(self.hold, place)
        return updates | self.check(place.at(held=True) if self.hold else place)


T = TypeVar("T", bound=Trigger)

AnyTrigger = Annotated[Trigger, TRIGGERS]
AnyCondition = Annotated[Condition, CONDITIONS]
Conditions = Many[AnyCondition]
Actions = Many[Annotated[Action, ACTIONS]]
For = Annotated[Length | None, Field(alias="for")]


def check_tests(tests: tuple[T, ...], place: Place, key: str) -> tuple[T, ...]:
    role = "when" if key == "when" else "if"
    return tuple(t.checked(place.at(key, i, role=role, depth=1)) for i, t in enumerate(tests))


def check_block(block: tuple[Action, ...], place: Place, key: str | int) -> tuple[Action, ...]:
    if block and place.depth >= MAX_DEPTH:
        place.fault(Wrong.actions_too_deep(limit=MAX_DEPTH), key)
        return block
    checked = []
    for index, action in enumerate(block):
        place.scene.actions += 1
        updates = action.check(place.at(key, index, depth=place.depth + 1))
        checked.append(action.model_copy(update=updates) if updates else action)
    return tuple(checked)


def lower_tests(tests: Iterable[Trigger]) -> tuple[Node, ...]:
    return tuple(test.lowered() for test in tests)


def lower_block(block: tuple[Action, ...]) -> Block:
    return tuple(action.lower() for action in block)
