"""A key that a member has made ends with the key that asked for it."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("keys", sa.Column("made_with", TEXT, nullable=True))
