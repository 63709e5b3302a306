"""What `trigger` names when it is a bound or a `for` that has moved, and not the tested value."""

from collections.abc import Sequence

from cuelight.engine.rules.nodes import Node
from cuelight.engine.rules.scope import Key, Scope


def subjects_of(rule: Node, keys: Sequence[Key], scope: Scope) -> list[Key]:
    """The tested keys that these bear on. Those among them come first, then those that pass."""
    nodes = list(rule.walk())
    formulas = {formula for node in nodes for formula in node.formulas()}
    tests = [node for node in nodes if node.own_keys() and node not in formulas]
    reading = [test for test in tests if not set(keys).isdisjoint(test.keys())] or tests
    ranked = sorted(reading, key=lambda test: not test.truth(scope))
    tested = [key for test in ranked for key in test.own_keys()]
    return [*(key for key in keys if key in tested), *tested]
