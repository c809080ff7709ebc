"""Room on the disk of a SQLite database, which needs some even to delete."""

import contextlib
import errno
import os
import resource
import shutil
import sqlite3
import threading
from pathlib import Path

import sqlalchemy as sa

from steelyard.app.store.database import Database

RESERVE_BYTES = 8 << 20
PAGES_AT_ONCE = 128


def require_room(connection: sa.Connection, size: int) -> None:
    """In the transaction that stores `size` bytes. They go to the log first, and are copied from there."""
    if connection.dialect.name != "sqlite":
        return
    path = Path(connection.engine.url.database or "")
    log, largest_file = Path(f"{path}-wal").stat().st_size, resource.getrlimit(resource.RLIMIT_FSIZE)[0]
    is_too_long = largest_file != resource.RLIM_INFINITY and path.stat().st_size + log + size > largest_file
    if is_too_long or _free(path) < 2.02 * size + 2 * RESERVE_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))


def keep_reserve(database: Database, *, create: bool = True) -> None:
    """Hold some of the disk in a file while there is plenty, and give it up when something else fills it."""
    if not database.is_sqlite:
        return
    path = Path(f"{database.url.database}.reserve")
    if (free := _free(path)) < RESERVE_BYTES:
        path.unlink(missing_ok=True)
    elif create and free > 3 * RESERVE_BYTES and not path.exists():
        with contextlib.suppress(OSError):
            path.write_bytes(os.urandom(RESERVE_BYTES))  # Zeros might take no room.


def erase_deleted(database: Database) -> None:
    """After a deletion. If a long read such as a backup is in the way, `look_after` does it later."""
    database.log_holds_deleted = True
    give_back(database, patience_ms=1000)


def give_back(database: Database, patience_ms: int = 20) -> None:
    """Shrink the file by what was deleted, in steps that each need little room in the log."""
    if not database.is_sqlite:
        return
    # What cannot be given back now is reused, or given back later.
    with contextlib.suppress(sqlite3.OperationalError), database.engine.connect() as connection:
        sqlite = connection.connection.driver_connection
        assert sqlite is not None
        for _ in range(0, sqlite.execute("PRAGMA freelist_count").fetchall()[0][0], PAGES_AT_ONCE):
            # Only a script runs this statement to its end.
            sqlite.executescript(
                f"PRAGMA incremental_vacuum({PAGES_AT_ONCE}); PRAGMA wal_checkpoint(PASSIVE)"
            )
            database.log_holds_deleted = True
        if database.log_holds_deleted:
            database.log_holds_deleted = (
                False  # Before the work, or another thread's deletion could be missed.
            )
            is_emptied = False
            try:
                is_emptied = _empty_log(sqlite, patience_ms)
            finally:
                if not is_emptied:
                    database.log_holds_deleted = True


def _empty_log(sqlite: sqlite3.Connection, patience_ms: int) -> bool:
    """The log keeps old pages until it is cut. Writers wait while this waits for readers."""
    [(usual,)] = sqlite.execute("PRAGMA busy_timeout")
    sqlite.execute(f"PRAGMA busy_timeout={patience_ms}")
    try:
        return not sqlite.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]
    finally:
        sqlite.execute(f"PRAGMA busy_timeout={usual}")


def look_after(database: Database, closing: threading.Event) -> None:
    """For a thread of a long-running process."""
    while database.is_sqlite and not closing.wait(1):
        with contextlib.suppress(OSError, sa.exc.SQLAlchemyError):
            keep_reserve(database)
            give_back(database)


def _free(path: Path) -> int:
    return shutil.disk_usage(path.parent).free
