"""A decision tree, grown on bins that every refit reuses."""

from dataclasses import dataclass

import numpy as np

from steelyard.core.arrays import Floats, Ints
from steelyard.core.compiled.splits import Splits
from steelyard.core.learners.base import (
    Fit,
    Fitter,
    Learner,
    Predictor,
    class_totals,
    label_scale,
    log_probabilities,
)
from steelyard.core.learners.bins import Bins, Growth
from steelyard.core.learners.tree_predictor import TreesPredictor
from steelyard.core.sample import Sample

MAX_CONTRASTS = 6
"""Splits for more classes than this are found on as many random contrasts between them (Iosipoi 2022)."""


@dataclass(frozen=True)
class Tree(Learner):
    """Splits by weighted Gini impurity or squared error."""

    is_erratic = True

    depth: int = 6
    leaf_weight: float | None = None
    """The least weight in a leaf: by default 1, or 3 in regression."""
    seed: int = 0

    def fit(self, sample: Sample) -> Predictor:
        return self.prepare(sample).fit(sample.weight).predictor

    def prepare(self, sample: Sample) -> Fitter:
        return _TreeFitter(sample, self)


class _TreeFitter(Fitter):
    def __init__(self, sample: Sample, learner: Tree) -> None:
        super().__init__(sample)
        self.bins = Bins(sample, 64 if len(sample) < 20_000 else 128)
        self.rng = np.random.default_rng(learner.seed)
        least = learner.leaf_weight or least_leaf(sample)
        self.growth = Growth(learner.depth, 0.999 * least)

    def _fit(self, sample: Sample) -> Fit:
        splits, values, leaves = grow_tree(self.bins, sample, self.rng, self.growth, 0.5, MAX_CONTRASTS)
        scores = log_probabilities(values if sample.n_classes else values[:, 0])
        return Fit(TreesPredictor.mean_of(splits, values, sample.n_classes), scores.T.take(leaves, axis=-1).T)


def least_leaf(sample: Sample) -> float:
    return 1.0 if sample.n_classes else 3.0


def grow_tree(
    bins: Bins, sample: Sample, rng: np.random.Generator, growth: Growth, smoothing: float, contrasts: int
) -> tuple[Splits, Floats, Ints]:
    """A tree's splits, its nodes' values and each row's leaf. Leaves gain `smoothing` average rows."""
    y, weight = sample.y, sample.weight
    if sample.n_classes:
        prior = class_totals(sample) / weight.sum()
        codes = _contrasts(sample.n_classes, contrasts, rng)
        goal = (codes - prior @ codes).astype(np.float32).take(y, axis=0)
    else:
        centre, spread = label_scale(sample)
        goal = ((y - centre) / spread).astype(np.float32)[:, None]
    # With these gradients a split's gain is the fall in weighted squared error.
    pairs = ((goal.T + 1j) * weight).astype(np.complex64, order="C")
    splits, _, leaves = bins.grow(pairs, growth, int(rng.integers(2**31)))
    nodes = len(splits.left)
    if sample.n_classes:
        sums = np.bincount(leaves * len(prior) + y, weight, nodes * len(prior)).reshape(nodes, -1)
        return splits, (sums + smoothing * prior) / (sums.sum(axis=1, keepdims=True) + smoothing), leaves
    sums, totals = np.bincount(leaves, weight * (y - centre), nodes), np.bincount(leaves, weight, nodes)
    return splits, (centre + sums / np.maximum(totals, 1e-300))[:, None], leaves


def _contrasts(n_classes: int, at_most: int, rng: np.random.Generator) -> Floats:
    """Orthonormal directions in which class indicators vary. All of them give the Gini impurity."""
    if n_classes == 2:
        return np.array([[0.0], [1.0]])
    directions = rng.standard_normal((n_classes, min(n_classes - 1, at_most)))
    return np.linalg.qr(directions - directions.mean(axis=0)).Q
