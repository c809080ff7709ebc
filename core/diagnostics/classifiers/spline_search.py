"""The linear and the spline domain classifiers: which shapes are offered to the evidence, at what cost.

A term's cost is about the log of how many like it could have been offered, which keeps chance finds out.
"""

from itertools import combinations
from math import log

import numpy as np
from numpy.typing import NDArray

from steelyard.core.arrays import Floats, Ints, dense
from steelyard.core.diagnostics.classifiers.logistic import prior_log_odds, residual_and_curvature
from steelyard.core.diagnostics.classifiers.sparse_bayes import PriorTerm, TermsFit, fit_terms
from steelyard.core.diagnostics.classifiers.splines import (
    Knots,
    KnottedRows,
    Lines,
    Offered,
    Products,
    Shapes,
    SplineLogRatio,
    Surfaces,
)
from steelyard.core.diagnostics.domains import telling_columns
from steelyard.core.sample import Sample

MAX_RANKED_COLUMNS = 30
MAX_CURVED_COLUMNS = 8
MAX_SINGLE_PRODUCTS = 20
MAX_QUADRATIC_COLUMNS = 20
MAX_SURFACES = 4
BLOCK_COST = 1.0


class Dictionary:
    """The shapes on offer, and the terms that group their features."""

    def __init__(self, pooled: Sample, columns: Ints) -> None:
        self.pooled, self.columns = pooled, columns
        self.X = np.asfortranarray(dense(pooled.X[:, columns]), np.float32)
        self.rows = KnottedRows(self.X)
        self.shapes: list[tuple[Shapes, range]] = []
        self.terms: list[PriorTerm] = []

    def offer(self, shapes: Shapes, *, each: float | None = None, together: float | None = None) -> range:
        """Add features, with the cost of each alone and of all as one term. Returns their indices."""
        start = self.shapes[-1][1].stop if self.shapes else 0
        features = range(start, start + shapes.width(self.rows))
        self.shapes.append((shapes, features))
        self.price(features, each, together)
        return features

    def price(self, features: range, each: float | None, together: float | None) -> None:
        if each is not None:
            self.terms += [PriorTerm([feature], each) for feature in features]
        if together is not None:
            self.terms.append(PriorTerm(features, together))

    def group(self, features: list[int] | range, cost: float) -> None:
        if len(features) > 1:
            self.terms.append(PriorTerm(features, cost))

    def fit(self, start: Floats | None = None) -> TermsFit:
        return fit_terms(
            Offered(self.rows, [each for each, _ in self.shapes]), self.terms, self.pooled, start
        )

    def model(self, fit: TermsFit) -> SplineLogRatio:
        parts = [(shapes, fit.coef[features]) for shapes, features in self.shapes if fit.coef[features].any()]
        return SplineLogRatio(self.columns, parts, fit.intercept - prior_log_odds(self.pooled))


def fit_ridge(pooled: Sample) -> SplineLogRatio:
    """L2 logistic regression on every column, its penalty set by the evidence."""
    dictionary = Dictionary(pooled, np.arange(pooled.X.shape[1]))
    dictionary.offer(Lines(), together=0.0)
    return dictionary.model(dictionary.fit())


def fit_splines(categories: Ints, pooled: Sample) -> SplineLogRatio:
    """Fit straight lines first, then offer curves and interactions where their residuals call for them."""
    dictionary = Dictionary(pooled, telling_columns(pooled))
    column_cost = log(pooled.X.shape[1] + 1)
    axes = [
        Knots.from_sorted(column, values) for column, values in enumerate(np.sort(dictionary.X.T, axis=1))
    ]
    _offer_lines(dictionary, axes, categories[dictionary.columns], column_cost)
    straight = dictionary.fit()
    offered = len(dictionary.terms)
    residual, curvature = residual_and_curvature(straight.log_odds, pooled)
    curved = _offer_curves(dictionary, axes, straight, column_cost)
    pairs = _offer_products(dictionary, axes, residual, curvature, column_cost)
    for left, right in list(dict.fromkeys([*pairs[:2], *combinations(sorted(curved[:3]), 2)]))[:MAX_SURFACES]:
        _offer_surfaces(dictionary, axes[left], axes[right], column_cost)
    return dictionary.model(
        dictionary.fit(straight.log_odds) if len(dictionary.terms) > offered else straight
    )


def _offer_lines(dictionary: Dictionary, axes: list[Knots], categories: Ints, cost: float) -> None:
    dictionary.offer(Lines(), each=cost, together=BLOCK_COST)
    for category in np.unique(categories[categories >= 0]):
        levels = np.flatnonzero(categories == category).tolist()
        dictionary.group(levels, max(cost - log(len(levels)), BLOCK_COST))
    numbers = [axis for axis in axes if len(axis.knots) > 2]
    if any(_is_skewed(axis) for axis in numbers):
        ranked = []
        for axis in sorted(numbers, key=lambda axis: -len(axis.knots))[:MAX_RANKED_COLUMNS]:
            values = dictionary.X[:, axis.column]
            tamed = axis.knots.clip(*(values.mean() + values.std() * np.array([-2.5, 2.5])))
            ranked.append(dictionary.offer(axis.curves(axis.scores, axis.ranks, tamed), each=cost + 0.5))
        for features in zip(*ranked, strict=True):
            dictionary.group(list(features), BLOCK_COST + 1)


def _is_skewed(axis: Knots) -> bool:
    low, middle, high = np.interp([-2, 0, 2], axis.scores, axis.knots)
    return bool(abs(high + low - 2 * middle) > 0.2 * (high - low))


def _offer_curves(dictionary: Dictionary, axes: list[Knots], straight: TermsFit, cost: float) -> list[int]:
    """Offer curves of the columns that a line misfits or that shift most. Returns them, likeliest first."""
    numbers = [axis for axis in axes if len(axis.knots) > 2]
    misfit = residual_and_curvature(straight.log_odds, dictionary.pooled)
    shift = residual_and_curvature(
        np.full(len(dictionary.X), prior_log_odds(dictionary.pooled)), dictionary.pooled
    )
    tests = np.array([_binned_tests(dictionary.rows, axis, misfit, shift) for axis in numbers])
    if not numbers:
        return []
    priority = tests[:, 0] + np.sqrt(np.clip(tests[:, 1] - 1, 0, 9))
    chosen = [
        numbers[i] for i in np.argsort(-priority, kind="stable")[:MAX_CURVED_COLUMNS] if priority[i] > 2
    ]
    for axis in chosen:
        kinds = [
            (axis.curves(axis.ranks, axis.scores**2, axis.ranks**2, abs(axis.knots)), cost + 2, None),
            (axis.bumps(3, 7, 1.0), cost + 3, cost),
            (axis.bumps(2.5, 11, 0.45), cost + 3, cost + 1),
            (axis.steps(), cost + 3.5, None),
            (axis.hinges(), cost + 3, None),
        ]
        # One wide shape is quicker to fit than five narrow ones.
        features = dictionary.offer(axis.curves(*(curves.values for curves, _, _ in kinds)))
        for curves, each, together in kinds:
            count = curves.values.shape[1]
            dictionary.price(features[:count], each, together)
            features = features[count:]
    return [axis.column for axis in chosen]


def _binned_tests(rows: KnottedRows, axis: Knots, *fits: tuple[Floats, Floats]) -> list[float]:
    """How far each fit's residuals depend on the column: a chi-square over bins, in standard deviations."""
    of_knots = np.searchsorted([-1.65, -1.05, -0.55, -0.05, 0.45, 0.95, 1.55], axis.scores)
    bins = of_knots.take(rows.place(axis.column, axis.knots)[0])
    tests = []
    for residual, curvature in fits:
        variance = np.bincount(bins, curvature)
        freedom = max(int(np.count_nonzero(variance)) - 1, 1)
        statistic = (np.bincount(bins, residual) ** 2 / (variance + 0.25)).sum()
        tests.append(float((statistic - freedom) / np.sqrt(2 * freedom)))
    return tests


def _offer_products(
    dictionary: Dictionary, axes: list[Knots], residual: Floats, curvature: Floats, cost: float
) -> list[tuple[int, int]]:
    """Offer the squares and products that the residuals point to. Returns the likeliest pairs of columns."""
    chi_square = _product_tests(dictionary.X, residual, curvature)
    numbers = np.array([axis.column for axis in axes if len(axis.knots) > 2], np.intp)
    own = chi_square[numbers, numbers]
    if own.size and (_exceeds_chance(own) or own.max() > 2 * cost):
        dictionary.offer(Products(numbers, numbers), each=cost + 1, together=BLOCK_COST + 1)
    busiest = np.sort(numbers[np.argsort(-chi_square[numbers].sum(axis=1))[:MAX_QUADRATIC_COLUMNS]])
    left, right = (busiest[side] for side in np.triu_indices(len(busiest), 1))
    if len(left) > 2 and _exceeds_chance(np.minimum(chi_square[left, right], 9)):
        dictionary.offer(Products(left, right), together=BLOCK_COST + 1)

    left, right = _likeliest_pairs(chi_square, cost)
    if left.size:
        dictionary.offer(Products(left, right), each=2 * cost)
    # A long tail drowns a product of the values themselves, but not of their ranks.
    ranks = dictionary.X.copy(order="F")
    for column in numbers:
        ranks[:, column] = axes[column].curves(axes[column].ranks).design(dictionary.rows)[:, 0]
    left, right = _likeliest_pairs(np.maximum(chi_square, _product_tests(ranks, residual, curvature)), cost)
    return list(zip(left.tolist(), right.tolist(), strict=True))


def _product_tests(X: Floats, residual: Floats, curvature: Floats) -> Floats:
    """For each two columns, the chi-square of the residuals' dependence on their product."""
    residual, curvature = residual.astype(X.dtype), curvature.astype(X.dtype)
    centred = X - curvature @ X / curvature.sum()
    centred /= np.maximum(np.abs(centred).max(axis=0), 1)  # Fourth powers could overflow.
    squares = centred**2
    mean = (centred.T * curvature) @ centred / curvature.sum()
    variance = (squares.T * curvature) @ squares - mean**2 * curvature.sum()
    chi_square: Floats = ((centred.T * residual) @ centred) ** 2 / np.maximum(variance, 1e-9)
    return chi_square


def _likeliest_pairs(chi_square: Floats, cost: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    left, right = np.nonzero(np.triu(chi_square > 3 * cost, 1))
    best = np.argsort(-chi_square[left, right], kind="stable")[:MAX_SINGLE_PRODUCTS]
    return left[best], right[best]


def _exceeds_chance(chi_squares: Floats) -> bool:
    return bool(chi_squares.sum() > len(chi_squares) + 1.5 * np.sqrt(2 * len(chi_squares)))


def _offer_surfaces(dictionary: Dictionary, left: Knots, right: Knots, cost: float) -> None:
    if len(left.knots) == len(right.knots) == 2:
        return
    smooth = [
        axis.bumps(1.8, 5, 0.8) if len(axis.knots) > 2 else axis.curves(np.arange(2.0))
        for axis in (left, right)
    ]
    dictionary.offer(Surfaces(*smooth), each=2 * cost + 3, together=2 * cost)
    plain = [
        axis.curves(axis.ranks, 1.0 * (axis.scores > 0), 1.0 * (axis.scores <= 0)) for axis in (left, right)
    ]
    dictionary.offer(Surfaces(*plain), each=2 * cost + 1.5)
