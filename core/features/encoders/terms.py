"""The numbered features of svmlight files, which stay sparse and are never standardised."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.errors import InputError
from steelyard.core.features.encoders.base import CellReader, ColumnEncoder, Surprises
from steelyard.core.features.layout import Kind
from steelyard.core.storable import storable
from steelyard.core.tables.formats.svmlight import FEATURES
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.field import Field

DOCUMENT_WIDTH, DOCUMENT_DENSITY = 200, 0.1
"""Non-negative features at least this many and at most this dense are taken for the terms of documents."""


def unit_rows(values: Floats, indptr: Ints) -> Floats:
    """The values of a CSR matrix, with each row brought to length 1."""
    rows = np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))
    lengths = np.sqrt(np.bincount(rows, values * values))
    return values / np.where(lengths > 0, lengths, 1.0)[rows]


@storable("encoded_terms")
@dataclass(frozen=True)
class Terms(ColumnEncoder):
    indices: Ints
    """The files' indices that occur, in order. Files of any width fit, and hashed ones cost nothing."""
    unit: float
    """One divisor for all values, so that their unit does not matter."""
    are_documents: bool
    """Whether rows get unit length, so that a long document counts no more than a short one."""

    @classmethod
    def fit(cls, fields: Sequence[Field], tables: Sequence[Table]) -> list[Self]:
        if not (matrices := [table.sparse for table in tables if table.sparse is not None]):
            return []
        indices = np.unique(np.concatenate([matrix.indices for matrix in matrices]))
        values = np.concatenate([matrix.data for matrix in matrices])
        cells = len(indices) * sum(matrix.shape[0] for matrix in matrices)
        is_wide = len(indices) >= DOCUMENT_WIDTH and len(values) <= DOCUMENT_DENSITY * cells
        unit = float(np.median(np.abs(values[values != 0]))) if values.any() else 1.0
        return [cls(indices, unit, is_wide and bool(values.min() >= 0))]

    @property
    def width(self) -> int:
        return len(self.indices)

    @property
    def outputs(self) -> tuple[list[str], Ints, Ints]:
        return [FEATURES], np.zeros(self.width, np.intp), np.full(self.width, Kind.TERM)

    def encode(self, cells: CellReader, surprises: Surprises) -> Matrix:
        if (matrix := cells.sparse) is None:
            message = f'The rows must be an svmlight file, or have the one column {FEATURES!r}: "3:0.5 7:1".'
            raise InputError(message, code="missing_column")
        columns = np.searchsorted(self.indices, matrix.indices).clip(max=self.width - 1)
        known = self.indices[columns] == matrix.indices
        indptr = np.concatenate([[0], np.cumsum(known)])[matrix.indptr].astype(np.int32)
        values = (matrix.data[known].astype(np.float64) / self.unit).clip(-1e15, 1e15)
        if self.are_documents:
            values = unit_rows(values, indptr)
        parts = values.astype(np.float32), columns[known].astype(np.int32), indptr
        return sparse.csr_array(parts, shape=(matrix.shape[0], self.width))
