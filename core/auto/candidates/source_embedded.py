"""A stiff linear model of a text's embedding and terms, made to carry over and not to fit the source best."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from steelyard.core.arrays import Floats, Matrix, stack_rows, subsample
from steelyard.core.auto import priors
from steelyard.core.auto.candidates.candidate import Candidate, Cost, Rows
from steelyard.core.auto.candidates.self_trained import is_served
from steelyard.core.auto.source.validation import Validation
from steelyard.core.auto.source.views import View
from steelyard.core.features.layout import Kind
from steelyard.core.features.text.embedding import embedded, embeddings_of, has_embeddings
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.linear import Linear, LinearPredictor
from steelyard.core.sample import Sample
from steelyard.core.selection.schemes import UnitFolds

EMBEDDED_COSTS = 0.3, 1, 3, 10, 30, 100  # values of C
STIFFER = 4  # the source's best C is divided by this
OTHER_SUBJECTS = 0.02  # a squared distance between the domains' mean embeddings, over their variance
FOCUS = 2  # a direction in which the target has this many times its mean variance keeps half its coefficient
TYPICAL_ROWS = 3000  # enough to choose a penalty, or to describe a domain


def _suits(rows: Rows) -> bool:
    problem = rows.problem
    return has_embeddings(problem.layout) and len(problem.target) + problem.unlabelled.shape[0] > 1


def _source(rows: Rows, seed: int) -> Sample:
    source = rows.problem.source.take(embedded(rows.problem.source.X, rows.problem.layout))
    return source.at_most(20_000, np.random.default_rng(seed))


def _target(rows: Rows, seed: int) -> Matrix:
    """Some target rows, labelled or not."""
    problem, rng = rows.problem, np.random.default_rng(seed)
    parts = (X[embedded(X, problem.layout)] for X in (problem.target.X, problem.unlabelled))
    return stack_rows([subsample(X, TYPICAL_ROWS, rng) for X in parts])


def _fit(rows: Rows, seed: int) -> Predictor:
    # Folds differ only where their labels trust other sources, and they have other models then.
    return rows.shared(_carried_over, seed, by=id(rows.models))


def _carried_over(rows: Rows, seed: int) -> Predictor:
    """The source's best penalty is too weak for another domain, though it says how sure to be."""
    source, target, rng = _source(rows, seed), rows.shared(_target, seed), np.random.default_rng(seed)
    layout = rows.problem.layout
    # The terms are mostly the source's own vocabulary, so they are scaled down, which penalises them more.
    scale = sparse.diags_array(np.where(layout.kinds == Kind.TERM, 0.4, 1).astype(np.float32))
    source, target = replace(source, X=source.X @ scale), target @ scale
    some = source.at_most(TYPICAL_ROWS, rng)
    best = Validation.of(some, UnitFolds(), rng).best_linear(some, EMBEDDED_COSTS, View()).learner
    assert isinstance(best, Linear)
    usual, stiff = (Linear(best.C / factor, tolerance=1e-4).fit(source) for factor in (1, STIFFER))
    model = _as_sure_as(usual, focused(stiff, embeddings_of(target, layout)), target)
    return replace(model, coef=scale @ model.coef)


def _belief(rows: Rows, seed: int) -> float:
    """It is for a target on other subjects, where the text is what predicts."""
    source = subsample(_source(rows, seed).X, TYPICAL_ROWS, np.random.default_rng(seed))
    sides = (embeddings_of(X, rows.problem.layout) for X in (source, rows.shared(_target, seed)))
    is_apart = _distance_between(*sides) > OTHER_SUBJECTS
    if not (is_apart and rows.models.text_suffices):
        return priors.EMBEDDED if rows.label_count else 0.0
    # It has most of what self-training leaves.
    left = 1 - priors.SELF_TRAINED_SHARE * is_served(rows, seed)
    return left * (priors.EMBEDDED_WITH_EVIDENCE if rows.label_count else priors.EMBEDDED_SHARE)


def _distance_between(source: Floats, target: Floats) -> float:
    """The squared distance between two sets' means, less what chance gives, as a share of their variance."""
    variances = np.array([source.var(axis=0).sum(), target.var(axis=0).sum()])
    chance = variances @ (1 / np.maximum([len(source) - 1, len(target) - 1], 1))
    return float(
        (np.square(source.mean(axis=0) - target.mean(axis=0)).sum() - chance) / (variances.mean() or 1)
    )


def focused(model: LinearPredictor, target: Floats) -> LinearPredictor:
    """With the embedding's coefficients drawn toward the directions in which the `target` embeddings vary.

    A source teaches many directions that only its own subjects use, and in the target they add noise. Each
    principal direction of the target keeps v / (v + c) of its coefficient, as in ridge regression. The
    scores keep their mean and their spread.
    """
    rows, width = target.shape
    mean = target.mean(axis=0, dtype=np.float64)
    covariance = (target - mean).T @ (target - mean) / rows
    variance, directions = np.linalg.eigh(covariance)
    if (usual := variance.mean()) <= 1e-12:
        return model
    # Few rows show few directions, so each gets the variance that sampling alone could have hidden.
    variance = variance.clip(min=0) + usual * width / rows
    kept = variance / (variance + FOCUS * usual)
    old = _contrasts(model.coef[-width:])
    new = (directions * kept) @ (directions.T @ old)
    new *= (np.vdot(old, covariance @ old) / (np.vdot(new, covariance @ new) or 1)) ** 0.5
    coef = model.coef.copy()
    coef[-width:] += new - old
    return LinearPredictor(coef, np.asarray(model.intercept - mean @ (new - old)))


def _as_sure_as(other: LinearPredictor, model: LinearPredictor, X: Matrix) -> LinearPredictor:
    """`model`, with its scores on these rows spread as widely about their mean as the `other` model's are."""
    scores = model.scores(X)
    own, wanted = (_contrasts(each).var(axis=0).sum() for each in (scores, other.scores(X)))
    slope = float(np.sqrt(wanted / own)) if own > 0 else 1.0
    return model.rescaled(slope, (1 - slope) * scores.mean(axis=0))


def _contrasts(values: Floats) -> Floats:
    """Less what all the classes have in common, which means nothing."""
    return values if values.ndim == 1 else values - values.mean(axis=1, keepdims=True)


_candidate = partial(Candidate, "source_embedded", _fit, _belief, Cost.LIGHT)
CANDIDATES = [
    _candidate(lambda rows: _suits(rows) and rows.label_count > 0, corrections=priors.corrections),
    _candidate(lambda rows: _suits(rows) and not rows.label_count, is_judged=False),
]
