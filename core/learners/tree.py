"""A decision tree, and a random forest of them (Breiman 2001). XGBoost finds the splits."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard.core.arrays import Floats, Ints
from steelyard.core.learners.base import (
    Fit,
    Fitter,
    Learner,
    Predictor,
    class_totals,
    label_scale,
    log_probabilities,
)
from steelyard.core.learners.bins import Bins
from steelyard.core.learners.trees import Splits, TreesPredictor
from steelyard.core.sample import Sample

MAX_CONTRASTS = 6
"""Splits for more classes than this are found on as many random contrasts between them (Iosipoi 2022)."""


@dataclass(frozen=True)
class Tree(Learner):
    """Splits by weighted Gini impurity or squared error."""

    depth: int = 6
    leaf_weight: float | None = None
    """The least weight in a leaf: by default 1, or 3 in regression."""
    seed: int = 0

    def fit(self, sample: Sample) -> Predictor:
        return self.prepare(sample).fit(sample.weight).predictor

    def prepare(self, sample: Sample) -> Fitter:
        return _TreeFitter(sample, self)


@dataclass(frozen=True)
class Forest(Learner):
    trees: int = 100
    depth: int = 16
    seed: int = 0

    def fit(self, sample: Sample) -> Predictor:
        return _ForestFitter(sample, self).grow(sample)

    def prepare(self, sample: Sample) -> Fitter:
        return _ForestFitter(sample, self)


class _Grower(Fitter):
    def __init__(self, sample: Sample, bins: int, seed: int) -> None:
        super().__init__(sample)
        self.bins = Bins(sample, bins)
        self.rng = np.random.default_rng(seed)

    def grow_one(self, sample: Sample, smoothing: float, **params: Any) -> tuple[Splits, Floats, Ints]:
        """A tree's splits, its nodes' values and each row's leaf. Leaves gain `smoothing` average rows."""
        y, weight = sample.y, sample.weight
        if sample.n_classes:
            prior = class_totals(sample) / weight.sum()
            contrasts = self._contrasts(sample.n_classes)
            goal = (contrasts - prior @ contrasts).astype(np.float32).take(y, axis=0)
        else:
            centre, spread = label_scale(sample)
            goal = ((y - centre) / spread).astype(np.float32)[:, None]
        # With these gradients a split's gain is the fall in weighted squared error.
        hessian = np.repeat(weight.astype(np.float32)[:, None], goal.shape[1], axis=1)
        booster = self.bins.booster(
            num_target=goal.shape[1],
            multi_strategy="multi_output_tree" if goal.shape[1] > 1 else "one_output_per_tree",
            base_score=0.0,
            reg_lambda=1e-6,
            seed=int(self.rng.integers(2**31)),
            **params,
        )
        booster.boost(self.bins.matrix, 0, grad=goal * hessian, hess=hessian)
        splits = self.bins.read(booster)[0]
        leaves, nodes = splits.leaves(sample.X)[0].astype(np.intp), len(splits.left)
        if sample.n_classes:
            sums = np.bincount(leaves * len(prior) + y, weight, nodes * len(prior)).reshape(nodes, -1)
            return splits, (sums + smoothing * prior) / (sums.sum(axis=1, keepdims=True) + smoothing), leaves
        sums, totals = np.bincount(leaves, weight * (y - centre), nodes), np.bincount(leaves, weight, nodes)
        return splits, (centre + sums / np.maximum(totals, 1e-300))[:, None], leaves

    def _contrasts(self, n_classes: int) -> Floats:
        """Orthonormal directions in which class indicators vary. All of them give the Gini impurity."""
        if n_classes == 2:
            return np.array([[0.0], [1.0]])
        directions = self.rng.standard_normal((n_classes, min(n_classes - 1, MAX_CONTRASTS)))
        return np.linalg.qr(directions - directions.mean(axis=0)).Q


def _least_leaf(sample: Sample) -> float:
    return 1.0 if sample.n_classes else 3.0


def _mean_of(splits: Splits, values: Floats, n_classes: int) -> TreesPredictor:
    trees = len(splits.roots)
    outputs, base = np.zeros(trees, np.uint32), np.zeros(values.shape[1])
    return TreesPredictor(splits, values / trees, outputs, base, "probabilities" if n_classes else "value")


class _TreeFitter(_Grower):
    def __init__(self, sample: Sample, learner: Tree) -> None:
        super().__init__(sample, 64 if len(sample) < 20_000 else 128, learner.seed)
        least = learner.leaf_weight or _least_leaf(sample)
        self.params = {"max_depth": learner.depth, "min_child_weight": 0.999 * least}

    def _fit(self, sample: Sample) -> Fit:
        splits, values, leaves = self.grow_one(sample, 0.5, **self.params)
        scores = log_probabilities(values if sample.n_classes else values[:, 0])
        return Fit(_mean_of(splits, values, sample.n_classes), scores.T.take(leaves, axis=-1).T)


class _ForestFitter(_Grower):
    def __init__(self, sample: Sample, learner: Forest) -> None:
        super().__init__(sample, 64, learner.seed)
        self.learner = learner

    def _fit(self, sample: Sample) -> Fit:
        predictor = self.grow(sample)
        return Fit(predictor, predictor.scores(sample.X))

    def grow(self, sample: Sample) -> TreesPredictor:
        width = len(self.bins.columns)
        params = {
            "max_depth": self.learner.depth,
            # Leaves grow with the data, which bounds a tree's size and so the model's.
            "min_child_weight": 0.999 * max(_least_leaf(sample), sample.weight.sum() / 2000),
            "colsample_bynode": min(1.0, (max(width**0.5, 0 if sample.n_classes else width / 3) + 1) / width),
        }
        grown = []
        for _ in range(self.learner.trees):
            # A bootstrap whose draws follow the weights; the floor keeps it from being empty.
            counts = self.rng.poisson(sample.weight) + 1e-9 * sample.weight
            grown.append(self.grow_one(sample.with_weight(counts), 0.05, **params)[:2])
        splits, values = zip(*grown, strict=True)
        return _mean_of(Splits.join(splits), np.concatenate(values), sample.n_classes)
