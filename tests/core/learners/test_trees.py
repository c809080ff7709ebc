"""The loop that grows trees. After changing it, run these with NUMBA_BOUNDSCHECK=1 too."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from steelyard.core.learners.bins import Bins, Growth
from steelyard.core.learners.forest import Forest
from steelyard.core.learners.gbm import MANY_ROWS, Gbm
from steelyard.core.learners.tree import Tree
from steelyard.core.sample import Sample


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_a_deep_tree_parts_the_rows_as_scikit_learns_does(n_classes, layout):
    rng = np.random.default_rng(0)
    X = rng.integers(-9, 10, size=(2000, 6)) * (rng.random((2000, 6)) < np.linspace(1, 0.1, 6)) * 1.0
    y, weight = X.sum(axis=1) + 5 * rng.normal(size=len(X)), rng.exponential(size=len(X))
    y = (y // 8 % n_classes).astype(int) if n_classes else y
    kind = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    theirs = kind(max_depth=7, min_weight_fraction_leaf=0.01).fit(X, y, sample_weight=weight)
    ours = Tree(depth=7, leaf_weight=0.01 * weight.sum() / 0.999).fit(Sample(layout(X), y, weight, n_classes))

    found, expected = ours.splits.leaves(layout(X))[0], theirs.apply(X)
    assert len(set(found)) == len(set(expected)) == len(set(zip(found, expected, strict=True))) > 15


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [0, 2])
def test_boosted_trees_are_scikit_learns(n_classes, layout):
    rng = np.random.default_rng(0)
    # So many rows are not subsampled, and so few values have a bin each.
    X = rng.integers(-5, 6, size=(MANY_ROWS, 4)) * (rng.random((MANY_ROWS, 4)) < [1, 0.8, 0.3, 0.1]) * 1.0
    y = X.sum(axis=1) + X[:, 0] * X[:, 1] / 3 + rng.normal(size=len(X))
    y, weight = (y > 0).astype(int) if n_classes else y, rng.uniform(2.5, 3.5, len(X))
    theirs = (HistGradientBoostingClassifier if n_classes else HistGradientBoostingRegressor)(
        max_iter=5,
        max_depth=3,
        learning_rate=0.3,
        l2_regularization=3,
        min_samples_leaf=1,
        early_stopping=False,
    ).fit(X, y, sample_weight=weight)
    ours = Gbm(rounds=5, depth=3, learning_rate=0.3).fit(Sample(layout(X), y, weight, n_classes))

    expected = theirs.predict_proba(X) if n_classes else theirs.predict(X)
    np.testing.assert_allclose(ours.predict(layout(X)), expected, atol=1e-4)


@given(
    st.integers(1, 300),
    st.sampled_from([4, 16, 256]),
    st.sampled_from([np.asarray, sparse.csr_array]),
    st.sampled_from([1e-300, 1, 1e300]),
    st.integers(0, 999),
)
def test_a_grown_tree_sends_rows_where_it_counted_them(rows, count, layout, scale, seed):
    rng = np.random.default_rng(seed)
    X = scale * rng.normal(size=(rows, 5)) * (rng.random((rows, 5)) < [1, 1, 0.6, 0.2, 0])
    X[:, 0] = 1 + np.finfo(float).eps * rng.integers(4, size=rows)
    weight = rng.integers(3, size=rows)
    pairs = ((rng.normal(size=(2, rows)) + 1j) * weight).astype(np.complex64)
    bins = Bins(Sample(layout(X), np.zeros(rows), np.ones(rows), 0), count)
    assert bins.binned.entries.max(initial=0) < bins.binned.offsets[-1]
    splits, sums, leaves = bins.grow(pairs, Growth(depth=40, least=1.5, columns=0.7), seed)

    np.testing.assert_array_equal(splits.leaves(layout(X))[0], leaves)
    held = np.bincount(leaves, weight)[leaves]
    np.testing.assert_allclose(sums.imag[leaves], held)
    assert len(sums) == 1 or held.min() >= 1.5


def test_a_tree_finds_the_telling_column_among_more_bins_than_16_bits_can_number():
    X = np.random.default_rng(0).normal(size=(100, 1100))
    y = (X[:, -1] > 0.3).astype(int)
    model = Tree(depth=1).fit(Sample(X, y, np.ones(100), 2))

    assert model.splits.feature[0] == 1099


@given(
    st.sampled_from([Tree(depth=50, leaf_weight=1e-3), Forest(trees=2), Gbm(rounds=2)]),
    st.sampled_from([np.asfortranarray, np.float32, sparse.csr_array]),
    st.tuples(st.sampled_from([1, 2, 3, 70]), st.sampled_from([1, 2, 9])),
    st.sampled_from([0, 0.1, 1]),
    st.sampled_from([0, 2, 9]),
    st.integers(0, 999),
)
def test_odd_samples_get_sound_answers(learner, layout, shape, filled, n_classes, seed):
    rng = np.random.default_rng(seed)
    X = layout(rng.normal(size=shape) * (rng.random(shape) < filled))
    y = rng.integers(n_classes, size=shape[0]) if n_classes else rng.normal(size=shape[0])
    weight = np.r_[1.0, rng.choice([0, 1e-30, 1, 50], shape[0] - 1)]
    output = learner.fit(Sample(X, y, weight, n_classes)).predict(X)

    if n_classes:
        np.testing.assert_allclose(output.sum(axis=1), 1)
    else:
        assert np.abs(output - y.mean()).max() <= np.ptp(y) + 1e-9
