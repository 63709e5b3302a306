"""Commands on their way to an MQTT broker, in order, until it has acknowledged each."""

import asyncio

from mqttium import errors
from mqttium.api import AsyncClient, PublishReceipt

from cuelight.connectors.devices.payloads import write_command
from cuelight.connectors.devices.routes import Routes, default_topic
from cuelight.connectors.devices.senders import Sender, in_doubt
from cuelight.engine.site.inputs import Result
from cuelight.engine.site.records import Command


class Publisher:
    def __init__(self, routes: Routes, sender: Sender) -> None:
        self._routes, self._sender = routes, sender
        # Toggles that are stored as leaving, each with whether it has.
        self._committed: dict[str, bool] = {}
        # Every command without a result, in order. A new connection sends them all again.
        self._open: dict[str, tuple[str, Command]] = {}
        self._unsent: asyncio.Queue[str] | None = None
        self.idle = asyncio.Event()
        self.idle.set()

    def send(self, site_id: str, command: Command) -> None:
        if command.id in self._open:
            return
        self._open[command.id] = site_id, command
        self.idle.clear()
        if self._unsent is not None:
            self._unsent.put_nowait(command.id)

    def withdraw(self, site_id: str, command: Command) -> None:
        self._close(command.id, None)

    async def run(self, client: AsyncClient) -> None:
        """For as long as this connection lasts."""
        self._unsent = unsent = asyncio.Queue[str]()
        for command_id in self._open:
            unsent.put_nowait(command_id)
        sent: asyncio.Queue[tuple[str, PublishReceipt]] = asyncio.Queue()
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._confirm(sent))
                while True:
                    command_id = await unsent.get()
                    if receipt := await self._publish(client, command_id):
                        sent.put_nowait((command_id, receipt))
        finally:
            self._unsent = None

    async def _publish(self, client: AsyncClient, command_id: str) -> PublishReceipt | None:
        entry = self._open.get(command_id)
        if entry and entry[1].toggles and command_id not in self._committed:
            toggles = [
                e for e in self._open.values() if e[1].toggles and e[1].id not in self._committed
            ]
            await self._sender.commit_to(toggles)
            self._committed |= {each.id: False for _, each in toggles if each.id in self._open}
        if command_id not in self._open:
            return None
        site_id, command = self._open[command_id]
        if command.expires_at <= self._sender.now():
            # Its site's timer records the failure.
            self._close(command_id, None)
            return None
        if command.toggles:
            if self._committed[command_id]:
                self._close(command_id, in_doubt(command))
                return None
            self._committed[command_id] = True
        route = self._routes.get(site_id, command.device)
        topic = route.command_topic or default_topic(site_id, command.device, "set")
        try:
            return await client.publish(topic, write_command(route, command), qos=1)
        except errors.PacketTooLargeError:
            self._close(command_id, Result(command_id, False, "it is too large for the broker."))
            return None

    async def _confirm(self, sent: asyncio.Queue[tuple[str, PublishReceipt]]) -> None:
        while True:
            command_id, receipt = await sent.get()
            try:
                await receipt.wait()
            except errors.PublishRejectedError as error:
                self._close(
                    command_id, Result(command_id, False, f"the broker refused it: {error}")
                )
            else:
                self._close(command_id, Result(command_id, True))

    def _close(self, command_id: str, result: Result | None) -> None:
        if (entry := self._open.pop(command_id, None)) is None:
            return
        self._committed.pop(command_id, None)
        if result is not None:
            self._sender.on_result(entry[0], result)
        if not self._open:
            self.idle.set()
