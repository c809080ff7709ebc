"""Rows binned once, and the trees that are grown on them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, row_blocks
from steelyard.core.compiled.splits import Splits
from steelyard.core.sample import Sample

ROWS_FOR_EDGES = 4096
SPARSE_BINS = 8
MAX_SPARSE_COLUMNS = 1500
"""Every node pays for every column's bins, however rare the word, so only the most telling are kept."""


class Binned(NamedTuple):
    """Bins are numbered through all the columns."""

    offsets: Ints
    """Each column's first bin, and then the number of bins."""
    omitted: Ints
    """For each column, a bin so common that `entries` leaves it out, or -1."""
    entries: Ints
    """The rows' bins, one row after another."""
    starts: Ints
    codes: Ints
    """Columns by rows, counted from each column's first bin. Sparse rows have none."""


class Growth(NamedTuple):
    depth: int
    least: float
    """The least hessian in a leaf."""
    ridge: float = 1e-6
    columns: float = 1.0
    """The share of the columns that each split chooses from."""


class Bins:
    def __init__(self, sample: Sample, count: int, ignored: Sequence[int] = ()) -> None:
        """About `count` bins a column, from 4 to 256."""
        if sparse.issparse(sample.X):
            self.columns = np.setdiff1d(_telling_columns(sample), np.array(ignored, int))
            self.lows, self.binned = _bin_sparse(sample.X[:, self.columns].astype(np.float64), count)
        else:
            self.columns = np.delete(np.arange(sample.X.shape[1]), list(ignored))
            self.lows, self.binned = _bin_dense(sample.X[:, self.columns] if ignored else sample.X, count)
        self.feature = np.repeat(self.columns, np.diff(self.binned.offsets)).astype(np.uint32)

    def grow(self, pairs: Any, growth: Growth, seed: int) -> tuple[Splits, Any, Ints]:
        """A tree, its nodes' sums and each row's leaf, from `gradient + 1j * hessian` as outputs by rows."""
        from steelyard.core.compiled import growing

        choices = max(1, int(growth.columns * len(self.columns)))
        cut, left, sums, leaves, depth = growing.grow(
            self.binned, pairs, growth.depth, growth.least, growth.ridge, choices, seed % (2**31 - 2) + 1
        )
        root, depths = np.array([[0], [depth]], np.uint32)
        splits = Splits(self.feature[cut], self.lows[cut], left.astype(np.uint32), None, root, depths)
        return splits, sums, leaves


def _bin_dense(X: Floats, count: int) -> tuple[Floats, Binned]:
    from steelyard.core.compiled.growing import find_bins

    rows, width = X.shape
    some = np.random.default_rng(0).integers(rows, size=ROWS_FOR_EDGES) if rows > ROWS_FOR_EDGES else ...
    ordered = np.sort(np.vstack([X[some], X.min(axis=0), X.max(axis=0)]).T.astype(np.float64, order="C"))
    lows, offsets = _lows(ordered.ravel(), np.repeat(np.arange(width), ordered.shape[1]), count)
    median = ordered[:, ordered.shape[1] // 2].copy()
    is_common = (ordered == median[:, None]).mean(axis=1) > 0.5
    omitted = np.where(is_common, find_bins(median, np.arange(width), lows, offsets).astype(np.int64), -1)
    codes, entries, lengths = np.empty((width, rows), np.uint8), [], [np.zeros(1, np.int64)]
    for block in row_blocks(rows, width, 1 << 16):
        values = X[block].astype(np.float64, order="C")
        bins = find_bins(values.ravel(), np.tile(np.arange(width), len(values)), lows, offsets)
        bins = bins.reshape(values.shape).astype(_bin_type(offsets))
        codes[:, block] = (bins - offsets[:-1]).T
        kept = bins != omitted
        entries.append(bins[kept])
        lengths.append(kept.sum(axis=1))
    starts = np.concatenate(lengths).cumsum().astype(np.uint64)
    return lows, Binned(offsets, omitted, np.concatenate(entries), starts, codes)


def _bin_sparse(X: Any, count: int) -> tuple[Floats, Binned]:
    from steelyard.core.compiled.growing import find_bins

    X.sum_duplicates()
    X.eliminate_zeros()
    every, columns = np.arange(X.shape[1]), X.indices.astype(np.int64)
    values, owners = np.r_[X.data, np.zeros(len(every))], np.r_[columns, every]
    order = np.argsort(values)
    order = order[np.argsort(owners[order].astype(np.uint16), kind="stable")]
    # Rare words share a budget of bins, and a column that most rows fill gets as many as a dense one.
    filled = np.bincount(columns, minlength=len(every))[:, None] * count // X.shape[0]
    counts = np.clip(filled, SPARSE_BINS * MAX_SPARSE_COLUMNS // len(every), count)
    lows, offsets = _lows(values[order], owners[order], counts, isolate_zero=True)
    omitted = find_bins(np.zeros(len(every)), every, lows, offsets).astype(np.int64)
    entries = find_bins(X.data, columns, lows, offsets).astype(_bin_type(offsets))
    return lows, Binned(offsets, omitted, entries, X.indptr.astype(np.uint64), np.empty((0, 0), np.uint8))


def _bin_type(offsets: Ints) -> type:
    return np.uint16 if offsets[-1] < 1 << 16 else np.uint32


def _lows(values: Floats, columns: Ints, count: Any, isolate_zero: bool = False) -> tuple[Floats, Ints]:
    """Where each bin starts, and each column's first bin, from values in order of column and then size.

    Cuts lie midway between values, spread evenly over a column's steps. Its first bin needs no start and
    gets infinity, which is also a leaf's threshold. With `isolate_zero`, 0 has a bin to itself.
    """
    steps = np.flatnonzero((values[1:] > values[:-1]) & (columns[1:] == columns[:-1]))
    own = np.bincount(columns[steps], minlength=columns[-1] + 1)[:, None]
    places = np.minimum(np.arange(np.max(count) - 2), count - 3)
    chosen = own.cumsum(axis=0) - own + places * (own - 1) // np.maximum(count - 3, 1)
    at = steps[np.unique(chosen[own[:, 0] > 0])]
    if isolate_zero:
        at = np.union1d(at, steps[(values[steps] == 0) | (values[steps + 1] == 0)])
    below, above = values[at], values[at + 1]
    cuts = np.maximum(below / 2 + above / 2, np.nextafter(below, np.inf))
    if isolate_zero:
        cuts = np.select([below == 0, above == 0], [np.finfo(float).tiny, 0], cuts)
    firsts = np.searchsorted(columns[at], np.arange(len(own) + 1))
    return np.insert(cuts, firsts[:-1], np.inf), firsts + np.arange(len(firsts))


def _telling_columns(sample: Sample) -> Ints:
    """The columns that alone explain most of the labels' variance."""
    X, weight = sample.X, sample.weight
    if X.shape[1] <= MAX_SPARSE_COLUMNS:
        return np.arange(X.shape[1])
    if sample.n_classes:
        labels = sparse.csr_array((weight, sample.y, np.arange(len(sample) + 1)))
    else:
        ranks = np.searchsorted(np.sort(sample.y), sample.y) / len(sample)
        labels = sparse.csr_array((weight * ranks)[:, None])
    totals = X.T @ weight
    means = labels.sum(axis=0) / weight.sum()
    cross = X.T @ labels
    explained = (cross * cross).sum(axis=1) - 2 * totals * (cross @ means) + totals**2 * (means @ means)
    variance = (X * X).T @ weight - totals**2 / weight.sum()
    merit = explained / np.maximum(variance, 1e-12 * variance.max() + 1e-300)
    return np.sort(np.argsort(-merit, kind="stable")[:MAX_SPARSE_COLUMNS])
