import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.preprocessing import normalize

from steelyard.core import TSVM, InputError, Pooled, TrAdaBoost
from steelyard.core.learners.self_training import class_counts, surest_rows
from steelyard.core.learners.svm.linear import Svm
from steelyard.core.learners.svm.transductive import Tsvm, swap_labels
from steelyard.core.method import Size
from steelyard.core.sample import Sample
from tests.core.transfer.shifts import shifted


def few_labels(classes=2):
    data = shifted(classes, m=2 * classes, gap=1.5)
    return Sample(data.X_target, data.y_target, np.ones(2 * classes), classes), data.X_test


def hinge(scores, labels):
    """Each row's loss, summed over one problem for each class."""
    return np.maximum(1 - np.where(labels[:, None] == np.arange(scores.shape[1]), scores, -scores), 0).sum(
        axis=1
    )


def test_without_unlabelled_rows_it_is_the_svm():
    sample, X = few_labels()
    np.testing.assert_array_equal(Tsvm(unlabelled=X[:0]).fit(sample).predict(X), Svm().fit(sample).predict(X))


@given(st.integers(0, 1000), st.integers(2, 4))
def test_swaps_keep_the_counts_and_lower_the_loss(seed, classes):
    rng = np.random.default_rng(seed)
    scores, before = rng.normal(size=(12, classes)), rng.integers(classes, size=12)
    after = before.copy()
    swaps = swap_labels(scores, after, 0.01)
    assert sorted(after) == sorted(before)
    assert hinge(scores, after).sum() <= hinge(scores, before).sum() - 0.02 * swaps


def test_at_fixed_costs_every_pass_lowers_the_objective():
    sample, X = few_labels()
    fitter = Tsvm(unlabelled=X, tolerance=1e-3).prepare(sample)
    fitter.labels, costs, objectives = np.arange(len(X)) // 3 % 2, np.array([0.1, 0.3]), []
    while True:
        fit = fitter.refit(sample.weight, costs)
        slack = np.maximum(1 - (2 * np.r_[sample.y, fitter.labels] - 1) * (fit.scores @ [-1, 1]), 0)
        objectives.append(
            np.sum(fit.predictor.coef**2) / 2 + np.r_[sample.weight, costs[fitter.labels]] @ slack
        )
        if not swap_labels(fit.scores[len(sample) :], fitter.labels, 1e-3):
            break
    assert len(objectives) > 2
    assert (np.diff(objectives) < 0).all()


@pytest.mark.parametrize("weight", [[1, 1, 1, 1], [9, 0.1, 0, 3]])
def test_at_the_end_the_count_holds_and_no_pair_qualifies(weight):
    sample, X = few_labels()
    fitter = Tsvm(unlabelled=X, shares=np.array([0.7, 0.3])).prepare(sample)
    fitter.fit(sample.weight)
    fit = fitter.fit(np.array(weight, float))
    positive = fitter.labels == 1
    slack = np.maximum(1 - np.where(positive, 1, -1) * fit.predictor.scores(X)[:, 1], 0)
    assert (positive.sum(), len(fit.scores)) == (30, len(sample))
    assert slack[positive].max() + slack[~positive].max() <= 2.02


def test_the_boundary_moves_into_the_gap():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = np.column_stack([rng.normal(2 * y - 1, 0.15), rng.normal(0, 1, 200)])
    sample = Sample(np.array([[-1, -0.9], [1, 0.9]]), np.array([0, 1]), np.ones(2), 2)
    plain, transductive = (
        (model.fit(sample).predict(X).argmax(axis=1) != y).mean() for model in (Svm(), Tsvm(unlabelled=X))
    )
    assert transductive == 0 < 0.08 < plain


@given(st.lists(st.floats(0.001, 1), min_size=2, max_size=5), st.integers(5, 50))
def test_every_class_gets_its_count_and_at_least_one_row(shares, rows):
    counts = class_counts(np.array(shares), rows)
    labels = surest_rows(np.random.default_rng(rows).normal(size=(rows + 3, len(shares))), counts)
    assert (counts.sum(), counts.min() > 0) == (rows, True)
    assert np.bincount(labels + 1).tolist() == [3, *counts]


def test_the_trainer_takes_class_shares_and_states_its_limits():
    data = shifted()
    assert data.fit(TSVM(class_shares=[1, 4])).details_["unlabelled_class_counts"] == [20, 80]
    assert data.fit(TSVM(), X_unlabelled=None).notices_[0].code == "no_unlabelled_rows"
    with pytest.raises(InputError, match="3 values for 2 classes"):
        data.fit(TSVM(class_shares=[1, 1, 1]))
    with pytest.raises(InputError, match="jiang_zhai"):
        TSVM().check_size(Size(10**6, 40, 1000))


def posts(rows, first_word, rng):
    """Bags of words: 20 idle ones, 6 of the class's own in this domain, and 3 that lean to it in both."""
    y = np.arange(rows) % 2
    idle = rng.integers(500, 3000, (rows, 20))
    own = first_word + 100 * y[:, None] + rng.integers(100, size=(rows, 6))
    shared = 10 * (y[:, None] ^ (rng.random((rows, 3)) < 0.35)) + rng.integers(10, size=(rows, 3))
    words = np.hstack([idle, own, shared])
    cells = np.arange(rows).repeat(29), words.ravel()
    return normalize(sparse.csr_array((np.ones(words.size), cells), (rows, 3000))), y


def test_boosting_leaves_the_pooled_optimum_once_the_source_fades():
    gains = []
    for rng in map(np.random.default_rng, range(3)):
        source, (X, y) = posts(400, 100, rng), posts(402, 300, rng)
        pooled, boosted = (
            trainer(learner="tsvm").fit(*source, X[:2], y[:2], X_unlabelled=X[2:]).score(X[2:], y[2:])
            for trainer in (Pooled, TrAdaBoost)
        )
        gains.append(boosted - pooled)
    assert np.mean(gains) > 0.1
