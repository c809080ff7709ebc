"""The `weights` job. For a large source it has three rounds of parts, each for any workers: the fit, the
weights of every row, and with `output` their rescaling to a mean of 1.
"""

from dataclasses import replace
from typing import Any, Literal

from pydantic import ConfigDict

from steelyard.app.jobs.specs.base import JobPart, JobSpec
from steelyard.app.store.contents import DonePart, Result, StoredInputs
from steelyard.core.align.sampling import FEWEST_ROWS
from steelyard.core.models.weights import Written
from steelyard.core.tables.write import plain_table
from steelyard.core.tasks.every_row import SourceStretch, Totals, stretches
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

    def check(self, inputs: StoredInputs) -> None:  # type: ignore[override]
        if self.output:
            inputs.output(self.output).check()
        super().check(inputs)

    def parts(self, inputs: StoredInputs) -> list[JobSpec]:
        """None for a database's table, of which each part would see another state."""
        scans = [inputs.scan(one.dataset) for one in self.selections("source")]
        if sum(scan.rows for scan in scans) <= FEWEST_ROWS or any(scan.is_live for scan in scans):
            return []
        fields = self.model_dump(exclude_unset=True, exclude={"callback_url"})
        return [FitPart(**fields | {"kind": "fit_part", "number": 0})]

    def further_parts(self, done: list[DonePart]) -> list[JobSpec]:
        shared = {"output": self.output, "time_limit": self.time_limit}
        plan, last = done[0].report["stretches"], done[-1].request["kind"]
        if last == "fit_part":
            return [
                WeighPart(kind="weigh_part", number=n, stretch=one, **shared) for n, one in enumerate(plan, 1)
            ]
        if last == "scale_part" or not self.output:
            return []
        totals = _totals(done)
        return [
            ScalePart(
                kind="scale_part", number=len(done) + n, place=n, file=file["name"], totals=totals, **shared
            )
            for n, file in enumerate(file for part in done[1:] for file in part.report["files"])
        ]

    def run(self, inputs: StoredInputs) -> Result:
        output = inputs.output(self.output) if self.output else None
        if not (done := inputs.parts()):
            weights = self.weigh(inputs, output)
            return Result(weights.report or {}, weights)
        weights, report = inputs.weights(done[0].weights_id, "part"), done[0].report["report"]
        if len(done) == 1:
            weights = weights.written_to(output) if output else weights
        elif output:
            scaled = [part for part in done if part.request["kind"] == "scale_part"]
            output.finish(files := [file for part in scaled for file in part.report["files"]])
            weights = replace(weights, written=Written(output, files))
        else:
            totals = _totals(done)
            values = (totals.scaled(batch.data) for part in done[1:] for batch in part.batches)
            return Result(report, weights, weight_values=values)
        return Result(report, weights)


def _totals(done: list[DonePart]) -> Totals:
    return sum((Totals(**part.report["totals"]) for part in done if "totals" in part.report), Totals())


class FitPart(WeighRequest, JobPart):
    kind: Literal["fit_part"]

    def run(self, inputs: StoredInputs) -> Result:
        if self.output:
            inputs.output(self.output).claim()
        weights, tables = self.fit(inputs)
        plan = stretches(weights, tables, self.selections("source"))
        report = {"report": weights.report, "stretches": [one.model_dump(mode="json") for one in plan]}
        return Result(report, weights, weight_values=iter([weights.values[:0]]) if plan else None)


class WeighPart(JobPart):
    kind: Literal["weigh_part"]
    stretch: SourceStretch
    output: str | None

    def run(self, inputs: StoredInputs) -> Result:
        scorer, totals = inputs.scorer(inputs.parts()[0].weights_id), Totals()
        report: dict[str, Any] = {"totals": vars(totals)}
        batches = totals.counting(self.stretch.batches(scorer, inputs))
        if not self.output:
            return Result(report, dataset=map(plain_table, batches))
        return Result(report | {"files": inputs.output(self.output).write(self.number, batches, "_unscaled")})


class ScalePart(JobPart):
    kind: Literal["scale_part"]
    place: int
    file: str
    totals: Totals
    output: str

    def run(self, inputs: StoredInputs) -> Result:
        return Result({"files": self.totals.rewrite(inputs.output(self.output), self.file, self.place)})
