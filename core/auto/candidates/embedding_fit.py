"""Whether a text's sentence embedding is worth having, and how a linear model of it is fitted to a target."""

from dataclasses import replace

import numpy as np

from steelyard.core.arrays import Floats, Matrix, dense
from steelyard.core.auto import priors
from steelyard.core.auto.blend import as_columns, clearly_worse
from steelyard.core.auto.source.validation import Validation
from steelyard.core.auto.source.views import View
from steelyard.core.features.layout import Layout
from steelyard.core.features.text.embedding import first_embedded, rows_reaching
from steelyard.core.learners.linear import LinearPredictor
from steelyard.core.sample import Sample
from steelyard.core.selection.schemes import UnitFolds


def embedded_rows(X: Matrix, layout: Layout) -> Matrix:
    """The rows that have an embedding, or all of them if few do."""
    return X[_have_embedding(X, layout)]


def embedded_sample(sample: Sample, layout: Layout) -> Sample:
    return sample.take(_have_embedding(sample.X, layout))


def _have_embedding(X: Matrix, layout: Layout) -> np.typing.NDArray[np.bool_] | slice:
    if (first := first_embedded(layout)) == layout.width:
        return slice(None)
    have = rows_reaching(X, first)
    return have if have.sum() >= priors.FEWEST_NEIGHBOURHOOD_ROWS else slice(None)


def embeddings_of(X: Matrix, layout: Layout) -> Floats:
    return dense(X[:, first_embedded(layout) :])


def words_learn_better(source: Sample, layout: Layout, rng: np.random.Generator) -> bool:
    """Whether the terms do far better on a few hundred rows, as in a language that the encoder lacks.

    With many rows terms can win by learning the source's own vocabulary, which says little about the target.
    With few, each has only what it knew beforehand, as it will have there.
    """
    first, some = first_embedded(layout), embedded_sample(source.take(source.weight > 0), layout)
    if first == layout.dense_width:
        return False
    some = some.at_most(max(priors.FEW_TEXTS, priors.FEW_TEXTS_PER_CLASS * some.n_classes), rng)
    validation = Validation.of(some, UnitFolds(), rng)
    terms, embedding = (
        validation.best_linear(replace(some, X=X), priors.EMBEDDED_COSTS, View()).losses
        for X in (some.X[:, layout.dense_width : first], embeddings_of(some.X, layout))
    )
    judges, usual = validation.judges, np.average(as_columns(some), axis=0, weights=some.weight)
    guessing = validation.losses(
        np.tile(usual, (len(judges), 1)) if some.n_classes else np.repeat(usual, len(judges))
    )
    by_terms, by_embedding = ((guessing - losses) @ judges.weight for losses in (terms, embedding))
    return clearly_worse(guessing, terms, judges) and bool(by_embedding < priors.LEAST_GAIN * by_terms)


def distance_between(source: Floats, target: Floats) -> float:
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
    kept = variance / (variance + priors.FOCUS * usual)
    old = _contrasts(model.coef[-width:])
    new = (directions * kept) @ (directions.T @ old)
    new *= (np.vdot(old, covariance @ old) / (np.vdot(new, covariance @ new) or 1)) ** 0.5
    coef = model.coef.copy()
    coef[-width:] += new - old
    return LinearPredictor(coef, np.asarray(model.intercept - mean @ (new - old)))


def as_sure_as(other: LinearPredictor, model: LinearPredictor, X: Matrix) -> LinearPredictor:
    """`model`, with its scores on these rows spread as widely about their mean as the `other` model's are."""
    scores = model.scores(X)
    own, wanted = (_contrasts(each).var(axis=0).sum() for each in (scores, other.scores(X)))
    slope = float(np.sqrt(wanted / own)) if own > 0 else 1.0
    return model.rescaled(slope, (1 - slope) * scores.mean(axis=0))


def _contrasts(values: Floats) -> Floats:
    """Less what all the classes have in common, which means nothing."""
    return values if values.ndim == 1 else values - values.mean(axis=1, keepdims=True)
