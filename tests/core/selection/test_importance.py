import numpy as np
import pytest

from steelyard.core import InputError
from steelyard.core.selection.importance import estimate_target_loss

RATIO = [0.5, 1, 1.5, 2]


def test_the_three_estimates():
    loss = estimate_target_loss([0, 1, 0, 1], RATIO)
    assert (loss.iwcv, loss.self_normalised, loss.eta, loss.dev) == pytest.approx((0.75, 0.6, -1, 0.5))


def test_a_constant_loss_is_estimated_exactly():
    loss = estimate_target_loss(np.full(4, 0.3), RATIO)
    assert (loss.dev, *loss.interval) == pytest.approx((0.3, 0.3, 0.3))


def test_equal_weights_give_ordinary_cross_validation():
    loss = estimate_target_loss([1, 2, 6], np.ones(3))
    assert (loss.iwcv, loss.self_normalised, loss.dev, loss.eta) == (3, 3, 3, 0)


def test_the_interval_covers_the_target_loss_and_the_control_variate_helps():
    draws = np.random.default_rng(0).normal(size=(300, 400))
    losses = [estimate_target_loss(x > 0.5, np.exp(0.5 * x - 0.125)) for x in draws]
    assert 0.91 < np.mean([loss.interval[0] < 0.5 < loss.interval[1] for loss in losses]) < 0.99
    assert np.std([loss.dev for loss in losses]) < 0.7 * np.std([loss.iwcv for loss in losses])


@pytest.mark.parametrize(
    ("losses", "ratio"), [([1], [1]), ([1, np.nan], [1, 1]), ([1, 2], [1, -1]), ([1, 2], [1])]
)
def test_bad_input_is_refused(losses, ratio):
    with pytest.raises(InputError):
        estimate_target_loss(losses, ratio)
