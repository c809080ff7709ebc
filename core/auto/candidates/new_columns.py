"""For a target with columns of its own. Only its labels teach those, so they get a source's families."""

from dataclasses import replace

import numpy as np

from steelyard.core.auto.candidates.candidate import Candidate, Cost, Rows
from steelyard.core.auto.clock import Clock
from steelyard.core.auto.correction.corrected import to_latent
from steelyard.core.auto.correction.stacked import ScoreView, Stacked
from steelyard.core.auto.source.models import fit_source_models
from steelyard.core.features.layout import Kind, Layout
from steelyard.core.learners.base import Predictor
from steelyard.core.sample import Sample
from steelyard.core.selection.schemes import UnitFolds

PRIOR = 0.4  # of each; together they are as likely as the corrected source
MOST_LABELS = 5000  # every fold fits the families anew; other candidates use all the labels


def _families(sample: Sample, layout: Layout, seed: int) -> Predictor:
    sample = sample.at_most(MOST_LABELS, np.random.default_rng(seed))
    return fit_source_models(sample, layout, seed, Clock(None), UnitFolds()).blend


def _alone(rows: Rows, seed: int) -> Predictor:
    return _families(rows.problem.target, rows.problem.layout, seed)


def _stacked(rows: Rows, seed: int) -> Predictor:
    """The source's score stands for all the shared columns, which leaves the labels few to learn about."""
    target, layout, guide = rows.problem.target, rows.problem.layout, rows.models.blend
    columns = layout.new_dense
    scores = to_latent(guide.predict(target.X), target.n_classes)
    view = ScoreView(
        columns, guide, target.n_classes, scores.mean(axis=0), float(scores.std(axis=0).max()) or 1
    )
    X = view.rows(target.X)
    kinds = np.r_[layout.kinds[columns], np.full(scores.shape[1], Kind.NUMBER)]
    own = replace(Layout.of_array(X), kinds=kinds, is_scaled=True)
    return Stacked(_families(replace(target, X=X), own, seed), view)


def _suits(rows: Rows) -> bool:
    return len(rows.problem.layout.new_dense) > 0 and len(rows.problem.target) > 1


CANDIDATES = [
    Candidate("target_blend", _alone, PRIOR, Cost.MIDDLING, _suits, uses_source=False),
    Candidate("stacked_blend", _stacked, PRIOR, Cost.MIDDLING, _suits),
]
