"""The rows of a stored table that a model is asked about."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from steelyard.app.store.contents import StoredInputs
from steelyard.app.store.downloads import SPARSE_CELLS_PER_ROW
from steelyard.core.align.where import Part, Selection
from steelyard.core.arrays import Ints
from steelyard.core.errors import Notice
from steelyard.core.models.batches import batch_rows, parsed, text_to_parse, with_columns
from steelyard.core.models.model import Model
from steelyard.core.models.predictions import PredictOptions
from steelyard.core.tables.table import Table


class StoredRows:
    def __init__(self, inputs: StoredInputs, selection: Selection) -> None:
        self._inputs, self._selection = inputs, Selection(dataset=selection.dataset, where=selection.where)
        self.info = inputs.info(selection.dataset, "table")
        self.types = {column.name: column.type for column in self.info.columns}

    @cached_property
    def _part(self) -> Part | None:
        return Part(self._selection, self._inputs, "data set") if self._selection.where else None

    @property
    def positions(self) -> Ints | None:
        """None for all rows."""
        return self._part.positions if self._part else None

    @property
    def notices(self) -> list[Notice]:
        return self._part.notices if self._part else []

    @property
    def rows(self) -> int:
        return self.info.rows if self.positions is None else len(self.positions)

    def table(self) -> Table:
        return self._selected(self._inputs.table(self.info.id), 0)

    def batches(
        self, model: Model, options: PredictOptions, first: int = 0, last: int | None = None
    ) -> Iterator[Table]:
        """Of the selected rows, those from `first` up to `last`."""
        start, stop = first, self.rows if last is None else last
        if self.positions is not None:
            start, stop = int(self.positions[start]), int(self.positions[stop - 1]) + 1
        fields = text_to_parse(model, self.types)
        whole = parsed(self._unselected_as_gaps(list(fields)), fields) if fields else None
        size = batch_rows(model, len(self.types) + SPARSE_CELLS_PER_ROW * model.encoder.is_svmlight, options)
        for batch in self._inputs.batches(self.info.id, size, start, stop):
            selected = self._selected(with_columns(batch, whole, start) if whole else batch, start)
            start += batch.rows
            if selected.rows:
                yield selected

    def _unselected_as_gaps(self, columns: list[str]) -> Table:
        """What the other rows hold must not keep these from being parsed."""
        table = self._inputs.table(self.info.id, columns)
        if self.positions is None:
            return table
        rows = np.arange(table.rows)
        return replace(table, data=table.data.take(pa.array(rows, mask=~np.isin(rows, self.positions))))

    def _selected(self, table: Table, start: int) -> Table:
        if self.positions is None:
            return table
        kept = self.positions[slice(*np.searchsorted(self.positions, [start, start + table.rows]))] - start
        return table.take(kept)
