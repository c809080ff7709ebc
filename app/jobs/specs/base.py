"""The contract between a kind of job and the service that stores, queues and serves it."""

from abc import abstractmethod

from pydantic import Field

from steelyard.app.store.contents import DonePart, Result, StoredInputs
from steelyard.core.tasks.request import Request


class JobSpec(Request):
    """The body of `POST /v1/jobs`. Each subclass has a literal `kind`."""

    callback_url: str | None = Field(
        default=None,
        max_length=2000,
        description="Is POSTed the job when it ends. It must lie under one of STEELYARD_CALLBACK_URLS.",
    )

    def parts(self, inputs: StoredInputs) -> list["JobSpec"]:
        """Jobs to run first, on any workers. `run` then finds their results in `inputs.parts()`."""
        return []

    def further_parts(self, done: list[DonePart]) -> list["JobSpec"]:
        """Another round, once these have all ended. The worker itself asks, so read only their reports."""
        return []

    @abstractmethod
    def input_ids(self) -> list[str]:
        """Everything stored that the job reads, which cannot be deleted until it ends."""

    @abstractmethod
    def check(self, inputs: StoredInputs) -> None:
        """Raise `InputError` for all that can be known to be wrong. Runs in the request, so be quick."""

    @abstractmethod
    def run(self, inputs: StoredInputs) -> Result:
        """Do the job."""


class JobPart(JobSpec):
    """A share of a job's work. Its job was checked, and holds on to its inputs."""

    number: int
    """Its place among the job's parts."""

    def input_ids(self) -> list[str]:
        return []

    def check(self, inputs: StoredInputs) -> None:
        pass
