"""Gradient-boosted trees, grown by XGBoost (Chen and Guestrin 2016)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.learners.base import Fitter, FromScratch, Learner, Predictor, class_totals, label_scale
from steelyard.core.learners.bins import Bins
from steelyard.core.learners.calibration import ABSENT, prediction_of
from steelyard.core.learners.tree_predictor import TreesPredictor
from steelyard.core.sample import Sample, assign_folds
from steelyard.core.storable import storable

FEWEST_ROWS_TO_VALIDATE = 400
"""On fewer, a held-out fifth says less about when to stop than a fixed number of rounds does."""

UNVALIDATED_ROUNDS = 70
MAX_ROUNDS, MAX_TREES = 400, 4000
ROUNDS_PER_CHECK = 8
PATIENCE = 3
"""Checks without progress that end the search."""

MANY_ROWS, MANY_COLUMNS = 20_000, 150
MANY_CLASSES = 10
"""Each round grows a tree for every class, so more than these get fewer, longer steps."""


@dataclass(frozen=True)
class Gbm(Learner):
    """Whatever is left as None is chosen from the data."""

    rounds: int | None = None
    depth: int | None = None
    learning_rate: float | None = None
    columns: float = 0.5
    """The share of the columns that each split chooses from."""
    seed: int = 0
    start: Learner | Predictor | None = None
    """A model for the trees to improve. Trees are flat beyond their rows, where a linear one goes on."""
    ignored: tuple[int, ...] = ()
    """Dense columns that the trees do not read, and so do not pay for."""

    def fit(self, sample: Sample) -> Predictor:
        return _Grower(sample, self).grow(sample)

    def prepare(self, sample: Sample) -> Fitter:
        return FromScratch(sample, _Grower(sample, self).grow)


@storable("started_trees")
@dataclass(frozen=True)
class StartedTrees(Predictor):
    start: Predictor
    trees: TreesPredictor

    def scores(self, X: Matrix) -> Floats:
        return self.start.scores(X) + self.trees.scores(X)

    def predict(self, X: Matrix) -> Floats:
        return prediction_of(self.scores(X))


def _bin_count(sample: Sample, ignored: int) -> int:
    """Every node pays for every column's bins, which only enough rows for each column can repay."""
    rows, columns = len(sample), sample.X.size // len(sample) - ignored
    if rows >= max(5000, 50 * columns, 500 * sample.n_classes):
        return 256
    is_wide = columns > MANY_COLUMNS and isinstance(sample.X, np.ndarray)
    if not is_wide or rows >= 20 * columns:
        return 64
    return 32 if rows > columns else 16


class _Grower:
    def __init__(self, sample: Sample, learner: Gbm) -> None:
        self.learner = learner
        self.bins = Bins(sample, _bin_count(sample, len(learner.ignored)), learner.ignored)

    def grow(self, sample: Sample) -> Predictor:
        if self.learner.start is None:
            base = _base(sample)
            return replace(self._grow_from(np.tile(base, (len(sample), 1)), sample), base=base)
        start = self.learner.start
        start = start.fit(sample) if isinstance(start, Learner) else start
        return StartedTrees(start, self._grow_from(start.scores(sample.X).reshape(len(sample), -1), sample))

    def _grow_from(self, scores: Floats, sample: Sample) -> TreesPredictor:
        """Trees to be added to these scores of the sample's rows."""
        matrix, goal, spread, margin = self.bins.matrix, sample.y, 1.0, scores
        if not sample.n_classes:
            spread = label_scale(sample)[1]
            goal, margin = (sample.y - scores[:, 0]) / spread, np.zeros_like(scores)
        elif sample.n_classes == 2:
            margin = np.clip(scores[:, 1:] - scores[:, :1], -30, 30)
        matrix.set_info(label=goal, weight=sample.weight, base_margin=margin)
        rows = np.flatnonzero(sample.weight)
        params = self._params(len(rows), sample.n_classes)
        booster, done, rounds = self.bins.booster(**params), 0, self.learner.rounds or UNVALIDATED_ROUNDS
        if self.learner.rounds is None and len(rows) >= FEWEST_ROWS_TO_VALIDATE:
            done = self._grow_while_it_helps(booster, sample, goal, rows)
            # A few more rounds on all the rows take in the held-out ones, for far less than a new fit.
            booster, rounds = booster[:done], done + done // 4
            booster.set_param(params)
            matrix.set_weight(sample.weight)
        for round_ in range(done, rounds):
            booster.update(matrix, round_)
        splits, values, outputs = self.bins.read(booster)
        outputs += sample.n_classes == 2
        meaning: Any = "scores" if sample.n_classes else "value"
        return TreesPredictor(splits, values[:, None] * spread, outputs, np.zeros(scores.shape[1]), meaning)

    def _params(self, rows: int, n_classes: int) -> dict[str, Any]:
        learner = self.learner
        usual_rate = 0.25 if n_classes > MANY_CLASSES else 0.15 if rows >= MANY_ROWS else 0.1
        params: dict[str, Any] = {
            "max_depth": learner.depth or int(np.clip(np.log2(rows / max(1, n_classes / 4)) / 2, 2, 8)),
            "eta": learner.learning_rate or usual_rate,
            "min_child_weight": 0.5 * min(1, 4 / n_classes) if n_classes else 2,
            "lambda": 3.0,
            "subsample": 0.8 if rows < MANY_ROWS and n_classes <= MANY_CLASSES else 1.0,
            "colsample_bynode": learner.columns if len(self.bins.columns) > 4 else 1.0,
            "seed": learner.seed,
            "base_score": 0.5,
        }
        if n_classes > 2:
            # Newton's first steps for a rare class overshoot by the inverse of its share.
            return params | {"objective": "multi:softprob", "num_class": n_classes, "max_delta_step": 3.0}
        return params | {"objective": "binary:logistic" if n_classes else "reg:squarederror"}

    def _grow_while_it_helps(self, booster: Any, sample: Sample, goal: Floats, rows: Ints) -> int:
        """Grow on most of `rows`, and return the number of rounds that suited the others best.

        XGBoost's own early stopping scores every round, which takes a fifth longer on a few thousand rows.
        """
        matrix, rng = self.bins.matrix, np.random.default_rng(self.learner.seed)
        strata = sample.y[rows] if sample.n_classes else np.zeros(len(rows), int)
        groups = None if sample.groups is None else sample.groups[rows]
        # Fold 0 gets the first row of the deal, so that a lone group is never the one held out.
        held_out = rows[assign_folds(strata, max(5, len(rows) // 4000), rng, groups) == 1]
        weight = sample.weight.copy()
        weight[held_out] = 0
        matrix.set_weight(weight)
        limit = min(MAX_ROUNDS, max(MAX_TREES // max(sample.n_classes, 1), 30))
        least, best = np.inf, 0
        interval = ROUNDS_PER_CHECK // 2 if sample.n_classes > MANY_CLASSES else ROUNDS_PER_CHECK
        for done in range(1, limit + 1):
            booster.update(matrix, done - 1)
            if done % interval:
                continue
            scores = booster.predict(matrix, output_margin=True)[held_out].astype(np.float64)
            loss = sample.weight[held_out] @ _losses(scores, goal[held_out], sample.n_classes)
            # With a lone group nothing is held out, and the usual number of rounds stands.
            if loss < least * (1 - 5e-4) or (not len(held_out) and done <= UNVALIDATED_ROUNDS):
                least, best = loss, done
            elif done >= best + PATIENCE * interval:
                break
        return best


def _base(sample: Sample) -> Floats:
    if not sample.n_classes:
        return np.array([label_scale(sample)[0]])
    totals = class_totals(sample)
    return np.where(totals > 0, np.log(np.maximum(totals, 1e-300) / totals.sum()), ABSENT)


def _losses(scores: Floats, goal: Any, n_classes: int) -> Floats:
    losses: Floats
    if not n_classes:
        losses = (scores - goal) ** 2
    elif n_classes == 2:
        losses = np.logaddexp(0, scores * (1 - 2 * goal))
    else:
        losses = special.logsumexp(scores, axis=1) - scores[np.arange(len(goal)), goal]
    return losses
