"""Job rows. Every change of state is conditional, because a job can run twice but must end once."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import orjson
import sqlalchemy as sa

from steelyard.app.errors import Conflict, NotFound, QueueFull
from steelyard.app.store import callbacks, resources, space
from steelyard.app.store.database import Database
from steelyard.app.store.resources import Packed
from steelyard.app.store.schema import is_id, job_inputs, jobs, new_id, reports
from steelyard.core.errors import InputError
from steelyard.core.models.reports.conclusion import concluded

UNFINISHED = ("queued", "running")
SUBMISSION_LOCK = 0x5733_0002
INTERRUPTED = ("interrupted", "The job was interrupted too often to be tried again.")
MAX_INTERRUPTIONS = 10

_unfinished = jobs.c.status.in_(UNFINISHED)
_is_no_part = jobs.c.parent_id.is_(None)


class Failure(Exception):
    """Its arguments are the code and the message of a failed job."""


def out_of_time(seconds: float) -> Failure:
    return Failure("time_limit", f"The job was stopped at its time limit of {seconds:g} seconds.")


@dataclass(frozen=True)
class Attempt:
    """One run of a job. Only the latest may change the job's row."""

    job_id: str
    number: int
    request: dict[str, Any]

    @property
    def is_current(self) -> sa.ColumnElement[bool]:
        return (jobs.c.id == self.job_id) & (jobs.c.attempt == self.number) & (jobs.c.status == "running")


def get(database: Database, job_id: str) -> dict[str, Any]:
    row = is_id(job_id) and database.first(sa.select(jobs).where(jobs.c.id == job_id, _is_no_part))
    if not row:
        raise NotFound("job", job_id)
    return dict(row._mapping)


def status(database: Database, job_id: str) -> str | None:
    row = database.first(sa.select(jobs.c.status).where(jobs.c.id == job_id))
    return str(row.status) if row else None


def page(database: Database, status: str | None, cursor: str | None, limit: int) -> dict[str, Any]:
    query = sa.select(jobs).where(_is_no_part, sa.true() if status is None else jobs.c.status == status)
    rows, next_cursor = database.page(query, cursor, limit)
    return {"items": [dict(row._mapping) for row in rows], "next_cursor": next_cursor}


def reading(database: Database, ids: Sequence[str]) -> list[dict[str, Any]]:
    """The jobs whose requests name any of these resources, newest first."""
    named = sa.or_(sa.false(), *(sa.cast(jobs.c.request, sa.Text).contains(one) for one in ids))
    query = sa.select(jobs.c.id, jobs.c.request).where(_is_no_part, named).order_by(jobs.c.id.desc())
    return [dict(row._mapping) for row in database.rows(query)]


def counts(database: Database) -> dict[str, int]:
    query = sa.select(jobs.c.status, sa.func.count()).where(_is_no_part)
    return dict(database.rows(query.group_by(jobs.c.status)))


def unfinished_ids(database: Database) -> set[str]:
    return {row.id for row in database.rows(sa.select(jobs.c.id).where(_unfinished))}


def report(database: Database, job_id: str) -> bytes:
    job = get(database, job_id)
    status, kind = job["status"], job["request"]["kind"]
    row = database.first(sa.select(reports.c.body).where(reports.c.job_id == job_id))
    if row is None:
        raise Conflict(f"Only a job that succeeded has a report; this one is {status}.", code="no_report")
    return orjson.dumps(concluded(kind, orjson.loads(row.body)))


def find_repeat(database: Database, key: str | None, request: dict[str, Any]) -> str | None:
    """The job that an earlier request with this idempotency key made."""
    row = key and database.first(sa.select(jobs).where(jobs.c.idempotency_key == key))
    if not row:
        return None
    if row.request != request:
        message = f"This Idempotency-Key was used for another request, job {row.id}."
        raise InputError(message, code="idempotency_key_reused")
    return str(row.id)


def add(
    database: Database,
    request: dict[str, Any],
    input_ids: Sequence[str],
    key: str | None,
    max_queued: int,
    enqueue: Callable[[sa.Connection, str], None],
    parts: Sequence[dict[str, Any]] = (),
) -> str:
    """A job with `parts`, which are requests too, is queued only once they are done."""
    job_id = new_id("job")
    try:
        with database.write(lock=SUBMISSION_LOCK) as connection:
            queued = connection.execute(
                sa.select(sa.func.count()).where(jobs.c.status == "queued", _is_no_part)
            )
            if queued.scalar_one() >= max_queued:
                raise QueueFull(f"{max_queued} jobs are waiting already.", code="queue_full")
            insert(connection, job_id, request, input_ids, status="queued", idempotency_key=key)
            _queue(connection, job_id, parts, enqueue)
    except (QueueFull, sa.exc.IntegrityError):
        if twin := find_repeat(database, key, request):
            return twin
        raise
    return job_id


def _queue(
    connection: sa.Connection,
    job_id: str,
    parts: Sequence[dict[str, Any]],
    enqueue: Callable[[sa.Connection, str], None],
) -> None:
    for part in parts:
        insert(connection, part_id := new_id("job"), part, [], status="queued", parent_id=job_id)
        enqueue(connection, part_id)
    if not parts:
        enqueue(connection, job_id)


def insert(
    connection: sa.Connection,
    job_id: str,
    request: dict[str, Any],
    input_ids: Sequence[str],
    **values: object,
) -> None:
    row = {"id": job_id, "request": request, "attempt": 0, "progress": 0, "created_at": time.time()}
    connection.execute(jobs.insert().values(row | values))
    try:
        for resource_id in sorted(set(input_ids)):
            connection.execute(job_inputs.insert().values(job_id=job_id, resource_id=resource_id))
    except sa.exc.IntegrityError as error:
        raise input_deleted() from error


def input_deleted() -> InputError:
    return InputError("One of the job's inputs has just been deleted.", code="unknown_input")


def claim(database: Database, job_id: str) -> Attempt | None:
    """Start a new attempt, which ends any earlier one's right to the job. None if the job has ended."""
    # A worker that stops in good order hands its jobs back as queued, which costs them nothing.
    was_interrupted = (jobs.c.status == "running") & (jobs.c.attempt > 0)
    has_run_parts = (jobs.c.status == "running") & (jobs.c.attempt == 0)
    start = jobs.update().where(jobs.c.id == job_id, _unfinished)
    start = start.values(
        status="running",
        attempt=jobs.c.attempt + 1,
        interruptions=jobs.c.interruptions + sa.cast(was_interrupted, sa.Integer),
        progress=sa.case((has_run_parts, jobs.c.progress), else_=0),
        started_at=sa.case((has_run_parts, jobs.c.started_at), else_=time.time()),
        stage=None,
    )
    with database.write() as connection:
        row = connection.execute(start.returning(jobs)).first()
    if row and row.interruptions > MAX_INTERRUPTIONS:
        fail(database, job_id, *INTERRUPTED)
        return None
    return Attempt(job_id, row.attempt, row.request) if row else None


def is_current(database: Database, attempt: Attempt) -> bool:
    return database.first(sa.select(jobs.c.id).where(attempt.is_current)) is not None


def update(database: Database, attempt: Attempt, **values: object) -> None:
    with database.write() as connection:
        connection.execute(jobs.update().where(attempt.is_current).values(values))


def advance(database: Database, attempt: Attempt, progress: float, stage: str) -> None:
    update(database, attempt, progress=_at_least(progress), stage=stage)


def _at_least(progress: float) -> sa.ColumnElement[float]:
    """A step that is done again, or that cannot tell how far the job is, must not take its progress back."""
    return sa.case((jobs.c.progress > progress, jobs.c.progress), else_=progress)


def _finish(connection: sa.Connection, which: sa.ColumnElement[bool], **values: object) -> None:
    finish = jobs.update().where(which, _unfinished).values(stage=None, finished_at=time.time(), **values)
    if job := connection.execute(finish.returning(jobs)).first():
        connection.execute(job_inputs.delete().where(job_inputs.c.job_id == job.id))
        if connection.execute(jobs.delete().where(jobs.c.parent_id == job.id)).rowcount:
            resources.delete_parts(connection, job.id)
        if job.request.get("callback_url"):
            callbacks.owe(connection, dict(job._mapping))


def publish(
    database: Database, attempt: Attempt, report: bytes, results: Sequence[Packed], peak_memory_mb: float
) -> None:
    """Store the results and end the job in one transaction, unless it was cancelled or taken over."""
    with database.write() as connection:
        job = connection.execute(
            sa.select(jobs.c.parent_id).where(attempt.is_current).with_for_update()
        ).first()
        if job is None:
            return
        ids = {}
        for each in results:
            stored = replace(each, type="part") if job.parent_id else each
            ids[f"{each.type}_id"] = resources.add(connection, stored, job.parent_id or attempt.job_id)
        connection.execute(reports.insert().values(job_id=attempt.job_id, body=report))
        peaks = connection.scalars(sa.select(jobs.c.peak_memory_mb).where(jobs.c.parent_id == attempt.job_id))
        peak = max([peak_memory_mb, *peaks])
        _finish(connection, attempt.is_current, status="succeeded", progress=1, peak_memory_mb=peak, **ids)


def fail(database: Database, job: Attempt | str, code: str, message: str) -> None:
    which = job.is_current if isinstance(job, Attempt) else jobs.c.id == job
    with database.write() as connection:
        _finish(connection, which, status="failed", error={"code": code, "message": message})


def cancel(database: Database, job_id: str) -> None:
    """A job that has ended stays as it is."""
    get(database, job_id)
    with database.write() as connection:
        _finish(connection, jobs.c.id == job_id, status="cancelled")


def delete(database: Database, job_id: str) -> None:
    """Delete the job and its report. What it made stays."""
    if get(database, job_id)["status"] in UNFINISHED:
        raise Conflict(f"{job_id} has not ended. Cancel it first.", code="in_use")
    space.keep_reserve(database)
    with database.write() as connection:
        connection.execute(jobs.delete().where(jobs.c.id == job_id))
    space.erase_deleted(database)


def parent_of(database: Database, job_id: str) -> str | None:
    """Each part of a job is a job of its own that users do not see; the job itself then joins them."""
    row = database.first(sa.select(jobs.c.parent_id).where(jobs.c.id == job_id))
    return row.parent_id if row else None


def follow_parts(
    database: Database,
    job_id: str,
    enqueue: Callable[[sa.Connection, str], None],
    further: Callable[[dict[str, Any]], Sequence[dict[str, Any]]] = lambda _: (),
) -> None:
    """Bring the job up to date with its parts, and fail it if one has failed.

    If all are done, queue the `further` parts that its request has, or else the job itself.
    """
    parts = database.rows(sa.select(jobs.c.status, jobs.c.error).where(jobs.c.parent_id == job_id))
    if error := next((part.error for part in parts if part.error), None):
        return fail(database, job_id, error["code"], error["message"])
    done, now = sum(part.status == "succeeded" for part in parts), time.time()
    waits_for_parts = (jobs.c.id == job_id) & (jobs.c.attempt == 0) & _unfinished
    waiting = done == len(parts) and database.first(sa.select(jobs.c.request).where(waits_for_parts))
    more = further(waiting.request) if waiting and parts else ()
    count = len(parts) + len(more)
    news = {
        "status": "running",
        "progress": _at_least(done / (count + 1)),
        "stage": f"{done} of {count} parts done",
        "started_at": sa.func.coalesce(jobs.c.started_at, now),
    }
    with database.write() as connection:
        job = connection.execute(jobs.update().where(waits_for_parts).values(news).returning(jobs)).first()
        # The job's row is now locked, and another worker may have queued the next round before.
        known = connection.scalar(sa.select(sa.func.count()).where(jobs.c.parent_id == job_id))
        if job and done == len(parts) == known:
            _queue(connection, job_id, more, enqueue)
            if not more:
                return None
    if job and (limit := job.request.get("time_limit")) and now - job.started_at > limit:
        fail(database, job_id, *out_of_time(limit).args)


UNQUEUED = -1
"""The attempt of a job that a command runs itself. Those of workers count from 1."""


@contextmanager
def running_here(database: Database, request: dict[str, Any], input_ids: Sequence[str]) -> Iterator[Attempt]:
    """The job is cancelled if the block ends before it does, or the process, which a lock shows."""
    job_id = new_id("job")
    with database.holding(job_id):
        with database.write() as connection:
            state = {"status": "running", "attempt": UNQUEUED, "started_at": time.time()}
            insert(connection, job_id, request, input_ids, **state)
        try:
            yield Attempt(job_id, UNQUEUED, request)
        finally:
            cancel(database, job_id)


def cancel_abandoned(database: Database) -> None:
    """The jobs of commands that were killed."""
    for row in database.rows(
        sa.select(jobs.c.id).where(jobs.c.status == "running", jobs.c.attempt == UNQUEUED)
    ):
        with database.holding(row.id) as was_free:
            if was_free:
                cancel(database, row.id)
