"""The variables that a scene has set so far, with their types."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

from cuelight.engine.checks.types import ANY, Type, expect, type_of_scalar
from cuelight.engine.model.faults import FaultError, suggest
from cuelight.engine.model.limits import MAX_VARIABLES
from cuelight.engine.model.spelling import is_like_an_expression
from cuelight.engine.rules.references import VarsReference, by_composed_key
from cuelight.engine.wording.faults import Wrong
from cuelight.engine.wording.hints import Words
from cuelight.engine.wording.phrases import Phrase


@dataclass(frozen=True, slots=True)
class _Mapping(Type):
    fields: Mapping[str, Type] = field(default_factory=dict)


def require_plain(value: Any) -> None:
    """Raises FaultError for a text that was meant to be worked out."""
    if is_like_an_expression(value):
        raise FaultError(Wrong.text_not_worked_out(given=value))


def type_of_data(value: Any) -> Type:
    """Of a value that is written out. Raises FaultError."""
    if isinstance(value, list):
        return Type(Words.a_list(), members=[type_of_data(each) for each in value])
    if not isinstance(value, dict):
        require_plain(value)
        return type_of_scalar(value)
    if "expr" in value:
        raise FaultError(Wrong.expr_inside_value())
    fields = {key: type_of_data(each) for key, each in by_composed_key(value).items()}
    return _Mapping(Words.a_mapping(), fields=fields)


def type_of_items(listed: Type) -> Type:
    """Raises FaultError if it is no list."""
    expect(listed, Type(Words.a_list()), Words.after_in())
    return replace(reduce(either, listed.members or [ANY]), literal=None)


def mapping_of(**fields: Type) -> Type:
    return _Mapping(Words.a_mapping(), fields=fields)


def either(one: Type, other: Type) -> Type:
    """All that is known of a value which has one of these types."""
    if isinstance(one, _Mapping) and isinstance(other, _Mapping):
        shared = {k: either(v, other.fields[k]) for k, v in one.fields.items() if k in other.fields}
        return replace(one, fields={**one.fields, **other.fields, **shared})
    return one if one == other else Type(one.name if one.name == other.name else None)


@dataclass(slots=True)
class DeclaredVariables:
    """The methods raise FaultError."""

    types: dict[str, Type] = field(default_factory=dict)
    # Those of the `each` actions that the check is inside.
    _items: list[str] = field(default_factory=list)
    # Why each of those that were set cannot be read any more.
    _gone: dict[str, Phrase] = field(default_factory=dict)

    def set(self, name: str, given: Type) -> None:
        if name in self._items:
            raise FaultError(Wrong.item_cannot_be_set(name=name))
        given = replace(given, literal=None)
        if (known := self.types.get(name)) is None:
            self._add(name, given)
        else:
            expect(given, known, Words.variable_as_before(name=name))
            self.types[name] = either(known, given)

    def begin_item(self, name: str, given: Type) -> None:
        self._items.append(name)
        self._add(name, given)

    def end_item(self, hidden: Type | None) -> None:
        """`hidden` is the type of the variable that had its name before."""
        del self.types[name := self._items.pop()]
        self.types |= {name: hidden} if hidden else {}
        self._gone[name] = Wrong.item_outside_each(name=name)

    def begin_all_clear(self) -> None:
        self._gone = {name: Wrong.variable_in_all_clear(name=name) for name in self.types}
        self.types.clear()

    def read(self, reference: VarsReference) -> Type:
        name = reference.name
        if name not in self.types:
            unset = Wrong.no_variable(name=name, hint=suggest(name, self.types))
            raise FaultError(self._gone.get(name, unset))
        found = self.types[name]
        for key in reference.keys:
            expect(found, Type(Words.a_mapping()), Words.before_key(key=key))
            if not isinstance(found, _Mapping):
                return ANY
            if key not in found.fields:
                hint = suggest(key, found.fields)
                raise FaultError(Wrong.no_variable_key(variable=name, name=key, hint=hint))
            found = found.fields[key]
        return found

    def _add(self, name: str, given: Type) -> None:
        self.types[name] = given
        if not name.isidentifier():
            raise FaultError(Wrong.variable_name(name=name))
        if len(self.types) == MAX_VARIABLES + 1:
            raise FaultError(Wrong.too_many_variables(limit=MAX_VARIABLES))
