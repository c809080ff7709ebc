"""The `train` job."""

from typing import Any, Literal

from pydantic import ConfigDict

from steelyard.app.jobs.specs.base import JobSpec
from steelyard.app.store.contents import Result, StoredInputs
from steelyard.core.tasks.train import TrainRequest

_EXAMPLES: list[Any] = [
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

    model_config = ConfigDict(json_schema_extra={"examples": _EXAMPLES})

    kind: Literal["train"]

    def run(self, inputs: StoredInputs) -> Result:
        model = self.train(inputs)
        return Result(model.report, model.weights, model)
