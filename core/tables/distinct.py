"""Some rows of a column as its distinct values, so that each is typed, matched or counted once."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from steelyard.core.arrays import Ints
from steelyard.core.tables.table import Table

_TRIED = 2000


@dataclass(frozen=True)
class Distinct:
    values: Table
    """Of that column alone. Each value occurs, a gap being one. Where few repeat, it has all the rows."""
    codes: Ints | None
    """Each row's place in `values`. None if that has all the rows."""

    @classmethod
    def of(cls, table: Table, name: str) -> Self:
        values, codes = distinct_cells(table.data[name])
        return cls(Table(pa.table({name: values}), {name: table.types[name]}, table.spellings), codes)

    def spread(self, by_value: NDArray[Any]) -> NDArray[Any]:
        return by_value if self.codes is None else by_value.take(self.codes)

    @property
    def rows(self) -> int:
        return self.values.rows if self.codes is None else len(self.codes)


def distinct_cells(column: pa.ChunkedArray) -> tuple[pa.Array, Ints | None]:
    cells = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if not pa.types.is_dictionary(cells.type):
        is_plain = pa.types.is_primitive(cells.type) or pa.types.is_string(cells.type)
        if not is_plain or pa.types.is_null(cells.type) or len(pc.unique(cells[:_TRIED])) > _TRIED / 2:
            return cells, None
        cells = cells.dictionary_encode()
    gap = len(cells.dictionary)
    codes = (cells.indices.cast(pa.int64()).fill_null(gap) if cells.null_count else cells.indices).to_numpy()
    codes, is_used = codes.astype(np.intp, copy=False), np.zeros(gap + 1, bool)
    is_used[codes] = True
    used = np.flatnonzero(is_used)
    values = cells.dictionary.take(pa.array(used, mask=used == gap))
    return values, codes if is_used[:gap].all() else (np.cumsum(is_used) - 1).take(codes)
