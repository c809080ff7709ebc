import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard.core.sample import Sample
from steelyard.core.selection.schemes import LeadFolds, RowFolds, UnitFolds

RNG = np.random.default_rng(0)


def rows(time, units=None):
    return Sample(np.zeros((len(time), 1)), np.zeros(len(time)), np.ones(len(time)), 0, units, time)


@pytest.mark.parametrize("scheme", [RowFolds(), UnitFolds()])
@given(seed=st.integers(0, 999), size=st.integers(1, 60), count=st.integers(1, 6))
def test_no_row_judges_a_fit_that_saw_it_or_is_held_out_twice(scheme, seed, size, count):
    rng = np.random.default_rng(seed)
    folds = scheme.folds(rows(rng.integers(20, size=size), rng.integers(9, size=size)), count, rng)
    judged = [row for _, held_out in folds for row in held_out]
    assert len(folds) <= count and len(set(judged)) == len(judged)
    assert all(len(kept) and len(held_out) and not set(kept) & set(held_out) for kept, held_out in folds)


def test_one_unit_can_be_split_only_row_by_row():
    one = rows(np.zeros(10), np.zeros(10, int))
    assert not UnitFolds().folds(one, 5, RNG) and len(RowFolds().folds(one, 5, RNG)) == 5


@given(seed=st.integers(0, 999), size=st.integers(1, 80), near=st.integers(0, 40), width=st.integers(0, 40))
def test_a_stretch_is_judged_by_a_fit_on_earlier_rows_alone(seed, size, near, width):
    time = np.random.default_rng(seed).integers(50, size=size).astype(float)
    folds = LeadFolds(near, near + width).folds(rows(time), 4, RNG)
    assert len(folds) <= 4 and all(time[kept].max() < time[held_out].min() for kept, held_out in folds)


def test_stretches_lie_as_far_ahead_as_the_rows_to_predict():
    time = np.arange(400.0)
    scheme = LeadFolds.of(time, np.repeat([430.0, 460.0], 9))
    _, *full = scheme.folds(rows(time), 4, RNG)
    assert [(time[own] - time[kept].max())[[0, -1]].tolist() for kept, own in full] == [[31, 61]] * 3
    assert scheme.untested(time) == 1 and scheme.untested(time[:62]) == 2


def test_new_units_are_judged_by_fits_that_lack_them():
    time = np.arange(200.0)
    units = np.where(time % 2, 0, 1 + time // 7).astype(int)
    folds = LeadFolds(1, 40, new_units=True).folds(rows(time, units), 3, RNG)
    assert len(folds) == 3 and not any(set(units[kept]) & set(units[own]) for kept, own in folds)
