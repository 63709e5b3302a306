"""The key index: who reads what, so that an input costs what it touches."""

from collections.abc import Hashable, Iterator
from typing import Any, Generic, TypeVar

from cuelight.engine.model.scalars import Value
from cuelight.engine.rules.nodes import Node, Posted, Test
from cuelight.engine.rules.scope import Key

T = TypeVar("T")


def _entries(rule: Node) -> Iterator[tuple[Hashable, Value | None]]:
    """An `is` test is filed under its value. None stands for any."""
    for node in rule.walk():
        if isinstance(node, Posted):
            yield node.source.event, None
        for key in node.own_keys():
            yield key, node.operators.operands.get("_is") if type(node) is Test else None


class Index(Generic[T]):
    """Files readers under a device's attribute or an event's name."""

    def __init__(self) -> None:
        self._of_any: dict[Hashable, dict[T, None]] = {}
        self._by_value: dict[Hashable, dict[Value, dict[T, None]]] = {}

    def add(self, reader: T, rule: Node) -> None:
        for key, value in _entries(rule):
            if value is None:
                self._of_any.setdefault(key, {})[reader] = None
            else:
                self._by_value.setdefault(key, {}).setdefault(value, {})[reader] = None

    def remove(self, reader: T, rule: Node) -> None:
        for key, value in set(_entries(rule)):
            if value is None:
                _discard(self._of_any, key, reader)
            else:
                _discard(self._by_value[key], value, reader)
                if not self._by_value[key]:
                    del self._by_value[key]

    def of_event(self, name: str) -> dict[T, None]:
        return dict(self._of_any.get(name, {}))

    def collect(self, found: dict[T, None], key: Key, old: Value | None, new: Value | None) -> None:
        """Adds the readers that a step from `old` to `new` may affect. None is unknown."""
        if readers := self._of_any.get(key):
            found.update(readers)
        if by_value := self._by_value.get(key):
            for value in by_value if old is None or new is None else (old, new):
                if value in by_value:
                    found.update(by_value[value])


def _discard(readers: dict[Any, dict[T, None]], key: Hashable, reader: T) -> None:
    del readers[key][reader]
    if not readers[key]:
        del readers[key]
