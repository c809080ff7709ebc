"""A worker: it takes jobs from the queue, shows that it is alive, and takes over from those that are not."""

import functools
import threading
import time

import sqlalchemy as sa

from steelyard.app import logs
from steelyard.app.jobs.callbacks import send
from steelyard.app.jobs.queue import Queue
from steelyard.app.jobs.supervisor import Supervisor
from steelyard.app.settings import Settings
from steelyard.app.store import callbacks, jobs
from steelyard.app.store.database import Database
from steelyard.app.store.schema import new_id, workers


class Worker:
    def __init__(self, settings: Settings, database: Database, queue: Queue) -> None:
        self._id = new_id("wk")
        self._settings = settings
        self._database = database
        self._queue = queue
        self._supervisor = Supervisor(settings, database, queue)
        self._stopping = threading.Event()
        self._keeper = threading.Thread(target=self._keep_house, name="housekeeping", daemon=True)
        # Each worker's last beat, and when this one first saw it, so that an outage is not taken for silence.
        self._seen: dict[str, tuple[int, float]] = {}

    def start(self) -> None:
        self._supervisor.warm_up()
        self._beat()
        send_callback = functools.partial(send, self._settings, self._database)
        self._queue.consume(self._id, self._settings.slots, self._supervisor.run, send_callback)
        self._keeper.start()
        logs.log("worker started", worker_id=self._id, slots=self._settings.slots)

    def stop(self) -> None:
        self._stopping.set()
        self._keeper.join(timeout=5)
        self._queue.stop()
        self._supervisor.stop()
        try:
            self._strike_off(self._id)
        except sa.exc.SQLAlchemyError:
            logs.logger.warning("left without notice: the others take over after the worker timeout")
        logs.log("worker stopped", worker_id=self._id)

    def _keep_house(self) -> None:
        while not self._stopping.is_set():
            try:
                self._beat()
                self._take_over()
                self._prune()
                jobs.cancel_abandoned(self._database)
                callbacks.queue_due(self._database, self._queue.enqueue_callback)
            except Exception:
                # In an outage nobody could beat, so the silence proves nothing.
                self._seen.clear()
                logs.logger.warning("housekeeping failed", exc_info=True)
            self._stopping.wait(min(1, self._settings.worker_timeout / 5))

    def _beat(self) -> None:
        self._database.upsert(workers, id=self._id, beat=self._database.now_ns())

    def _take_over(self) -> None:
        busy = self._queue.busy_workers()
        now = time.monotonic()
        self._seen = {
            worker_id: self._seen[worker_id] if self._seen.get(worker_id, (None,))[0] == beat else (beat, now)
            for worker_id, beat in self._database.rows(sa.select(workers))
        }
        silent = {
            key for key, (_, since) in self._seen.items() if now - since > self._settings.worker_timeout
        }
        for worker_id in silent:
            self._strike_off(worker_id)
        if gone := busy - (self._seen.keys() - silent) - {self._id}:
            logs.log("taking over jobs", from_workers=sorted(gone))
            self._queue.take_back(gone)

    def _strike_off(self, worker_id: str) -> None:
        with self._database.write() as connection:
            connection.execute(workers.delete().where(workers.c.id == worker_id))

    def _prune(self) -> None:
        ended = self._queue.ended()
        for job_id, returned in ended.items():
            if not returned:
                jobs.fail(self._database, jobs.parent_of(self._database, job_id) or job_id, *jobs.INTERRUPTED)
        if ended:
            self._queue.forget(list(ended))
