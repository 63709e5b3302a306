"""The check of an expression that gives a test's operand, a `for` or an `at`."""

from cuelight.engine.checks.places import Place
from cuelight.engine.checks.types import Type, expect
from cuelight.engine.model.faults import FaultError
from cuelight.engine.rules.expressions import parse_expression
from cuelight.engine.rules.measures import is_weather
from cuelight.engine.rules.operands import Computed
from cuelight.engine.rules.references import ClockReference, TriggerReference, VarsReference
from cuelight.engine.wording.faults import Wrong
from cuelight.engine.wording.hints import Words


def check_formula(
    formula: Computed, wanted: Type, place: Place, *, has_hysteresis: bool = False
) -> None:
    with place.noting("expr"):
        expect(place.expression(formula.expr), wanted, Words.the_expression())
        expression = parse_expression(formula.expr)
        for key in expression.keys():  # noqa: SIM118
            if not is_weather(key) and place.catalog.attribute(*key).momentary:
                raise FaultError(Wrong.momentary_keeps_no_value())
        for each in expression.references.values() if has_hysteresis else ():
            if isinstance(each, ClockReference | TriggerReference | VarsReference):
                raise FaultError(Wrong.hysteresis_outlasts_run(reference=each.text))
