"""A stiff linear model of a text's embedding and terms, made to carry over and not to fit the source best."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from steelyard.core.arrays import Matrix, stack_rows, subsample
from steelyard.core.auto import priors
from steelyard.core.auto.candidates.candidate import Candidate, Cost, Rows
from steelyard.core.auto.candidates.embedding_fit import (
    as_sure_as,
    distance_between,
    embedded_rows,
    embedded_sample,
    embeddings_of,
    focused,
)
from steelyard.core.auto.candidates.self_trained import is_served
from steelyard.core.auto.source.validation import Validation
from steelyard.core.auto.source.views import View
from steelyard.core.features.layout import Kind
from steelyard.core.features.text.embedding import has_embeddings
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.linear import Linear
from steelyard.core.sample import Sample
from steelyard.core.selection.schemes import UnitFolds


def _suits(rows: Rows) -> bool:
    return (
        has_embeddings(rows.problem.layout)
        and len(rows.problem.target) + rows.problem.unlabelled.shape[0] > 1
    )


def _source(rows: Rows, seed: int) -> Sample:
    source = embedded_sample(rows.problem.source, rows.problem.layout)
    return source.at_most(priors.EMBEDDED_SOURCE_ROWS, np.random.default_rng(seed))


def _target(rows: Rows, seed: int) -> Matrix:
    """Some target rows, labelled or not."""
    problem, rng = rows.problem, np.random.default_rng(seed)
    parts = (embedded_rows(X, problem.layout) for X in (problem.target.X, problem.unlabelled))
    return stack_rows([subsample(X, priors.TYPICAL_ROWS, rng) for X in parts])


def _fit(rows: Rows, seed: int) -> Predictor:
    # Folds differ only where their labels trust other sources, and they have other models then.
    return rows.shared(_carried_over, seed, by=id(rows.models))


def _carried_over(rows: Rows, seed: int) -> Predictor:
    """The source's best penalty is too weak for another domain, though it says how sure to be."""
    source, target, rng = _source(rows, seed), rows.shared(_target, seed), np.random.default_rng(seed)
    layout = rows.problem.layout
    # The terms are mostly the source's own vocabulary, so they are scaled down, which penalises them more.
    scale = sparse.diags_array(np.where(layout.kinds == Kind.TERM, priors.TERM_SCALE, 1).astype(np.float32))
    source, target = replace(source, X=source.X @ scale), target @ scale
    some = source.at_most(priors.EMBEDDED_TRIAL_ROWS, rng)
    best = Validation.of(some, UnitFolds(), rng).best_linear(some, priors.EMBEDDED_COSTS, View()).learner
    assert isinstance(best, Linear)
    usual, stiff = (Linear(best.C / factor, tolerance=1e-4).fit(source) for factor in (1, priors.STIFFER))
    model = as_sure_as(usual, focused(stiff, embeddings_of(target, layout)), target)
    return replace(model, coef=scale @ model.coef)


def _belief(rows: Rows, seed: int) -> float:
    """It is for a target on other subjects, where the text is what predicts."""
    source = subsample(_source(rows, seed).X, priors.TYPICAL_ROWS, np.random.default_rng(seed))
    sides = (embeddings_of(X, rows.problem.layout) for X in (source, rows.shared(_target, seed)))
    is_apart = distance_between(*sides) > priors.OTHER_SUBJECTS
    if not (is_apart and rows.models.text_suffices):
        return priors.EMBEDDED if rows.label_count else 0.0
    # It has most of what self-training leaves.
    left = 1 - priors.SELF_TRAINED_SHARE * is_served(rows, seed)
    return left * (priors.EMBEDDED_WITH_EVIDENCE if rows.label_count else priors.EMBEDDED_SHARE)


CANDIDATES = [
    Candidate(
        "source_embedded",
        _fit,
        _belief,
        Cost.LIGHT,
        lambda rows: _suits(rows) and rows.label_count > 0,
        corrections=priors.corrections,
    ),
    Candidate(
        "source_embedded",
        _fit,
        _belief,
        Cost.LIGHT,
        lambda rows: _suits(rows) and not rows.label_count,
        is_judged=False,
    ),
]
