"""The jobs on a source and a target table, which are the tasks of `core` with their results stored."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import ConfigDict

from steelyard.app.jobs.specs.base import JobSpec
from steelyard.app.store.contents import Result, StoredInputs
from steelyard.core.lineage import lineage
from steelyard.core.tasks.generate import GenerateRequest
from steelyard.core.tasks.suggest import SuggestRequest
from steelyard.core.tasks.train import TrainRequest

_TRAIN_EXAMPLES: list[Any] = [
    {"kind": "train", "source": "ds_a", "target": "ds_b", "label": "churn"},
    {
        "kind": "train",
        "source": ["ds_a", "ds_c"],
        "target": {"dataset": "ds_b", "where": {"site": ["leeds"]}},
        "label": "churn",
        "task": "classification",
        "method": "tradaboost",
        "learner": "svm",
        "params": {"rounds": 100},
    },
]


class TrainJob(TrainRequest, JobSpec):
    """Train a model for the target. Gives a `model_id`, and a `weights_id` if the method weighs rows."""

    model_config = ConfigDict(json_schema_extra={"examples": _TRAIN_EXAMPLES})

    kind: Literal["train"]

    def run(self, inputs: StoredInputs) -> Result:
        model = replace(self.train(inputs), lineage=lineage(self, map(inputs.origin, self.table_ids())))
        return Result(model.report, model.weights, model)


class SuggestJob(SuggestRequest, JobSpec):
    """Draw `params.rows` unlabelled target rows, 50 by default, to label next. Gives a `dataset_id`."""

    kind: Literal["suggest"]

    def run(self, inputs: StoredInputs) -> Result:
        table, report = self.suggest(inputs)
        return Result(report, dataset=table)


class GenerateJob(GenerateRequest, JobSpec):
    """Generate labelled rows like the target's. Gives a `dataset_id`."""

    kind: Literal["generate"]

    def run(self, inputs: StoredInputs) -> Result:
        table, report = self.generate(inputs)
        return Result(report, dataset=table)
