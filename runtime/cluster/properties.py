"""Keeps another service's odd message from closing our connection.

The broker passes on a timestamp in nanoseconds, or an id that is no UTF-8. The library would fail
on the frame, drop the connection, and get the same message again. It has no setting for this.
"""

from datetime import UTC, datetime
from functools import cache
from typing import Any

from pamqp import decode


@cache
def tolerate_odd_properties() -> None:
    def timestamp(raw: bytes) -> tuple[int, datetime]:
        try:
            return decode.timestamp(raw)
        except (ValueError, OverflowError, OSError):
            return 8, datetime.fromtimestamp(0, UTC)

    def short_text(raw: bytes) -> tuple[int, str]:
        end = 1 + raw[0]
        return end, bytes(raw[1:end]).decode(errors="replace")

    tables: tuple[Any, Any] = decode.METHODS, decode.TABLE_MAPPING
    tables[0].update(timestamp=timestamp, shortstr=short_text)
    tables[1][b"T"] = timestamp
