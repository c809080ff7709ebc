"""The learners against independent solutions of the same problems."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from steelyard.core import InputError, Pooled
from steelyard.core.arrays import dense
from steelyard.core.compiled import loops as compiled
from steelyard.core.errors import LimitError
from steelyard.core.learners.calibration import fit_slope, softmax
from steelyard.core.learners.estimator import Estimator, resample
from steelyard.core.learners.gbm import Gbm
from steelyard.core.learners.knn import Knn, Neighbours
from steelyard.core.learners.linear import Linear
from steelyard.core.learners.registry import check_learner
from steelyard.core.learners.svm.kernel import KernelSvm
from steelyard.core.learners.svm.linear import Svm
from steelyard.core.learners.tree import Tree
from steelyard.core.method import Size
from steelyard.core.sample import Sample
from steelyard.core.storable import from_bytes, to_bytes
from steelyard.core.tasks.warm import warm_up

every_shape = pytest.mark.parametrize("shape", ["narrow", "wide", "sparse"])


def draw(shape, n_classes, rows=60, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4 if shape == "narrow" else 320))
    if shape != "narrow":
        X *= 0.3 * (rng.random(X.shape) < 0.05)
    signal = X.sum(axis=1) + rng.normal(size=rows)
    y = np.digitize(signal, [0] if n_classes == 2 else [-0.7, 0.7]) if n_classes else signal
    return Sample(sparse.csr_array(X) if shape == "sparse" else X, y, rng.exponential(size=rows), n_classes)


@every_shape
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_linear_is_scikit_learns(shape, n_classes):
    sample = draw(shape, n_classes)
    X = dense(sample.X)
    theirs = LogisticRegression(C=2, tol=1e-9) if n_classes else Ridge(alpha=0.5)
    theirs.fit(X, sample.y, sample_weight=sample.weight)
    expected = theirs.predict_proba(X) if n_classes else theirs.predict(X)

    np.testing.assert_allclose(Linear(C=2).fit(sample).predict(sample.X), expected, atol=1e-3)


@pytest.mark.parametrize("rare_column", [False, True])
def test_linear_is_as_exact_on_tall_data_where_it_may_sample_its_hessian(rare_column):
    sample = draw("narrow", 2, rows=6000)
    if rare_column:
        sample.X[:, 0] = 100 * (np.arange(6000) < 3)
    theirs = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(sample.X, sample.y, sample.weight)

    np.testing.assert_allclose(
        Linear().fit(sample).predict(sample.X), theirs.predict_proba(sample.X), atol=1e-3
    )


@pytest.mark.parametrize("learner", [Linear(), Svm(tolerance=1e-5)])
def test_whole_weights_are_repeated_rows(learner):
    sample, counts = draw("narrow", 2), np.arange(60) % 3
    repeated = sample.take(np.repeat(np.arange(60), counts))
    one = learner.prepare(sample).fit(counts.astype(float)).predictor
    other = learner.prepare(repeated).fit(np.ones(60)).predictor

    np.testing.assert_allclose(one.coef, other.coef, atol=1e-3)


@every_shape
@pytest.mark.parametrize("n_classes", [0, 2])
def test_svm_reaches_the_convex_optimum_cold_and_warm(shape, n_classes):
    sample = draw(shape, n_classes)
    X, fitter = dense(sample.X), Svm(tolerance=1e-4).prepare(sample)
    for cost in (sample.weight, sample.weight[::-1] * 1e-3, 5.0 * (np.arange(60) % 4 > 0)):
        fit = fitter.fit(cost)
        w, b = cp.Variable(X.shape[1]), cp.Variable()
        coef, intercept = fit.predictor.coef, fit.predictor.intercept
        if n_classes:
            losses, found = cp.pos(1 - cp.multiply(2 * sample.y - 1, X @ w + b)), (coef[:, 1], intercept[1])
        else:
            spread = np.average(abs(sample.y - np.average(sample.y, weights=cost)), weights=cost)
            losses, found = cp.abs(sample.y / spread - X @ w - b), (coef / spread, intercept / spread)
        objective = cp.sum_squares(w) / 2 + cost @ losses
        least = cp.Problem(cp.Minimize(objective)).solve(solver=cp.CLARABEL)
        w.value, b.value = found

        assert objective.value == pytest.approx(least, rel=1e-3)
        assert ((fit.dual >= 0) & (fit.dual <= cost)).all()


def test_svm_is_not_sure_of_noise_that_it_fits_perfectly():
    rng = np.random.default_rng(0)
    sample = Sample(rng.normal(size=(80, 400)), np.arange(80) % 2, np.ones(80), 2)
    model = Svm().fit(sample)

    assert (model.predict(sample.X).argmax(axis=1) == sample.y).all()
    assert model.predict(rng.normal(size=(200, 400))).max(axis=1).mean() < 0.65


def test_kernel_svm_is_libsvms():
    sample = draw("narrow", 2)
    theirs = SVC(gamma=0.5, tol=1e-6).fit(sample.X, sample.y, sample_weight=sample.weight)
    fit = KernelSvm(bandwidth=1, tolerance=1e-5).prepare(sample).fit(sample.weight)

    np.testing.assert_allclose(fit.scores @ [-1, 1], theirs.decision_function(sample.X), atol=2e-3)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_tree_splits_as_scikit_learn_does(n_classes):
    sample = draw("narrow", n_classes)
    theirs = (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(max_depth=2, random_state=0)
    expected = theirs.fit(sample.X, sample.y, sample_weight=sample.weight).apply(sample.X)
    found = Tree(depth=2, leaf_weight=1e-4).fit(sample).splits.leaves(sample.X)[0]

    np.testing.assert_array_equal(found[:, None] == found, expected[:, None] == expected)


def test_gbm_stops_early_on_noise_and_goes_on_with_signal():
    sample = draw("narrow", 2, rows=600).with_weight(np.ones(600))
    fitter = Gbm().prepare(sample)
    noise = fitter.fit(sample.weight, np.random.default_rng(1).integers(2, size=600))
    signal = fitter.fit(sample.weight, (sample.X.sum(axis=1) > 0).astype(int))

    assert len(noise.predictor.splits.roots) <= 30 < len(signal.predictor.splits.roots)


@pytest.mark.parametrize("learner", [Linear(), Svm(), Tree(depth=12), Gbm(rounds=8), Knn()])
def test_fifty_classes(learner):
    rng = np.random.default_rng(0)
    y = np.arange(600) % 50
    X = 4 * rng.normal(size=(50, 8))[y] + rng.normal(size=(600, 8))
    model = learner.fit(Sample(X[:400], y[:400], np.ones(400), 50))

    assert (model.predict(X[400:]).argmax(axis=1) == y[400:]).mean() > 0.6


@given(st.integers(1, 900), st.integers(1, 9), st.integers(0, 99))
def test_neighbours_are_nearest_and_ties_fall_the_same_way_alone(rows, k, seed):
    rng = np.random.default_rng(seed)
    X, queries = rng.integers(6, size=(rows, 3)) / 7, rng.integers(6, size=(5, 3)) / 7
    neighbours, distances = Neighbours.of(X), cdist(queries, X)
    found = neighbours.nearest(queries, k)

    np.testing.assert_allclose(np.take_along_axis(distances, found, 1), np.sort(distances)[:, :k], atol=1e-9)
    np.testing.assert_array_equal(neighbours.nearest(queries[2:3], k)[0], found[2])


def test_knn_refit_searches_past_rows_that_are_left_out():
    X, y = np.r_[np.linspace(0, 1, 50), 0, 1][:, None], np.r_[np.zeros(50, int), 0, 1]
    fit = Knn(k=1).prepare(Sample(X, y, np.ones(52), 2)).fit(np.r_[np.zeros(50), 1, 1])

    np.testing.assert_array_equal(fit.scores.argmax(axis=1), X[:, 0] > 0.5)


@given(st.lists(st.floats(1e-6, 10), min_size=2, max_size=30), st.integers(0, 99))
def test_resampling_follows_the_weights_and_loses_no_class(weights, seed):
    weight = np.array(weights)
    y = (np.arange(len(weight)) == 0).astype(int)
    rows = resample(Sample(weight[:, None], y, weight, 2), np.random.default_rng(seed))

    assert np.abs(np.bincount(rows, minlength=len(y)) - weight / weight.mean()).max() <= 1
    assert set(y[rows]) == {0, 1}


def test_an_estimator_without_probabilities_gets_some():
    sample = draw("narrow", 3)
    model = Estimator(LinearSVC()).fit(sample)
    output = model.predict(sample.X)

    np.testing.assert_allclose(output.sum(axis=1), 1)
    np.testing.assert_array_equal(output.argmax(axis=1), model.fitted.predict(sample.X))


def test_slope_recovers_a_known_temperature():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(4000, 3))
    y = (softmax(3 * scores).cumsum(axis=1) < rng.random((4000, 1))).sum(axis=1)

    assert fit_slope(scores, y, np.ones(4000)) == pytest.approx(3, rel=0.1)


def test_refusals_name_the_cause():
    sample = draw("narrow", 2)
    with pytest.raises(InputError, match="choose from linear, svm"):
        Pooled(learner="net").fit(sample.X, sample.y)
    with pytest.raises(InputError, match="must be a classifier"):
        Pooled(learner=Ridge()).fit(sample.X, sample.y)
    with pytest.raises(LimitError, match="at most 200,000"):
        check_learner("knn", Size(200_000, 1, 0))


def test_warming_up_leaves_nothing_to_compile():
    loops = compiled.descend, compiled.find_leaves, compiled.add_leaves
    warm_up()
    ready = [len(loop.signatures) for loop in loops]
    for shape in ("wide", "sparse"):
        sample = draw(shape, 3)
        frozen = dense(sample.X).copy(order="F")
        frozen.flags.writeable = False
        for learner in (Svm(), Tree(), Gbm(rounds=2)):
            model = from_bytes(to_bytes(learner.fit(sample)))
            for X in (sample.X.astype(np.float32), sample.X[:1], frozen):
                model.predict(X)

    assert [len(loop.signatures) for loop in loops] == ready
    # Compiling the fused loop, unlike loading it, also lists the transposed forms that it calls.
    layouts = [[{getattr(arg, "layout", "C") for arg in form} for form in loop.signatures] for loop in loops]
    assert [forms.count({"C"}) for forms in layouts] == [2, 2, 1]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("lacks_a_class", [False, True])
def test_a_linear_fit_ends_where_it_would_have_whatever_it_starts_from(classes, lacks_a_class):
    rng = np.random.default_rng(classes)
    X = rng.normal(size=(400, 6)) + 3
    sample = Sample(
        X, (X[:, :classes] + rng.normal(size=(400, classes))).argmax(axis=1), np.ones(400), classes
    )
    narrower = replace(sample, X=X[:, :4]).take(sample.y > 0 if lacks_a_class else np.arange(200))
    started = Linear(near=Linear().fit(narrower)).fit(sample)
    np.testing.assert_allclose(started.predict(X), Linear().fit(sample).predict(X), atol=1e-3)


def test_many_classes_on_fewer_rows_than_columns_have_the_same_optimum():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 10
    X = (rng.normal(size=(10, 220))[y] + rng.normal(size=(200, 220))) / 5 + 1
    sample, new = Sample(X, y, np.ones(200), 10), rng.normal(size=(20, 220)) / 5 + 1
    expected = LogisticRegression(tol=1e-9, max_iter=2000).fit(X - 1, y).predict_proba(new - 1)
    for learner in Linear(1, 1e-9), Linear(1, 1e-9, near=Linear(0.1).fit(sample)):
        np.testing.assert_allclose(learner.fit(sample).predict(new), expected, atol=1e-3)
