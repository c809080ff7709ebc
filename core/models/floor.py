"""Counts, prices and the like are never predicted below zero."""

from dataclasses import dataclass, replace

import numpy as np

from steelyard.core.arrays import Floats, Matrix
from steelyard.core.learners.base import Predictor
from steelyard.core.storable import storable

FEWEST_LABELS = 20
"""Fewer may all be positive by chance."""


@storable("never_negative")
@dataclass(frozen=True)
class NeverNegative(Predictor):
    inner: Predictor

    def predict(self, X: Matrix) -> Floats:
        return np.maximum(self.inner.predict(X), 0)

    def for_serving(self) -> Predictor:
        return replace(self, inner=self.inner.for_serving())


def floored(predictor: Predictor, values: Floats) -> Predictor:
    """`values` are all the labels of a regression."""
    return NeverNegative(predictor) if len(values) >= FEWEST_LABELS and values.min() >= 0 else predictor
