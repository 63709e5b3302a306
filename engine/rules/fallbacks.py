"""Where `??` may stand, and what it makes of the references around it.

It binds more loosely than arithmetic and comparisons, so `a ?? 0 > 5` would mean `a ?? (0 > 5)`.
Wherever that could mislead, brackets are asked for.
"""

from collections.abc import Iterator, Sequence

from cuelight.engine.model.faults import FaultError
from cuelight.engine.wording.faults import Wrong

_OPENING, _CLOSING = ("(", "["), (")", "]")
_LOOSER = (",", "?", ":", "??", "and", "or")
_TIGHTER = ("+", "-", "*", "/", "%", "==", "!=", "<", "<=", ">", ">=", "in")


def with_fallback(shape: Sequence[str], references: Sequence[str]) -> Iterator[str]:
    """The references that `??` follows. Raises FaultError."""
    for index in (index for index, token in enumerate(shape) if token == "??"):
        before, last = ["(", "(", *shape[:index]][-2:]
        if last not in references or before not in (*_OPENING, *_LOOSER, "not"):
            raise FaultError(Wrong.misplaced_fallback())
        yield last


def in_fallbacks(shape: Sequence[str]) -> Iterator[str]:
    """The tokens that count only if what comes before some `??` is unknown. Raises FaultError."""
    for index in (index for index, token in enumerate(shape) if token == "??"):
        depth = 0
        for place, token in enumerate(shape[index + 1 :]):
            if not depth and token in (*_CLOSING, *_LOOSER):
                break
            if place and not depth and token in _TIGHTER:
                raise FaultError(Wrong.misplaced_fallback())
            depth += (token in _OPENING) - (token in _CLOSING)
            yield token
