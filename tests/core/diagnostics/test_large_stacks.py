"""What the domain classifiers do differently on many rows: a shortlist of features, and a race."""

from dataclasses import replace

import numpy as np
import pytest

from steelyard.core.arrays import subsample
from steelyard.core.diagnostics.classifiers import sparse_bayes
from steelyard.core.diagnostics.classifiers.members import fit_default_stack
from steelyard.core.diagnostics.classifiers.spline_search import fit_splines
from steelyard.core.diagnostics.classifiers.splines import (
    Knots,
    KnottedRows,
    Lines,
    Offered,
    Products,
    Surfaces,
)
from steelyard.core.diagnostics.domains import Domains


def drawn(ratio, rows=9000):
    rng = np.random.default_rng(0)
    source, pool = rng.normal(size=(rows, 4)), rng.normal(size=(20 * rows, 4))
    chance = ratio(pool)
    return Domains.check(source, pool[rng.choice(len(pool), rows, False, chance / chance.sum())])


@pytest.mark.parametrize("seed", range(3))
def test_shapes_gather_and_combine_as_their_designs_would(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 3)).round(seed).astype(np.float32)
    a, b = (Knots.from_sorted(column, np.sort(X[:150, column])) for column in (0, 2))
    shapes = [
        Lines(),
        Products(np.array([0, 1]), np.array([2, 1])),
        a.hinges(),
        Surfaces(a.steps(), b.hinges()),
    ]
    offered, factors = Offered(KnottedRows(X), shapes), rng.normal(size=len(X))
    design, some = offered.design(np.arange(offered.width)), np.arange(1, offered.width, 7)
    np.testing.assert_allclose(offered.gather(factors), factors @ design, atol=1e-3)
    np.testing.assert_array_equal(offered.design(some), design[:, some])
    for one in shapes:
        coef = rng.normal(size=one.width(KnottedRows(X)))
        np.testing.assert_allclose(
            one.combine(KnottedRows(X), coef), one.design(KnottedRows(X)) @ coef, atol=1e-4
        )
    curve = a.curves(a.scores)
    np.testing.assert_allclose(
        curve.design(KnottedRows(X))[:, 0], np.interp(X[:, 0], a.knots, a.scores), atol=1e-5
    )


def test_the_shortlist_finds_what_the_whole_search_finds(monkeypatch):
    def truth(X):
        return X[:, 0] / 2 + np.sin(2 * X[:, 1]) / 4 + np.tanh(X[:, 2] * X[:, 3]) / 2

    domains, errors, shortlists = drawn(lambda X: np.exp(truth(X))), [], []
    shortlist = sparse_bayes._Screen.shortlist
    monkeypatch.setattr(sparse_bayes._Screen, "shortlist", lambda *a: shortlists.append(1) or shortlist(*a))
    for rows in (10**9, sparse_bayes.SCREEN_ROWS):
        monkeypatch.setattr(sparse_bayes, "SCREEN_ROWS", rows)
        fitted = fit_splines(domains.categories(), domains.pooled())
        errors.append(np.var(fitted(domains.source) - truth(domains.source)))
    assert shortlists
    assert errors[1] < 1.2 * errors[0] < 0.03


@pytest.mark.parametrize(
    ("ratio", "has_trees"),
    [(lambda X: np.exp(X[:, 0] / 2), False), (lambda X: 1 + 6 * (X[:, :3] > 0.13).all(axis=1), True)],
)
def test_trees_are_finished_only_where_they_add_something(ratio, has_trees):
    stack = fit_default_stack(drawn(ratio), 5, 0, np.random.default_rng(0))
    assert ("boosted" in stack.fits) == has_trees == (stack.details()["shares"]["boosted"] > 0.5)


def test_a_rare_level_counts_though_the_sample_lacks_it():
    pooled = drawn(lambda X: np.exp(X[:, 0] / 2)).pooled()
    sampled = subsample(np.arange(len(pooled)), sparse_bayes.SCREEN_ROWS, np.random.default_rng(0))
    is_rare = np.zeros(len(pooled), bool)
    is_rare[np.setdiff1d(np.flatnonzero(pooled.y), sampled)[:40]] = True
    X = np.column_stack([pooled.X, is_rare])
    fitted = fit_splines(np.full(5, -1), replace(pooled, X=X))
    assert (fitted(X[is_rare]) - fitted(X[is_rare] * [1, 1, 1, 1, 0])).min() > 2
