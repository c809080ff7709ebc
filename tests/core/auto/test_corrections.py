from dataclasses import replace

import numpy as np
import pytest

from steelyard.core import AutoTransfer
from steelyard.core.auto import priors
from steelyard.core.auto.clock import Clock
from steelyard.core.auto.correction.corrected import outputs_of
from steelyard.core.auto.correction.corrector import Corrector
from steelyard.core.auto.source.additive import Bends, OfLogarithm
from steelyard.core.auto.source.models import fit_source_models
from steelyard.core.features.layout import Layout
from steelyard.core.learners.linear import Linear
from steelyard.core.sample import Sample
from steelyard.core.selection.schemes import UnitFolds
from steelyard.core.storable import from_bytes, to_bytes
from steelyard.core.transfer.base import Problem


def sample(rng, rows, label):
    X = rng.normal(size=(rows, 4))
    return Sample(X, label(X, rng.normal(size=rows)), np.ones(rows), 0)


def error(model, rows):
    return np.mean((from_bytes(to_bytes(model)).predict(rows.X) - rows.y) ** 2)


def corrected_errors(at_home, away, without, seed=0):
    """Of the corrected source blend, with all that the source's models offer and with one thing less."""
    rng = np.random.default_rng(seed)
    source, test = sample(rng, 1500, at_home), sample(rng, 1000, away)
    models, errors = (
        fit_source_models(source, layout := Layout.of_array(source.X), 0, Clock(None), UnitFolds()),
        [],
    )
    for _ in range(5):
        target = sample(rng, 50, away)
        problem = Problem(source, target, test.X, np.zeros(1500, int), ["source"], [], layout)
        outputs = outputs_of(list(models.members.values()), target.X, 0)
        for offered in models, replace(models, **{without: None}):
            corrector = Corrector(target, problem, offered, Clock(None), 0)
            errors.append(error(corrector.fit(models.blend, outputs, priors.corrections(False))[0], test))
    return np.reshape(errors, (-1, 2)).mean(axis=0)


def test_a_step_that_changed_is_corrected_on_the_sources_leaves():
    def steps(second):
        return lambda X, noise: 3 * (X[:, 0] > 0) + second * (X[:, 1] > 0) + noise / 10

    # One source's trees may cut near the step or not, by luck.
    draws = [corrected_errors(steps(3), steps(1), without="partition", seed=seed) for seed in range(3)]
    with_leaves, smooth = np.mean(draws, axis=0)
    assert with_leaves < 0.8 * smooth


def test_a_price_is_corrected_in_proportion():
    def price(change):
        return lambda X, noise: np.exp(0.8 * X[:, 0] + change * X[:, 1] + noise / 5)

    in_proportion, evenly = corrected_errors(price(0), price(0.3), without="spread")
    assert in_proportion < 0.95 * evenly


def test_bends_follow_a_curve_and_skip_columns_of_two_values():
    rows = sample(np.random.default_rng(1), 1000, lambda X, noise: np.abs(X[:, 0]) + noise / 10)
    rows.X[:, 1] = rows.X[:, 1] > 0
    bends = Bends.of(rows.X, np.array([0, 1]))
    assert set(bends.columns) == {0} and error(bends.given_to(Linear(10)).fit(rows), rows) < 0.015


def test_a_model_of_the_logarithm_predicts_means_and_does_not_explode():
    rows = sample(np.random.default_rng(2), 4000, lambda X, noise: np.exp(X[:, 0] + noise))
    model = OfLogarithm(Linear()).fit(rows)
    usual, far = model.predict(np.array([[0.0, 0, 0, 0], [30, 0, 0, 0]]))
    assert usual == pytest.approx(np.exp(0.5), rel=0.1) and far < 50 * rows.y.max()


@pytest.mark.parametrize("y", [np.zeros(60), np.r_[5.0, np.zeros(59)]])
def test_counts_that_are_nearly_all_zero_give_finite_predictions(y):
    X = np.random.default_rng(3).normal(size=(70, 2))
    assert np.isfinite(
        AutoTransfer(task="regression").fit(X[:60], y, X[60:], np.arange(10.0) % 3 / 2).predict(X)
    ).all()
