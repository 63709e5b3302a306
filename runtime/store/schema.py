"""Which revision of the schema a database has, and its way to the latest.

Alembic is imported only when there is something to migrate: it takes 11 MB.
"""

from importlib.resources import files

from sqlalchemy import Connection, inspect

_MIGRATIONS = files("cuelight.migrations")


def revisions() -> list[str]:
    """Oldest first. The name of a migration's file starts with its number."""
    names = (each.name for each in (_MIGRATIONS / "versions").iterdir())
    return sorted(name.partition("_")[0] for name in names if name.endswith(".py"))


def revision_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
