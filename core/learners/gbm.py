"""Gradient-boosted trees, with Newton steps and a ridge on the leaves (Chen and Guestrin 2016)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from steelyard.core.arrays import Floats, Matrix
from steelyard.core.compiled.splits import Splits
from steelyard.core.learners.base import Fitter, FromScratch, Learner, Predictor, class_totals, label_scale
from steelyard.core.learners.bins import Bins, Growth
from steelyard.core.learners.calibration import ABSENT, prediction_of
from steelyard.core.learners.tree_predictor import TreesPredictor
from steelyard.core.sample import Sample
from steelyard.core.selection.folds import assign_folds
from steelyard.core.storable import storable
from steelyard.core.threads import side_by_side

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
CELLS_TO_SHARE = 200_000
"""From so many, the classes' trees repay the start of threads."""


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
    """Columns that the trees do not read, and so do not pay for."""
    bins: int | None = None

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
    if rows >= max(1000, 50 * columns, 500 * sample.n_classes):
        return 256
    is_wide = columns > MANY_COLUMNS and isinstance(sample.X, np.ndarray)
    if not is_wide or rows >= 20 * columns:
        return 64
    return 32 if rows > columns else 16


class _Grower:
    def __init__(self, sample: Sample, learner: Gbm) -> None:
        self.learner = learner
        self.bins = Bins(sample, learner.bins or _bin_count(sample, len(learner.ignored)), learner.ignored)

    def grow(self, sample: Sample) -> Predictor:
        if self.learner.start is None:
            base = _base(sample)
            return replace(self._grow_from(np.tile(base, (len(sample), 1)), sample), base=base)
        start = self.learner.start
        start = start.fit(sample) if isinstance(start, Learner) else start
        return StartedTrees(start, self._grow_from(start.scores(sample.X).reshape(len(sample), -1), sample))

    def _grow_from(self, scores: Floats, sample: Sample) -> TreesPredictor:
        """Trees to be added to these scores of the sample's rows."""
        goal, spread, margin = sample.y, 1.0, scores
        if not sample.n_classes:
            spread = label_scale(sample)[1]
            goal, margin = (sample.y - scores[:, 0]) / spread, np.zeros_like(scores)
        elif sample.n_classes == 2:
            margin = np.clip(scores[:, 1:] - scores[:, :1], -30, 30)
        run = _Boosting(self.bins, replace(sample, y=goal), self.learner, margin)
        rounds = self.learner.rounds or UNVALIDATED_ROUNDS
        if self.learner.rounds is None and len(run.rows) >= FEWEST_ROWS_TO_VALIDATE:
            # A few more rounds on all the rows take in the held-out ones, for far less than a new fit.
            rounds = run.grow_while_it_helps() // 4
        for _ in range(rounds):
            run.add_round(sample.weight)
        splits, values = zip(*run.trees, strict=True)
        outputs = np.arange(len(splits), dtype=np.uint32) % margin.shape[1] + (sample.n_classes == 2)
        meaning: Any = "scores" if sample.n_classes else "value"
        leaves = np.concatenate(values)[:, None] * spread
        return TreesPredictor(Splits.join(splits), leaves, outputs, np.zeros(scores.shape[1]), meaning)


class _Boosting:
    """One fit's trees so far, and the rows' scores under them, as outputs by rows."""

    def __init__(self, bins: Bins, sample: Sample, learner: Gbm, margin: Floats) -> None:
        self.bins, self.sample, self.rng = bins, sample, np.random.default_rng(learner.seed)
        self.margin = margin.T.astype(np.float32, order="C")
        self.trees: list[tuple[Splits, Floats]] = []
        self.rows = np.flatnonzero(sample.weight)
        rows, n_classes = len(self.rows), sample.n_classes
        usual_rate = 0.25 if n_classes > MANY_CLASSES else 0.15 if rows >= MANY_ROWS else 0.1
        self.rate = learner.learning_rate or usual_rate
        self.share = 0.8 if rows < MANY_ROWS and n_classes <= MANY_CLASSES else 1.0
        self.growth = Growth(
            depth=learner.depth or int(np.clip(np.log2(rows / max(1, n_classes / 4)) / 2, 2, 8)),
            least=0.5 * min(1, 4 / n_classes) if n_classes else 2.0,
            ridge=3.0,
            columns=learner.columns if len(bins.columns) > 4 else 1.0,
        )
        goal = sample.y == np.arange(n_classes)[:, None] if n_classes > 2 else sample.y
        self.goal = goal.astype(np.float32)

    def add_round(self, weight: Floats) -> None:
        n_classes, margin = self.sample.n_classes, self.margin
        weight = weight.astype(np.float32, copy=False)
        if self.share < 1:
            weight = weight * (self.rng.random(margin.shape, np.float32) < self.share)
        fitted: Any = margin
        curvature: Any = 1
        if n_classes:
            fitted = special.softmax(margin, axis=0) if n_classes > 2 else 0.5 + 0.5 * np.tanh(margin / 2)
            # The classes' trees all step at once, so each takes half of its own Newton step.
            curvature = np.maximum(fitted * (1 - fitted) * (2 if n_classes > 2 else 1), 1e-16)
        pairs = np.empty(margin.shape, np.complex64)
        np.multiply(self.goal - fitted, weight, out=pairs.real)
        np.multiply(curvature, weight, out=pairs.imag)
        tasks = [
            partial(self.bins.grow, own[None], self.growth, int(self.rng.integers(2**31))) for own in pairs
        ]
        is_dear = len(self.bins.binned.entries) >= CELLS_TO_SHARE
        grown = side_by_side(tasks) if is_dear else (task() for task in tasks)
        for (splits, sums, leaves), scores in zip(grown, margin, strict=True):
            steps = sums.real / (sums.imag + self.growth.ridge)
            # Newton's first steps for a rare class overshoot by the inverse of its share.
            steps = self.rate * (np.clip(steps, -3, 3) if n_classes > 2 else steps)
            scores += steps.astype(np.float32).take(leaves)
            self.trees.append((splits, steps))

    def grow_while_it_helps(self) -> int:
        """Grow on most of the rows, and keep and count the rounds that suited the others best."""
        sample, rows = self.sample, self.rows
        strata = sample.y[rows] if sample.n_classes else np.zeros(len(rows), int)
        groups = None if sample.groups is None else sample.groups[rows]
        # Fold 0 gets the first row of the deal, so that a lone group is never the one held out.
        held_out = rows[assign_folds(strata, max(5, len(rows) // 4000), self.rng, groups) == 1]
        weight = sample.weight.astype(np.float32)
        weight[held_out] = 0
        limit = min(MAX_ROUNDS, max(MAX_TREES // max(sample.n_classes, 1), 30))
        least, best, margin = np.inf, 0, self.margin.copy()
        interval = ROUNDS_PER_CHECK // 2 if sample.n_classes > MANY_CLASSES else ROUNDS_PER_CHECK
        for done in range(1, limit + 1):
            self.add_round(weight)
            if done % interval:
                continue
            scores = self.margin[:, held_out].astype(np.float64)
            scores = scores.T if sample.n_classes > 2 else scores[0]
            loss = sample.weight[held_out] @ _losses(scores, sample.y[held_out], sample.n_classes)
            # With a lone group nothing is held out, and the usual number of rounds stands.
            if loss < least * (1 - 5e-4) or (not len(held_out) and done <= UNVALIDATED_ROUNDS):
                least, best, margin = loss, done, self.margin.copy()
            elif done >= best + PATIENCE * interval:
                break
        self.trees, self.margin = self.trees[: best * len(margin)], margin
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
