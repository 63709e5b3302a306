"""Commands for devices that fetch them over HTTP."""

import asyncio
from contextlib import suppress
from itertools import islice
from typing import Any

from cuelight.connectors.devices.payloads import command_data
from cuelight.engine.site.records import Command

_Address = tuple[str, str]


class Mailboxes:
    """A command stays, and is handed out at every poll, until its result has been stored."""

    def __init__(self) -> None:
        self._waiting: dict[_Address, dict[str, Command]] = {}
        self._polls: dict[_Address, set[asyncio.Event]] = {}
        self._closed = False

    def send(self, site_id: str, command: Command) -> None:
        address = site_id, command.device
        self._waiting.setdefault(address, {})[command.id] = command
        for poll in self._polls.get(address, ()):
            poll.set()

    def withdraw(self, site_id: str, command: Command) -> None:
        commands = self._waiting.get((site_id, command.device), {})
        if commands.pop(command.id, None) and not commands:
            del self._waiting[site_id, command.device]

    async def poll(self, site_id: str, device_id: str, wait: float, limit: int) -> list[Any]:
        address = site_id, device_id
        if address not in self._waiting and not self._closed:
            arrival, polls = asyncio.Event(), self._polls.setdefault(address, set())
            polls.add(arrival)
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(arrival.wait(), wait)
            finally:
                polls.remove(arrival)
                if not polls:
                    del self._polls[address]
        return [command_data(c) for c in islice(self._waiting.get(address, {}).values(), limit)]

    def close(self) -> None:
        """Answers every poll now, so that none holds up a stop."""
        self._closed = True
        for polls in self._polls.values():
            for poll in polls:
                poll.set()
