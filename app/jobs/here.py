"""A job run by the process that asks for it, with no queue. It is recorded like any other."""

import atexit
import contextlib
import multiprocessing
import os
import threading
from collections.abc import Callable

from steelyard.app.jobs import child
from steelyard.app.jobs.specs.base import JobSpec
from steelyard.app.jobs.watch import watch
from steelyard.app.settings import Settings
from steelyard.app.store import jobs
from steelyard.app.store.database import Database


def run_here(settings: Settings, database: Database, spec: JobSpec, show: Callable[[str], None]) -> str:
    """The job's id, once it has ended. `show` is called with it several times a second until then."""
    settings = settings.model_copy(update={"slots": 1})
    request = spec.model_dump(mode="json", exclude_unset=True)
    receiver, sender = multiprocessing.Pipe(duplex=False)
    with receiver, jobs.running_here(database, request, spec.input_ids()) as attempt:
        # In a thread, so that signals and limits need not wait for native code to return.
        arguments = database, settings.threads_per_job, attempt, sender
        thread = threading.Thread(target=child.work, args=arguments, daemon=True)
        thread.start()
        status = 130
        try:
            with contextlib.suppress(EOFError):
                for _ in watch(settings, database, attempt, os.getpid(), receiver):
                    show(attempt.job_id)
            status = 1
        except jobs.Failure as failure:
            status = 1
            jobs.fail(database, attempt, *failure.args)
        finally:
            # A job that was stopped may still be computing, and would crash in an orderly exit.
            if jobs.status(database, attempt.job_id) != "succeeded":
                atexit.register(lambda: thread.is_alive() and os._exit(status))
    return attempt.job_id
