"""A weighted mean of predictors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steelyard.core.arrays import Floats, Matrix, row_blocks
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.calibration import softmax
from steelyard.core.storable import storable


class Panel:
    """Predictors that score rows together, which for linear models is one matrix product."""

    def __init__(self, members: Sequence[Predictor]) -> None:
        kinds = {type(member) for member in members}
        self.size = len(members)
        self.scores = (kinds.pop() if len(kinds) == 1 else Predictor).side_by_side(members)

    def reduce(self, X: Matrix, combine: Callable[[Floats], Floats]) -> Floats:
        """`combine` applied to the scores (rows by members, then by classes), a block of rows at a time."""
        if X.shape[0] <= 1024:
            return combine(self.scores(X))
        blocks = row_blocks(X.shape[0], self.size, 1 << 17)
        return np.concatenate([combine(self.scores(X[block])) for block in blocks])


@storable("blend")
@dataclass(frozen=True)
class Blend(Predictor):
    """The mean of the predictors' probabilities or values, in proportion to `shares`."""

    predictors: Sequence[Predictor]
    shares: Floats | Sequence[float]

    @cached_property
    def _panel(self) -> tuple[Panel, Floats]:
        shares = np.asarray(self.shares, np.float64)
        used = np.flatnonzero(shares)
        return Panel([self.predictors[index] for index in used.tolist()]), shares[used] / shares.sum()

    def predict(self, X: Matrix) -> Floats:
        panel, shares = self._panel
        return panel.reduce(
            X, lambda scores: scores @ shares if scores.ndim == 2 else shares @ softmax(scores)
        )
