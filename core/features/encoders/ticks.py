"""Lists of ticks as a column of 0 and 1 for each option, whatever their order or combination."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from steelyard.core.arrays import Ints, Matrix
from steelyard.core.features.encoders.base import CellReader, ColumnEncoder, Surprises
from steelyard.core.features.encoders.categories import FEW_LEVELS, MAX_LEVELS
from steelyard.core.features.layout import Kind
from steelyard.core.storable import storable
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.field import Field
from steelyard.core.tables.typing.levels import UNSEEN, Levels, count_values
from steelyard.core.tables.typing.ticks import ticks_in

MAX_DENSE_OPTIONS = 200


@storable("encoded_ticks")
@dataclass(frozen=True)
class Ticks(ColumnEncoder):
    """An empty cell has no ticks."""

    name: str
    separators: str
    options: Levels
    has_rare: bool
    """Options seen once are left out. If some of very many were, a new one is no surprise."""

    @classmethod
    def fit(cls, fields: Sequence[Field], tables: Sequence[Table]) -> list[Self]:
        return [cls._of_field(f, [table.data[f.name] for table in tables]) for f in fields if f.separators]

    @classmethod
    def _of_field(cls, field: Field, columns: Sequence[pa.ChunkedArray]) -> Self:
        spellings: Counter[str] = Counter()
        for column in columns:
            for cell, rows in count_values(column).items():
                for option in ticks_in(cell, field.separators):
                    spellings[option] += rows
        levels = Levels.fit([[option for option, _ in spellings.most_common()]])
        counts = np.bincount(list(map(levels.code, spellings)), list(spellings.values()))
        kept = np.flatnonzero(counts > 1)[:MAX_LEVELS]
        has_rare = len(counts) > max(len(kept), FEW_LEVELS)
        return cls(field.name, field.separators, Levels([levels.names[at] for at in kept]), has_rare)

    @property
    def is_dense(self) -> bool:
        return len(self.options.names) <= MAX_DENSE_OPTIONS

    @property
    def outputs(self) -> tuple[list[str], Ints, Ints]:
        # They are no indicators, since they do not exclude one another.
        width = len(self.options.names)
        return (
            [self.name],
            np.zeros(width, np.intp),
            np.full(width, Kind.NUMBER if self.is_dense else Kind.TERM),
        )

    def encode(self, cells: CellReader, surprises: Surprises) -> Matrix:
        if cells.rows == 1:
            return self._of_cells(cells.values(self.name), np.zeros(1, np.intp), surprises)
        return self.of_column(cells.column(self.name), surprises)

    def of_column(self, column: pa.ChunkedArray, surprises: Surprises) -> Matrix:
        coded = pc.dictionary_encode(column, "encode").combine_chunks()
        return self._of_cells(coded.dictionary.to_pylist(), coded.indices.to_numpy(), surprises)

    def _of_cells(self, distinct: list[str | None], rows: Ints, surprises: Surprises) -> Matrix:
        codes = [set(map(self.options.code, ticks_in(cell, self.separators))) for cell in distinct]
        if not self.has_rare and any(unseen := [UNSEEN in own for own in codes]):
            surprises.setdefault("unseen_values", Counter())[self.name] += int(np.array(unseen)[rows].sum())
        known = [sorted(own - {UNSEEN}) for own in codes]
        columns = np.array([code for own in known for code in own], np.int32)
        shape, sizes = (len(known), len(self.options.names)), list(map(len, known))
        if not self.is_dense:
            ends = np.cumsum([0, *sizes], dtype=np.int32)
            return sparse.csr_array((np.ones(len(columns), np.float32), columns, ends), shape)[rows]
        block = np.zeros(shape, np.float32)
        block[np.arange(len(known)).repeat(sizes), columns] = 1
        return block[rows]
