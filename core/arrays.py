"""The array types that methods exchange, and the checks at the library's door."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steelyard.core.errors import InputError

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Matrix: TypeAlias = Any
"""Rows by features: a float32 or float64 array, or a `scipy.sparse.csr_array`. SciPy ships no types."""


def as_matrix(X: Any, name: str, *, width: int | None = None, min_rows: int = 1) -> Matrix:
    """Check a user's matrix without copying it. A vector is one column."""
    from sklearn.utils import check_array

    try:
        matrix = check_array(
            X,
            accept_sparse="csr",
            dtype=(np.float64, np.float32),
            ensure_2d=False,
            ensure_min_samples=min_rows,
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: {error}") from error
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if width is not None and matrix.shape[1] != width:
        raise InputError(f"{name} has {matrix.shape[1]} columns, but the source has {width}.")
    return sparse.csr_array(matrix) if sparse.issparse(matrix) else matrix


def as_row_values(values: Any, name: str, rows: int) -> NDArray[Any]:
    """Check that there is one value per row."""
    array = np.asarray(values)
    if array.shape != (rows,):
        raise InputError(f"{name} must hold one value for each of {rows} rows; its shape is {array.shape}.")
    return array


def as_weights(weights: Any, name: str, rows: int) -> Floats:
    """Check a user's row weights and rescale them to mean 1. None means equal weights."""
    if weights is None:
        return np.ones(rows)
    array = as_row_values(weights, name, rows).astype(np.float64)
    if not np.isfinite(array).all() or (array < 0).any() or not array.any():
        raise InputError(f"{name} must be finite, not negative and not all zero.")
    return mean_one(array)


def mean_one(weights: Floats) -> Floats:
    rescaled: Floats = weights / weights.mean(dtype=np.float64)
    return rescaled


def like(X: Matrix, model: Matrix) -> Matrix:
    """`X` stored as `model` is, sparse or dense."""
    return sparse.csr_array(X) if sparse.issparse(model) else dense(X)


def dense(X: Matrix) -> Floats:
    array: Floats = X.toarray() if sparse.issparse(X) else X
    return array


def stack_rows(parts: Sequence[Matrix]) -> Matrix:
    if any(sparse.issparse(part) for part in parts):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.vstack(parts)


def stack_sparse(parts: Sequence[Matrix]) -> Matrix:
    """CSR matrices of any widths, one below the other."""
    width = max(part.shape[1] for part in parts)
    return stack_rows(
        [sparse.csr_array((part.data, part.indices, part.indptr), (part.shape[0], width)) for part in parts]
    )


def join_sparse(parts: Sequence[Matrix]) -> Matrix:
    """Dense and CSR blocks of the same rows, as one CSR matrix."""
    if parts[0].shape[0] != 1:
        return sparse.hstack(list(map(_as_csr, parts)), format="csr")
    # For one row SciPy's checks cost several times the work.
    values, columns, width = [], [], 0
    for part in parts:
        own = part.indices if sparse.issparse(part) else part.nonzero()[1].astype(np.int32)
        values.append(part.data if sparse.issparse(part) else part[0, own])
        columns.append(own + width)
        width += part.shape[1]
    data = np.concatenate(values)
    return sparse.csr_array((data, np.concatenate(columns), np.array([0, len(data)], np.int32)), (1, width))


def _as_csr(X: Matrix) -> Matrix:
    """Several times as fast as SciPy's way, which goes by pairs of indices."""
    if sparse.issparse(X) or not 0 < X.size < 2**31:
        return sparse.csr_array(X)
    places, width = np.flatnonzero(X != 0).astype(np.int32), X.shape[1]
    starts = places.searchsorted(np.arange(0, X.size + 1, width, dtype=np.int32)).astype(np.int32)
    return sparse.csr_array((X.take(places), places - places // width * width, starts), X.shape)


def row_blocks(rows: int, width: int, cells: int = 1 << 20) -> Iterator[slice]:
    """Slices whose `width` values per row come to about `cells`, so that temporaries stay small."""
    step = max(1, cells // max(1, width))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def count_passed(values: Floats, cuts: Floats) -> NDArray[np.uint8]:
    """For each value, how many of under 256 `cuts` it reaches.

    Counting is ten times as fast as a search, whose branches the processor cannot guess.
    """
    passed = np.ascontiguousarray(values) >= cuts[:, None].astype(values.dtype)
    counts: NDArray[np.uint8] = np.add.reduce(passed.view(np.uint8), dtype=np.uint8)
    return counts


def subsample(X: Matrix, at_most: int, rng: np.random.Generator) -> Matrix:
    """All the rows, or a random `at_most` of them in their original order."""
    rows = X.shape[0]
    return X if rows <= at_most else X[np.sort(rng.choice(rows, at_most, replace=False))]


def joined(parts: Iterable[Floats]) -> Floats:
    """Blocks of rows as one float64 array in C order, as orjson needs it. A single block is not copied."""
    first, *rest = parts
    return np.ascontiguousarray(np.concatenate([first, *rest]) if rest else first, np.float64)
