"""Outside a job's process: start it, relay its progress, and end it when it must end."""

import functools
import os
import threading
from typing import Any

from steelyard.app import logs
from steelyard.app.jobs import child, forks
from steelyard.app.jobs.queue import Queue
from steelyard.app.jobs.specs.request import JOB_REQUEST
from steelyard.app.jobs.watch import watch
from steelyard.app.settings import Settings
from steelyard.app.store import jobs
from steelyard.app.store.contents import StoredInputs
from steelyard.app.store.database import Database, patiently
from steelyard.app.store.jobs import INTERRUPTED

EXIT_FORK_SERVER_LOST = 255


class Stopped(BaseException):
    """The worker is shutting down. Not an `Exception`, so that the queue records no outcome."""


class Supervisor:
    def __init__(self, settings: Settings, database: Database, queue: Queue) -> None:
        self._queue = queue
        self._settings = settings
        self._threads = settings.threads_per_job
        self._database = database
        self._stopping = threading.Event()
        self._runners: set[threading.Event] = set()

    def warm_up(self) -> None:
        """Wait until the fork server has done its imports."""
        process = forks.context.Process(target=os.getpid)
        process.start()
        process.join()

    def stop(self) -> None:
        """End the running jobs' processes and leave the jobs for another worker."""
        self._stopping.set()
        for done in list(self._runners):
            done.wait(timeout=5)

    def run(self, job_id: str) -> None:
        """Return once the job has ended, or another worker has taken it."""
        parent_id = patiently(lambda: jobs.parent_of(self._database, job_id))
        logs.job_id.set(parent_id or job_id)
        self._follow(parent_id)
        self._run(job_id)
        self._follow(parent_id)

    def _follow(self, parent_id: str | None) -> None:
        if parent_id:

            def further(request: dict[str, Any]) -> list[dict[str, Any]]:
                done = StoredInputs(self._database, parent_id).parts()
                parts = JOB_REQUEST.validate_python(request).further_parts(done) if done else []
                return [part.model_dump(mode="json", exclude_unset=True) for part in parts]

            follow = functools.partial(
                jobs.follow_parts, self._database, parent_id, self._queue.enqueue, further
            )
            self._queue.as_step(lambda: patiently(follow, wait_for_space=True))

    def _run(self, job_id: str) -> None:
        done = threading.Event()
        self._runners.add(done)
        try:
            while attempt := patiently(lambda: jobs.claim(self._database, job_id), wait_for_space=True):
                logs.log("job started", attempt=attempt.number)
                failure = self._attempt(attempt)
                if self._stopping.is_set():
                    jobs.update(self._database, attempt, status="queued", progress=0, stage=None)
                    raise Stopped
                if failure != INTERRUPTED:
                    self._conclude(attempt, failure)
                    return
        finally:
            self._runners.discard(done)
            done.set()

    def _conclude(self, attempt: jobs.Attempt, failure: tuple[str, str] | None) -> None:
        if failure is not None:
            patiently(lambda: jobs.fail(self._database, attempt, *failure), wait_for_space=True)
        # None if the job was deleted as soon as it ended; `running` if another worker has taken it.
        status = patiently(lambda: jobs.status(self._database, attempt.job_id))
        logs.log("job ended", status=status, error=failure and failure[0])

    def _attempt(self, attempt: jobs.Attempt) -> tuple[str, str] | None:
        """Run the job's process to its end, and give the code and message of its failure."""
        receiver, sender = forks.context.Pipe(duplex=False)
        process = forks.context.Process(
            target=child.main, args=(self._settings, self._threads, attempt, sender)
        )
        with receiver:
            try:
                with sender:
                    process.start()
            except (EOFError, ConnectionError):
                return INTERRUPTED
            try:
                for _ in watch(self._settings, self._database, attempt, process.pid or 0, receiver):
                    if self._stopping.is_set():
                        break
                return None
            except jobs.Failure as failure:
                return failure.args[0], failure.args[1]
            except EOFError:
                process.join()
                return _read_exit(process.exitcode or 0)
            finally:
                process.kill()
                process.join()
                process.close()


def _read_exit(code: int) -> tuple[str, str] | None:
    if code == 0:
        return None
    if code == EXIT_FORK_SERVER_LOST:
        return INTERRUPTED
    how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
    return "job_crashed", f"The job's process {how}. The machine may have run out of memory."
