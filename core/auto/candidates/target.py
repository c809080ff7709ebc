"""Models fitted on the target's labelled rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, special

from steelyard.core.arrays import mean_one
from steelyard.core.auto.candidates.candidate import Candidate, Cost, Rows
from steelyard.core.auto.priors import from_scratch
from steelyard.core.auto.source.models import quick_boosted, usual_linear
from steelyard.core.auto.source.views import View
from steelyard.core.learners.base import Learner, Predictor
from steelyard.core.learners.blend import Blend
from steelyard.core.learners.gbm import Gbm
from steelyard.core.learners.linear import LinearPredictor
from steelyard.core.learners.tails import Tails
from steelyard.core.sample import Sample

PENALTIES = np.logspace(-6, 3, 19)
RIDGE_COLUMNS = 200  # trying every penalty costs the cube of the columns
LABELS_TO_STACK, LABELS_FOR_LONG_BOOSTING = 300, 1000  # fewer cannot repay the fits


def boosted_learner(rows: Rows, seed: int, depth: int) -> Gbm:
    is_small = rows.label_count < LABELS_FOR_LONG_BOOSTING
    return quick_boosted(rows.problem.n_classes, seed, depth) if is_small else Gbm(seed=seed)


def _linear(rows: Rows, seed: int) -> Predictor:
    target, layout = rows.problem.target, rows.problem.layout
    if target.n_classes or sparse.issparse(target.X) or layout.width > RIDGE_COLUMNS:
        return rows.models.tails.given_to(usual_linear(target.X)).fit(target)
    return Tails.whole(layout, target, rows.problem.unlabelled).given_to(_Ridge()).fit(target)


@dataclass(frozen=True)
class _Ridge(Learner):
    """Penalties from none to all, averaged by their evidence (MacKay 1992), so that an exact law is found."""

    def fit(self, sample: Sample) -> Predictor:
        weight, rows = mean_one(sample.weight), len(sample)
        centre, level = weight @ sample.X / rows, weight @ sample.y / rows
        X, y = (sample.X - centre) * np.sqrt(weight)[:, None], (sample.y - level) * np.sqrt(weight)
        strength, directions = np.linalg.eigh(X.T @ X)
        strength, along = strength.clip(0), directions.T @ (X.T @ y)
        penalties = PENALTIES[:, None]
        slopes = along / (strength + penalties)
        left = np.maximum(y @ y - slopes @ along, 1e-14 * (y @ y) + 1e-300)
        evidence = -((rows - 1) * np.log(left) + np.log1p(strength / penalties).sum(axis=1)) / 2
        coef = directions @ (special.softmax(evidence) @ slopes)
        return LinearPredictor(coef, np.asarray(level - centre @ coef))


def _boosted(rows: Rows, seed: int, *guides: Predictor) -> Predictor:
    view = View.of_table(rows.problem.layout, *guides)
    # With every column at every split, a few labels can find a sharp rule.
    learner = replace(boosted_learner(rows, seed, depth=3), columns=1)
    return view.wrap(learner.fit(view.sample(rows.problem.target)))


def _stacked(rows: Rows, seed: int) -> Predictor:
    """The source's output as more columns, for labels too many for a Gaussian process to use."""
    return _boosted(rows, seed, rows.models.blend)


def _has_two_labels(rows: Rows) -> bool:
    return len(rows.problem.target) > 1


def _has_many_labels(rows: Rows) -> bool:
    return rows.label_count >= LABELS_TO_STACK


CANDIDATES = [
    Candidate(
        "target_kernel",
        lambda rows, seed: Blend([], []),
        0.03,
        Cost.FREE,
        uses_source=False,
        corrections=from_scratch,
    ),
    Candidate("target_linear", _linear, 0.015, Cost.LIGHT, _has_two_labels, False),
    Candidate("target_boosted", _boosted, 0.015, Cost.HEAVY, _has_two_labels, False),
    Candidate("stacked_boosted", _stacked, 0.1, Cost.HEAVY, _has_many_labels),
]
