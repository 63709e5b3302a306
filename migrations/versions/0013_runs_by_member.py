"""A fleet's runs are listed by their member."""

import sqlalchemy as sa
from alembic import op
from msgspec import Struct
from msgspec.json import decode

revision = "0013"
down_revision = "0012"

TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")
OF_A_FLEET = sa.text("member_id IS NOT NULL")

_ROWS_AT_A_GO = 1_000


class _Run(Struct):
    member: str | None = None


def upgrade() -> None:
    op.add_column("runs", sa.Column("member_id", TEXT, nullable=True))
    _note_members(sa.Table("runs", sa.MetaData(), autoload_with=op.get_bind()))
    op.create_index(
        "runs_by_member",
        "runs",
        ["site_id", "member_id", "number"],
        sqlite_where=OF_A_FLEET,
        postgresql_where=OF_A_FLEET,
    )


def _note_members(runs: sa.Table) -> None:
    database, key = op.get_bind(), (runs.c.site_id, runs.c.number)
    same = runs.c.site_id == sa.bindparam("site"), runs.c.number == sa.bindparam("run")
    query = first = sa.select(*key, runs.c.body).order_by(*key).limit(_ROWS_AT_A_GO)
    while rows := database.execute(query).all():
        if found := [
            {"site": site, "run": number, "member_id": member}
            for site, number, body in rows
            if (member := decode(body, type=_Run).member)
        ]:
            database.execute(runs.update().where(*same), found)
        last = sa.literal(rows[-1].site_id), sa.literal(rows[-1].number, sa.BigInteger)
        query = first.where(sa.tuple_(*key) > sa.tuple_(*last))
