"""How large each row's error is likely to be beside other rows', learnt from the source's held-out errors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from steelyard.core.arrays import Floats, Ints, Matrix, dense
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.blend import Blend
from steelyard.core.learners.gbm import Gbm
from steelyard.core.learners.linear import Linear
from steelyard.core.sample import Sample
from steelyard.core.selection.folds import out_of_fold
from steelyard.core.selection.intervals import effective_rows
from steelyard.core.selection.schemes import UnitFolds
from steelyard.core.storable import storable

FEWEST_ROWS, MOST_COLUMNS = 60, 200
KNOTS = (0.05, 0.25, 0.5, 0.75, 0.95)
ADDED, TAKEN_BACK, EASIEST = 0.5, 0.4, 0.1
"""In mean errors. Adding some before the logarithm keeps a lucky hit from counting as an easy row."""
POWERS, POWER_PRIORS = np.array([0, 0.5, 1]), np.array([0.05, 0.25, 0.7])
"""How far the source's difficulties carry over, and the belief in each before any target label is seen."""


@storable("difficulty")
@dataclass(frozen=True)
class Difficulty:
    """A small model of the errors' size, from the row's first `width` columns and its prediction."""

    width: int
    knots: Floats
    predictor: Predictor
    power: float = 1.0

    @classmethod
    def fit(cls, rows: Sample, outputs: Floats, width: int, rng: np.random.Generator) -> Self | None:
        """None where there are too few rows, or no errors, to learn from. Weights would only add noise."""
        errors = np.abs(rows.y - outputs)
        usual = errors.clip(max=np.quantile(errors, 0.99)).mean()
        if len(rows) < FEWEST_ROWS or not usual:
            return None
        width, knots = min(width, MOST_COLUMNS), np.unique(np.quantile(outputs, KNOTS))
        if not width and len(knots) < 2:
            return None
        goal = np.log(errors / usual + ADDED)
        sample = Sample(_features(rows.X, outputs, width, knots), goal, np.ones(len(rows)), 0)
        learners = Gbm(40, 3, 0.1, seed=int(rng.integers(2**31))), Linear(C=1 / 200)
        return cls(width, knots, Blend([learner.fit(sample) for learner in learners], [1, 1]))

    @classmethod
    def held_out(cls, rows: Sample, outputs: Floats, width: int, rng: np.random.Generator) -> Floats:
        """Each row's difficulty from a fit that did not see its error."""

        def predict(kept: Ints, held_out: Ints) -> Floats:
            fitted = cls.fit(rows.take(kept), outputs[kept], width, rng)
            return fitted.of(rows.X[held_out], outputs[held_out]) if fitted else np.ones(len(held_out))

        return out_of_fold(UnitFolds().folds(rows, 3, rng), predict, np.ones(len(rows)))

    def of(self, X: Matrix, outputs: Floats) -> Floats:
        logs = self.predictor.predict(_features(X, outputs, self.width, self.knots))
        sizes: Floats = np.maximum(np.exp(logs) - TAKEN_BACK, EASIEST) ** self.power
        return sizes

    def tempered(self, target: Sample, outputs: Floats) -> Self:
        """Flattened as far as the target's errors contradict it."""
        sizes, share = self.of(target.X, outputs) ** POWERS[:, None], target.weight / target.weight.sum()
        scales = (np.abs(target.y - outputs) / sizes) @ share
        if not scales.all():
            return self
        worth = effective_rows(target.weight, target.groups)
        # The likelihood of errors that are exponential in size.
        belief = special.softmax(np.log(POWER_PRIORS) - worth * (np.log(scales) + np.log(sizes) @ share))
        return replace(self, power=float(belief @ POWERS))


def _features(X: Matrix, outputs: Floats, width: int, knots: Floats) -> Floats:
    """All are bounded, so that no width runs away on a row beyond the source."""
    ramps = np.clip((outputs[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
    return np.hstack([dense(X[:, :width]).clip(-3, 3), 3 * ramps], dtype=np.float32)
