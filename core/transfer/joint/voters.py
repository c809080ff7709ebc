"""The model that `aux_knn` fits. It stands apart so that scoring needs no scikit-learn."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.knn import Neighbours
from steelyard.core.sample import Sample
from steelyard.core.storable import storable


@storable("voters")
@dataclass(frozen=True)
class Voters:
    """One domain's rows, whose votes carry their weights."""

    neighbours: Neighbours
    y: NDArray[Any]
    weight: Floats
    n_classes: int

    @classmethod
    def of(cls, sample: Sample) -> Self:
        return cls(Neighbours.of(sample.X), sample.y, sample.weight, sample.n_classes)

    def vote(self, nearest: Ints, allowed: NDArray[np.bool_] | bool = True) -> Floats:
        """Each class's share among the `allowed` of each row's `nearest`, or their mean value."""
        weight, y = self.weight[nearest] * allowed, self.y[nearest]
        weight /= np.maximum(weight.sum(axis=1, keepdims=True), 1e-300)
        if not self.n_classes:
            means: Floats = (weight * y).sum(axis=1)
            return means
        votes = np.zeros((len(y), self.n_classes))
        np.add.at(votes, (np.arange(len(y))[:, None], y), weight)
        return votes


@storable("aux_knn")
@dataclass(frozen=True)
class AuxKnnPredictor(Predictor):
    target: Voters
    source: Voters
    target_share: float
    target_k: int
    source_k: int

    def predict(self, X: Matrix) -> Floats:
        sides = (
            (self.target, self.target_k, self.target_share),
            (self.source, self.source_k, 1 - self.target_share),
        )
        votes = [share * side.vote(side.neighbours.nearest(X, k)) for side, k, share in sides if share]
        total: Floats = np.sum(votes, axis=0)
        return total
