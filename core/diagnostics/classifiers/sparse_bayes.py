"""Sparse Bayesian logistic regression: each term's prior variance is set by the marginal likelihood.

This is the coordinate ascent of Tipping and Faul (AISTATS 2003) on a Laplace approximation, extended to
terms that hold several features. A term is in the model only while it repays its cost, so a shift in two
columns of fifty is estimated almost as well as if the two were known.
"""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas

from steelyard.core.arrays import Floats, Ints, row_blocks, subsample
from steelyard.core.diagnostics.classifiers.logistic import (
    fit_logistic,
    prior_log_odds,
    residual_and_curvature,
)
from steelyard.core.diagnostics.classifiers.splines import Offered
from steelyard.core.sample import Sample

SIGNAL_TO_NOISE = np.append(0, 10.0 ** np.arange(-1, 4.6, 0.25))
"""The variances tried, as multiples of one coefficient's sampling variance."""
CURVATURE_FLOOR = 0.08
"""A share of the curvature with no terms. Without it a term that separates its rows would look idle."""
CACHED_CELLS = 1 << 17
SCREEN_ROWS, SCREEN_FEATURES, SCREEN_COST = 6000, 50, 0.6
MAX_ROUNDS = 4
MAX_MOVES = 40
MIN_GAIN = 0.1
"""In nats."""


@dataclass(frozen=True)
class PriorTerm:
    """Features that share a prior variance. Terms may overlap, and their variances then add."""

    features: Sequence[int]
    cost: float
    """Minus the log prior odds that the term belongs in the model."""


@dataclass(frozen=True)
class TermsFit:
    coef: Floats
    intercept: float
    log_odds: Floats


def fit_terms(
    features: Offered,
    terms: Sequence[PriorTerm],
    pooled: Sample,
    start: Floats | None = None,
    offset: Floats | float = 0.0,
) -> TermsFit:
    """Choose among the terms, expanding the likelihood first around the log-odds `start`."""
    shortlist: Ints = np.arange(features.width)
    screen = _Screen(features) if _Screen.pays(features) else None
    design = screen.design if screen else features.design(shortlist)
    information = (screen.spreads if screen else _spreads(design)) * pooled.weight.sum() / 4
    by_size = defaultdict(list)
    for term in terms:
        by_size[len(term.features)].append(term)
    batches = [_Batch(same_size, information) for same_size in by_size.values()]
    coef, intercept = np.zeros(features.width), prior_log_odds(pooled)
    log_odds = np.full(len(pooled), intercept) + offset if start is None else start
    least_curvature = CURVATURE_FLOOR * residual_and_curvature(np.full(len(pooled), intercept), pooled)[1]
    for count in range(MAX_ROUNDS):
        residual, curvature = residual_and_curvature(log_odds, pooled)
        curvature = np.maximum(curvature, least_curvature)
        point = log_odds - offset, residual, curvature
        if screen:
            design = features.design(shortlist := screen.shortlist(point, batches))
        gram, score = np.zeros((features.width, features.width)), np.zeros(features.width)
        gram[np.ix_(shortlist, shortlist)], score[shortlist] = _expand(design, *point)
        variance, gained = _ascend(gram, score, batches)
        if count and not gained:
            break
        is_used = variance[shortlist] > 0
        used = shortlist[is_used]
        before = log_odds
        fitted, log_odds = fit_logistic(
            design[:, is_used], pooled, variance[used], np.append(coef[used], intercept), offset
        )
        coef, intercept = np.zeros_like(coef), float(fitted[-1])
        coef[used] = fitted[:-1]
        if np.std(log_odds - before) < 0.3:
            break
    return TermsFit(coef, intercept, log_odds)


class _Screen:
    """Finds, among many features on many rows, the few that are worth working out in full.

    The features' scores come from every row, so a weak term is not missed. Their Gram matrix, which costs far
    more, comes from a sample.
    """

    def __init__(self, features: Offered) -> None:
        count = len(features.rows.X)
        self._features = features
        self._rows = subsample(np.arange(count), SCREEN_ROWS, np.random.default_rng(0))
        self.design = features.of(self._rows).design(np.arange(features.width))
        self.spreads = _spreads(self.design)
        self._varies = self.spreads > 0
        # The sample may lack a rare level.
        self.spreads[features.plainest] = _spreads(features.design(features.plainest))

    @staticmethod
    def pays(features: Offered) -> bool:
        return (
            len(features.rows.X) > 2 * SCREEN_ROWS
            and features.width - len(features.plainest) > SCREEN_FEATURES
        )

    def shortlist(self, point: tuple[Floats, Floats, Floats], batches: Sequence["_Batch"]) -> Ints:
        """The features in use, and those that would be if terms cost less."""
        fitted, residual, curvature = point
        some = curvature[self._rows] * (curvature.sum() / curvature[self._rows].sum())
        gram, score = _expand(self.design, fitted[self._rows], np.zeros(len(some)), some)
        score += self._features.gather(residual - curvature * (residual.sum() / curvature.sum()))
        trial = [batch.discounted(self._varies) for batch in batches]
        wanted = _ascend(gram, score, trial)[0] + _feature_variances(batches, len(score))
        # On a sample, a curve that is nearly a line may beat the line by chance.
        return np.union1d(np.flatnonzero(wanted), self._features.plainest)


def _spreads(design: Floats) -> Floats:
    """Each column's variance."""
    mean = design.mean(axis=0)
    centred = (design[rows] - mean for rows in row_blocks(len(design), len(mean), CACHED_CELLS))
    return sum((np.einsum("ij,ij->j", block, block) for block in centred), np.zeros(len(mean))) / len(design)


def _expand(features: Floats, fitted: Floats, residual: Floats, curvature: Floats) -> tuple[Floats, Floats]:
    """The Gram matrix and scores of the least-squares problem that has the likelihood's slope and curvature.

    Centring removes the intercept from it.
    """
    share, root = curvature / curvature.sum(), np.sqrt(curvature)
    response = (residual / root + root * (fitted - share @ fitted)).astype(features.dtype)
    mean, root = share.astype(features.dtype) @ features, root.astype(features.dtype)
    gram, score = np.zeros((len(mean), len(mean))), np.zeros(len(mean))
    for rows in row_blocks(*features.shape):
        rooted = features[rows] - mean
        rooted *= root[rows, None]
        gram += rooted.T @ rooted
        score += response[rows] @ rooted
    return gram, score


class _Batch:
    """Terms of one size, scored together."""

    def __init__(self, terms: Sequence[PriorTerm], information: Floats) -> None:
        self.features: Ints = np.array([term.features for term in terms])
        self.cost = np.array([term.cost for term in terms])
        typical = information[self.features].mean(axis=1)
        self.grid = np.outer((typical > 1e-9) / np.maximum(typical, 1e-9), SIGNAL_TO_NOISE)
        self.variance = np.zeros(len(terms))

    def discounted(self, varies: NDArray[np.bool_]) -> "_Batch":
        """A copy for a sample, in which terms cost less, and those that do not vary cannot enter."""
        cheaper = copy(self)
        cheaper.cost, cheaper.variance = SCREEN_COST * self.cost, self.variance.copy()
        cheaper.grid = self.grid * varies[self.features].any(axis=1, keepdims=True)
        return cheaper

    def best_move(self, gram: Floats, score: Floats) -> tuple[float, int, float]:
        """The largest gain from changing one term's variance, that term, and its new variance."""
        blocks, scores = gram[self.features[:, :, None], self.features[:, None, :]], score[self.features]
        if self.features.shape[1] == 1:
            values = blocks[:, 0]
        else:
            values, vectors = np.linalg.eigh(blocks)
            scores = np.einsum("tij,ti->tj", vectors, scores)
        change = (self.grid - self.variance[:, None])[:, :, None]
        factor = np.maximum(1 + change * np.maximum(values, 0)[:, None, :], 1e-9)
        gain = (change * np.square(scores)[:, None, :] / factor - np.log(factor)).sum(axis=2) / 2
        gain -= self.cost[:, None] * (np.sign(self.grid) - np.sign(self.variance)[:, None])
        term, level = divmod(int(gain.argmax()), gain.shape[1])
        return float(gain[term, level]), term, float(self.grid[term, level])


def _ascend(gram: Floats, score: Floats, batches: Sequence[_Batch]) -> tuple[Floats, bool]:
    """Make the best moves in turn; return each feature's variance and whether any move was made."""
    variance = _feature_variances(batches, len(score))
    used = np.flatnonzero(variance)
    _absorb(gram, score, used, variance[used])
    moved = False
    for _ in range(MAX_MOVES):
        moves = [batch.best_move(gram, score) for batch in batches]
        (gain, term, new), batch = max(zip(moves, batches, strict=True), key=lambda pair: pair[0][0])
        if gain < MIN_GAIN:
            break
        features = batch.features[term]
        _absorb(gram, score, features, np.full(len(features), new - batch.variance[term]))
        batch.variance[term], moved = new, True
    return _feature_variances(batches, len(score)), moved


def _absorb(gram: Floats, score: Floats, features: Ints, change: Floats) -> None:
    """Update in place what the data still say about every feature, after some prior variances change."""
    cross = gram[features]
    explained = np.linalg.inv(cross[:, features] + np.diag(1 / change)) @ cross
    score -= score[features] @ explained
    # In place, since a second matrix of that size would cost more than the product.
    blas.dgemm(-1.0, explained.T, cross, 1.0, gram.T, overwrite_c=True)


def _feature_variances(batches: Sequence[_Batch], width: int) -> Floats:
    variance = np.zeros(width)
    for batch in batches:
        np.add.at(variance, batch.features, batch.variance[:, None])
    return variance
