"""The key index: who reads what, so that an input costs what it touches."""

from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

from cuelight.engine.model.scalars import Value
from cuelight.engine.rules.nodes import Node, Posted, Test
from cuelight.engine.rules.scope import Key

T = TypeVar("T")

# A reader that any value may affect. An `is` test is filed under its value instead.
_ANY = None


def _entries(rule: Node) -> Iterator[tuple[Hashable, Value | None]]:
    for node in rule.walk():
        if isinstance(node, Posted):
            yield node.source.event, _ANY
        for key in node.own_keys():
            yield key, node.operands.get("_is", _ANY) if type(node) is Test else _ANY


class Index(Generic[T]):
    """Files readers under a device's attribute or an event's name."""

    def __init__(self) -> None:
        self._readers: dict[Hashable, dict[Value | None, dict[T, None]]] = {}

    def add(self, reader: T, rule: Node) -> None:
        for key, value in _entries(rule):
            self._readers.setdefault(key, {}).setdefault(value, {})[reader] = None

    def remove(self, reader: T, rule: Node) -> None:
        for key, value in set(_entries(rule)):
            by_value = self._readers[key]
            del by_value[value][reader]
            if not by_value[value]:
                del by_value[value]
            if not by_value:
                del self._readers[key]

    def of_event(self, name: str) -> dict[T, None]:
        return dict(self._readers.get(name, {}).get(_ANY, {}))

    def collect(self, found: dict[T, None], key: Key, old: Value | None, new: Value | None) -> None:
        """Adds the readers that a step from `old` to `new` may affect. None is unknown."""
        by_value = self._readers.get(key)
        if by_value is None:
            return
        for value in by_value if old is None or new is None else (_ANY, old, new):
            if value in by_value:
                found.update(by_value[value])
