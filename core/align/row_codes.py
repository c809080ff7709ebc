"""Rows as hashes, by which equal ones are found within a table and across tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from steelyard.core.arrays import Ints, Matrix, stack_sparse
from steelyard.core.independence import first_copies
from steelyard.core.tables.typing.cells import as_floats
from steelyard.core.tables.typing.vectors import vector_matrix, vector_width

Hashes: TypeAlias = NDArray[np.uint64]
ColumnParts: TypeAlias = Sequence[pa.ChunkedArray | Matrix]
"""A column's cells in each table, or each table's svmlight features."""

MAX_MEAN_COPIES = 10
"""Rows that come oftener than this are the cells of a small set, such as the products of a catalogue."""
LONG_TEXT = 20


@dataclass(frozen=True)
class RowCodes:
    """Some rows, with each column as 64-bit codes."""

    columns: list[Hashes]
    is_unique: NDArray[np.bool_]
    """For each row, whether it has a cell that could not recur by chance, such as a long text."""

    @classmethod
    def of(cls, columns: Sequence[ColumnParts]) -> Self:
        codes, unique = zip(*map(_codes, columns), strict=True)
        return cls([scrambled(code, salt) for salt, code in enumerate(codes)], np.any(unique, axis=0))

    def beside(self, other: Self) -> Self:
        added = [scrambled(column, len(self.columns)) for column in other.columns]
        return type(self)(self.columns + added, self.is_unique)

    def take(self, rows: Ints) -> Self:
        return type(self)([column[rows] for column in self.columns], self.is_unique[rows])

    @property
    def hashes(self) -> Hashes:
        return sum(self.columns, np.zeros(len(self.is_unique), np.uint64))


def have_twins(columns: Sequence[ColumnParts]) -> bool:
    """Whether any two rows are equal. In most tables the first few columns show that none are."""
    hashes: Hashes | int = 0
    for done, column in enumerate(columns, 1):
        hashes = hashes + scrambled(_codes(column)[0], done)
        if (done.bit_count() == 1 or done == len(columns)) and np.diff(np.sort(hashes)).all():
            return False
    return True


def _codes(column: ColumnParts) -> tuple[Hashes, NDArray[np.bool_]]:
    """A code for each cell, and whether the cell is too detailed to recur by chance."""
    if sparse.issparse(column[0]):
        matrix = stack_sparse(column)
        return first_copies(matrix).astype(np.uint64), np.diff(matrix.indptr) > LONG_TEXT / 2
    if pa.types.is_primitive(column[0].type):
        values = np.concatenate([as_floats(part) for part in column]) + 0
        if any(pa.types.is_floating(part.type) for part in column):
            # One of the tables may have been through float32. Larger numbers would lose too much by it.
            np.copyto(values, values.clip(-1e7, 1e7).astype(np.float32), where=np.abs(values) < 1e7)
        return np.where(np.isnan(values), np.inf, values).view(np.uint64), np.zeros(len(values), bool)
    cells = pa.chunked_array([chunk for part in column for chunk in part.chunks], column[0].type)
    if pa.types.is_nested(cells.type):
        is_long = pc.list_value_length(cells).fill_null(0).to_numpy() > LONG_TEXT / 2
        cells = pa.chunked_array(list(map(_vector_hashes, column)))
    else:
        is_long = pc.greater(pc.binary_length(cells), LONG_TEXT).fill_null(False).to_numpy()
    # A long name of a category recurs, and a text does not.
    codes = pc.index_in(cells, pc.unique(cells)).to_numpy()
    return codes.astype(np.uint64), is_long & (len(codes) < MAX_MEAN_COPIES * (codes.max() + 1))


def _vector_hashes(vectors: pa.ChunkedArray) -> Hashes:
    numbers = vector_matrix("", vectors, vector_width(vectors))
    bits = np.where(np.isnan(numbers), 0, (numbers + 0).view(np.uint32) + 1)
    hashes: Hashes = bits @ scrambled(np.arange(bits.shape[1], dtype=np.uint64), 0)
    return hashes


def scrambled(codes: Hashes, salt: int) -> Hashes:
    """So that sums over columns collide no more than random numbers do."""
    mixed: Hashes = codes + np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed ^= mixed >> np.uint64(31)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed
