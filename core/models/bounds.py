"""Counts and prices are never predicted below zero, nor scores out of 100 above it."""

from dataclasses import dataclass, replace

import numpy as np

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.learners.base import Predictor
from steelyard.core.storable import storable

FEWEST_LABELS = 20
"""Fewer may all have one sign by chance."""
WHOLES = 1, 100
"""What shares and percentages are out of."""
FEWEST_AT_END, PILE = 5, 2


@storable("never_negative")
@dataclass(frozen=True)
class Bounded(Predictor):
    inner: Predictor
    least: float | None = 0.0
    most: float | None = None

    def predict(self, X: Matrix) -> Floats:
        return self.within(self.inner.predict(X))

    def within(self, values: Floats) -> Floats:
        values = values if self.least is None else np.maximum(values, self.least)
        return values if self.most is None else np.minimum(values, self.most)

    def for_serving(self) -> Predictor:
        return replace(self, inner=self.inner.for_serving())


def bounded(predictor: Predictor, values: Floats) -> Predictor:
    """`values` are all the labels of a regression."""
    if len(values) < FEWEST_LABELS:
        return predictor
    below, most = _ceiling(-values), _ceiling(values)
    least = None if below is None else 0.0 - below
    return predictor if least is None and most is None else Bounded(predictor, least, most)


def _ceiling(values: Floats) -> float | None:
    """A largest value is no ceiling unless labels pile up on it, or it ends their scale."""
    distinct, counts = np.unique(values, return_counts=True)
    low, high = distinct[0], distinct[-1]
    if len(distinct) > 2 and _piles_up(counts):
        return float(high)
    if high <= 0:
        return 0.0
    for whole in WHOLES:
        # A quantity that merely stays below 100 thins out well before it.
        is_reached = np.count_nonzero(values > 0.95 * whole) >= max(2, 0.01 * len(values))
        if -whole <= low and high <= whole and is_reached:
            return float(whole)
    return None


def _piles_up(counts: Ints) -> bool:
    """Whether the last value has far more rows than its neighbours, or as many as the top of a rating."""
    last, beside = counts[-1], counts[-4:-1].max()
    if last >= max(FEWEST_LABELS, 0.05 * counts.sum()):
        return True
    is_common = last >= max(FEWEST_AT_END, 0.005 * counts.sum())
    return bool(is_common and last >= PILE * beside and last - beside > 3 * np.sqrt(beside))
