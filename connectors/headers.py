"""The times that an HTTP reply states in its headers."""

from email.utils import parsedate_to_datetime

from cuelight.engine.model.durations import DAY, SECOND, Millis
from cuelight.engine.model.instants import Instant, to_instant

# A wait that is absurd must not stop anything for good.
_LONGEST_WAIT = DAY


def read_date(header: str) -> Instant | None:
    try:
        return to_instant(parsedate_to_datetime(header))
    except (ValueError, OverflowError):
        return None


def read_retry_after(header: str, now: Instant) -> Millis | None:
    """It holds either seconds or a date."""
    if header.isdecimal():
        return int(min(float(header) * SECOND, _LONGEST_WAIT))
    until = read_date(header)
    return None if until is None else min(max(until - now, 0), _LONGEST_WAIT)
