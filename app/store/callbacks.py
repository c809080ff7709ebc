"""Callbacks that are owed. Each is written as its job ends, in one transaction, and kept until it arrives."""

import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from steelyard.app.store.database import Database
from steelyard.app.store.schema import callbacks

RETRY_SECONDS = (5, 30, 120, 600, 1800, 3600, 2 * 3600, 5 * 3600, 10 * 3600, 24 * 3600, 24 * 3600)
LEASE_SECONDS = 600
"""A callback is queued again if nothing has come of it by then."""


def owe(connection: sa.Connection, job: dict[str, Any]) -> None:
    """With the job as it is now, since it may be deleted before the callback is sent."""
    connection.execute(callbacks.insert().values(job_id=job["id"], job=job, failures=0, due_at=0))


def queue_due(database: Database, enqueue: Callable[[sa.Connection, str, str], None]) -> None:
    """`enqueue` gets each job's id and its receiver, which is the URL without its query."""
    is_due = callbacks.c.due_at <= (now := time.time())
    if database.first(sa.select(callbacks.c.job_id).where(is_due).limit(1)):
        lease = callbacks.update().where(is_due).values(due_at=now + LEASE_SECONDS)
        with database.write() as connection:
            for job_id, job in connection.execute(lease.returning(callbacks.c.job_id, callbacks.c.job)).all():
                enqueue(connection, job_id, job["request"]["callback_url"].partition("?")[0])


def owed(database: Database, job_id: str) -> Any:
    """Its `job` and `failures`, or None if it has arrived."""
    return database.first(sa.select(callbacks).where(callbacks.c.job_id == job_id))


def settle(database: Database, job_id: str) -> None:
    with database.write() as connection:
        connection.execute(callbacks.delete().where(callbacks.c.job_id == job_id))


def put_off(database: Database, job_id: str, failures: int, asked: float) -> None:
    """For longer than usual if the receiver has `asked` for more seconds."""
    seconds = max(RETRY_SECONDS[failures - 1], min(asked, RETRY_SECONDS[-1]))
    later = {"failures": failures, "due_at": time.time() + seconds}
    with database.write() as connection:
        connection.execute(callbacks.update().where(callbacks.c.job_id == job_id).values(later))
