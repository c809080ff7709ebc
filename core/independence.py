"""How much independent evidence some rows hold: their effective size, and which are copies."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, Matrix, dense, row_blocks


def effective_size(weights: Floats) -> float:
    """How many equally weighted rows would give a mean as precise."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def first_copies(X: Matrix) -> Ints:
    """For each row, the index of the first row equal to it."""
    first, copy_of = distinct_rows(X)
    return first[copy_of]


def distinct_rows(X: Matrix) -> tuple[Ints, Ints]:
    """The first row of each set of equal rows, and each row's set. Hashing is far quicker than sorting."""
    sets = pa.array(row_hashes(X)).dictionary_encode()
    copy_of = sets.indices.to_numpy().astype(np.intp)
    first = np.full(len(sets.dictionary), len(copy_of))
    np.minimum.at(first, copy_of, np.arange(len(copy_of)))
    return first, copy_of


def row_hashes(X: Matrix) -> NDArray[np.uint64]:
    """A 64-bit hash of each row's bits. Models store these, so the factors must never change."""
    factors = np.random.default_rng(0).integers(2**64, size=2 * X.shape[1], dtype=np.uint64)
    hashes = np.zeros(X.shape[0], np.uint64)
    # Adding 0 turns -0.0 into 0.0.
    if sparse.issparse(X):
        for rows in row_blocks(len(hashes), 1 + X.nnz // max(len(hashes), 1), 1 << 17):
            starts = X.indptr[rows.start : rows.stop + 1]
            own, shape = slice(starts[0], starts[-1]), (len(starts) - 1, X.shape[1])
            halves = (X.data[own] + 0).view(np.uint32).reshape(-1, X.dtype.itemsize // 4)
            for half, half_factors in zip(halves.T, factors.reshape(2, -1), strict=False):
                block = sparse.csr_array((half.astype(np.uint64), X.indices[own], starts - starts[0]), shape)
                hashes[rows] += block @ half_factors
    else:
        for rows in row_blocks(*X.shape):
            bits = np.ascontiguousarray(X[rows] + 0).view(np.uint32)
            hashes[rows] = bits @ factors[: bits.shape[1]]
    return hashes


def unit_effect(X: Matrix, weight: Floats, units: Ints) -> float:
    """How many times less precise a mean is because rows come in units, in the column that suffers most.

    It is 1 where a unit's rows are no more alike than any others, and the units' size where they are equal.
    """
    share = weight / weight.sum()
    unit = np.unique(units, return_inverse=True)[1]
    summing = sparse.csr_array((share, (unit, np.arange(len(unit)))))
    centred = dense(X) - share @ X
    by_unit, by_row = np.square(summing @ centred).sum(axis=0), np.square(share) @ np.square(centred)
    at_most = effective_size(share) / effective_size(summing.sum(axis=1))
    return float(np.clip((by_unit / (by_row + 1e-20)).max(), 1, at_most))


def joined_units(parts: Sequence[tuple[Ints | None, int]]) -> Ints:
    """Codes from 0 for several sets of rows, from each one's codes and size. Rows without any stand alone."""
    is_coded = np.repeat([units is not None for units, _ in parts], [rows for _, rows in parts])
    given = np.concatenate([np.zeros(0, int), *(units for units, _ in parts if units is not None)])
    distinct, dense_codes = np.unique(given, return_inverse=True)
    codes: Ints = len(distinct) + np.cumsum(~is_coded) - 1
    codes[is_coded] = dense_codes
    return codes
