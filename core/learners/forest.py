"""A random forest (Breiman 2001). scikit-learn's sorts the values for each tree, where this reuses bins."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from steelyard.core.compiled.splits import Splits
from steelyard.core.learners.base import Fitter, FromScratch, Learner, Predictor
from steelyard.core.learners.bins import Bins, Growth
from steelyard.core.learners.tree import grow_tree, least_leaf
from steelyard.core.learners.tree_predictor import TreesPredictor
from steelyard.core.sample import Sample


@dataclass(frozen=True)
class Forest(Learner):
    """Each tree splits on one random contrast between the classes (Joly et al. 2014), for speed."""

    trees: int = 100
    depth: int = 16
    seed: int = 0

    def fit(self, sample: Sample) -> Predictor:
        return self._grow(Bins(sample, 64), np.random.default_rng(self.seed), sample)

    def prepare(self, sample: Sample) -> Fitter:
        return FromScratch(sample, partial(self._grow, Bins(sample, 64), np.random.default_rng(self.seed)))

    def _grow(self, bins: Bins, rng: np.random.Generator, sample: Sample) -> TreesPredictor:
        width = len(bins.columns)
        growth = Growth(
            self.depth,
            # Leaves grow with the data, which bounds a tree's size and so the model's.
            0.999 * max(least_leaf(sample), sample.weight.sum() / 2000),
            columns=min(1.0, (max(width**0.5, 0 if sample.n_classes else width / 3) + 1) / width),
        )
        grown = []
        for _ in range(self.trees):
            # A bootstrap whose draws follow the weights; the floor keeps it from being empty.
            drawn = sample.with_weight(rng.poisson(sample.weight) + 1e-9 * sample.weight)
            grown.append(grow_tree(bins, drawn, rng, growth, smoothing=0.05, contrasts=1)[:2])
        splits, values = zip(*grown, strict=True)
        return TreesPredictor.mean_of(Splits.join(splits), np.concatenate(values), sample.n_classes)
