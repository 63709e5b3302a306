"""The one door to rule-engine.

A shape is a rule's text with every operand replaced by a flat symbol, so that 10,000 scenes
which compare a value with a bound share one parsed rule. Only text that we built gets here.
"""

from functools import cache, lru_cache

from cuelight.engine.rules.libraries import rule_engine


@cache
def shared_context() -> "rule_engine.Context":
    return rule_engine.Context(default_timezone="utc")


@lru_cache(maxsize=4096)
def parse_shape(shape: str) -> "rule_engine.Rule":
    return rule_engine.Rule(shape, shared_context())
