"""A gateway's life: registered, approved, heard and missed. In a site, it is also a device."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

import structlog
from msgspec import structs
from msgspec.json import encode
from sqlalchemy.exc import SQLAlchemyError
from sqlmodel import Session, col, func, select, update

from cuelight.connectors.waits import LONGEST_SLEEP, wait_at_most
from cuelight.engine.model.base import Model
from cuelight.engine.model.devices import GATEWAY_STATUSES
from cuelight.engine.model.durations import MINUTE, SECOND
from cuelight.engine.model.faults import invalid, quote
from cuelight.engine.model.instants import NEVER, Instant
from cuelight.engine.model.scalars import Id, Text
from cuelight.engine.model.shown import Free
from cuelight.engine.site import Report
from cuelight.engine.validation.plans import Edit
from cuelight.engine.wording.faults import Wrong
from cuelight.runtime.access.accounts import Accounts
from cuelight.runtime.access.callers import AuditEntry, Caller
from cuelight.runtime.access.keys import KeyForm, delete_gateway, new_key
from cuelight.runtime.base import errors
from cuelight.runtime.base.locks import Locks
from cuelight.runtime.base.rate_limits import SlidingWindow
from cuelight.runtime.batching.loop import BatchLoop
from cuelight.runtime.batching.turns import Turn
from cuelight.runtime.gateways import heartbeats, views
from cuelight.runtime.store.database import Database
from cuelight.runtime.store.shards import Shard
from cuelight.runtime.store.state.writes import Work
from cuelight.runtime.store.tables import GatewayRow, SiteRow

_log = structlog.get_logger()

MAX_HEARTBEATS_A_MINUTE = 6

_ATTRIBUTES = {
    "status": {"type": "enum", "values": list(GATEWAY_STATUSES)},
    **{name: {"type": "number"} for name in heartbeats.COUNTS},
    **{name: {"type": "string"} for name in heartbeats.LENGTHS},
}


class GatewayForm(Model):
    id: Id
    name: Text | None = None
    site: Id | None = None


def register(session: Session, caller: Caller, now: Instant, form: GatewayForm) -> views.NewGateway:
    """Its reply is the only one that shows the gateway's key."""
    if form.site is None and not caller.may("reach_every_site"):
        raise invalid(Wrong.expected_own_site(), "site")
    if form.site and (not caller.sees(form.site) or session.get(SiteRow, form.site) is None):
        raise errors.NotFoundError("site", form.site)
    if session.get(GatewayRow, form.id):
        raise errors.ConflictError("exists", f"A gateway {quote(form.id)} exists.")
    its_key = KeyForm(name=form.id, role="gateway", devices=(form.id,))
    key, secret = new_key(session, caller, now, its_key)
    row = GatewayRow(**form.model_dump(), key_id=key["id"], is_approved=False, created_at=now)
    session.add(row)
    caller.audit(session, now, [AuditEntry("gateway.create", form.id, None, form)])
    caller.keep_only_reply(session, now, views.show(session, row, now))
    return {**views.show(session, row, now), "key": secret}


class Gateways:
    """Takes the heartbeats of a shard's gateways, and notices their silence."""

    def __init__(
        self,
        database: Database,
        batches: BatchLoop,
        accounts: Accounts,
        save: Callable[[Caller, str, Edit], Awaitable[object]],
        windows: SlidingWindow,
        shard: Shard,
    ) -> None:
        self._database, self._batches = database, batches
        self._accounts, self._save = accounts, save
        self._locks = Locks()
        self._windows, self._is_ours = windows, shard.has(GatewayRow.site)
        self._changes_at: Instant = 0
        self.wakeup = asyncio.Event()

    async def approve(
        self, caller: Caller, gateway_id: str, precondition: Work
    ) -> views.ShownGateway:
        def work(session: Session, caller: Caller, now: Instant) -> views.ShownGateway:
            row = views.row_of(session, caller, gateway_id)
            row.is_approved = True
            caller.audit(session, now, [AuditEntry("gateway.approve", gateway_id)])
            caller.keep_only_reply(session, now, views.show(session, row, now))
            return views.show(session, row, now)

        async with self._locks.hold([gateway_id]):
            await self._database.read(precondition)
            row = await self._database.read(views.row_of, caller, gateway_id)
            if row.site is not None:
                # The request's stored reply is the gateway, and not this edit's.
                await self._add_device(replace(caller, idempotency=None), row.site, row)
            return await self._accounts.write(work, caller)

    async def delete(self, caller: Caller, gateway_id: str, precondition: Work) -> None:
        """The gateway's device stays, for scenes may use it."""

        def work(session: Session, caller: Caller, now: Instant) -> None:
            delete_gateway(session, caller, views.row_of(session, caller, gateway_id), now)

        async with self._locks.hold([gateway_id]):
            await self._database.read(precondition)
            row = await self._database.read(views.row_of, caller, gateway_id)
            if row.heartbeat is not None:
                # Nothing will follow its silence, so its device would stay `online` for ever.
                row.heartbeat = None
                await self._store(row, None, is_heard=False)
            await self._accounts.write(work, caller)
            await self._windows.forget(f"heartbeats/{gateway_id}")

    async def take_heartbeat(self, caller: Caller, raw: Free, language: heartbeats.Language) -> str:
        """Returns the status that is now shown."""
        if not caller.may("send_heartbeats") or not caller.devices:
            raise errors.ForbiddenError("A heartbeat is sent with the gateway's own key.")
        [gateway_id] = caller.devices
        async with self._locks.hold([gateway_id]):
            row = await self._row(gateway_id)
            if row is None or not row.is_approved:
                raise errors.ForbiddenError(
                    "An admin has yet to approve this gateway.", language.translate("not_approved")
                )
            beat, now = heartbeats.read_heartbeat(raw, language), self._batches.clock()
            rate = f"heartbeats/{gateway_id}"
            if not await self._windows.admit(rate, MAX_HEARTBEATS_A_MINUTE, MINUTE, now):
                message = (
                    f"This is over the limit of {MAX_HEARTBEATS_A_MINUTE} heartbeats a minute."
                )
                raise errors.TooOftenError(message, MINUTE // SECOND)
            row.heartbeat, row.heard_at = encode(beat), now
            return language.translate(await self._store(row, beat, is_heard=True))

    async def run(self) -> None:
        """Tells each gateway's device when silence has changed its status."""
        while True:
            self.wakeup.clear()
            if self._changes_at <= self._batches.clock():
                try:
                    await self._follow_silence()
                except (SQLAlchemyError, errors.RefusalError) as error:
                    _log.warning(
                        "a gateway's silence could not be stored", reason=errors.reason_of(error)
                    )
                    self._changes_at = self._batches.clock() + LONGEST_SLEEP
            wait = min(self._changes_at - self._batches.clock(), LONGEST_SLEEP) / SECOND
            await wait_at_most(None if self._changes_at == NEVER else wait, self.wakeup)

    def recheck(self) -> None:
        """Looks for silent gateways again, after their stored times have been moved."""
        self._wake_at(self._batches.clock())

    async def _follow_silence(self) -> None:
        now, self._changes_at = self._batches.clock(), NEVER
        due = select(GatewayRow.id).where(col(GatewayRow.changes_at) <= now, self._is_ours)
        for gateway_id in await self._database.read(lambda session: session.exec(due).all()):
            async with self._locks.hold([gateway_id]):
                row = await self._row(gateway_id)
                if row is None:
                    continue
                try:
                    await self._store(row, views.heartbeat_of(row), is_heard=False)
                except errors.UnavailableError:
                    # A site that cannot be loaded must not hold up the gateways of others.
                    self._wake_at(now + LONGEST_SLEEP)
        later = col(GatewayRow.changes_at) > now
        soonest = select(func.min(GatewayRow.changes_at)).where(self._is_ours, later)
        self._wake_at(await self._database.read(lambda session: session.exec(soonest).one()))

    async def _store(
        self, row: GatewayRow, beat: heartbeats.Heartbeat | None, *, is_heard: bool
    ) -> str:
        """Stores the row with its device's report, so that a crash loses no change of status."""
        status, changes_at = heartbeats.status_of(beat, row.heard_at, self._batches.clock())
        stored = {"heartbeat": row.heartbeat, "heard_at": row.heard_at}
        next_at = None if changes_at == NEVER else changes_at
        statement = update(GatewayRow).filter_by(id=row.id).values(changes_at=next_at, **stored)
        told = structs.asdict(beat) if beat and is_heard else {}
        values = {name: value for name, value in told.items() if value is not None}
        values["status"] = status
        lacking = [name for name in _ATTRIBUTES if getattr(beat, name, None) is None]

        def work(turn: Turn) -> None:
            turn.writes.edits.append(lambda session: session.exec(statement))
            # Its device may have been deleted, and the id given to another.
            device = turn.site.definition.devices.get(row.id) if turn.site else None
            if device and device.is_gateway:
                unknown = {name: None for name in lacking if name in device.attributes}
                turn.apply(Report(row.id, unknown | values))

        await self._batches.call(row.site or "", work, urgent=True)
        self._wake_at(changes_at)
        return status

    async def _row(self, gateway_id: str) -> GatewayRow | None:
        return await self._database.read(lambda session: session.get(GatewayRow, gateway_id))

    def _wake_at(self, at: Instant | None) -> None:
        self._changes_at = min(self._changes_at, at or NEVER)
        self.wakeup.set()

    async def _add_device(self, caller: Caller, site_id: str, row: GatewayRow) -> None:
        device = await self._batches.call(
            site_id, lambda t: t.require_site().definition.devices.get(row.id)
        )
        if device is None:
            raw = {"id": row.id, "name": row.name, "transport": "http", "attributes": _ATTRIBUTES}
            await self._save(caller, site_id, Edit(parts={"devices": [((), raw)]}))
        elif not device.is_gateway:
            message = (
                f"The site's device {quote(row.id)} is not a gateway. Register under another id, "
                f"or give the device a `status` with the values {', '.join(GATEWAY_STATUSES)}."
            )
            raise errors.ConflictError("exists", message)
