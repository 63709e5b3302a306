"""Waiting for an event that may not come."""

import asyncio
from contextlib import suppress

from cuelight.engine.model.durations import SECOND

# The wall clock may jump during a sleep, so none that waits for an instant is longer than this.
LONGEST_SLEEP = 5 * SECOND


async def wait_at_most(seconds: float | None, event: asyncio.Event) -> None:
    """None is for ever. Before Python 3.12, `asyncio.wait_for` can swallow a cancellation."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
