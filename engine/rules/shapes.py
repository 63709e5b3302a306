"""The one door to rule-engine.

A shape is a rule's text with every operand replaced by a flat symbol, so that 10,000 scenes
which compare a value with a bound share one parsed rule. Only text that we built gets here.
"""

from functools import lru_cache

from rule_engine import Context, Rule

_CONTEXT = Context(default_timezone="utc")


@lru_cache(maxsize=4096)
def parse_shape(shape: str) -> Rule:
    return Rule(shape, _CONTEXT)
