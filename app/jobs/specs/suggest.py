"""The `suggest` job."""

from typing import Literal

from steelyard.app.jobs.specs.base import JobSpec
from steelyard.app.store.contents import Result, StoredInputs
from steelyard.core.tasks.suggest import SuggestRequest


class SuggestJob(SuggestRequest, JobSpec):
    """Draw `params.rows` unlabelled target rows, 50 by default, to label next. Gives a `dataset_id`."""

    kind: Literal["suggest"]

    def run(self, inputs: StoredInputs) -> Result:
        table, report = self.suggest(inputs)
        return Result(report, dataset=table)
