"""Predictions for a table of any size: a part at a time, as Arrow batches or into a folder."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa

from steelyard.core.errors import Notice
from steelyard.core.models.batches import Answering, batches_of, merged_notes
from steelyard.core.models.predictions import PredictOptions
from steelyard.core.tables.catalogue import MemoryScan
from steelyard.core.tables.conditions import Where
from steelyard.core.tables.frames import as_table
from steelyard.core.tables.references.folders import despite_outages
from steelyard.core.tables.references.output import Output, OutputFile
from steelyard.core.tables.scan import PART_ROWS, Scan, part_count
from steelyard.core.tables.table import Table

EXPLAINED_PART_ROWS = 2**10
SETTLING_ROWS = 2**20


@dataclass
class Bulk:
    model: Answering
    options: PredictOptions
    notes: list[Notice] = field(default_factory=list)
    """Of the rows so far."""

    def __post_init__(self) -> None:
        self.model.check(self.options)

    def parts(self, scan: Scan) -> list[slice]:
        return scan.parts(part_count(scan.rows, EXPLAINED_PART_ROWS if self.options.explain else PART_ROWS))

    def of_part(self, whole: Scan, where: Where, part: slice) -> Iterator[Table]:
        """Text is read as numbers or dates by what the start of the table shows, and the part itself."""

        def selected(rows: slice) -> Scan:
            return whole.take(rows).where(where, "the rows", is_part=True)

        start = partial(selected, slice(SETTLING_ROWS))
        return self._answers(batches_of(self.model, selected(part), self.options, beside=start)())

    def of_batches(self, batches: Iterable[Any]) -> Iterator[pa.RecordBatch]:
        options = self.model.read_options(id_column=self.options.id_column)
        for batch in filter(len, batches):
            scan = MemoryScan.of(as_table(batch, options))
            answers = self._answers(batches_of(self.model, scan, self.options)())
            yield from pa.concat_tables(answer.data for answer in answers).combine_chunks().to_batches()
        for note in self.notes:
            logging.getLogger("steelyard").warning("Note on the predictions: %s", note.message)

    def write_part(
        self, whole: Scan, where: Where, part: slice, output: Output, number: int
    ) -> list[OutputFile]:
        output.claim()
        return output.write(number, (answer.data for answer in self.of_part(whole, where, part)))

    def write(self, whole: Scan, where: Where, output: Output) -> list[OutputFile]:
        """All the parts, one after another."""
        output.check()
        self.notes += (scan := whole.where(where, "the rows")).notices
        files = []
        for number, part in enumerate(self.parts(scan)):
            files += despite_outages(partial(self.write_part, whole, where, part, output, number))
        despite_outages(partial(output.finish, files))
        return files

    def _answers(self, batches: Iterable[Any]) -> Iterator[Table]:
        for batch in batches:
            answer = self.model.predict(batch, **self.options.keywords())
            self.notes = merged_notes([*self.notes, *answer.notes])
            yield answer.as_table()
