"""Two libraries that are imported when they are first used.

rule-engine builds its parser on import, which takes longer than all the rest of `cuelight check`.
networkx takes 11 MB, and a server needs it only once a site is edited.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["nx", "rule_engine"]


class _OnFirstUse:
    """The standard library's LazyLoader is not safe for threads before Python 3.13."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = found = getattr(import_module(self._module), name)
        return found


if TYPE_CHECKING:
    import networkx as nx
    import rule_engine
else:
    nx, rule_engine = _OnFirstUse("networkx"), _OnFirstUse("rule_engine")
