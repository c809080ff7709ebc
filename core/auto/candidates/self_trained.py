"""Classifiers of text that also learn from their surest guesses on the unlabelled rows."""

from functools import partial

import numpy as np

from steelyard.core.arrays import Floats, subsample
from steelyard.core.auto import priors
from steelyard.core.auto.candidates.candidate import Candidate, Cost, Rows
from steelyard.core.auto.candidates.neighbourhood import (
    FEWEST_NEIGHBOURHOOD_ROWS,
    Neighbourhood,
    neighbours_agree,
)
from steelyard.core.auto.candidates.pooled import to_pool
from steelyard.core.auto.source.views import has_text
from steelyard.core.features.text.embedding import embedded
from steelyard.core.learners.base import Predictor, class_totals
from steelyard.core.learners.calibration import softmax
from steelyard.core.sample import pool
from steelyard.core.transfer.shares import adapt_shares, as_shares


def _can_guess(rows: Rows) -> bool:
    problem = rows.problem
    has_rows = problem.unlabelled.shape[0] >= FEWEST_NEIGHBOURHOOD_ROWS
    return has_rows and problem.n_classes > 0 and has_text(problem.layout)


def _has_evidence(rows: Rows, seed: int) -> bool:
    """A linear model of the text is about the best of the source, and similar texts share their labels."""
    source, layout, rng = rows.problem.source, rows.problem.layout, np.random.default_rng(seed)
    return rows.models.text_suffices and neighbours_agree(source, layout, rng)


def is_served(rows: Rows, seed: int) -> bool:
    """Whether the self-trained model is expected to be most of the blend."""
    return _can_guess(rows) and rows.shared(_has_evidence, seed)


def _neighbourhood(rows: Rows, seed: int) -> tuple[Neighbourhood, Floats]:
    """With two guesses at its classes' shares: the source's own, and its linear model's."""
    layout, rng = rows.problem.layout, np.random.default_rng(seed)
    X = rows.problem.unlabelled
    some = subsample(X[embedded(X, layout)], 6000, rng)  # Finding neighbours costs the square of this.
    found = Neighbourhood.among(some, layout)
    as_source = as_shares(class_totals(rows.problem.source) + 1)
    return found, np.array([as_source, found.shares_by(rows.models.members["linear"])])


def _from_source(rows: Rows, seed: int) -> Predictor:
    neighbourhood, guesses = rows.shared(_neighbourhood, seed)
    source = rows.problem.source.at_most(10_000, np.random.default_rng(seed))
    return neighbourhood.self_train(source, guesses[1])


def _from_target(rows: Rows, seed: int) -> Predictor:
    """Unlabelled rows can help where the source's labels do not."""
    (neighbourhood, guesses), target = rows.shared(_neighbourhood, seed), rows.problem.target
    weighted = to_pool(rows.problem.source, target, rows.label_count, seed)[1]
    return neighbourhood.self_train(weighted, adapt_shares(guesses[0], class_totals(target)))


def _from_both(rows: Rows, seed: int) -> Predictor:
    (neighbourhood, guesses), counts = rows.shared(_neighbourhood, seed), class_totals(rows.problem.target)
    both = pool(to_pool(rows.problem.source, rows.problem.target, rows.label_count, seed))
    # The labels say which guess is the better start.
    return neighbourhood.self_train(both, adapt_shares(softmax(np.log(guesses) @ counts) @ guesses, counts))


def _belief(rows: Rows, seed: int) -> float:
    if not rows.label_count:
        return priors.SELF_TRAINED_SHARE * is_served(rows, seed)
    return priors.SELF_TRAINED_WITH_EVIDENCE if is_served(rows, seed) else priors.SELF_TRAINED


_with_labels = partial(
    Candidate,
    cost=Cost.MIDDLING,
    suits=lambda rows: _can_guess(rows) and len(rows.problem.target) > 0,
    corrections=priors.recalibrations,
)
CANDIDATES = [
    _with_labels("target_self_trained", _from_target, priors.SELF_TRAINED, uses_source=False),
    _with_labels("self_trained", _from_both, _belief),
    Candidate(
        "self_trained",
        _from_source,
        _belief,
        Cost.MIDDLING,
        suits=lambda rows: _can_guess(rows) and not rows.label_count,
        is_judged=False,
    ),
]
