"""The domain classifiers that a stack draws on."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.diagnostics.classifiers.logistic import LogRatio, prior_log_odds
from steelyard.core.diagnostics.classifiers.spline_search import fit_ridge, fit_splines
from steelyard.core.diagnostics.classifiers.stack import Member, Stack, fit_stack
from steelyard.core.diagnostics.domains import NARROW, Domains, domain_folds, telling_columns
from steelyard.core.kernels import total_variance
from steelyard.core.learners.base import Learner, Predictor
from steelyard.core.learners.gbm import Gbm
from steelyard.core.learners.linear import Linear
from steelyard.core.sample import Sample
from steelyard.core.storable import storable

PRIOR_VARIANCES = {"stiff linear": 0.5, "linear": 5.0, "loose linear": 50.0}
"""Of the log-odds, for a matrix too wide for the evidence to choose the penalty."""
FOLDS, TOLERANCE = 5, 1e-4
COSTS = {"linear": 2.0, "boosted": 8.0}
"""In nats. The splines include the lines, and a share that trees win by luck adds all of their noise."""
MIN_ROWS_FOR_TREES = 750
"""In the smaller domain. With fewer, trees find nothing that the splines' steps do not."""


@storable("learner_log_ratio")
@dataclass(frozen=True)
class LearnerLogRatio(LogRatio):
    predictor: Predictor
    prior_log_odds: float
    columns: Ints | None = None

    def __call__(self, X: Matrix) -> Floats:
        scores = self.predictor.scores(X if self.columns is None else X[:, self.columns])
        return scores[:, 1] - scores[:, 0] - self.prior_log_odds


def fit_learner(learner: Learner, pooled: Sample) -> LogRatio:
    return LearnerLogRatio(learner.fit(pooled), prior_log_odds(pooled))


def fit_trees(seed: int, pooled: Sample) -> LogRatio:
    columns = telling_columns(pooled)
    trees = Gbm(rounds=50, depth=3, learning_rate=0.2, seed=seed).fit(replace(pooled, X=pooled.X[:, columns]))
    return LearnerLogRatio(
        trees, prior_log_odds(pooled), columns if len(columns) < pooled.X.shape[1] else None
    )


def linear_members(pooled: Sample) -> dict[str, Member]:
    if pooled.X.shape[1] <= NARROW:
        return {"linear": fit_ridge}
    spread = total_variance(pooled.X) or 1.0
    return {
        name: partial(fit_learner, Linear(variance / spread, TOLERANCE))
        for name, variance in PRIOR_VARIANCES.items()
    }


def fit_default_stack(sample: Domains, folds: int, seed: int, rng: np.random.Generator) -> Stack:
    """The stack that both the shift report and the default weights use."""
    pooled = sample.pooled()
    members = linear_members(pooled)
    members["spline"] = partial(fit_splines, sample.categories())
    if min(sample.n, sample.m) >= MIN_ROWS_FOR_TREES:
        members["boosted"] = partial(fit_trees, seed)
    return fit_stack(members, pooled, domain_folds(pooled, folds, rng), COSTS, raced="boosted")
