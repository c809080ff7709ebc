"""For a target with columns of its own. Only its labels teach those, so they get a source's families."""

from dataclasses import replace

import numpy as np

from steelyard.core.arrays import Floats, Ints
from steelyard.core.auto.candidates.candidate import Candidate, Cost, Rows
from steelyard.core.auto.clock import Clock
from steelyard.core.auto.correction.corrected import to_latent
from steelyard.core.auto.correction.stacked import Magnified, ScoreView, Stacked
from steelyard.core.auto.source.models import fit_source_models
from steelyard.core.features.layout import Kind, Layout
from steelyard.core.learners.base import Predictor
from steelyard.core.sample import Sample
from steelyard.core.scaling import RobustScale
from steelyard.core.selection.schemes import UnitFolds

PRIOR = 0.4  # of each; together they are as likely as the corrected source
NARROW = 0.3  # of a column's spread in both tables
MOST_LABELS = 5000  # every fold fits the families anew; other candidates use all the labels


def _families(sample: Sample, layout: Layout, seed: int) -> Predictor:
    sample = sample.at_most(MOST_LABELS, np.random.default_rng(seed))
    return fit_source_models(sample, layout, seed, Clock(None), UnitFolds()).blend


def _alone(rows: Rows, seed: int) -> Predictor:
    """The encoder's scale is mostly the source's. A column that the target fills little of gets another."""
    target, layout = rows.problem.target, rows.problem.layout
    if rows.problem.is_sparse:
        return _families(target, layout, seed)
    numbers = layout.of_kind(Kind.NUMBER)
    narrow = numbers[RobustScale.fit(target.X[:, numbers]).spread < NARROW]
    magnified = Magnified(narrow, RobustScale.fit(target.X[:, narrow]))
    sample = magnified.sample(target)
    return magnified.wrap(_families(sample, _layout(sample.X, layout.kinds), seed))


def _layout(X: Floats, kinds: Ints) -> Layout:
    """Of columns of these kinds, and then numbers."""
    kinds = np.r_[kinds, np.full(X.shape[1] - len(kinds), Kind.NUMBER)]
    return replace(Layout.of_array(X), kinds=kinds, is_scaled=True)


def _stacked(rows: Rows, seed: int) -> Predictor:
    """The source's score stands for all the shared columns, which leaves the labels few to learn about."""
    target, layout, guide = rows.problem.target, rows.problem.layout, rows.models.blend
    columns = layout.new_dense
    scores = to_latent(guide.predict(target.X), target.n_classes)
    view = ScoreView(
        columns, guide, target.n_classes, scores.mean(axis=0), float(scores.std(axis=0).max()) or 1
    )
    X = view.rows(target.X)
    return Stacked(_families(replace(target, X=X), _layout(X, layout.kinds[columns]), seed), view)


def _suits(rows: Rows) -> bool:
    return len(rows.problem.layout.new_dense) > 0 and len(rows.problem.target) > 1


CANDIDATES = [
    Candidate("target_blend", _alone, PRIOR, Cost.MIDDLING, _suits, uses_source=False),
    Candidate("stacked_blend", _stacked, PRIOR, Cost.MIDDLING, _suits),
]
