"""Scenes and their versions."""

from collections.abc import Sequence

from msgspec.json import decode
from sqlmodel import Session, col, select

from cuelight.engine.model.instants import show_instant
from cuelight.engine.site.memory import RowKind, SceneMemory
from cuelight.runtime.callers import Reply
from cuelight.runtime.errors import NotFoundError
from cuelight.runtime.store.tables import MemoryRow, RunRow, SceneRow, UseRow, VersionRow
from cuelight.runtime.views import runs
from cuelight.runtime.views.pages import Page, mentions, show_time
from cuelight.runtime.views.sites import site_row


def scene_row(session: Session, site_id: str, scene_id: str) -> SceneRow:
    query = select(SceneRow).where(SceneRow.site_id == site_id, SceneRow.id == scene_id)
    row = session.exec(query).first()
    if row is None:
        raise NotFoundError("scene", scene_id)
    return row


def one(session: Session, site_id: str, scene_id: str) -> Reply:
    return _show(session, site_id, [scene_row(session, site_id, scene_id)])[0]


def page(
    session: Session,
    site_id: str,
    page: Page,
    q: str | None,
    device: str | None,
    status: str | None,
) -> Reply:
    query = select(SceneRow).where(SceneRow.site_id == site_id, mentions(SceneRow.search, q))
    if device is not None:
        using = select(UseRow.scene_id).where(UseRow.site_id == site_id, UseRow.device_id == device)
        query = query.where(col(SceneRow.id).in_(using))
    if status is not None:
        query = query.where(SceneRow.status == status)
    return page.of(session, query, SceneRow.position, lambda rows: _show(session, site_id, rows))


def _show(session: Session, site_id: str, rows: Sequence[SceneRow]) -> list[Reply]:
    token = site_row(session, site_id).token
    latest = (
        select(RunRow.body)
        .where(RunRow.site_id == site_id, RunRow.scene_id == SceneRow.id)
        .where(RunRow.number > SceneRow.first_number)
        .order_by(col(RunRow.number).desc())
        .limit(1)
        .scalar_subquery()
    )
    positions = col(SceneRow.position).in_([row.position for row in rows])
    last_runs = dict(session.exec(select(SceneRow.id, latest).where(positions)).all())
    stored = select(MemoryRow.key, MemoryRow.body).where(
        MemoryRow.site_id == site_id,
        MemoryRow.kind == RowKind.SCENE,
        col(MemoryRow.key).in_([row.id for row in rows]),
    )
    memories = {name: decode(body, type=SceneMemory) for name, body in session.exec(stored)}
    return [
        {"id": row.id, "enabled": row.enabled, "mode": "restart", "when": [], "if": []}
        | decode(row.definition, type=Reply)
        | {
            "version": row.version,
            "status": row.status,
            "next_run_at": show_time(memories[row.id].next_run_at),
            "snoozed_until": show_time(row.snoozed_until),
            "last_run": (body := last_runs[row.id]) and runs.summary(token, runs.stored(body)),
            "findings": [],
        }
        for row in rows
    ]


def versions(session: Session, site_id: str, scene_id: str, page: Page) -> Reply:
    def show(rows: Sequence[VersionRow]) -> list[Reply]:
        return [
            {
                "version": row.version,
                "created_at": show_instant(row.created_at),
                "user_id": row.user_id,
                "scene": decode(row.definition),
            }
            for row in rows
        ]

    scene_row(session, site_id, scene_id)
    query = select(VersionRow).where(VersionRow.site_id == site_id, VersionRow.scene_id == scene_id)
    return page.of(session, query, VersionRow.version, show, newest_first=True)


def definition_of_version(session: Session, site_id: str, scene_id: str, version: int) -> Reply:
    scene_row(session, site_id, scene_id)
    row = session.get(VersionRow, (site_id, scene_id, version))
    if row is None:
        raise NotFoundError("version", version)
    return decode(row.definition, type=Reply)
