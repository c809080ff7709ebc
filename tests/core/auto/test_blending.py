import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard.core.auto.blend import fit_shares, held_out_blend, mix
from steelyard.core.sample import Sample
from steelyard.core.selection.schemes import UnitFolds


def sample(y, classes=0):
    return Sample(np.zeros((len(y), 1)), y, np.ones(len(y)), classes)


@pytest.mark.parametrize("loss", ["mse", "mae", "brier", "log_loss"])
def test_many_rows_find_the_true_shares_against_the_prior(loss):
    rng, truth = np.random.default_rng(0), np.array([0.7, 0.3, 0])
    outputs = rng.random((3, 20_000))
    if loss in ("mse", "mae"):
        rows = sample(mix(truth, outputs) + 0.1 * rng.normal(size=20_000))
    else:
        rows = sample((rng.random(20_000) < mix(truth, outputs)).astype(int), 2)
        outputs = np.stack([1 - outputs, outputs], axis=-1)
    assert fit_shares(outputs, np.array([0.01, 0.09, 0.9]), rows, loss) == pytest.approx(truth, abs=0.03)


@given(st.integers(0, 999))
def test_two_rows_leave_the_prior_nearly_as_it_was(seed):
    rng, prior = np.random.default_rng(seed), np.array([0.6, 0.3, 0.1])
    chances = rng.random((3, 2))
    outputs, rows = np.stack([1 - chances, chances], axis=-1), sample(rng.integers(2, size=2), 2)
    assert fit_shares(outputs, prior, rows, "log_loss") == pytest.approx(prior, abs=0.1)


def test_a_rows_own_label_has_no_say_in_its_held_out_blend():
    rng = np.random.default_rng(1)
    outputs, y = rng.normal(size=(4, 20)), rng.normal(size=20)
    folds = UnitFolds().folds(sample(y), 5, rng)
    before, after = (
        held_out_blend(outputs, np.ones(4), sample(each), "mse", folds) for each in (y, np.r_[9, y[1:]])
    )
    assert before[0] == after[0] and not np.allclose(before, after)


def test_a_clear_gap_on_fifty_rows_overrules_a_strong_prior():
    rng = np.random.default_rng(0)
    step = rng.choice([-1.0, 1.0], 50)
    outputs, rows = np.array([0 * step, step]), sample(step + 0.7 * rng.normal(size=50))
    assert fit_shares(outputs, np.array([0.999, 0.001]), rows, "mse")[1] > 0.75
