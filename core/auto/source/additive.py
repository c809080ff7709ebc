"""A sum of one curve for each column, of the label or of its logarithm.

It follows a bend that a line misses, and unlike trees and kernels it carries on beyond its rows.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.learners.base import Learner, Predictor
from steelyard.core.learners.expansion import Expansion
from steelyard.core.sample import Sample
from steelyard.core.storable import storable

KNOTS, BEND = (0.1, 0.3, 0.5, 0.7, 0.9), 0.25  # quantiles; a bend's column is shrunk, so that it costs more
LOG_OFFSET = 0.25  # of the mean, added to labels that may be 0


@storable("bends")
@dataclass(frozen=True)
class Bends(Expansion):
    """The distance from a knot, as a column, lets a line bend there. A column is listed for each knot."""

    knots: Floats

    @classmethod
    def of(cls, X: Floats, columns: Ints) -> Self:
        knots = np.quantile(X[:, columns], KNOTS, axis=0, method="lower").T
        low, high = X[:, columns].min(axis=0)[:, None], X[:, columns].max(axis=0)[:, None]
        is_inner = (np.diff(knots, prepend=low) > 0) & (knots < high)
        return cls(np.repeat(columns, is_inner.sum(axis=1)), knots[is_inner])

    def rows(self, X: Matrix) -> Matrix:
        return np.concatenate([X, np.abs(X[:, self.columns] - self.knots) * BEND], axis=1)


@storable("exponential")
@dataclass(frozen=True)
class Exponential(Predictor):
    inner: Predictor
    offset: float
    factor: float
    highest: float
    """Past this logarithm it goes on in a straight line."""

    def predict(self, X: Matrix) -> Floats:
        logs = self.inner.predict(X)
        capped = np.minimum(logs, self.highest)
        values: Floats = self.factor * np.exp(capped) * (1 + logs - capped) - self.offset
        return values


@dataclass(frozen=True)
class OfLogarithm(Learner):
    """For labels that are never negative, whose causes multiply."""

    inner: Learner

    @staticmethod
    def suits(sample: Sample) -> bool:
        return not sample.n_classes and sample.y.min() >= 0 and sample.y.max() > 0

    def fit(self, sample: Sample) -> Predictor:
        mean = float(np.average(sample.y, weights=sample.weight))
        offset = 0.0 if sample.y.min() > 0 else LOG_OFFSET * (mean or 1)
        logs = np.log(sample.y + offset)
        model = Exponential(self.inner.fit(replace(sample, y=logs)), 0, 1, logs[sample.weight > 0].max())
        # The mean of the logarithms falls short of the logarithm of the mean.
        factor = (mean + offset) / float(np.average(model.predict(sample.X), weights=sample.weight))
        return replace(model, offset=offset, factor=factor)
