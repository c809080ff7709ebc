"""Rows binned once for XGBoost, and its trees read back in the caller's own columns and units."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import orjson
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, Matrix, row_blocks
from steelyard.core.compiled.splits import Splits
from steelyard.core.sample import Sample
from steelyard.core.threads import tree_threads

ROWS_FOR_EDGES = 4096
SPARSE_BINS = 8
MAX_SPARSE_COLUMNS = 1500
"""Every node pays for every column's bins, however rare the word, so only the most telling are kept."""


class Bins:
    def __init__(self, sample: Sample, count: int, ignored: Sequence[int] = ()) -> None:
        """Only a dense sample's columns can be `ignored`."""
        import xgboost

        X = np.delete(sample.X, ignored, axis=1) if ignored else sample.X
        self.is_sparse, self.threads = sparse.issparse(X), tree_threads(X)
        binned = partial(xgboost.QuantileDMatrix, nthread=self.threads)
        if self.is_sparse:
            self.columns = _telling_columns(sample)
            self.count = min(count, max(SPARSE_BINS, SPARSE_BINS * MAX_SPARSE_COLUMNS // len(self.columns)))
            self.matrix = binned(self._converted(X), max_bin=self.count)
            return
        self.columns, self.count = np.delete(np.arange(sample.X.shape[1]), list(ignored)), count
        edges = _edges(X, count)
        # XGBoost works in float32, which would merge values that are close beside their size.
        self.centre = edges[len(edges) // 2]
        self.low, self.high = edges[0], edges[-1]
        gaps = np.abs(edges - self.centre)
        self.unit = np.minimum(np.where(gaps > 0, gaps, np.inf).min(axis=0), np.finfo(float).max)
        reference = binned(self._converted(edges), max_bin=count)
        self.matrix = binned(self._converted(X), max_bin=count, ref=reference)

    def booster(self, **params: Any) -> Any:
        """A booster with no trees yet."""
        import xgboost

        fixed = {"max_bin": self.count, "nthread": self.threads, "verbosity": 0}
        return xgboost.Booster(fixed | params, [self.matrix])

    def read(self, booster: Any) -> tuple[Splits, Floats, Ints]:
        """The booster's splits, each node's value if it is a leaf of one output, and each tree's output."""
        model = orjson.loads(memoryview(booster.save_raw("json")))["learner"]["gradient_booster"]["model"]
        trees = model["trees"]

        def joined(key: str, dtype: type) -> Any:
            return np.array([value for tree in trees for value in tree[key]], dtype)

        sizes = [len(tree["left_children"]) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        child = joined("left_children", np.int64)
        is_leaf = child < 0
        left = np.where(is_leaf, np.arange(len(child)), child + np.repeat(roots, sizes))
        feature = np.where(is_leaf, 0, joined("split_indices", np.int64))
        conditions = joined("split_conditions", np.float32)
        if self.is_sparse:
            # The least float64 that rounds to the cut or above: cuts are values that occur.
            threshold = (conditions.astype(np.float64) + np.nextafter(conditions, np.float32(-np.inf))) / 2
            zero_side = (~is_leaf & ~joined("default_left", np.bool_)).astype(np.uint8)
        else:
            threshold = np.where(is_leaf, 0, conditions) * self.unit[feature] + self.centre[feature]
            zero_side = None
        splits = Splits(
            self.columns[feature].astype(np.uint32),
            np.where(is_leaf, np.inf, threshold),
            left.astype(np.uint32),
            zero_side,
            roots.astype(np.uint32),
            _depths(left, is_leaf, roots),
        )
        return splits, conditions.astype(np.float64), np.array(model["tree_info"], np.uint32)

    def _converted(self, X: Matrix) -> Matrix:
        if self.is_sparse:
            kept = X[:, self.columns]
            kept.data = np.clip(kept.data, -1e30, 1e30)
            kept = kept.astype(np.float32)
            kept.eliminate_zeros()
            return kept
        converted = np.empty(X.shape, np.float32)
        for block in row_blocks(len(X), X.shape[1], 1 << 15):
            inside = np.minimum(np.maximum(X[block], self.low), self.high)
            np.clip((inside - self.centre) / self.unit, -1e30, 1e30, out=converted[block])
        return converted


def _edges(X: Floats, count: int) -> Floats:
    """Each column's least value, up to `count - 2` cuts midway between values, and its greatest value."""
    extremes = [X.min(axis=0), X.max(axis=0)]
    rows = np.random.default_rng(0).integers(len(X), size=ROWS_FOR_EDGES) if len(X) > ROWS_FOR_EDGES else ...
    ordered = np.sort(np.vstack([X[rows], *extremes]).T.astype(np.float64, order="C"))
    edges = np.repeat(ordered[:, -1:], count, axis=1)
    edges[:, 0] = ordered[:, 0]
    rises = np.zeros(ordered.shape, bool)
    rises[:, :-1] = ordered[:, 1:] > ordered[:, :-1]
    steps, own, places = np.flatnonzero(rises), rises.sum(axis=1)[:, None], np.arange(count - 2)
    # A column's cuts are spread evenly over its steps, which repeat where they are too few.
    chosen = np.where(own > count - 2, places * (own - 1) // max(count - 3, 1), places * own // (count - 2))
    varies = own[:, 0] > 0
    at = steps[(own.cumsum(axis=0) - own + chosen)[varies]]
    edges[varies, 1:-1] = ordered.take(at) / 2 + ordered.take(at + 1) / 2
    return edges.T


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


def _depths(left: Ints, is_leaf: Any, roots: Ints) -> Ints:
    depths = np.zeros(len(roots), np.uint32)
    nodes = roots[~is_leaf[roots]]
    while len(nodes):
        depths[np.searchsorted(roots, nodes, side="right") - 1] += 1
        nodes = np.concatenate([left[nodes], left[nodes] + 1])
        nodes = nodes[~is_leaf[nodes]]
    return depths
