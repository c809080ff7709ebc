"""Running a job and publishing its results, usually in a process of its own."""

import contextlib
import fcntl
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import threading
from multiprocessing.connection import Connection
from typing import IO

import orjson
import pyarrow as pa

from steelyard.app import logs
from steelyard.app.jobs.specs.request import JOB_REQUEST
from steelyard.app.settings import MEGABYTE, Settings
from steelyard.app.store import jobs
from steelyard.app.store.contents import Result, StoredInputs, pack_result
from steelyard.app.store.database import Database, is_disk_full, is_outage, patiently
from steelyard.app.store.resources import Packed
from steelyard.core import progress
from steelyard.core.errors import InputError
from steelyard.core.tables.references.folders import despite_outages
from steelyard.core.threads import thread_pools

HELD_BYTES = 8 * MEGABYTE


def main(settings: Settings, threads: int, attempt: jobs.Attempt, parent: Connection) -> None:
    _end_with_parent()
    logs.configure(settings.log_level)
    os.nice(5)  # Predictions come first.
    database = Database(settings.url, settings.may_read, settings.may_write)
    try:
        work(database, threads, attempt, parent)
    finally:
        database.engine.dispose()


def work(database: Database, threads: int, attempt: jobs.Attempt, watcher: Connection) -> None:
    """Sends `watcher` ("progress", fraction, stage) as it goes, and ("failure", code, message)."""
    logs.job_id.set(attempt.job_id)
    _share_processor(threads)
    with watcher, contextlib.suppress(BrokenPipeError):
        try:
            with (
                progress.listen(lambda fraction, stage: watcher.send(("progress", float(fraction), stage))),
                tempfile.SpooledTemporaryFile(HELD_BYTES) as scratch,
            ):
                result, packed = despite_outages(lambda: _run(database, attempt, scratch))
                report = orjson.dumps(
                    result.report, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
                )
                patiently(lambda: jobs.publish(database, attempt, report, packed, _peak_memory_mb()))
        except BrokenPipeError:
            raise  # Nobody watches any more.
        except Exception as error:
            watcher.send(("failure", *_explain(error)))


def _run(database: Database, attempt: jobs.Attempt, scratch: IO[bytes]) -> tuple[Result, list[Packed]]:
    scratch.seek(0)
    scratch.truncate()
    result = JOB_REQUEST.validate_python(attempt.request).run(StoredInputs(database, attempt.job_id))
    return result, pack_result(result, scratch)


def _explain(error: Exception) -> tuple[str, str]:
    if isinstance(error, InputError):
        return error.code, str(error)
    if isinstance(error, MemoryError):
        return "memory_limit", "The job needed more memory than the machine has."
    if is_outage(error):
        return jobs.INTERRUPTED
    if is_disk_full(error):
        return "storage_full", "The disk is full, so the results could not be stored."
    logs.logger.error("job raised", exc_info=error)
    return "internal_error", "The job failed inside the service. Its log has the place, under this job's id."


def _end_with_parent() -> None:
    # Signals to the whole process group are the worker's to act on; it hands this job back.
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent is not None
    if sys.platform == "linux":
        # The kernel sends SIGIO when the parent's end of the pipe closes. That ends this process even
        # while native code holds the GIL, which a watching thread could not. Other systems ignore SIGIO.
        fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)

    def leave_with_parent() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()


def _share_processor(threads: int) -> None:
    os.environ["OMP_NUM_THREADS"] = str(threads)  # For libraries that the job loads later.
    thread_pools().limit(limits=threads)
    pa.set_cpu_count(threads)


def _peak_memory_mb() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / MEGABYTE, 1)
