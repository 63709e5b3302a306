"""The runtime's side of the device connectors: the outbox, the routes and the MQTT session."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial

from sqlmodel import Session, delete, update

from cuelight.connectors.devices.brokers import Broker
from cuelight.connectors.devices.mailboxes import Mailboxes
from cuelight.connectors.devices.mqtt import Delivery, Listener, MqttConnection
from cuelight.connectors.devices.publishing import Publisher
from cuelight.connectors.devices.routes import Route, default_topic
from cuelight.connectors.devices.senders import Sender, in_doubt
from cuelight.engine.model.durations import SECOND
from cuelight.engine.model.instants import Instant
from cuelight.engine.site.inputs import Malformed, Report, Result
from cuelight.engine.site.journal import Changes
from cuelight.engine.site.records import Command
from cuelight.runtime.batches import Batches
from cuelight.runtime.metrics import Metrics
from cuelight.runtime.store.batches import Work
from cuelight.runtime.store.loading import Installation
from cuelight.runtime.store.tables import ReceiptRow, ServerRow
from cuelight.runtime.turns import Job, Turn

# How long an edit's reply waits for the broker to confirm its subscriptions.
_SUBSCRIBE_SECONDS = 5


class Links:
    def __init__(
        self, batches: Batches, installation: Installation, broker: Broker | None, metrics: Metrics
    ) -> None:
        self._batches, self._session, self._metrics = batches, installation.mqtt, metrics
        self.routes = installation.routes
        sender = Sender(batches.clock, self._take_result, self._commit_to)
        self.mailboxes = Mailboxes(sender)
        self.mqtt = None
        if broker is not None:
            listener = Listener(
                now=batches.clock,
                take=self._take,
                room=batches.inbox.room,
                on_caught_up=self._caught_up,
                on_session_lost=self._forget_receipts,
            )
            self.mqtt = MqttConnection(broker, self._session, self.routes, listener, sender)
        # The stored commands that have no result yet, each with its site and its connector.
        self.outbox: dict[str, tuple[str, Command, Mailboxes | Publisher]] = {}
        # The toggles among them that may have left.
        self._gone = installation.toggles_gone
        for site_id, command in installation.outbox:
            self._send(site_id, command)
        batches.listeners.append(self._follow)
        batches.removal_listeners.append(self._remove_site)

    def polls(self, site_id: str, device_id: str) -> bool:
        return self._connector(site_id, device_id) is self.mailboxes

    def reroute(self, site_id: str, routes: Mapping[str, Route | None], new: Iterable[str]) -> None:
        """Follows a stored edit. `new` are the devices that it added to a site that existed."""
        self.routes.update(site_id, routes)
        for owner, command, connector in list(self.outbox.values()) if routes else ():
            if owner == site_id and connector is not self._connector(site_id, command.device):
                self._withdraw(command.id)
                self._send(site_id, command)
        if self.mqtt is not None:
            on_defaults = (name for name in new if not self.routes.get(site_id, name).state_topic)
            topics = (default_topic(site_id, name, "state") for name in on_defaults)
            self.mqtt.subscriptions.routes_changed(topics)

    def _remove_site(self, site_id: str) -> None:
        self.routes.remove_site(site_id)
        for command_id in [key for key, entry in self.outbox.items() if entry[0] == site_id]:
            self._withdraw(command_id)
        if self.mqtt is not None:
            self.mqtt.subscriptions.routes_changed(())

    async def subscribed(self) -> None:
        """So that a report sent just after an edit's reply is heard."""
        if self.mqtt is not None and self.mqtt.trouble is None:
            with suppress(TimeoutError):
                async with asyncio.timeout(_SUBSCRIBE_SECONDS):
                    await self.mqtt.subscriptions.current.wait()

    def note_alive(self) -> None:
        """Stores that the broker is delivering, by which a restart knows its backlog's age."""
        if self.mqtt is not None and self.mqtt.is_live:
            now = self._session.heard_at = self._batches.clock()
            # Until a backlog is stored, a restart gets it again and must still know its age.
            self._batches.when_stored(lambda: self._store(partial(_store_heard_at, now)))

    def _connector(self, site_id: str, device_id: str) -> Mailboxes | Publisher:
        if self.mqtt is None or self.routes.get(site_id, device_id).polls:
            return self.mailboxes
        return self.mqtt.publisher

    def _send(self, site_id: str, command: Command) -> None:
        connector = self._connector(site_id, command.device)
        self.outbox[command.id] = site_id, command, connector
        if command.id not in self._gone:
            connector.send(site_id, command)
        elif connector is not self.mailboxes:
            self._take_result(site_id, in_doubt(command))

    def _withdraw(self, command_id: str) -> None:
        """One that was overtaken has left the outbox before it is settled."""
        if entry := self.outbox.pop(command_id, None):
            site_id, command, connector = entry
            connector.withdraw(site_id, command)

    def _follow(self, site_id: str, changes: Changes) -> None:
        for command in changes.commands:
            self._send(site_id, command)
            if self.outbox[command.id][2] is self.mailboxes:
                self._note_dispatch(command)
        for command in changes.resent:
            self.outbox[command.id][2].send(site_id, command)
        overtaken = [command for command in changes.revised.values() if command.is_overtaken]
        for command in changes.settled + overtaken:
            self._withdraw(command.id)
            self._gone.discard(command.id)

    async def _commit_to(self, toggles: list[tuple[str, Command]]) -> None:
        stored = asyncio.Event()

        def mark(turn: Turn) -> None:
            turn.writes.mark_gone([(site_id, command.number) for site_id, command in toggles])
            turn.effects.append(stored.set)

        self._gone.update(command.id for _, command in toggles)
        self._batches.tell("", mark)
        await stored.wait()

    def _take(
        self, site_id: str, inputs: list[Report | Result | Malformed], delivery: Delivery | None
    ) -> bool:
        return self._batches.inbox.put(site_id, Job(self._batches.clock(), inputs, delivery))

    def _take_result(self, site_id: str, result: Result) -> None:
        if result.ok:
            self._note_dispatch(self.outbox[result.action_id][1])
        self._batches.inbox.put(site_id, Job(self._batches.clock(), (result,)))

    def _note_dispatch(self, command: Command) -> None:
        self._metrics.dispatch_seconds.observe((self._batches.clock() - command.made_at) / SECOND)

    def _caught_up(self) -> None:
        self._batches.release_timers()
        self.note_alive()

    def _forget_receipts(self) -> None:
        self._store(lambda session: session.exec(delete(ReceiptRow)))

    def _store(self, work: Work) -> None:
        """With the next batch, in a turn of no site."""

        def add(turn: Turn) -> None:
            turn.writes.edits.append(work)

        self._batches.tell("", add)


def _store_heard_at(now: Instant, session: Session) -> None:
    session.exec(update(ServerRow).values(mqtt_heard_at=now))
