"""Notes which devices a run has commanded, which commands are reserved, and what was deleted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op
from msgspec.json import decode, encode

revision = "0002"
down_revision = "0001"

TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")

_ROWS_AT_A_GO = 1_000


def upgrade() -> None:
    op.create_table(
        "run_targets",
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("device_id", TEXT, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("site_id", "device_id", "number"),
        sqlite_with_rowid=False,
    )
    op.create_index("run_targets_by_age", "run_targets", ["started_at"])
    op.add_column("replies", sa.Column("site_id", TEXT, nullable=True))
    op.add_column(
        "keys", sa.Column("deleted_devices", sa.JSON(), nullable=False, server_default="[]")
    )
    schema = sa.MetaData()
    schema.reflect(op.get_bind())
    tables = schema.tables
    _note_targets(tables["runs"], tables["run_targets"])
    _mark_reserved_commands(tables["outbox"], tables["runs"], tables["reserved_scenes"])
    _mark_reserved_callbacks(tables["deliveries"], tables["reserved_scenes"])
    _forget_deleted_devices(tables["keys"], tables["audit"], tables["devices"])
    _unlist_gateways_of_deleted_sites(tables["gateways"], tables["audit"])
    _have_loops_judged_again(tables["judgements"])


def _rows(query: Any) -> Sequence[Any]:
    return op.get_bind().execute(query).all()


def _pages(runs: sa.Table) -> Iterator[Sequence[Any]]:
    key = runs.c.site_id, runs.c.number
    query = first = sa.select(runs).order_by(*key).limit(_ROWS_AT_A_GO)
    while rows := _rows(query):
        yield rows
        last = sa.literal(rows[-1].site_id), sa.literal(rows[-1].number, sa.BigInteger)
        query = first.where(sa.tuple_(*key) > sa.tuple_(*last))


def _commanded(run: bytes) -> set[str | None]:
    # A notification that was refused has its recipient under `device`.
    actions = (step["action"] for step in decode(run).get("steps", ()))
    return {action.get("device") for action in actions if "notify" not in action}


def _note_targets(runs: sa.Table, targets: sa.Table) -> None:
    for page in _pages(runs):
        rows = [
            {"site_id": run.site_id, "number": run.number, "started_at": run.started_at}
            | {"device_id": name}
            for run in page
            for name in _commanded(run.body) - {None, run.device_id}
        ]
        if rows:
            op.get_bind().execute(targets.insert(), rows)


def _mark_reserved(table: sa.Table, row: Any) -> None:
    same = (column == getattr(row, column.name) for column in table.primary_key)
    body = encode(decode(row.body) | {"is_reserved": True})
    op.get_bind().execute(table.update().where(*same).values(body=body))


def _mark_reserved_commands(outbox: sa.Table, runs: sa.Table, reserved: sa.Table) -> None:
    same = runs.c.site_id == reserved.c.site_id, runs.c.scene_id == reserved.c.scene_id
    theirs = set(_rows(sa.select(runs.c.site_id, runs.c.number).where(runs.c.is_open, *same)))
    for row in _rows(sa.select(outbox)) if theirs else ():
        if (row.site_id, decode(row.body)["run"]) in theirs:
            _mark_reserved(outbox, row)


def _mark_reserved_callbacks(deliveries: sa.Table, reserved: sa.Table) -> None:
    scenes = set(_rows(sa.select(reserved.c.site_id, reserved.c.scene_id)))
    for row in _rows(
        deliveries.select().where(deliveries.c.site_id.in_(sa.select(reserved.c.site_id)))
    ):
        body = decode(row.body)
        if (row.site_id, body.get("scene")) in scenes and not body.get("action_id"):
            _mark_reserved(deliveries, row)


def _forget_deleted_devices(keys: sa.Table, audit: sa.Table, devices: sa.Table) -> None:
    """A key may be made before its device, so only the audit trail tells which one is dangling.

    If another device has taken the id, that one may depend on the key by now, and keeps it.
    """
    exists = sa.exists().where(devices.c.site_id == audit.c.site_id, devices.c.id == audit.c.target)
    deletions = sa.select(audit).where(audit.c.action == "device.delete", ~exists)
    deleted_at = defaultdict[str, int](int)
    for entry in _rows(deletions.order_by(audit.c.id)):
        deleted_at[f"{entry.site_id}/{entry.target}"] = entry.at
    for key in _rows(keys.select().where(keys.c.role == "device", keys.c.revoked_at.is_(None))):
        reach = {f"{site}/{device}" for site in key.sites for device in key.devices}
        if lost := sorted(each for each in reach if deleted_at[each] >= key.created_at):
            revoked_at = max(deleted_at[each] for each in lost) if reach == {*lost} else None
            change = keys.update().values(deleted_devices=lost, revoked_at=revoked_at)
            op.get_bind().execute(change.where(keys.c.id == key.id))


def _unlist_gateways_of_deleted_sites(gateways: sa.Table, audit: sa.Table) -> None:
    """They were kept without a site, like those that never had one. An admin can approve anew."""
    made = sa.select(audit).where(audit.c.action == "gateway.create").order_by(audit.c.id)
    sites = {entry.target: decode(entry.after).get("site") for entry in _rows(made)}
    for gateway in _rows(gateways.select().where(gateways.c.site.is_(None))):
        if sites.get(gateway.id):
            change = gateways.update().values(is_approved=False)
            op.get_bind().execute(change.where(gateways.c.id == gateway.id))


def _have_loops_judged_again(judgements: sa.Table) -> None:
    """The detector's rules have changed. A pending judgement about no scene calls for a search."""
    row = judgements.c.site_id, sa.literal("outdated"), sa.true(), sa.literal(b"[]", sa.LargeBinary)
    columns = ["site_id", "digest", "is_pending", "body"]
    op.execute(judgements.insert().from_select(columns, sa.select(*row).distinct()))
