"""Waiting for an event that may not come."""

import asyncio
from contextlib import suppress


async def wait_at_most(seconds: float | None, event: asyncio.Event) -> None:
    """None is for ever. Before Python 3.12, `asyncio.wait_for` can swallow a cancellation."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
