"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

# Text sorts by its bytes in both databases.
TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "announcements",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("site", TEXT, nullable=False),
        sa.Column("is_letter", sa.Boolean(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "applied_files",
        sa.Column("path", TEXT, nullable=False),
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("digest", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("path"),
    )
    op.create_table(
        "attempts",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("lane", TEXT, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    with op.batch_alter_table("attempts", schema=None) as batch_op:
        batch_op.create_index("attempts_by_lane", ["site_id", "lane", "id"], unique=False)
        batch_op.create_index(batch_op.f("ix_attempts_at"), ["at"], unique=False)

    op.create_table(
        "audit",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("key_id", TEXT, nullable=True),
        sa.Column("site_id", TEXT, nullable=True),
        sa.Column("site_token", TEXT, nullable=True),
        sa.Column("action", TEXT, nullable=False),
        sa.Column("target", TEXT, nullable=False),
        sa.Column("before", TEXT, nullable=True),
        sa.Column("after", TEXT, nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("audit", schema=None) as batch_op:
        batch_op.create_index("audit_by_age", ["at"], unique=False)
        batch_op.create_index("audit_by_site", ["site_token", "id"], unique=False)

    op.create_table(
        "dead_letters",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("input", TEXT, nullable=False),
        sa.Column("error", TEXT, nullable=False),
        sa.Column("scene_id", TEXT, nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("dead_letters", schema=None) as batch_op:
        batch_op.create_index("dead_letters_by_site", ["site_id", "id"], unique=False)
        batch_op.create_index(batch_op.f("ix_dead_letters_at"), ["at"], unique=False)

    op.create_table(
        "deliveries",
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("lane", TEXT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("site_id", "lane", "id"),
    )
    with op.batch_alter_table("deliveries", schema=None) as batch_op:
        batch_op.create_index(
            "deliveries_by_due", ["site_id", "lane", "due_at", "number"], unique=False
        )

    op.create_table(
        "device_tags",
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("device_id", TEXT, nullable=False),
        sa.Column("tag", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("site_id", "device_id", "tag"),
    )
    with op.batch_alter_table("device_tags", schema=None) as batch_op:
        batch_op.create_index("device_tags_by_tag", ["site_id", "tag"], unique=False)

    op.create_table(
        "devices",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("definition", TEXT, nullable=False),
        sa.Column("search", TEXT, nullable=False),
        sa.Column("product_id", TEXT, nullable=True),
        sa.PrimaryKeyConstraint("position"),
        sa.UniqueConstraint("site_id", "id", name="devices_by_id"),
    )
    with op.batch_alter_table("devices", schema=None) as batch_op:
        batch_op.create_index("devices_in_order", ["site_id", "position"], unique=False)

    op.create_table(
        "gateways",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=True),
        sa.Column("site", TEXT, nullable=True),
        sa.Column("key_id", TEXT, nullable=False),
        sa.Column("is_approved", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("heard_at", sa.BigInteger(), nullable=True),
        sa.Column("heartbeat", sa.LargeBinary(), nullable=True),
        sa.Column("changes_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    with op.batch_alter_table("gateways", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_gateways_changes_at"), ["changes_at"], unique=False)

    op.create_table(
        "intake",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("last_number", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "judged_scenes",
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("scene_id", TEXT, nullable=False),
        sa.Column("digest", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("site_id", "scene_id", "digest"),
    )
    with op.batch_alter_table("judged_scenes", schema=None) as batch_op:
        batch_op.create_index("judged_scenes_by_digest", ["site_id", "digest"], unique=False)

    op.create_table(
        "judgements",
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("digest", TEXT, nullable=False),
        sa.Column("is_pending", sa.Boolean(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("public_body", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("site_id", "digest"),
    )
    with op.batch_alter_table("judgements", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_judgements_is_pending"), ["is_pending"], unique=False)

    op.create_table(
        "keys",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("digest", TEXT, nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("name", TEXT, nullable=True),
        sa.Column("role", TEXT, nullable=False),
        sa.Column("sites", sa.JSON(), nullable=False),
        sa.Column("devices", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("revoked_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    with op.batch_alter_table("keys", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_keys_digest"), ["digest"], unique=True)

    op.create_table(
        "leases",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("worker", TEXT, nullable=True),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("last_batch", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "ledger",
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("last", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("body", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("site_id", "last"),
    )
    with op.batch_alter_table("ledger", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_ledger_at"), ["at"], unique=False)

    op.create_table(
        "device_log",
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("site_id", "number"),
    )
    op.create_table(
        "memory",
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("site_id", "kind", "key"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "mqtt_receipts",
        sa.Column("total", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("total"),
    )
    op.create_table(
        "notices",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("duty", TEXT, nullable=False),
        sa.Column("site", TEXT, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    with op.batch_alter_table("notices", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_notices_duty"), ["duty"], unique=False)

    op.create_table(
        "outbox",
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("is_gone", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("site_id", "number"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "outlets",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("definition", TEXT, nullable=False),
        sa.Column("search", TEXT, nullable=False),
        sa.Column("state", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("position"),
        sa.UniqueConstraint("site_id", "kind", "id", name="outlets_by_id"),
    )
    op.create_table(
        "products",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("definition", TEXT, nullable=False),
        sa.Column("search", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("position"),
        sa.UniqueConstraint("site_id", "id", name="products_by_id"),
    )
    with op.batch_alter_table("products", schema=None) as batch_op:
        batch_op.create_index("products_in_order", ["site_id", "position"], unique=False)

    op.create_table(
        "replies",
        sa.Column("key_id", TEXT, nullable=False),
        sa.Column("idempotency_key", TEXT, nullable=False),
        sa.Column("fingerprint", TEXT, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("key_id", "idempotency_key"),
    )
    with op.batch_alter_table("replies", schema=None) as batch_op:
        batch_op.create_index("replies_by_age", ["at"], unique=False)

    op.create_table(
        "report_ids",
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("device_id", TEXT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("site_id", "device_id", "id"),
        sqlite_with_rowid=False,
    )
    with op.batch_alter_table("report_ids", schema=None) as batch_op:
        batch_op.create_index("report_ids_by_age", ["at"], unique=False)

    op.create_table(
        "reserved_scenes",
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("scene_id", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("site_id", "scene_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "routes",
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("device_id", TEXT, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("site_id", "device_id"),
    )
    op.create_table(
        "runs",
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("scene_id", TEXT, nullable=True),
        sa.Column("device_id", TEXT, nullable=True),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("is_open", sa.Boolean(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("site_id", "number"),
    )
    with op.batch_alter_table("runs", schema=None) as batch_op:
        batch_op.create_index("runs_by_age", ["started_at"], unique=False)
        batch_op.create_index("runs_by_device", ["site_id", "device_id", "number"], unique=False)
        batch_op.create_index(
            "runs_by_status",
            ["site_id", "status", "number"],
            unique=False,
            sqlite_where=sa.text("status != 'succeeded'"),
            postgresql_where=sa.text("status != 'succeeded'"),
        )
        batch_op.create_index("runs_by_scene", ["site_id", "scene_id", "number"], unique=False)
        batch_op.create_index(
            "runs_open",
            ["site_id"],
            unique=False,
            sqlite_where=sa.text("is_open = 1"),
            postgresql_where=sa.text("is_open"),
        )

    op.create_table(
        "scene_devices",
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("scene_id", TEXT, nullable=False),
        sa.Column("device_id", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("site_id", "scene_id", "device_id"),
    )
    with op.batch_alter_table("scene_devices", schema=None) as batch_op:
        batch_op.create_index("scene_devices_by_device", ["site_id", "device_id"], unique=False)

    op.create_table(
        "scene_versions",
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("scene_id", TEXT, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("definition", TEXT, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("site_id", "scene_id", "version"),
    )
    op.create_table(
        "scenes",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("definition", TEXT, nullable=False),
        sa.Column("search", TEXT, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("enabled", sa.Boolean(), nullable=False),
        sa.Column("snoozed_until", sa.BigInteger(), nullable=True),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("dormant", sa.Boolean(), nullable=False),
        sa.Column("first_number", sa.BigInteger(), nullable=False),
        sa.Column("automation", TEXT, nullable=True),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("owner_id", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("position"),
        sa.UniqueConstraint("site_id", "id", name="scenes_by_id"),
    )
    with op.batch_alter_table("scenes", schema=None) as batch_op:
        batch_op.create_index("scenes_in_order", ["site_id", "position"], unique=False)

    op.create_table(
        "server",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("last_batch", sa.BigInteger(), nullable=False),
        sa.Column("mqtt_client_id", TEXT, nullable=False),
        sa.Column("mqtt_heard_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "sites",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("token", TEXT, nullable=False),
        sa.Column("definition", TEXT, nullable=False),
        sa.Column("search", TEXT, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "timers",
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("site_id", "key"),
        sqlite_with_rowid=False,
    )
    with op.batch_alter_table("timers", schema=None) as batch_op:
        batch_op.create_index("timers_by_due", ["due_at"], unique=False)

    op.create_table(
        "topics",
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("device_id", TEXT, nullable=False),
        sa.Column("digest", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("site_id", "device_id", "digest"),
    )
    with op.batch_alter_table("topics", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_topics_digest"), ["digest"], unique=False)

    op.create_table(
        "users",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("email", TEXT, nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "weather_calls",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("provider", TEXT, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("calls", sa.Float(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    with op.batch_alter_table("weather_calls", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_weather_calls_expires_at"), ["expires_at"], unique=False
        )

    op.create_table(
        "weather_needs",
        sa.Column("site_id", TEXT, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("site_id"),
    )
    op.create_table(
        "weather_readings",
        sa.Column("cell", TEXT, nullable=False),
        sa.Column("provider", TEXT, nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("cache", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("cell"),
    )
    with op.batch_alter_table("weather_readings", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_weather_readings_expires_at"), ["expires_at"], unique=False
        )

    op.create_table(
        "workers",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("heard_at", sa.BigInteger(), nullable=False),
        sa.Column("address", TEXT, nullable=True),
        sa.Column("is_leaving", sa.Boolean(), nullable=False),
        sa.Column("waiting", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
