"""The check of an expression that gives a test's operand, a `for` or an `at`."""

from contextlib import suppress

from cuelight.engine.checks.catalog import Catalog
from cuelight.engine.checks.places import Place
from cuelight.engine.checks.types import Type, expect
from cuelight.engine.model.faults import FaultError
from cuelight.engine.rules.expressions import parse_expression
from cuelight.engine.rules.measures import is_weather
from cuelight.engine.rules.operands import Computed
from cuelight.engine.rules.references import (
    ClockReference,
    Commanded,
    DeviceReference,
    TriggerReference,
    VarsReference,
)
from cuelight.engine.rules.scope import Key
from cuelight.engine.wording.faults import Wrong
from cuelight.engine.wording.hints import Words

_UNFOLLOWED = ClockReference | Commanded | TriggerReference | VarsReference


def check_formula(
    formula: Computed, wanted: Type, place: Place, *, has_hysteresis: bool = False
) -> None:
    with place.noting("expr"):
        expect(place.expression(formula.expr), wanted, Words.the_expression())
        for each in parse_expression(formula.expr).references.values():
            if type(each) is DeviceReference and _is_momentary(each.key, place.catalog):
                raise FaultError(Wrong.momentary_keeps_no_value())
            if has_hysteresis and isinstance(each, _UNFOLLOWED):
                raise FaultError(Wrong.hysteresis_outlasts_run(reference=each.text))


def _is_momentary(key: Key, catalog: Catalog) -> bool:
    """The key may also be the weather's, or that of a device's name or metadata."""
    with suppress(FaultError):
        return not is_weather(key) and catalog.attribute(*key).momentary
    return False
