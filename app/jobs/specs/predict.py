"""The `predict` job: a stored table scored in parts, which write their own files or are then joined."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from steelyard.app.jobs.specs.base import JobPart, JobSpec
from steelyard.app.store.contents import Result, StoredInputs
from steelyard.app.uses import of_tables
from steelyard.core import progress
from steelyard.core.align.where import Selection
from steelyard.core.errors import InputError, Notice
from steelyard.core.models.batches import batches_of, merged_notes
from steelyard.core.models.bulk import Bulk
from steelyard.core.models.predictions import PredictOptions
from steelyard.core.models.reports import Report, as_warnings
from steelyard.core.tables.table import Table
from steelyard.core.tasks.request import OutputUrl

ROWS_TRIED = 16


class _Predicting(Selection, PredictOptions, JobSpec):
    model: str = Field(description="A model's id, or an alias, which is looked up when the job is submitted.")
    output: OutputUrl = None

    def _bulk(self, inputs: StoredInputs) -> Bulk:
        return Bulk(of_tables(inputs.model(inputs.model_id(self.model)), self.model), self)


class PredictJob(_Predicting):
    """Predict each row of a stored table. Gives them in order, as a `dataset_id` or in `output`."""

    kind: Literal["predict"]

    def input_ids(self) -> list[str]:
        return [self.dataset]

    def check(self, inputs: StoredInputs) -> None:
        """`parts` tries the model on some rows, so that `where` is worked out only once."""
        if self.params:
            raise InputError("A predict job takes no params.", code="invalid_params")
        if self.output:
            inputs.output(self.output).check()

    def parts(self, inputs: StoredInputs) -> list[JobSpec]:
        scan, bulk = self.scan(inputs), self._bulk(inputs)
        for batch in batches_of(bulk.model, scan.take(slice(ROWS_TRIED)))():
            bulk.model.predict(batch, id_column=self.id_column)
        fields = self.model_dump(exclude_unset=True, exclude={"callback_url"})
        fields |= {"kind": "predict_part", "model": inputs.model_id(self.model), "notices": scan.notices}
        return [
            PredictPart(**fields, number=number, first=rows.start, last=rows.stop)
            for number, rows in enumerate(bulk.parts(scan))
        ]

    def run(self, inputs: StoredInputs) -> Result:
        parts = inputs.parts()
        notes = merged_notes(Notice(**note) for part in parts for note in part.report["warnings"])
        rows = sum(part.report["rows"] for part in parts)
        details = {"model": parts[0].request["model"], "rows": rows, "parts": len(parts)}
        params = {name: value for name, value in self.keywords().items() if value is not None}
        report = Report(
            method=parts[0].report["method"], params=params, details=details, warnings=as_warnings(notes)
        )
        if self.output:
            output = inputs.output(self.output)
            output.finish([file for part in parts for file in part.report["files"]])
            details["output"] = str(output.address)
            return Result(report)

        def batches() -> Iterator[Table]:
            for done, part in enumerate(parts):
                progress.report((len(parts) + done / len(parts)) / (len(parts) + 1), "joining the parts")
                yield from part.batches if part.report["rows"] or not rows else ()

        return Result(report, dataset=batches())


class PredictPart(_Predicting, JobPart):
    kind: Literal["predict_part"]
    first: int
    last: int | None
    notices: list[Notice]
    """About `where`, of which only the whole table can tell."""

    def input_ids(self) -> list[str]:
        return [self.model]

    def run(self, inputs: StoredInputs) -> Result:
        bulk, rows = self._bulk(inputs), (inputs.scan(self.dataset), self.where, slice(self.first, self.last))
        report: dict[str, Any] = {"method": bulk.model.method, "rows": 0}
        bulk.notes += self.notices
        if self.output:
            files = bulk.write_part(*rows, inputs.output(self.output), self.number)
            report |= {"rows": sum(file["rows"] for file in files), "warnings": as_warnings(bulk.notes)}
            return Result(report | {"files": files})

        def batches() -> Iterator[Table]:
            for batch in bulk.of_part(*rows):
                report["rows"] += batch.rows
                yield batch
            report["warnings"] = as_warnings(bulk.notes)

        return Result(report, dataset=batches())
