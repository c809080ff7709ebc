"""The durable queue. This is the only module that knows DBOS."""

from collections.abc import Callable

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, WorkflowSerializationFormat

from steelyard.app.store.database import Database

APPLICATION = "steelyard"
QUEUE = "jobs"
WORKFLOW = "run_job"
# DBOS recovers only its own version's workflows, so this never changes with a release.
VERSION = "1"
MAX_ATTEMPTS = 10
POLL_SECONDS = 0.1
ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


class Queue:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._consuming = False
        DBOS.migrate(database.url.render_as_string(hide_password=False))
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

    def enqueue(self, connection: sa.Connection, job_id: str) -> None:
        """Part of the caller's transaction, so a job is never stored without being queued."""
        self._client.enqueue_in_transaction(
            connection,
            {
                "queue_name": QUEUE,
                "workflow_name": WORKFLOW,
                "workflow_id": job_id,
                "app_version": VERSION,
                "serialization_type": WorkflowSerializationFormat.PORTABLE,
            },
            job_id,
        )

    def wake(self) -> None:
        """Have this process's worker, if it has one, look for jobs now."""
        if self._consuming:
            DBOS.wake_queue(QUEUE)

    def consume(self, worker_id: str, slots: int, run: Callable[[str], None]) -> None:
        """Call `run` with each job's id, in up to `slots` threads, until `stop`."""

        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=MAX_ATTEMPTS)
        def run_job(job_id: str) -> None:
            run(job_id)

        self._client.register_queue(
            QUEUE, worker_concurrency=slots, polling_interval_sec=POLL_SECONDS, on_conflict="always_update"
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
