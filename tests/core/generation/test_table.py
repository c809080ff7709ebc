import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from steelyard.core import InputError, TableGenerator
from steelyard.core.generation.numbers import Gaussian, class_gaussians

RNG = np.random.default_rng(0)
SOURCE, TARGET = RNG.normal(size=(30, 3)), RNG.normal(1, 2, size=(8, 3))


def fitted(rows):
    return Gaussian(rows.mean(axis=0), np.cov(rows.T, bias=True))


def people(rows, seed, richer=1.0):
    """A skewed income, a whole-number age that goes with it, mostly no gains, two linked codes, a label."""
    rng = np.random.default_rng(seed)
    level, city = rng.normal(size=rows), rng.integers(3, size=rows)
    age = np.clip(np.round(40 + 10 * level + rng.normal(0, 4, rows)), 18, 70)
    gains = np.where(rng.random(rows) < 0.8, 0, rng.exponential(500, rows))
    X = np.column_stack(
        [richer * np.exp(10 + level), age, gains, city, 10 * city + rng.integers(2, size=rows)]
    )
    return X, np.where(level + rng.normal(0, 0.5, rows) > 0, "high", "low")


@pytest.mark.parametrize(("worth", "rows"), [(len(SOURCE), np.vstack([SOURCE, TARGET])), (0, TARGET)])
def test_the_ends_are_the_pooled_and_the_targets_gaussian(worth, rows):
    adapted = class_gaussians(SOURCE, np.zeros(30, int), 1, 0)[0].adapted(TARGET, worth, worth)
    np.testing.assert_allclose(adapted.mean, fitted(rows).mean)
    np.testing.assert_allclose(adapted.covariance, fitted(rows).covariance)


def test_worked_update():
    prior = Gaussian(np.zeros(1), np.eye(1))
    adapted = prior.adapted(np.array([[1.0], [3.0]]), 2, 2)
    assert (adapted.mean.item(), adapted.covariance.item()) == (1, 2)
    assert prior.adapted(np.empty((0, 1)), 2, 2) is prior


def test_full_shrinkage_leaves_the_diagonal():
    covariance = class_gaussians(SOURCE, np.zeros(30, int), 1, 1)[0].covariance
    np.testing.assert_allclose(covariance, np.diag(SOURCE.var(axis=0)))


def test_rows_move_to_the_target_and_keep_the_columns_shapes_and_links():
    generator = TableGenerator(rows=2000).fit(*people(2000, 0), *people(40, 1, richer=20), categorical=[3, 4])
    X, y = generator.sample()
    income, age, gains, city, district = X.T
    assert np.log(np.median(income)) == pytest.approx(10 + np.log(20), abs=0.4)
    assert income.mean() > 1.2 * np.median(income) > 0
    assert (age % 1 == 0).all()
    assert 18 <= age.min() < age.max() <= 70
    assert (gains == 0).mean() == pytest.approx(0.8, abs=0.07)
    assert spearmanr(income, age).statistic > 0.8
    assert (district // 10 == city).mean() > 0.99
    assert age[y == "high"].mean() > age[y == "low"].mean() + 10


def test_unlabelled_rows_move_the_columns_and_their_gaps():
    unlabelled = people(300, 1, richer=20)[0]
    unlabelled[::2, 1] = np.nan
    X, _ = TableGenerator().fit(*people(500, 0), None, None, X_unlabelled=unlabelled).sample()
    assert np.log(np.median(X[:, 0])) == pytest.approx(10 + np.log(20), abs=0.3)
    assert np.isnan(X).mean(axis=0) == pytest.approx([0, 0.5, 0, 0, 0], abs=0.08)


def test_a_quantity_is_generated_with_its_row():
    (source, _), (target, _) = people(500, 0), people(30, 1)
    X, y = TableGenerator().fit(source[:, 1:], source[:, 0], target[:, 1:], target[:, 0]).sample()
    assert spearmanr(X[:, 0], y).statistic > 0.8


def test_class_shares_are_the_conjugate_update_and_a_new_class_keeps_its_place():
    source, target = np.linspace(0, 1, 10)[:, None], np.linspace(5, 6, 5)[:, None]
    generator = TableGenerator(prior_rows=5).fit(
        source, ["a", "b"] * 5, np.r_[target, source[:5]], list("cccccaaaaa")
    )
    assert generator.class_shares_ == pytest.approx(np.array([7.5, 2.5, 5]) / 15)
    X, y = generator.sample()
    assert np.median(X[y == "c"]) > 4 > np.median(X[y == "a"])


def test_the_seed_decides():
    first, again, other = (
        TableGenerator(seed=seed).fit(*people(50, 0), *people(5, 1)).sample()[0].tolist()
        for seed in (1, 1, 2)
    )
    assert first == again != other


CELLS = st.sampled_from([0.0, 1.0, -2.5, 1e15, np.nan])


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=2, max_size=8),
    st.lists(st.tuples(CELLS, CELLS), max_size=4),
    st.sampled_from([[], [0], [0, 1]]),
    st.sampled_from([None, 0.0]),
    st.sampled_from(["classification", "regression"]),
)
def test_every_value_is_one_that_its_column_held(source, target, categorical, prior_rows, task):
    source, target = np.array(source), np.reshape(target, (-1, 2))
    generator = TableGenerator(rows=30, prior_rows=prior_rows, task=task)
    generator.fit(
        source, np.arange(len(source)) % 2, target, np.arange(len(target)) % 3, categorical=categorical
    )
    for made, held in zip(generator.sample()[0].T, np.vstack([source, target]).T, strict=True):
        assert set(map(str, made)) <= set(map(str, held))


@pytest.mark.parametrize(
    ("X", "keywords", "named"),
    [
        ([["a"], ["b"]], {}, "numbers"),
        ([[1], [2]], {"categorical": [1]}, "categorical"),
        (np.ones((2, 501)), {}, "500"),
    ],
)
def test_bad_input_is_named(X, keywords, named):
    with pytest.raises(InputError, match=named):
        TableGenerator().fit(X, [0, 1], None, None, **keywords)
