"""The linear support vector machine (Cortes and Vapnik 1995)."""

from dataclasses import dataclass

import numpy as np

from steelyard.core.arrays import Floats
from steelyard.core.independence import effective_size
from steelyard.core.learners.base import Fit, Fitter, Learner, class_totals, held_out_scores, label_scale
from steelyard.core.learners.calibration import fit_slope
from steelyard.core.learners.linear import LinearPredictor, class_fit, linear_predictor, value_fit
from steelyard.core.learners.svm.hinge import Solution, hinge_solver
from steelyard.core.sample import Sample
from steelyard.core.selection.schemes import UnitFolds

USUAL_SLOPE = 2.0
"""Log-odds per unit of margin, before any evidence."""

ROWS_PER_FEATURE_TO_TRUST = 30
"""With this many rows per feature a linear model hardly overfits, so its own scores can calibrate it."""


@dataclass(frozen=True)
class Svm(Learner):
    """Minimises C * weighted hinge loss + |coef|^2 / 2, with an unpenalised intercept.

    More than two classes are fitted one against the rest. Regression has the absolute error for its loss,
    on labels brought to unit spread.
    """

    is_linear = True

    C: float = 1.0
    tolerance: float = 0.01
    """Roughly how far a score may be from the optimum's."""
    seed: int = 0

    def fit(self, sample: Sample) -> LinearPredictor:
        fitter = self.prepare(sample)
        fit = fitter.fit(sample.weight)
        if not sample.n_classes:
            return linear_predictor(fit)
        scores = fit.scores
        if effective_size(sample.weight) < ROWS_PER_FEATURE_TO_TRUST * sample.X.shape[1]:
            folds = UnitFolds().folds(sample, 3, np.random.default_rng(self.seed))
            scores = held_out_scores(lambda weight: fitter.fit(weight).scores, sample, folds)
        return linear_predictor(fit).rescaled(fit_slope(scores, sample.y, sample.weight, prior=USUAL_SLOPE))

    def prepare(self, sample: Sample) -> Fitter:
        return _SvmFitter(sample, self)


class _SvmFitter(Fitter):
    def __init__(self, sample: Sample, learner: Svm) -> None:
        super().__init__(sample)
        self.C = learner.C
        self.solver = hinge_solver(sample.X, learner.tolerance)
        self.last: dict[int, Solution] = {}

    def _fit(self, sample: Sample) -> Fit:
        cost = self.C * sample.weight.astype(np.float64)
        design = self.solver.design
        if not sample.n_classes:
            centre, spread = label_scale(sample)
            solution = self._solve(0, (sample.y - centre) / spread, -cost, cost)
            coef, intercept = design.uncentred(solution.theta[None])
            return value_fit(coef[:, 0], intercept[0], solution.scores, (centre, spread), abs(solution.dual))
        present = np.flatnonzero(class_totals(sample))
        solved = present if len(present) > 2 else present[1:]
        theta, scores = np.zeros((len(solved), design.width)), np.zeros((len(solved), len(sample)))
        dual = np.zeros((sample.n_classes, len(sample)))
        for output, label in enumerate(solved):
            own = sample.y == label
            solution = self._solve(label, 2.0 * own - 1, -cost * ~own, cost * own)
            theta[output], scores[output], dual[label] = solution.theta, solution.scores, abs(solution.dual)
        duals = dual[1] if sample.n_classes == 2 else dual.T
        return class_fit(*design.uncentred(theta), scores, present, sample.n_classes, duals)

    def _solve(self, label: int, goal: Floats, low: Floats, high: Floats) -> Solution:
        self.last[label] = self.solver.solve(goal, low, high, self.last.get(label))
        return self.last[label]
