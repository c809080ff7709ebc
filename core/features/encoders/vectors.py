"""Columns of vectors, such as embeddings of images. Each is scaled as one, which keeps its shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from steelyard.core.arrays import Floats, Ints, subsample
from steelyard.core.features.encoders.base import CellReader, ColumnEncoder, Surprises
from steelyard.core.features.layout import Kind
from steelyard.core.storable import storable
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.field import Field
from steelyard.core.tables.typing.vectors import vector_matrix, vector_width

FITTED_ROWS = 2000
WORTH_COLUMNS = 16
"""A longer vector varies only as much as this many scaled numbers, or it would drown the other columns."""
FARTHEST = 10.0
"""A vector is drawn in to this many times the usual distance from the centre."""


@storable("encoded_vectors")
@dataclass(frozen=True)
class Vectors(ColumnEncoder):
    """The vector, then a flag if the column had gaps. A gap stands at the centre."""

    is_dense = True

    name: str
    centre: Floats
    radius: float
    """The usual distance from the centre."""
    flags_gaps: bool

    @classmethod
    def fit(cls, fields: Sequence[Field], tables: Sequence[Table]) -> list[Self]:
        names = [field.name for field in fields if field.type == "vector"]
        columns = {name: [table.data[name] for table in tables] for name in names}
        return [
            cls._of_column(name, parts) for name, parts in columns.items() if any(map(vector_width, parts))
        ]

    @classmethod
    def _of_column(cls, name: str, columns: Sequence[pa.ChunkedArray]) -> Self:
        width, rng = max(map(vector_width, columns)), np.random.default_rng(0)
        some = [c.take(subsample(np.flatnonzero(c.is_valid()), FITTED_ROWS, rng)) for c in columns]
        rows = np.concatenate([vector_matrix(name, part, width) for part in some], dtype=np.float64)
        rows[:, np.isnan(rows).all(axis=0)] = 0
        centre = np.nanmedian(rows, axis=0)
        distances = np.sqrt(np.nansum(np.square(rows - centre), axis=1))
        radius = float(np.median(distances[distances > 0])) if distances.any() else 1.0
        return cls(name, centre, radius, any(column.null_count for column in columns))

    @property
    def outputs(self) -> tuple[list[str], Ints, Ints]:
        kinds = np.repeat([Kind.EMBEDDING, Kind.INDICATOR], [len(self.centre), self.flags_gaps])
        return [self.name], np.zeros(len(kinds), np.intp), kinds

    def encode(self, cells: CellReader, surprises: Surprises) -> Floats:
        width = len(self.centre)
        moved = (vector_matrix(self.name, cells.column(self.name), width) - self.centre) / self.radius
        gaps = np.isnan(moved)
        moved[gaps] = 0
        distances = np.linalg.norm(moved, axis=1, keepdims=True)
        moved *= min(width, WORTH_COLUMNS) ** 0.5 * FARTHEST / np.maximum(distances, FARTHEST)
        parts = [moved, gaps.all(axis=1, keepdims=True)] if self.flags_gaps else [moved]
        return np.concatenate(parts, axis=1, dtype=np.float32)
