"""Watching a running job: its progress goes to the database, and it is held to its limits."""

import contextlib
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection

import psutil
import sqlalchemy as sa

from steelyard.app.jobs.specs.request import JOB_REQUEST
from steelyard.app.settings import MEGABYTE, Settings
from steelyard.app.store import jobs
from steelyard.app.store.database import Database

LOOK_SECONDS = 0.2


def watch(
    settings: Settings, database: Database, attempt: jobs.Attempt, pid: int, receiver: Connection
) -> Iterator[None]:
    """Yields after each look, until the job is another's or has ended. Raises `Failure`, or `EOFError`."""
    own_limit = JOB_REQUEST.validate_python(attempt.request).stop_after()
    seconds = min(own_limit or float("inf"), settings.job_time_limit)
    started = looked = time.monotonic()
    news: tuple[float, str] | None = None
    while True:
        if receiver.poll(LOOK_SECONDS / 4):
            subject, *message = receiver.recv()
            if subject == "failure":
                raise jobs.Failure(*message)
            news = min(message[0], 0.99), message[1]
        if time.monotonic() - started > seconds:
            raise jobs.out_of_time(seconds)
        if time.monotonic() - looked < LOOK_SECONDS:
            continue
        looked = time.monotonic()
        if _resident_bytes(pid) > (allowed := settings.bytes_per_job):
            limit = f"{allowed / MEGABYTE:.0f} MB (STEELYARD_JOB_MEMORY_MB)"
            raise jobs.Failure("memory_limit", f"The job was stopped at its memory limit of {limit}.")
        # Through an outage the job computes on, and waits to publish.
        with contextlib.suppress(sa.exc.SQLAlchemyError):
            if not jobs.is_current(database, attempt):
                return
            if news:
                jobs.advance(database, attempt, *news)
                news = None
        yield


def _resident_bytes(pid: int) -> int:
    try:
        return int(psutil.Process(pid).memory_info().rss)
    except psutil.NoSuchProcess:
        return 0
