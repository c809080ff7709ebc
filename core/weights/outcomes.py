"""The target's mean of an outcome that only the source has, with an interval that allows for the weights.

A regression of the outcome on the features splits the error of the weighted mean in three (Deville and
Saerndal 1992; Robins, Rotnitzky and Zhao 1994). What the features do not explain varies with the weighted
source rows. What they explain varies with the target's rows, if those are a sample. And where the weights
leave the features unbalanced, the regression says how far off that leaves the mean.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.linear_model import Ridge

from steelyard.core.arrays import Floats, Ints, Matrix, dense, row_blocks, subsample
from steelyard.core.diagnostics.domains import Domains, telling_columns
from steelyard.core.features.layout import Kind
from steelyard.core.independence import effective_size
from steelyard.core.sample import Sample
from steelyard.core.selection.folds import Fold, out_of_fold
from steelyard.core.selection.means import WeightedValues, population_mean
from steelyard.core.selection.schemes import UnitFolds

FOLDS = 5
FIT_ROWS = 20_000
PENALTY = 3.0
"""In rows, for standardised columns."""
BENDS = (0.2, 0.5, 0.8)
"""The quantiles at which the regression may bend in each number."""
MAX_BENT_COLUMNS, MAX_PAIRED_COLUMNS = 20, 6
UNSEEN_SHIFT, MOST_UNSEEN_SHIFT = 1.5, 0.3
"""Margins fix a number's mean but not its shape. The shift in shape is taken to be so many times the shift
that the margins show, up to so many standard deviations: a small shift of means can hide a large one."""


def outcome_intervals(
    domains: Domains, weights: Floats, outcomes: Floats, rng: np.random.Generator
) -> list[tuple[float, float]]:
    """A 95% interval for each column of `outcomes`. A target of one row holds the population's means."""
    source = Sample(domains.source, outcomes[:, 0], weights, 0, domains.source_units)
    folds = UnitFolds().folds(source, FOLDS, rng)
    regress = partial(_regress, domains, weights, outcomes, folds, rng)
    residuals, expected = regress(bends=BENDS)
    doubts = np.zeros(outcomes.shape[1])
    if domains.m == 1:
        # The population's mean of a bend is unknown, so what the bends explain cannot be corrected for.
        bent, (residuals, expected) = residuals, regress(bends=())
        by_bends = np.average(residuals**2 - bent**2, 0, weights).clip(min=0)
        shift = weights @ (weights / domains.source_weight) * domains.n / weights.sum() ** 2 - 1
        doubts = np.sqrt(by_bends) * min(UNSEEN_SHIFT * max(shift, 0) ** 0.5, MOST_UNSEEN_SHIFT)

    def interval(y: Floats, residual: Floats, explained: Floats, doubt: float) -> tuple[float, float]:
        errors = WeightedValues(residual, weights, domains.source_units)
        population = WeightedValues(explained, domains.target_weight, domains.target_units)
        low, high = population_mean(y, errors, population, doubt).interval
        weighted = float(np.average(y, weights=weights))
        return min(low, weighted), max(high, weighted)

    return list(map(interval, outcomes.T, residuals.T, expected.T, doubts))


def _regress(
    domains: Domains,
    weights: Floats,
    outcomes: Floats,
    folds: list[Fold],
    rng: np.random.Generator,
    bends: Sequence[float],
) -> tuple[Floats, Floats]:
    """The source's held-out residuals, and the target's predicted outcomes."""
    design, fits = _design(domains, bends, rng), list[Ridge]()

    some = subsample(np.arange(domains.n), FIT_ROWS, rng)
    centre = np.average(design(domains.source[some]), 0, weights[some])
    level = np.average(outcomes, 0, weights)

    def predicted(X: Matrix, slopes: Floats) -> Floats:
        # Only slopes are held out. The level's error is what the interval measures, and must count once.
        blocks = row_blocks(X.shape[0], len(centre))
        return np.vstack([(design(X[block]) - centre) @ np.atleast_2d(slopes).T + level for block in blocks])

    def predict(kept: Ints, held_out: Ints) -> Floats:
        kept = subsample(kept, FIT_ROWS, rng)
        weight = weights[kept] * (effective_size(weights[kept]) / weights[kept].sum())
        fits.append(Ridge(PENALTY).fit(design(domains.source[kept]), outcomes[kept], weight))
        return predicted(domains.source[held_out], fits[-1].coef_)

    residuals = outcomes - out_of_fold(folds, predict, outcomes)
    return residuals, predicted(domains.target, np.mean([fit.coef_ for fit in fits], 0))


def _design(domains: Domains, bends: Sequence[float], rng: np.random.Generator) -> Callable[[Matrix], Floats]:
    """The regression's standardised features."""
    sample = replace(domains, source_units=None, target_units=None).subsample(FIT_ROWS, rng)
    columns = telling_columns(sample.pooled())
    is_number = domains.layout.kinds[columns] == Kind.NUMBER
    bent = np.flatnonzero(is_number)[:MAX_BENT_COLUMNS]
    knots: Iterable[Floats] = (
        np.quantile(dense(sample.source[:, columns[bent]]), bends, axis=0) if len(bent) else []
    )
    paired = bent[: MAX_PAIRED_COLUMNS if bends and domains.m == 1 else 0]
    first, second = (paired[side] for side in np.triu_indices(len(paired), 1))

    def raw(X: Matrix) -> Floats:
        values = dense(X[:, columns]).astype(np.float64)
        hinges = [np.maximum(values[:, bent] - knot, 0) for knot in knots]
        return np.hstack([values, *hinges, values[:, first] * values[:, second]])

    # Over both domains, so that a level which the source hardly has is not stretched without bound.
    features = raw(sample.pooled().X)
    centre, spread = features.mean(axis=0), features.std(axis=0)
    return lambda X: (raw(X) - centre) / np.where(spread > 0, spread, 1)
