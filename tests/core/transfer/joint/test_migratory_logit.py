import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from steelyard.core import MigratoryLogit
from steelyard.core.transfer.joint.migratory_logit import water_fill
from tests.core.transfer.shifts import shifted

DATA = shifted(n=60, gap=0.7)
N = len(DATA.y_source)


def coefficients(trainer):
    return np.r_[trainer.predictor_.coef[:, 1], trainer.predictor_.intercept[1]] / trainer.details_["slope"]


def logistic(*rows):
    model = LogisticRegression(tol=1e-9).fit(*rows)
    return np.r_[model.coef_[0], model.intercept_]


def test_worked_water_filling():
    assert water_fill(np.array([-2, -1, 0.5, 3]), np.ones(4), 0.5) == pytest.approx([1.5, 0.5, 0, 0])


@given(
    st.lists(st.tuples(st.floats(-50, 50), st.floats(0.1, 5)), min_size=1, max_size=20), st.floats(0.01, 10)
)
def test_water_filling_spends_the_budget_on_the_lowest_margins(rows, budget):
    margins, weight = np.array(rows).T
    offsets = water_fill(margins, weight, budget)
    assert np.average(offsets, weights=weight) == pytest.approx(budget)
    assert (margins + offsets)[offsets > 0] == pytest.approx((margins + offsets).min(), abs=1e-9)


@pytest.mark.parametrize("budget", [0.05, 0.5, 3])
def test_the_objective_is_cvxpys(budget):
    X, y = DATA.pooled
    theta, offsets = cp.Variable(5), cp.Variable(N, nonneg=True)
    margins = cp.multiply(2 * y - 1, X @ theta[:4] + theta[4]) + cp.hstack([offsets, np.zeros(len(y) - N)])
    objective = cp.sum(cp.logistic(-margins)) + cp.sum_squares(theta[:4]) / 2
    optimum = cp.Problem(cp.Minimize(objective), [cp.mean(offsets) <= budget]).solve()
    trainer = DATA.fit(MigratoryLogit(budget=budget))
    theta.value, offsets.value = coefficients(trainer), trainer.row_values_["mismatch"]
    assert offsets.value.mean() == pytest.approx(budget)
    assert objective.value == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize(("budget", "rows"), [(0, DATA.pooled), (100, DATA.labelled[2:])])
def test_the_ends_are_pooled_and_target_only(budget, rows):
    assert coefficients(DATA.fit(MigratoryLogit(budget=budget))) == pytest.approx(logistic(*rows), abs=1e-3)


def test_the_weights_give_the_same_model():
    trainer = DATA.fit(MigratoryLogit(budget=0.5))
    assert 0 < trainer.raw_weights_.min() < 0.7 < trainer.raw_weights_.max() == 1
    weight = np.r_[trainer.raw_weights_, np.ones(len(DATA.y_target))]
    assert coefficients(trainer) == pytest.approx(logistic(*DATA.pooled, weight), abs=1e-3)
