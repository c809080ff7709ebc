import cvxpy as cp
import numpy as np
import pytest

from steelyard.core import KMM, InputError
from steelyard.core.diagnostics.mmd import Discrepancy
from steelyard.core.errors import LimitError
from steelyard.core.independence import effective_size
from steelyard.core.kernels import gaussian_kernel
from steelyard.core.method import Size
from steelyard.core.weights.kernel import kmm
from tests.core.weights.shifts import AS_GIVEN, error, gaussians

SOURCE, TARGET = gaussians(40, 30, (0.8, 0))


@pytest.mark.parametrize("params", [{"solver": "exact"}, {"ridge": 1e-8}])
def test_repeated_points_get_their_frequency_ratio(params):
    fitted = KMM(bandwidth=1, **params, **AS_GIVEN).fit([0, 1, 2], [0, 1, 1, 2, 2, 2])
    np.testing.assert_allclose(fitted.raw_weights_, [0.5, 1, 1.5], atol=1e-4)
    np.testing.assert_allclose(fitted.scorer_.score([2, 0]), [1.5, 0.5], atol=1e-4)


def test_the_exact_solver_reaches_the_papers_optimum():
    weights = KMM(solver="exact", bandwidth=1, B=3, eps=0.01, **AS_GIVEN).fit(SOURCE, TARGET).raw_weights_
    gram = gaussian_kernel(SOURCE, SOURCE, 1) + 1e-8 * np.eye(40)
    kappa = 40 / 30 * gaussian_kernel(SOURCE, TARGET, 1).sum(axis=1)
    w = cp.Variable(40)
    objective = cp.sum_squares(np.linalg.cholesky(gram).T @ w) / 2 - kappa @ w
    best = cp.Problem(cp.Minimize(objective), [w >= 0, w <= 3, cp.abs(cp.mean(w) - 1) <= 0.01]).solve(
        cp.CLARABEL
    )
    assert weights @ gram @ weights / 2 - kappa @ weights == pytest.approx(best, rel=1e-6)
    assert weights.max() <= 3 and abs(weights.mean() - 1) <= 0.01 + 1e-6


@pytest.mark.parametrize(("ridge", "B"), [(1e-2, 1000), (1e-4, 1000), (1e-3, 1.5)])
def test_the_low_rank_solver_reaches_the_regularised_optimum(ridge, B):
    weights = KMM(bandwidth=1, ridge=ridge, B=B, **AS_GIVEN).fit(SOURCE, TARGET).raw_weights_
    discrepancy = Discrepancy.gaussian(SOURCE, TARGET, 1)

    def squared_gap(weights):
        contrast = np.append(weights / 40, np.full(30, -1 / 30))
        return contrast @ discrepancy.kernel @ contrast

    w = cp.Variable(40)
    gap = np.linalg.cholesky(discrepancy.kernel + 1e-12 * np.eye(70)).T @ cp.hstack(
        [w / 40, np.full(30, -1 / 30)]
    )
    objective = cp.sum_squares(gap) + ridge * cp.sum_squares(w - 1) / 40
    best = cp.Problem(cp.Minimize(objective), [w >= 0, w <= B, cp.mean(w) == 1]).solve(cp.CLARABEL)
    assert squared_gap(weights) + ridge * np.mean((weights - 1) ** 2) == pytest.approx(best, rel=1e-4)
    assert squared_gap(weights) < squared_gap(np.ones(40))
    assert weights.mean() == pytest.approx(1)


def test_a_sampled_hessian_leads_to_the_same_weights(monkeypatch):
    source, target = gaussians(3000, 1000, (0.7, 0))
    method = KMM(bandwidth=2, ridge=1e-3, rank=32)
    whole = method.fit(source, target).weights_
    monkeypatch.setattr(kmm, "HESSIAN_ROWS", 600)
    np.testing.assert_allclose(method.fit(source, target).weights_, whole, atol=0.03)
    assert not method.notices_


def test_the_default_recovers_a_gaussian_ratio():
    source, target = gaussians(3000, 3000, (0.5, 0.5, 0))
    weights = KMM().fit(source, target).weights_
    assert error(weights, np.exp(source @ [0.5, 0.5, 0])) < 0.15
    assert effective_size(weights) / 3000 == pytest.approx(np.exp(-0.5), abs=0.06)


@pytest.mark.parametrize(
    "params", [{"B": 0.5, "eps": 0.01}, {"B": 0.5, "eps": 0.01, "solver": "exact"}, {"B": 0.9}]
)
def test_impossible_constraints_are_refused(params):
    with pytest.raises(InputError, match="B must be"):
        KMM.from_params(params)


def test_the_exact_solver_refuses_a_large_source():
    with pytest.raises(LimitError, match="low_rank"):
        KMM(solver="exact").check_size(Size(150_000, 0, 100))
