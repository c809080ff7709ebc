"""Connections and transactions, alike on SQLite and Postgres."""

import errno
import fcntl
import os
import sqlite3
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from steelyard.app.errors import StartupError
from steelyard.app.logs import logger
from steelyard.core.tables.references.urls import NO_OUTPUT, NO_URL, AllowedUrls

T = TypeVar("T")

# Overwriting what is deleted would fill the log. Shrinking the file removes it just as well.
SQLITE_PRAGMAS = (
    "foreign_keys=ON",
    "synchronous=FULL",
    "secure_delete=FAST",
    "wal_autocheckpoint=256",
    "journal_size_limit=4194304",
)
POSTGRES_DISK_FULL = "53100"
POSTGRES_NOT_ALLOWED = "42501"


class Database:
    def __init__(
        self, url: str, data_urls: AllowedUrls = NO_URL, output_urls: AllowedUrls = NO_OUTPUT
    ) -> None:
        self.data_urls = data_urls
        """Where its data sets by reference may be read."""
        self.output_urls = output_urls
        """Where its jobs may write."""
        self.url = _parse(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.log_holds_deleted = self.is_sqlite
        """Whether SQLite's log may still hold rows that were deleted, perhaps by an earlier process."""
        if self.is_sqlite and self.url.database not in (None, "", ":memory:"):
            _keep_private(Path(self.url.database or ""))
            options: dict[str, Any] = {"connect_args": {"timeout": 120}, "max_overflow": -1}
        elif self.url.get_backend_name() == "postgresql":
            # A pooler such as PgBouncer may give each transaction a server that has nothing prepared.
            arguments = {"connect_timeout": 5, "prepare_threshold": None}
            options = {"connect_args": arguments, "pool_pre_ping": True, "max_overflow": 15}
        else:
            raise StartupError("STEELYARD_DATABASE_URL must name a Postgres database or a SQLite file.")
        self.engine = sa.create_engine(self.url, hide_parameters=True, **options)
        sa.event.listen(self.engine, "connect", self._configure)

    def _configure(self, connection: Any, _: object) -> None:
        if self.is_sqlite:
            for pragma in SQLITE_PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
        else:
            # A frozen process must not hold its locks for ever.
            connection.execute("SET idle_in_transaction_session_timeout = '15s'")
            connection.commit()

    def unusable(self, error: sa.exc.DBAPIError) -> StartupError:
        cause = " ".join(str(error.orig).partition("\nLINE")[0].split())
        if getattr(error.orig, "sqlstate", None) == POSTGRES_NOT_ALLOWED:
            cause += ". To set up or upgrade, the role needs CREATE on the database and on its schema."
        return StartupError(f"Cannot use the database {self.url.database}: {cause}")

    def rows(self, query: sa.Executable) -> list[Any]:
        with self.engine.connect() as connection:
            return list(connection.execute(query))

    def first(self, query: sa.Executable) -> Any:
        return next(iter(self.rows(query)), None)

    def now_ns(self) -> int:
        """By the one clock that all its processes share."""
        if self.is_sqlite:
            return time.time_ns()
        return int(self.first(sa.select(sa.extract("epoch", sa.func.clock_timestamp())))[0] * 10**9)

    def page(
        self, query: sa.Select[Any], cursor: str | int | None, limit: int
    ) -> tuple[list[Any], str | None]:
        """Rows in falling order of their first column, and the cursor of the next page."""
        key = query.selected_columns[0]
        if cursor is not None:
            query = query.where(key < cursor)
        rows = self.rows(query.order_by(key.desc()).limit(limit + 1))
        return rows[:limit], rows[limit - 1][0] if len(rows) > limit else None

    @contextmanager
    def write(self, lock: int | None = None) -> Iterator[sa.Connection]:
        """One transaction. Those that name the same `lock` run one at a time."""
        with self.engine.begin() as connection:
            if self.is_sqlite:
                # A reader that turns writer fails at once when another writes; this one waits its turn.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif lock is not None:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(lock)))
            yield connection

    @contextmanager
    def holding(self, name: str) -> Iterator[bool]:
        """Whether this lock was free. If so, it is held until the block or the process ends."""
        if not self.is_sqlite:
            with self.engine.begin() as connection:
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
                key = sa.func.hashtextextended(name, 0)
                yield bool(connection.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(key))))
            return
        path = Path(f"{self.url.database}.{name}.lock")
        with path.open("w") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                yield False
                return
            try:
                yield True
            finally:
                path.unlink(missing_ok=True)

    def upsert(self, table: sa.Table, **values: object) -> None:
        insert = (sqlite.insert if self.is_sqlite else postgresql.insert)(table).values(values)
        with self.write() as connection:
            connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=values))


def _parse(url: str) -> sa.URL:
    """A Postgres URL is read by libpq, which knows several hosts and sockets."""
    scheme, _, rest = url.partition("://")
    fault = StartupError("STEELYARD_DATABASE_URL is not a database URL.")
    if scheme.partition("+")[0] not in ("postgres", "postgresql"):
        with suppress(sa.exc.ArgumentError, ValueError):
            return sa.make_url(url)
        raise fault
    from psycopg import ProgrammingError, conninfo

    try:
        given = {key: str(value) for key, value in conninfo.conninfo_to_dict(f"postgresql://{rest}").items()}
    except ProgrammingError:
        raise fault from None  # Its message may quote the password.
    user, password = given.pop("user", None), given.pop("password", None)
    name = given.pop("dbname", None) or os.environ.get("PGDATABASE") or user
    return sa.URL.create("postgresql+psycopg", user, password, database=name, query=given)


def _keep_private(path: Path) -> None:
    """SQLite gives the files that it adds the permissions of the first."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Closing the file would drop this process's locks on it, so one that exists is not opened.
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
    for file in (path, Path(f"{path}-wal"), Path(f"{path}-shm")):
        with suppress(FileNotFoundError, PermissionError):
            if (mode := file.stat().st_mode) & stat.S_IRWXO:
                file.chmod(mode & ~stat.S_IRWXO)


def is_disk_full(error: BaseException) -> bool:
    cause = getattr(error, "orig", error)
    return (
        getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        or getattr(cause, "sqlite_errorcode", None) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)
        or getattr(cause, "sqlstate", None) == POSTGRES_DISK_FULL
    )


def is_outage(error: BaseException) -> bool:
    """Whether the database is out of reach, so that the same call may work later."""
    lost = getattr(error, "connection_invalidated", False)
    return (lost or isinstance(error, sa.exc.OperationalError | sa.exc.TimeoutError)) and not is_disk_full(
        error
    )


def patiently(call: Callable[[], T], *, wait_for_space: bool = False) -> T:
    """Call until the database is back."""
    while True:
        try:
            return call()
        except sa.exc.SQLAlchemyError as error:
            if not (is_outage(error) or (wait_for_space and is_disk_full(error))):
                raise
            logger.warning("waiting for the database")
            time.sleep(1)
