"""Bringing a database up to this release's schema."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from steelyard.app.errors import StartupError
from steelyard.app.store import jobs, space
from steelyard.app.store.database import Database
from steelyard.core.tables.references.urls import NO_OUTPUT, NO_URL, AllowedUrls

MIGRATION_LOCK = 0x5733_0001
FULL_VACUUM = 1


@contextmanager
def opened(
    url: str, data_urls: AllowedUrls = NO_URL, output_urls: AllowedUrls = NO_OUTPUT
) -> Iterator[Database]:
    """The database, ready for use."""
    database = Database(url, data_urls, output_urls)
    try:
        space.keep_reserve(database, create=False)
        migrate(database)
        jobs.cancel_abandoned(database)
        yield database
    finally:
        database.engine.dispose()


def migrate(database: Database) -> None:
    """Safe to call from several processes at once: one migrates while the others wait."""
    config = Config()
    config.set_main_option("script_location", str(files("steelyard.migrations")).replace("%", "%%"))
    try:
        if database.is_sqlite:
            _prepare_sqlite(database)
        with database.write(lock=MIGRATION_LOCK) as connection:
            config.attributes.update(connection=connection, version_table=_version_table(connection))
            command.upgrade(config, "head")
    except CommandError as error:
        raise StartupError(f"The database was written by a newer release of Steelyard: {error}") from error
    except sa.exc.DBAPIError as error:
        raise database.unusable(error) from error


def _version_table(connection: sa.Connection) -> str:
    """Alembic's usual one, unless another application was there first."""
    has = sa.inspect(connection).has_table
    is_taken = has("steelyard_version") or (has("alembic_version") and not has("job_inputs"))
    return "steelyard_version" if is_taken else "alembic_version"


def _prepare_sqlite(database: Database) -> None:
    # Turning WAL on does not wait for other connections, so starting processes take turns here.
    with Path(f"{database.url.database}.lock").open("w") as lock, database.engine.connect() as connection:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if connection.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal":
            # Large pages suit large chunks.
            for pragma in ("page_size=16384", "auto_vacuum=INCREMENTAL", "journal_mode=WAL"):
                connection.exec_driver_sql(f"PRAGMA {pragma}")
        if connection.exec_driver_sql("PRAGMA auto_vacuum").scalar() == FULL_VACUUM:
            # That would take as much room to delete a data set as the data set has.
            connection.exec_driver_sql("PRAGMA auto_vacuum=INCREMENTAL")
