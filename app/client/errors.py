"""The client's exceptions."""

from steelyard.app.client.answers import Job
from steelyard.core.errors import SteelyardError


class ServiceError(SteelyardError):
    """The service refused a request."""

    status: int
    request_id: str | None


class JobFailed(SteelyardError):
    """A job failed or was cancelled."""

    job: Job


class Unreachable(SteelyardError):
    """No answer came."""


def succeeded(job: Job) -> Job:
    """The job, which has ended, or `JobFailed`."""
    if job.status == "succeeded":
        return job
    error = JobFailed(**job.error) if job.error else JobFailed(f"{job.id} was cancelled.", "cancelled")
    error.job = job
    raise error
