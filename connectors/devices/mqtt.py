"""The MQTT 5 connection.

A message is acknowledged only when the runtime says that it is on disk, so after a crash the
broker's persistent session sends it again. If it had been stored after all, its receipt says so.

After an absence the broker first sends what it kept for us. We publish a marker to ourselves: it
queues behind that backlog, so its return means that we have caught up.
"""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import structlog
from mqttium import MQTTProtocolVersion, errors
from mqttium.api import AsyncClient, Message, Properties

from cuelight.connectors.devices.brokers import Broker
from cuelight.connectors.devices.payloads import read_message
from cuelight.connectors.devices.presence import Presence
from cuelight.connectors.devices.publishing import Publisher
from cuelight.connectors.devices.routes import Route, Routes
from cuelight.connectors.devices.senders import Sender
from cuelight.connectors.devices.sessions import Receipt, Session, receipt_of
from cuelight.connectors.devices.subscriptions import Subscriptions
from cuelight.engine.model.devices import TOPIC_ROOT
from cuelight.engine.model.durations import DAY, MINUTE, SECOND
from cuelight.engine.model.instants import Instant
from cuelight.engine.site.inputs import Malformed, Report, Result

_log = structlog.get_logger()

LONGEST_CATCH_UP = 30 * SECOND
# A backlog older than this counts as snapshots, so that last night's button press does nothing.
STALE_BACKLOG = 5 * MINUTE
_SESSION_EXPIRY = 30 * DAY
# Mosquitto 2.0.11 overruns any smaller Receive Maximum, and mqttium then disconnects.
_RECEIVE_MAXIMUM = 65_535
_RETRY_SECONDS = (0.2, 0.5, 1, 2, 5)
_CONNECT_SECONDS = 10
_KEEPALIVE_SECONDS = 30
# mqttium gives a refusal only as its MQTT reason code.
_REFUSALS = {
    "reason_code=132": "the broker must speak MQTT 5",
    "reason_code=134": "wrong user name or password",
    "reason_code=135": "not authorized; check the user name and password",
}


class Delivery(NamedTuple):
    """A QoS 1 message that the broker will send again unless it is acknowledged."""

    receipt: Receipt
    message: Message
    # The queue of the connection on which it came. Any later one has its own copy.
    acknowledgements: asyncio.Queue[Message]

    def acknowledge(self) -> None:
        self.acknowledgements.put_nowait(self.message)


@dataclass(frozen=True, slots=True)
class Listener:
    """What the runtime gives the connection."""

    now: Callable[[], Instant]
    # Takes a site's inputs from one message. Returns False when no more should come for now.
    take: Callable[[str, list[Report | Result | Malformed], Delivery | None], bool]
    room: asyncio.Event
    on_caught_up: Callable[[], None]
    on_session_lost: Callable[[], None]


class MqttConnection:
    def __init__(
        self, broker: Broker, session: Session, routes: Routes, listener: Listener, sender: Sender
    ) -> None:
        self._broker, self._session, self._routes = broker, session, routes
        self._listener = listener
        self.publisher = Publisher(routes, sender)
        self.subscriptions = Subscriptions(routes)
        self._presence = Presence(routes)
        # Why there is no connection. None while there is one.
        self.trouble: str | None = "not connected yet"
        # Set once the first attempt has failed, or whatever is published next counts as live.
        self.tried = asyncio.Event()
        self._marker_topic = f"{TOPIC_ROOT}/{session.client_id}/marker"
        self._marker = b""
        self._caught_up = asyncio.Event()
        self._backlog_is_stale = False
        self._reading = True
        self._acknowledgements: asyncio.Queue[Message] = asyncio.Queue()
        # The newest list of each Zigbee2MQTT bridge, by its site and id, until it is fetched.
        self._device_lists: dict[tuple[str, str], tuple[Route, bytes]] = {}
        self._has_device_list = asyncio.Event()

    @property
    def is_live(self) -> bool:
        return self.trouble is None and self._caught_up.is_set()

    async def run(self) -> None:
        """Connects and reconnects until it is cancelled."""
        failures = 0
        while True:
            was = self.trouble
            try:
                await self._connect_and_serve()
            except* (errors.MQTTError, OSError) as group:
                if self.is_live:
                    self._session.heard_at = self._listener.now()
                    failures = 0
                self.trouble = _reason(group)
            self.tried.set()
            if self.trouble != was or not failures:
                _log.warning("no broker", broker=str(self._broker), reason=self.trouble)
            await asyncio.sleep(_RETRY_SECONDS[min(failures, len(_RETRY_SECONDS) - 1)])
            failures += 1

    async def next_device_list(self) -> tuple[Route, bytes]:
        while not self._device_lists:
            self._has_device_list.clear()
            await self._has_device_list.wait()
        return self._device_lists.pop(next(iter(self._device_lists)))

    def stop_reading(self) -> None:
        """Later messages stay unacknowledged, and so stay with the broker."""
        self._reading = False

    async def flush(self) -> None:
        if self.trouble is None:
            await self._acknowledgements.join()
            await self.publisher.idle.wait()

    async def _connect_and_serve(self) -> None:
        broker = self._broker
        client = AsyncClient(
            self._session.client_id,
            protocol=MQTTProtocolVersion.MQTTv5,
            clean_start=False,
            keepalive=_KEEPALIVE_SECONDS,
            username=broker.username,
            password=broker.password,
            connect_properties=Properties({"session_expiry_interval": _SESSION_EXPIRY // SECOND}),
            max_inbound_inflight=_RECEIVE_MAXIMUM,
            manual_ack=True,
            connect_timeout=_CONNECT_SECONDS,
        )
        try:
            welcome = await client.connect(broker.host, broker.port, ssl=broker.tls)
            self._begin(resumed=welcome.session_present)
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self.subscriptions.run(client))
                tasks.create_task(self.publisher.run(client))
                tasks.create_task(self._acknowledge(client, self._acknowledgements))
                tasks.create_task(self._catch_up(client))
                await self._read(client, self._acknowledgements)
                raise ConnectionError("the broker closed the connection")
        finally:
            with suppress(errors.MQTTError, OSError):
                await client.disconnect()

    def _begin(self, *, resumed: bool) -> None:
        _log.info("connected to the broker", broker=str(self._broker), session_resumed=resumed)
        heard_at = self._session.heard_at
        away = 0 if heard_at is None else self._listener.now() - heard_at
        self._backlog_is_stale = resumed and away > STALE_BACKLOG
        self._marker = secrets.token_hex(8).encode()
        self._caught_up.clear()
        self._acknowledgements = asyncio.Queue()
        self.trouble = None
        if not resumed:
            self._session.forget()
            self._listener.on_session_lost()

    async def _catch_up(self, client: AsyncClient) -> None:
        try:
            async with asyncio.timeout(LONGEST_CATCH_UP / SECOND):
                await self.subscriptions.current.wait()
                await client.subscribe(self._marker_topic, qos=1)
                await (await client.publish(self._marker_topic, self._marker, qos=1)).wait()
                self.tried.set()
                await self._caught_up.wait()
        except (TimeoutError, errors.SubscribeError, errors.PublishRejectedError):
            _log.warning("our marker did not come back; check the ACL", topic=self._marker_topic)
            self.tried.set()
            self._end_backlog()

    def _end_backlog(self) -> None:
        self._backlog_is_stale = False
        self._caught_up.set()
        self._listener.on_caught_up()

    async def _read(self, client: AsyncClient, acknowledgements: asyncio.Queue[Message]) -> None:
        listener, session = self._listener, self._session
        async for message in client.messages():
            if not self._reading:
                continue
            delivery, repeat = None, False
            if receipt := receipt_of(message):
                delivery = Delivery(receipt, message, acknowledgements)
                repeat = message.dup and session.has_taken(receipt)
                session.remember((receipt,))
            site_id, inputs = None, list[Report | Result | Malformed]()
            if not message.payload:
                self._presence.forget(message.topic)
            snapshot = message.retain or self._backlog_is_stale
            for route, purpose in self._routes.readers(message.topic):
                site_id = route.site
                # An empty message only clears what the broker retains.
                if not message.payload or repeat:
                    continue
                if purpose == "devices":
                    self._device_lists[route.site, route.device] = route, message.payload
                    self._has_device_list.set()
                    continue
                read = read_message(route, purpose, message.payload, snapshot, message.topic)
                if isinstance(read, Report):
                    inputs += self._presence.follow(route, purpose, read)
                else:
                    inputs.append(read)
            if site_id is None:
                if delivery:
                    delivery.acknowledge()
                if message.topic == self._marker_topic and message.payload == self._marker:
                    self._end_backlog()
            # A repeat goes the same way with no input: the first copy may not be on disk yet.
            elif not listener.take(site_id, inputs, delivery):
                await listener.room.wait()

    @staticmethod
    async def _acknowledge(client: AsyncClient, messages: asyncio.Queue[Message]) -> None:
        while True:
            await client.ack(await messages.get())
            messages.task_done()


def _reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    reason = str(error) or type(error).__name__
    for code, meaning in _REFUSALS.items():
        reason = reason.replace(code, meaning)
    return reason
