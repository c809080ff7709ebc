"""The `generate` job."""

from typing import Literal

from steelyard.app.jobs.specs.base import JobSpec
from steelyard.app.store.contents import Result, StoredInputs
from steelyard.core.tasks.generate import GenerateRequest


class GenerateJob(GenerateRequest, JobSpec):
    """Generate labelled rows like the target's. Gives a `dataset_id`."""

    kind: Literal["generate"]

    def run(self, inputs: StoredInputs) -> Result:
        table, report = self.generate(inputs)
        return Result(report, dataset=table)
