"""The encoder for raking. It leaves numbers as they are, since their true means are to be met."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.features.encoders.base import CellReader, ColumnEncoder, Surprises
from steelyard.core.features.layout import Kind
from steelyard.core.storable import storable
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.field import Field
from steelyard.core.tables.typing.levels import UNSEEN, Levels
from steelyard.core.tasks.rake.bands import band_codes


@storable("margin_columns")
@dataclass(frozen=True)
class MarginColumns(ColumnEncoder):
    """Each raw column has a column for each level, or one for its distance from the wanted mean, and then
    one for its gaps. The values are float64.
    """

    names: list[str]
    levels: list[Levels | None]
    means: Floats
    bands: dict[str, Floats] = field(default_factory=dict)
    """For the numbers whose levels are ranges."""

    @classmethod
    def fit(cls, fields: Sequence[Field], tables: Sequence[Table]) -> list[Self]:
        """It is made from margins, and never chosen for a column's type."""
        return []

    @property
    def ends(self) -> Ints:
        """Where each raw column's part of the block ends."""
        return np.cumsum([2 if levels is None else len(levels.names) + 1 for levels in self.levels])

    @property
    def outputs(self) -> tuple[list[str], Ints, Ints]:
        kinds = np.full(self.ends[-1], Kind.INDICATOR)
        kinds[self.ends[[levels is None for levels in self.levels]] - 2] = Kind.NUMBER
        return self.names, np.repeat(np.arange(len(self.names)), np.diff(self.ends, prepend=0)), kinds

    @property
    def is_dense(self) -> bool:
        return False

    def encode(self, cells: CellReader, surprises: Surprises) -> Matrix:
        ends, shape = self.ends, (cells.rows, len(self.names))
        places, values = np.empty(shape, np.int32), np.ones(shape)
        numbers = [index for index, levels in enumerate(self.levels) if levels is None]
        # A reader gives all the numbers at once. Those with a mean come first, and then those in bands.
        read = [*(self.names[index] for index in numbers), *self.bands]
        banded = {name: np.empty(cells.rows, np.intp) for name in self.bands}
        for rows, block in cells.numbers(read) if read else ():
            given = block[:, : len(numbers)]
            gaps = np.isnan(given)
            places[rows, numbers] = ends[numbers] - 2 + gaps
            values[rows, numbers] = np.where(gaps, 1, given - self.means[numbers])
            for (name, bands), column in zip(self.bands.items(), block.T[len(numbers) :], strict=True):
                banded[name][rows] = band_codes(column, bands)
        for index, (name, levels) in enumerate(zip(self.names, self.levels, strict=True)):
            if levels is not None:
                codes = banded[name] if name in banded else np.asarray(cells.codes(name, levels))
                last = ends[index] - 1
                # The two negative codes, which are no level, count from the end.
                places[:, index] = np.r_[last - len(levels.names) : last, last, last].astype(np.int32)[codes]
                values[codes == UNSEEN, index] = 0
        starts = np.arange(
            0, places.size + 1, len(self.names), dtype=sparse.get_index_dtype(maxval=places.size)
        )
        return sparse.csr_array((values.ravel(), places.ravel(), starts), (cells.rows, ends[-1]))
