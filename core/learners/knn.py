"""Nearest neighbours, whose votes carry their rows' weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from steelyard.core.arrays import Floats, Ints, Matrix, dense, row_blocks
from steelyard.core.kernels import centre_of, centred, squared_norms
from steelyard.core.learners.base import Fit, Fitter, Learner, Predictor, class_totals, log_probabilities
from steelyard.core.sample import Sample
from steelyard.core.storable import storable


@storable("neighbours")
@dataclass(frozen=True)
class Neighbours:
    """Rows to search by Euclidean distance.

    scikit-learn's search takes 5 to 10 times as long for one row, and 4 times for a batch of sparse ones.
    """

    holds_rows = True

    rows: Matrix
    centre: Floats | None
    handicap: Floats
    """Half of each row's squared length, and a little more."""

    @classmethod
    def of(cls, X: Matrix) -> Self:
        rows = centred(X, centre := centre_of(X))
        half = squared_norms(rows) / 2
        # Rounding differs between a row alone and in a batch. A fixed order, spaced wider than the
        # rounding, settles ties instead.
        order = np.random.default_rng(0).permutation(len(half))
        return cls(rows, centre, half + order * (1e-13 * (np.median(half) or half.mean() or 1.0)))

    @cached_property
    def _columns(self) -> Matrix:
        return self.rows.T.tocsr() if self.centre is None else np.ascontiguousarray(self.rows.T)

    def nearest(self, X: Matrix, k: int) -> Ints:
        """For each row of `X` the indices of the `k` nearest rows, or of all if fewer, nearest first."""
        k = min(k, len(self.handicap))
        found = np.empty((X.shape[0], k), np.intp)
        for block in row_blocks(X.shape[0], len(self.handicap)):
            distance = dense(centred(X[block], self.centre) @ self._columns)
            np.subtract(self.handicap, distance, out=distance)
            found[block] = smallest(distance, k)
        return found


def smallest(values: Floats, k: int) -> Ints:
    """The places of each row's `k` smallest values, in order."""
    rows, width = values.shape
    each = np.arange(rows)[:, None]
    depth = int((width / k) ** 0.5 / 2)
    if depth < 4:
        places = np.argpartition(values, k - 1, axis=1)[:, :k]
    else:
        # They lie in the k groups with the smallest minima, and a minimum is far cheaper than a partition.
        groups = width // depth
        minima = values[:, : groups * depth].reshape(rows, depth, groups).min(axis=1)
        best = np.argpartition(minima, k - 1, axis=1)[:, :k, None]
        grouped = (best + groups * np.arange(depth)).reshape(rows, -1)
        places = np.hstack([grouped, np.tile(np.arange(groups * depth, width), (rows, 1))])
        places = places[each, np.argpartition(values[each, places], k - 1, axis=1)[:, :k]]
    return places[each, np.argsort(values[each, places], axis=1)]


@storable("knn")
@dataclass(frozen=True)
class KnnPredictor(Predictor):
    neighbours: Neighbours
    k: int
    y: NDArray[Any]
    weight: Floats
    prior: Floats
    """The class shares, or the mean label. It gets a small vote, so that no known class is impossible."""
    n_classes: int

    def predict(self, X: Matrix) -> Floats:
        return self.vote(self.neighbours.nearest(X, self.k))

    def vote(self, nearest: Ints) -> Floats:
        weight, y = self.weight[nearest], self.y[nearest]
        total = weight.sum(axis=1)
        if not self.n_classes:
            means: Floats = self.prior + (weight * (y - self.prior)).sum(axis=1) / np.maximum(total, 1e-300)
            return means
        cells = y + self.n_classes * np.arange(len(y))[:, None]
        votes = np.bincount(cells.ravel(), weight.ravel(), len(y) * self.n_classes).reshape(
            -1, self.n_classes
        )
        extra = np.maximum(total[:, None] / (2 * self.k), 1e-300)
        shares: Floats = (votes + extra * self.prior) / (total[:, None] + extra)
        return shares

    @classmethod
    def side_by_side(cls, members: Sequence[Self]) -> Callable[[Matrix], Floats]:
        first = members[0]
        # Arrays keep their identity through storage, but the objects around them do not.
        if any(m.neighbours.handicap is not first.neighbours.handicap or m.k != first.k for m in members):
            return super().side_by_side(members)

        def scores(X: Matrix) -> Floats:
            nearest = first.neighbours.nearest(X, first.k)
            return np.stack([log_probabilities(member.vote(nearest)) for member in members], axis=1)

        return scores


@dataclass(frozen=True)
class Knn(Learner):
    is_local = True
    max_rows = 200_000
    """Past this a search takes minutes."""

    k: int | None = None
    """By default it grows with the cube root of the number of rows."""

    def fit(self, sample: Sample) -> Predictor:
        if not sample.weight.all():
            sample = sample.take(sample.weight > 0)
        return _voters(Neighbours.of(sample.X), self._k(sample), sample)

    def prepare(self, sample: Sample) -> Fitter:
        return _KnnFitter(sample, self, self._k(sample))

    def _k(self, sample: Sample) -> int:
        return self.k or round(len(sample) ** (1 / 3)) | 1


def _voters(neighbours: Neighbours, k: int, sample: Sample) -> KnnPredictor:
    sums = class_totals(sample) if sample.n_classes else np.array([sample.weight @ sample.y])
    return KnnPredictor(neighbours, k, sample.y, sample.weight, sums / sample.weight.sum(), sample.n_classes)


class _KnnFitter(Fitter):
    """Searches once. A few rows of weight 0 lose their votes, but keep their places among the neighbours."""

    def __init__(self, sample: Sample, learner: Knn, k: int) -> None:
        super().__init__(sample)
        self.learner = learner
        self.k, self.neighbours = k, Neighbours.of(sample.X)

    @cached_property
    def nearest(self) -> Ints:
        return self.neighbours.nearest(self.sample.X, self.k)

    def _fit(self, sample: Sample) -> Fit:
        if np.count_nonzero(sample.weight) < 0.6 * len(sample):
            anew = self.learner.fit(sample)
            return Fit(anew, anew.scores(sample.X))
        predictor = _voters(self.neighbours, self.k, sample)
        return Fit(predictor, log_probabilities(predictor.vote(self.nearest)))
