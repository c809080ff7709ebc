"""The durable queue. This is the only module that knows DBOS."""

import hashlib
from collections.abc import Callable

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowSerializationFormat

from steelyard.app.store.database import Database
from steelyard.app.store.schema import made_at

APPLICATION = "steelyard"
QUEUE = "jobs"
WORKFLOW = "run_job"
CALLBACK_QUEUE = "callbacks"
CALLBACK_WORKFLOW = "send_callback"
CALLBACKS_AT_ONCE, FOR_ONE_RECEIVER = 256, 16
"""A silent receiver holds each of its calls until they time out, so it may have only some of the threads."""
FIRST_SECOND = 1_700_000_000
# DBOS recovers only its own version's workflows, so this never changes with a release.
VERSION = "1"
POLL_SECONDS = 0.1
ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


class Queue:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._consuming = False
        try:
            DBOS.migrate(database.url.render_as_string(hide_password=False))
        except sa.exc.DBAPIError as error:
            raise database.unusable(error) from error
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

    def enqueue(self, connection: sa.Connection, job_id: str) -> None:
        """Part of the caller's transaction, so a job is never stored without being queued."""
        # A job is queued late if it has parts, and then keeps the place that its age gives it.
        priority = max(int(made_at(job_id)) - FIRST_SECOND, 1)
        options = EnqueueOptions(
            queue_name=QUEUE, workflow_name=WORKFLOW, workflow_id=job_id, priority=priority
        )
        self._enqueue(connection, options, job_id)

    def enqueue_callback(self, connection: sa.Connection, job_id: str, receiver: str) -> None:
        options = EnqueueOptions(queue_name=CALLBACK_QUEUE, workflow_name=CALLBACK_WORKFLOW)
        options["queue_partition_key"] = hashlib.sha256(receiver.encode()).hexdigest()  # A URL may be secret.
        self._enqueue(connection, options, job_id)

    def _enqueue(self, connection: sa.Connection, options: EnqueueOptions, job_id: str) -> None:
        options["app_version"], options["serialization_type"] = VERSION, WorkflowSerializationFormat.PORTABLE
        self._client.enqueue_in_transaction(connection, options, job_id)

    def as_step(self, call: Callable[[], None]) -> None:
        """Inside `run`, DBOS lets only a step queue more work. One that has returned is not repeated."""
        DBOS.run_step({"name": "step"}, call)

    def wake(self) -> None:
        """Have this process's worker, if it has one, look for jobs now."""
        if self._consuming:
            DBOS.wake_queue(QUEUE)

    def consume(
        self, worker_id: str, slots: int, run: Callable[[str], None], call_back: Callable[[str], None]
    ) -> None:
        """Until `stop`, call `run` with each job's id in up to `slots` threads, and `call_back` in others."""

        # DBOS would count every restart. A job's own row counts only those that were not in good order.
        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
        def run_job(job_id: str) -> None:
            run(job_id)

        @DBOS.workflow(name=CALLBACK_WORKFLOW, max_recovery_attempts=None)
        def send_callback(job_id: str) -> None:
            call_back(job_id)

        self._client.register_queue(QUEUE, worker_concurrency=slots, polling_interval_sec=POLL_SECONDS)
        self._client.register_queue(
            CALLBACK_QUEUE,
            worker_concurrency=CALLBACKS_AT_ONCE,
            partition_worker_concurrency=FOR_ONE_RECEIVER,
        )
        DBOS(
            config={
                "name": APPLICATION,
                "system_database_url": self._database.url.render_as_string(hide_password=False),
                "system_database_engine": self._database.engine,
                "application_version": VERSION,
                "executor_id": worker_id,
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "log_level": "WARNING",
            }
        )
        DBOS.launch()
        self._consuming = True

    def stop(self) -> None:
        self._consuming = False
        DBOS.destroy()

    def busy_workers(self) -> set[str]:
        running = self._client.list_workflows(status="PENDING", load_input=False, load_output=False)
        return {workflow.executor_id for workflow in running if workflow.executor_id}

    def take_back(self, worker_ids: set[str]) -> None:
        """Queue again the jobs that these workers held."""
        DBOS.recover_workflows(sorted(worker_ids))

    def ended(self) -> dict[str, bool]:
        """Jobs that the queue is done with, and whether `run` returned for each."""
        done = self._client.list_workflows(status=ENDED, limit=500, load_input=False, load_output=False)
        return {workflow.workflow_id: workflow.status == "SUCCESS" for workflow in done}

    def forget(self, job_ids: list[str]) -> None:
        self._client.delete_workflows(job_ids)
