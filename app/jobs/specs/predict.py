"""The `predict` job: a stored table scored in parts, which are then joined in their order."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

from pydantic import Field

from steelyard.app.jobs.specs.base import JobSpec
from steelyard.app.store.contents import Result, StoredInputs
from steelyard.app.uses import Predict, of_tables
from steelyard.core import progress
from steelyard.core.align.where import Selection
from steelyard.core.errors import InputError, Notice
from steelyard.core.models.batches import merged_notes
from steelyard.core.models.predictions import PredictOptions
from steelyard.core.models.reports import Report, as_warnings
from steelyard.core.tables.table import Table

PART_ROWS, EXPLAINED_PART_ROWS = 2**16, 2**10
MOST_PARTS = 32
"""Enough to share among workers and to lose little with one. Each costs a process and a load of the model."""
ROWS_TRIED = 16


class _Predicting(Selection, PredictOptions, JobSpec):
    model: str = Field(description="A model's id, or an alias, which is looked up when the job is submitted.")

    def _use(self, inputs: StoredInputs, model_id: str) -> Predict:
        return Predict(of_tables(inputs.model(model_id), self.model), self)


class PredictJob(_Predicting):
    """Predict each row of a stored table. Gives a `dataset_id`, with the predictions in the rows' order."""

    kind: Literal["predict"]

    def input_ids(self) -> list[str]:
        return [self.dataset]

    def check(self, inputs: StoredInputs) -> None:
        if self.params:
            raise InputError("A predict job takes no params.", code="invalid_params")
        use = self._use(inputs, inputs.model_id(self.model))
        for batch in use.of_scan(self.scan(inputs), slice(ROWS_TRIED))():
            use.model.predict(batch, id_column=self.id_column)

    def parts(self, inputs: StoredInputs) -> list[JobSpec]:
        scan = self.scan(inputs)
        rows, size = scan.rows, EXPLAINED_PART_ROWS if self.explain else PART_ROWS
        count = min(2 ** math.ceil(math.log2(max(rows / size, 1))), MOST_PARTS)
        fields = self.model_dump(exclude_unset=True, exclude={"callback_url"})
        fields |= {"kind": "predict_part", "model": inputs.model_id(self.model)}
        ends = [0, None] if scan.is_live else [rows * number // count for number in range(count + 1)]
        return [PredictPart(**fields, first=first, last=last) for first, last in pairwise(ends)]

    def run(self, inputs: StoredInputs) -> Result:
        parts = sorted(inputs.parts(), key=lambda part: part.request["first"])
        notes = merged_notes(Notice(**note) for part in parts for note in part.report["warnings"])
        rows = parts[-1].request["last"] or parts[-1].report["rows"]
        details = {"model": parts[0].request["model"], "rows": rows, "parts": len(parts)}
        params = {name: value for name, value in self.keywords().items() if value is not None}
        report = Report(
            method=parts[0].report["method"], params=params, details=details, warnings=as_warnings(notes)
        )

        def batches() -> Iterator[Table]:
            for done, part in enumerate(parts):
                progress.report((len(parts) + done / len(parts)) / (len(parts) + 1), "joining the parts")
                yield from part.batches

        return Result(report, dataset=batches())


class PredictPart(_Predicting):
    kind: Literal["predict_part"]
    first: int
    last: int | None

    def input_ids(self) -> list[str]:
        return [self.model]

    def check(self, inputs: StoredInputs) -> None:
        """Its job was checked."""

    def run(self, inputs: StoredInputs) -> Result:
        use = self._use(inputs, self.model)
        report: dict[str, object] = {"method": use.model.method}

        def batches() -> Iterator[Table]:
            report["rows"] = (scan := self.scan(inputs)).rows
            for batch in use.of_scan(scan, slice(self.first, self.last))():
                yield use.predict(batch).as_table()
            report["warnings"] = as_warnings(use.notes)

        return Result(report, dataset=batches())
