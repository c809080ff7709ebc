"""A job's site column, as one code that only a model of sites reads."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from steelyard.core.arrays import Floats, Ints, Matrix, dense
from steelyard.core.features.encoders.base import CellReader, ColumnEncoder, Surprises
from steelyard.core.features.layout import Kind
from steelyard.core.screen.site_column import SiteColumn
from steelyard.core.storable import storable
from steelyard.core.tables.typing.levels import Levels


@storable("encoded_sites")
@dataclass(frozen=True)
class Sites(ColumnEncoder):
    """The last of the dense columns. The sites that had labels count from 1, and any other is 0."""

    is_dense = True

    name: str
    levels: Levels
    labelled: int
    """So many of the levels, which come first, had labels."""

    @classmethod
    def of(cls, column: SiteColumn) -> Self:
        return cls(column.field.name, column.levels, int(np.count_nonzero(column.labels)))

    @property
    def outputs(self) -> tuple[list[str], Ints, Ints]:
        return [self.name], np.zeros(1, np.intp), np.full(1, Kind.SITE)

    def encode(self, cells: CellReader, surprises: Surprises) -> Floats:
        codes = np.add(cells.codes(self.name, self.levels), 1, dtype=np.float32)
        if count := np.count_nonzero(is_new := (codes < 1) | (codes > self.labelled)):
            surprises.setdefault("new_site", Counter())[self.name] += int(count)
            codes[is_new] = 0
        return codes[:, None]


def site_codes(X: Matrix, column: int) -> Ints:
    return dense(X[:, column : column + 1])[:, 0].astype(np.intp)
