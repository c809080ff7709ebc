"""What the models of a target with columns of its own read: another model's scores, and narrow columns."""

from dataclasses import dataclass

import numpy as np

from steelyard.core.arrays import Floats, Ints, Matrix, dense
from steelyard.core.auto.correction.corrected import to_latent
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.expansion import Expansion
from steelyard.core.scaling import LINEAR_RANGE, RobustScale
from steelyard.core.storable import storable


@storable("magnified")
@dataclass(frozen=True)
class Magnified(Expansion):
    """Copies of columns on another scale, cut off where the encoder would squeeze them."""

    scale: RobustScale

    def rows(self, X: Matrix) -> Matrix:
        copies = (X[:, self.columns] - self.scale.centre) / self.scale.spread
        return np.hstack([X, copies.clip(-LINEAR_RANGE, LINEAR_RANGE)], dtype=X.dtype)


@storable("score_view")
@dataclass(frozen=True)
class ScoreView:
    """Scores are values or log-odds. They are centred and scaled, so that a line can read them too."""

    columns: Ints
    guide: Predictor
    n_classes: int
    centre: Floats
    spread: float

    def rows(self, X: Matrix) -> Floats:
        scores = (to_latent(self.guide.predict(X), self.n_classes) - self.centre) / self.spread
        return np.hstack([dense(X[:, self.columns]), scores], dtype=X.dtype)


@storable("stacked")
@dataclass(frozen=True)
class Stacked(Predictor):
    inner: Predictor
    view: ScoreView

    def predict(self, X: Matrix) -> Floats:
        return self.inner.predict(self.view.rows(X))
