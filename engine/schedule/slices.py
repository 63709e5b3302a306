"""Time cut into slices, in which stored timers are loaded."""

from cuelight.engine.model.durations import MINUTE
from cuelight.engine.model.instants import Instant

# Long enough to load a site ahead of its timers; short enough that few of them are in memory.
SLICE = MINUTE


def horizon(now: Instant) -> Instant:
    """The end of the next slice: it is loaded while the current one runs."""
    return (now // SLICE + 2) * SLICE
