"""The `weights` job."""

from typing import Any, Literal

from pydantic import ConfigDict

from steelyard.app.jobs.specs.base import JobSpec
from steelyard.app.store.contents import Result, StoredInputs
from steelyard.core.tasks.weigh import WeighRequest

_EXAMPLES: list[Any] = [
    {"kind": "weights", "source": "ds_a", "target": "ds_b", "label": "churn"},
    {"kind": "weights", "source": "ds_a", "target": "ds_b", "method": "kmm", "ignore": ["note"]},
    {"kind": "weights", "source": "ds_a", "margins": {"sex": {"f": 0.51, "m": 0.49}}, "outcomes": ["vote"]},
]


class WeightsJob(WeighRequest, JobSpec):
    """Weigh each source row so that the source resembles the target. Gives a `weights_id`."""

    model_config = ConfigDict(json_schema_extra={"examples": _EXAMPLES})

    kind: Literal["weights"]

    def run(self, inputs: StoredInputs) -> Result:
        weights = self.weigh(inputs)
        return Result(weights.report or {}, weights)
