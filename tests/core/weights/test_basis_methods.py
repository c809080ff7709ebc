"""KLIEP, LSIF, uLSIF and RuLSIF."""

import cvxpy as cp
import numpy as np
import pytest

from steelyard.core import KLIEP, LSIF, ULSIF, InputError, RuLSIF
from steelyard.core.kernels import gaussian_kernel
from steelyard.core.weights.kernel.least_squares import LeaveOneOut
from tests.core.weights.shifts import AS_GIVEN, error, gaussians, one_hot

SOURCE, TARGET = gaussians(60, 50, (0.8, 0))
FIXED = {"bandwidth": 0.8, "centres": 15, **AS_GIVEN}
# At this bandwidth the kernels on one-hot rows are indicators.
CELLS, INDICATORS = (one_hot([10, 20, 30]), one_hot([20, 10, 10])), {"bandwidth": 0.05, **AS_GIVEN}
CELL_RATIOS = np.repeat([3, 0.75, 0.5], [10, 20, 30])


def bases(fitted):
    ratio = fitted.scorer_.ratio
    return *(gaussian_kernel(X, ratio.centres, ratio.bandwidth) for X in (SOURCE, TARGET)), ratio.coef


@pytest.mark.parametrize(
    "method", [KLIEP(**INDICATORS), LSIF(ridge=0, **INDICATORS), ULSIF(ridge=0, **INDICATORS)]
)
def test_indicator_bases_give_the_frequency_ratio(method):
    np.testing.assert_allclose(method.fit(*CELLS).raw_weights_, CELL_RATIOS, rtol=1e-3)


def test_indicator_bases_give_the_relative_frequency_ratio():
    fitted = RuLSIF(alpha=0.3, ridge=0, **INDICATORS).fit(*CELLS)
    np.testing.assert_allclose(fitted.raw_weights_, CELL_RATIOS / (0.3 * CELL_RATIOS + 0.7), rtol=1e-3)
    assert fitted.weights_kind_ == "relative_density_ratio"


def test_kliep_reaches_the_optimum():
    fitted = KLIEP(**FIXED).fit(SOURCE, TARGET)
    source, target, coef = bases(fitted)
    a = cp.Variable(15, nonneg=True)
    best = cp.Problem(cp.Maximize(cp.mean(cp.log(target @ a))), [source.mean(axis=0) @ a == 1]).solve(
        cp.CLARABEL
    )
    assert np.log(target @ coef).mean() == pytest.approx(best, abs=1e-5)
    assert fitted.raw_weights_.mean() == pytest.approx(1)


def test_kliep_drops_centres_that_no_source_row_reaches():
    fitted = KLIEP(bandwidth=0.8, **AS_GIVEN).fit(SOURCE, np.vstack([TARGET, [[50, 50]]]))
    assert [notice.code for notice in fitted.notices_] == ["centres_dropped"]
    assert fitted.raw_weights_.mean() == pytest.approx(1)
    with pytest.raises(InputError, match="Widen"):
        KLIEP(bandwidth=1e-4, **AS_GIVEN).fit(SOURCE, TARGET)


def test_likelihood_validation_does_not_reward_a_rows_own_centre():
    source, target = gaussians(400, 60, (1, 0, 0))
    assert KLIEP().fit(source, target).details_["bandwidth"] > 0.7


@pytest.mark.parametrize("method", [KLIEP, LSIF, ULSIF, RuLSIF])
def test_repeated_target_rows_do_not_make_a_narrow_kernel_win(method):
    source, target = gaussians(300, 100, (0.7, 0, 0, 0, 0, 0))
    weights = method().fit(source, np.repeat(target, 3, axis=0)).weights_
    assert error(weights, np.exp(0.7 * source[:, 0])) < 1


def test_lsif_reaches_the_optimum():
    source, target, coef = bases(LSIF(ridge=0.01, **FIXED).fit(SOURCE, TARGET))
    a = cp.Variable(15, nonneg=True)
    objective = cp.sum_squares(source @ a) / 120 - target.mean(axis=0) @ a + 0.01 * cp.sum(a)
    best = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    a.value = coef
    assert objective.value == pytest.approx(best, abs=1e-7)


def test_a_penalty_that_leaves_no_weight_is_refused():
    with pytest.raises(InputError, match="weight of 0"):
        LSIF(ridge=5, **FIXED).fit(SOURCE, TARGET)


def test_leave_one_out_equals_refitting():
    source, target, _ = bases(ULSIF(ridge=0.05, **FIXED).fit(SOURCE, TARGET))
    on_source, on_target = LeaveOneOut(source, target, np.ones(60), np.ones(50), target > 1).ratios(0.05)
    for row in range(50):
        rest, h = np.delete(source, row, 0), np.delete(target, row, 0).mean(axis=0)
        coef = np.maximum(np.linalg.solve(rest.T @ rest / 59 + 0.05 * np.eye(15), h), 0)
        assert (on_source[row], on_target[row]) == pytest.approx(
            (source[row] @ coef, target[row] @ coef), abs=1e-10
        )


def test_rulsif_with_alpha_zero_is_ulsif():
    relative, plain = RuLSIF(alpha=0, ridge=0.1, **FIXED), ULSIF(ridge=0.1, **FIXED)
    np.testing.assert_allclose(
        relative.fit(SOURCE, TARGET).raw_weights_, plain.fit(SOURCE, TARGET).raw_weights_
    )


@pytest.mark.parametrize("bandwidth", [None, 1.0])
def test_a_narrow_target_and_a_tiny_ridge_give_no_negative_ratio(bandwidth):
    source, target = gaussians(300, 200)
    fitted = ULSIF(ridge=1e-9, bandwidth=bandwidth).fit(source, 0.05 * target)
    for weights in fitted.raw_weights_, fitted.scorer_.score(np.linspace(-9, 9, 200)):
        assert np.isfinite(weights).all() and (weights >= 0).all()


@pytest.mark.parametrize("method", [KLIEP, LSIF, ULSIF])
def test_the_default_recovers_a_gaussian_ratio(method):
    source, target = gaussians(1500, 1500, (0.5,))
    fitted = method().fit(source, target)
    assert error(fitted.weights_, np.exp(0.5 * source[:, 0])) < 0.25
    assert fitted.raw_weights_.mean() == pytest.approx(1, abs=1e-3)
