"""The typical rows that reasons are measured against. A model file holds them, so none is a real row.

Each column's values are the means of equal slices of its sorted values, so a few rows match the whole
target's distributions. They are arranged as among similar rows, so columns that go together still do.
"""

import numpy as np
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, Matrix, dense, like, stack_rows, subsample
from steelyard.core.features.encoded import Encoded
from steelyard.core.features.layout import Kind, Layout
from steelyard.core.kernels import squared_norms
from steelyard.core.learners.base import Predictor
from steelyard.core.models.reasons.shapley import MIXTURES

MOST_ROWS, FEWEST_ROWS = 64, 4
SMALLEST_SLICE, NEIGHBOURS = 3, 8
ARRANGEMENTS, PREDICTED_ROWS = 6, 600
CELLS, FEWEST_DRAWN, MOST_DRAWN = 500_000, 500, 4000


def target_like(data: Encoded, rng: np.random.Generator) -> Matrix:
    """Some of the target's rows, drawn by their weights, in random order. Source rows join a handful."""
    target = data.target.complete
    most = np.clip(CELLS // max(target.layout.dense_width, 1), FEWEST_DRAWN, MOST_DRAWN)
    count, order = min(len(target), int(most)), rng.permutation(len(target))
    ends = np.cumsum(np.ones(len(target)) if target.weight is None else target.weight[order])
    X = target.X[rng.permutation(order[np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count)])]
    if (lacking := FEWEST_ROWS * SMALLEST_SLICE - count) > 0:
        return stack_rows([X, subsample(data.source.complete.X, lacking, rng)])
    return X


def typical_rows(X: Matrix, layout: Layout, predictor: Predictor, rng: np.random.Generator) -> Matrix:
    """From `target_like` rows. Of several arrangements, the one that keeps their mean prediction best."""
    affordable = np.clip(MIXTURES // (2 * len(layout.names)), FEWEST_ROWS, MOST_ROWS)
    count = max(1, min(int(affordable), X.shape[0] // SMALLEST_SLICE))
    output = predictor.predict(X[:PREDICTED_ROWS]).reshape(min(X.shape[0], PREDICTED_ROWS), -1)
    made = _arrangements(X, layout, _similar_rows(X, output, count), rng)
    means = predictor.predict(made).reshape(ARRANGEMENTS, count, -1).mean(axis=1)
    best = int(np.abs(means - output.mean(axis=0)).sum(axis=1).argmin())
    return made[best * count : (best + 1) * count].copy()


def _similar_rows(X: Matrix, output: Floats, count: int) -> Ints:
    """The neighbours of `count` of the first rows, which are spread evenly over their `output`."""
    order = np.lexsort([output.max(axis=1), output.argmax(axis=1)])
    centres = X[order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]]
    distances, nearest = squared_norms(X) - 2 * dense(centres @ X.T), min(NEIGHBOURS, X.shape[0])
    return np.argpartition(distances, nearest - 1, axis=1)[:, :nearest]


def _arrangements(X: Matrix, layout: Layout, groups: Ints, rng: np.random.Generator) -> Matrix:
    """One below the other, each with a row for each group. A text has no words: any would be somebody's."""
    count, by_column = len(groups), sparse.csc_array(X) if sparse.issparse(X) else X
    cells: list[tuple[Floats, Ints, Ints]] = [(np.zeros(0), np.zeros(0, int), np.zeros(0, int))]
    for own in layout.columns.values():
        if not len(own := own[layout.kinds[own] != Kind.TERM]):
            continue
        block, kinds = by_column[:, own], layout.kinds[own]
        if Kind.EMBEDDING in kinds:
            typical = dense(block[groups.ravel()]).reshape(*groups.shape, -1).mean(axis=1)
            places = np.tile(np.arange(count), (ARRANGEMENTS, 1))
        else:
            typical, ranks = _slices(block, kinds, count)
            # Each group lends the column's rank from one of its rows, and another's for the next column.
            donors = groups[np.arange(count), rng.integers(groups.shape[1], size=(ARRANGEMENTS, count))]
            places = np.argsort(ranks[donors], axis=1, kind="stable")
        rows, columns = typical.nonzero()
        placed = (places[:, rows] + count * np.arange(ARRANGEMENTS)[:, None]).ravel()
        cells.append(
            (np.tile(typical[rows, columns], ARRANGEMENTS), placed, np.tile(own[columns], ARRANGEMENTS))
        )
    values, rows, columns = map(np.concatenate, zip(*cells, strict=True))
    places = np.array([rows, columns], np.int32)
    return like(sparse.csr_array((values, places), (ARRANGEMENTS * count, layout.width), np.float32), X)


def _slices(block: Matrix, kinds: Ints, count: int) -> tuple[Floats, Ints]:
    """One raw column's typical cell in each of `count` slices, and each row's rank."""
    # Gaps and levels sort apart, and a date sorts by its time, which comes before its cycles.
    levels = block @ np.where(kinds == Kind.INDICATOR, np.arange(1, len(kinds) + 1), 0)
    values = dense(block[:, [0]])[:, 0].astype(np.float64)
    order, edges = np.lexsort([values, levels]), np.arange(count + 1) * len(values) // count
    typical = dense(block[order[(edges[:-1] + edges[1:]) // 2]])
    if kinds[0] == Kind.NUMBER:
        typical[:, 0] = np.add.reduceat(values[order], edges[:-1]) / np.diff(edges)
    return typical, np.argsort(order)
