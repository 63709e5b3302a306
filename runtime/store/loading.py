"""What a server reads when it starts, and when it first needs a site."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from msgspec.json import decode
from sqlmodel import Session, and_, col, func, select, true

from cuelight.connectors.devices.routes import Route, Routes
from cuelight.engine.model.instants import Instant
from cuelight.engine.schedule.timers import Timer, Timers
from cuelight.engine.site.dormancy import FEW_DORMANT, StoredScene, scenes_of
from cuelight.engine.site.limits import Limits
from cuelight.engine.site.memory import RowKind
from cuelight.engine.site.records import Command
from cuelight.engine.site.site import Site
from cuelight.engine.validation.definitions import Definition
from cuelight.runtime.store.shares import Share
from cuelight.runtime.store.tables import (
    DeviceRow,
    MemoryRow,
    OutboxRow,
    OutletRow,
    ProductRow,
    RouteRow,
    RunRow,
    SceneRow,
    ServerRow,
    SiteRow,
    TimerRow,
)


@dataclass(frozen=True, slots=True)
class Holdings:
    """What a host needs of its sites before any is loaded."""

    site_ids: set[str]
    routes: Routes
    # Commands without a result, each site's in order.
    outbox: list[tuple[str, Command]]
    toggles_gone: set[str]
    # Those with a timer that is due soon.
    due_soon: set[str]


def load_server(session: Session) -> ServerRow:
    """Needs a session that may write: the first start chooses the MQTT client id."""
    server = session.exec(select(ServerRow)).first()
    if server is None:
        server = ServerRow(id=1, last_batch=0, mqtt_client_id=f"cuelight-{secrets.token_hex(6)}")
        session.add(server)
    return server


def load_routes(session: Session, share: Share) -> tuple[set[str], Routes]:
    """With the ids of the sites."""
    site_ids = set(session.exec(select(SiteRow.id).where(share.has(SiteRow.id))))
    by_site: dict[str, dict[str, Route]] = {site_id: {} for site_id in site_ids}
    for body in session.exec(select(RouteRow.body).where(share.has(RouteRow.site_id))):
        route = decode(body, type=Route)
        by_site[route.site][route.device] = route
    routes = Routes()
    for site_id, own in by_site.items():
        routes.update(site_id, own)
    return site_ids, routes


def load_holdings(session: Session, share: Share, soon: Instant) -> Holdings:
    query = select(OutboxRow.site_id, OutboxRow.body, OutboxRow.is_gone)
    rows = session.exec(query.where(share.has(OutboxRow.site_id)).order_by(col(OutboxRow.number)))
    unsent = [(site_id, decode(body, type=Command), is_gone) for site_id, body, is_gone in rows]
    return Holdings(
        *load_routes(session, share),
        [(site_id, command) for site_id, command, _ in unsent if not command.is_overtaken],
        {command.id for _, command, is_gone in unsent if is_gone},
        set(timers_by_site(session, share, 0, soon)),
    )


def load_site(
    session: Session, site_id: str, timers_until: Instant, *, limits: Limits, whole: bool
) -> Site:
    """Unless it must be `whole`, a site with many dormant scenes gets only those that it needs."""

    def definitions(row: type[ProductRow | DeviceRow]) -> list[str]:
        query = select(row.definition).where(row.site_id == site_id).order_by(col(row.position))
        return list(session.exec(query))

    settings = session.exec(select(SiteRow.definition).where(SiteRow.id == site_id)).one()
    is_open = RunRow.site_id == site_id, col(RunRow.is_open)
    dormant = select(func.count()).where(SceneRow.site_id == site_id, col(SceneRow.dormant))
    whole = whole or session.exec(dormant).one() <= FEW_DORMANT
    running = col(SceneRow.id).in_(select(RunRow.scene_id).where(*is_open))
    scenes = _scenes(session, site_id, true() if whole else ~col(SceneRow.dormant) | running)
    memory = select(MemoryRow.kind, MemoryRow.key, MemoryRow.body).where(
        MemoryRow.site_id == site_id, col(MemoryRow.kind).in_(set(RowKind) - {RowKind.SCENE})
    )
    memory = memory.order_by(MemoryRow.kind, MemoryRow.key)
    rows = {(kind, key): body for kind, key, body in session.exec(memory)}
    rows |= {(RowKind.SCENE, scene.id): scene.memory for scene in scenes}
    timers = Timers()
    timers.load(load_timers(session, site_id, 0, timers_until), timers_until)
    outlets = (
        select(OutletRow.kind, OutletRow.definition)
        .filter_by(site_id=site_id)
        .order_by(col(OutletRow.position))
    )
    parts = definitions(ProductRow), definitions(DeviceRow), (scene.definition for scene in scenes)
    runs = session.exec(select(RunRow.body).where(*is_open))
    commands = session.exec(select(OutboxRow.body).where(OutboxRow.site_id == site_id))
    definition = Definition.from_stored(settings, *parts, session.exec(outlets))
    site = Site.restore(definition, rows, runs, commands, timers, limits)
    site.dormancy.is_whole = whole
    site.dormancy.hand_over(
        load_dormant(session, site_id, site.dormancy.missing(scenes_of(timers.loaded())))
    )
    return site


def load_dormant(session: Session, site_id: str, ids: Collection[str] | None) -> list[StoredScene]:
    """These, or all of them."""
    if ids is None:
        return _scenes(session, site_id, col(SceneRow.dormant))
    return _scenes(session, site_id, col(SceneRow.id).in_(ids)) if ids else []


def _scenes(session: Session, site_id: str, wanted: Any) -> list[StoredScene]:
    its_memory = and_(
        MemoryRow.site_id == SceneRow.site_id,
        MemoryRow.kind == RowKind.SCENE,
        MemoryRow.key == SceneRow.id,
    )
    body = select(MemoryRow.body).where(its_memory).scalar_subquery()
    query = select(SceneRow.position, SceneRow.id, SceneRow.definition, body)
    # Sorted here, as ORDER BY would make SQLite walk the whole site to find a few ids.
    rows = session.connection().execute(query.where(SceneRow.site_id == site_id, wanted))
    return [StoredScene(*row[1:]) for row in sorted(rows, key=itemgetter(0))]


def load_timers(session: Session, site_id: str, start: Instant, end: Instant) -> list[Timer]:
    query = select(TimerRow.due_at, TimerRow.number, TimerRow.key).where(
        TimerRow.site_id == site_id, TimerRow.due_at >= start, TimerRow.due_at < end
    )
    return [Timer(*row) for row in session.connection().execute(query)]


def timers_by_site(session: Session, share: Share, start: Instant, end: Instant) -> dict[str, int]:
    """How many each site has in that span, if it has any."""
    query = select(TimerRow.site_id, func.count()).where(
        TimerRow.due_at >= start, TimerRow.due_at < end, share.has(TimerRow.site_id)
    )
    return dict(session.exec(query.group_by(TimerRow.site_id)).all())
