"""Models fitted on the target's labelled rows."""

from steelyard.core.auto import priors
from steelyard.core.auto.candidates.candidate import Candidate, Cost, Rows
from steelyard.core.auto.source.models import quick_boosted, usual_linear
from steelyard.core.auto.source.views import View
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.blend import Blend
from steelyard.core.learners.gbm import Gbm

LABELS_TO_STACK, LABELS_FOR_LONG_BOOSTING = 300, 1000  # fewer cannot repay the fits


def boosted_learner(rows: Rows, seed: int, depth: int) -> Gbm:
    is_small = rows.label_count < LABELS_FOR_LONG_BOOSTING
    return quick_boosted(rows.problem.n_classes, seed, depth) if is_small else Gbm(seed=seed)


def _linear(rows: Rows, seed: int) -> Predictor:
    return rows.models.tails.given_to(usual_linear(rows.problem.target.X)).fit(rows.problem.target)


def _boosted(rows: Rows, seed: int, *guides: Predictor) -> Predictor:
    view = View.of_table(rows.problem.layout, *guides)
    return view.wrap(boosted_learner(rows, seed, depth=3).fit(view.sample(rows.problem.target)))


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
        priors.TARGET_KERNEL,
        Cost.FREE,
        uses_source=False,
        corrections=priors.from_scratch,
    ),
    Candidate("target_linear", _linear, priors.TARGET_LINEAR, Cost.LIGHT, _has_two_labels, False),
    Candidate("target_boosted", _boosted, priors.TARGET_BOOSTED, Cost.HEAVY, _has_two_labels, False),
    Candidate("stacked_boosted", _stacked, priors.STACKED, Cost.HEAVY, _has_many_labels),
]
