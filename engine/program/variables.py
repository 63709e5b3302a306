"""A run's variables, in scopes. They are replaced, and never changed in place.

The run's own scene has one scope, which all its strands share. A scene that `run` enters has
another, which is named after the place of its first frame and ends with that frame. So has an
`each`, for its item, which is why two branches can go through two lists under one name.
"""

from collections.abc import Mapping
from typing import Any

from msgspec.json import encode

from cuelight.engine.model.base import NOTHING
from cuelight.engine.model.limits import KIB, MAX_VARIABLE_BYTES
from cuelight.engine.program.strands import Strand
from cuelight.engine.rules.operands import RefusedError

Variables = Mapping[str, Any]
Scopes = Mapping[str, Variables]

OWN = ""
# In the scope of an `each`: the name of its variable, and its list. No variable has this name.
ITEMS = "#items"


def scope_at(strand: Strand, depth: int) -> str:
    return f"{strand.part}{strand.branch}:{depth}"


def scopes_of(strand: Strand) -> tuple[str, ...]:
    """Those that it can read, from the outside in. `let` sets the first."""
    frames = strand.frames
    call = next((i for i in reversed(range(len(frames))) if frames[i].is_a_call), None)
    own = (scope_at(strand, depth) for depth in range(call or 0, len(frames)))
    return (*(strand.outer or [OWN]), *own) if call is None else tuple(own)


def handed_down(scopes: Scopes, strand: Strand) -> tuple[str, ...]:
    """The `outer` of its branches."""
    first, *rest = scopes_of(strand)
    shared = first, *filter(scopes.__contains__, rest)
    return () if shared == (OWN,) else shared


def seen_by(scopes: Scopes, strand: Strand) -> Variables:
    if not scopes:
        return NOTHING
    visible = (scopes.get(scope, NOTHING) for scope in scopes_of(strand))
    return {name: value for variables in visible for name, value in variables.items()}


def with_value(scopes: Scopes, scope: str, name: str, value: Any) -> Scopes:
    return {**scopes, scope: {**scopes.get(scope, NOTHING), name: value}}


def left_from(scopes: Scopes, strand: Strand, depth: int) -> Scopes:
    """Those that remain when the strand leaves its frames from this depth on."""
    ended = {scope_at(strand, each) for each in range(depth, len(strand.frames))}
    return {scope: variables for scope, variables in scopes.items() if scope not in ended}


class Room:
    """How many more bytes a run's variables may take."""

    def __init__(self, scopes: Scopes) -> None:
        values = (value for variables in scopes.values() for value in variables.values())
        self._left = MAX_VARIABLE_BYTES - sum(map(size_of, values))

    def take(self, value: Any, in_place_of: Any = None) -> None:
        self._left += size_of(in_place_of)
        if (size := size_of(value)) > self._left:
            limit = f"{MAX_VARIABLE_BYTES // KIB} KiB for a run's variables"
            raise RefusedError("unresolved_value", f"over the limit of {limit}.")
        self._left -= size


def size_of(value: Any) -> int:
    return 0 if value is None else len(encode(value))
