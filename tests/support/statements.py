"""One cache of compiled SQL for a whole test process.

SQLAlchemy keeps one for each engine. Every test makes new engines, and would compile anew.
"""

from sqlalchemy import Dialect, Engine, event


class _ByKindOfDialect(dict):
    def get(self, key):
        return super().get(_general(key))

    def __setitem__(self, key, compiled):
        super().__setitem__(_general(key), compiled)


def _general(key):
    return tuple(type(part) if isinstance(part, Dialect) else part for part in key)


def share_compiled_statements():
    cache = _ByKindOfDialect()
    event.listen(Engine, "engine_connect", lambda c: c.execution_options(compiled_cache=cache))
