import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard.core.sample import Sample
from steelyard.core.selection.schemes import ForwardFolds, RowFolds, UnitFolds

RNG = np.random.default_rng(0)


def rows(time, units=None):
    return Sample(np.zeros((len(time), 1)), np.zeros(len(time)), np.ones(len(time)), 0, units, time)


@pytest.mark.parametrize("scheme", [RowFolds(), UnitFolds(), ForwardFolds()])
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


def test_forward_folds_fit_only_on_earlier_rows_of_other_units():
    time, units = np.random.default_rng(2).permutation(100) // 2, np.arange(100) // 2
    units[np.argsort(time)] = np.arange(100) // 7
    folds = ForwardFolds().folds(rows(time, units), 5, RNG)
    assert len(folds) == 2 and not ForwardFolds().folds(rows(np.zeros(100)), 5, RNG)
    for kept, held_out in folds:
        assert time[kept].max() < time[held_out].min() and not set(units[kept]) & set(units[held_out])


def test_spells_are_stretches_of_time_that_keep_units_whole():
    spells = ForwardFolds(spells=3).units(rows(np.arange(12.0)[::-1], np.arange(12) // 2))
    assert spells.tolist() == [2] * 4 + [1] * 4 + [0] * 4
