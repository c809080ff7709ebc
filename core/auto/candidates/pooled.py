"""Both domains together, with more weight on the target's rows and a column that marks them."""

from dataclasses import replace

import numpy as np

from steelyard.core.auto.candidates.candidate import Candidate, Cost, Rows
from steelyard.core.auto.candidates.target import boosted_learner
from steelyard.core.auto.source.validation import Family
from steelyard.core.auto.source.views import View, with_columns
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.gbm import Gbm
from steelyard.core.sample import Sample, pool


def to_pool(source: Sample, target: Sample, label_count: int, seed: int) -> tuple[Sample, Sample]:
    """Only some source rows, since every fold fits them again, and the target's with more weight."""
    source = source.at_most(max(3000, 10 * label_count), np.random.default_rng(seed))
    # Halfway, in logarithms, between plain pooling and giving each domain the same total.
    return source, target.with_weight(target.weight * max(1, (len(source) / label_count) ** 0.5))


def _both(family: Family, rows: Rows, seed: int) -> Sample:
    source, target = to_pool(family.rows, family.view.sample(rows.problem.target), rows.label_count, seed)
    both, is_target = pool([source, target]), np.repeat([[0], [1]], [len(source), len(target)], axis=0)
    return replace(both, X=with_columns(both.X, is_target))


def _line(rows: Rows, seed: int) -> Predictor:
    family = rows.models.families["linear"]
    return family.learner.fit(_both(family, rows, seed))


def _trees(rows: Rows, seed: int) -> Predictor:
    family = rows.models.families["boosted"]
    usual, own = family.learner, boosted_learner(rows, seed, depth=4)
    assert isinstance(usual, Gbm)
    # Unless text sets the two families apart, the trees start from the very model that `pooled_linear` is.
    is_same = usual.start is rows.models.families["linear"].learner
    start = rows.shared(_line, seed, by=id(rows)) if is_same else usual.start
    return replace(own, start=start, ignored=usual.ignored).fit(_both(family, rows, seed))


def _pooled(name: str, belief: float, cost: Cost) -> Candidate:
    def fit(rows: Rows, seed: int) -> Predictor:
        model = rows.shared(_line, seed, by=id(rows)) if name == "linear" else _trees(rows, seed)
        return rows.models.families[name].view.wrap(View(marks_target=True).wrap(model))

    def prior(rows: Rows, seed: int) -> float:
        """A handful of rows with extra weight teaches a pooled model mostly their noise."""
        return belief * rows.label_count / (rows.label_count + 10)

    return Candidate(f"pooled_{name}", fit, prior, cost)


CANDIDATES = [_pooled("linear", 0.06, Cost.LIGHT), _pooled("boosted", 0.2, Cost.HEAVY)]
