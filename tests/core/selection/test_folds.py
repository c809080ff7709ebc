import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from steelyard.core.selection.folds import assign_folds

codes = st.lists(st.integers(0, 6), min_size=1, max_size=60).map(np.array)


@given(codes, st.integers(2, 6))
def test_every_stratum_spreads_evenly(strata, count):
    fold = assign_folds(strata, count, np.random.default_rng(0))
    for stratum in np.unique(strata):
        assert np.ptp(np.bincount(fold[strata == stratum], minlength=count)) <= 1


@given(codes)
def test_groups_stay_whole(groups):
    fold = assign_folds(np.arange(len(groups)) % 2, 3, np.random.default_rng(0), groups)
    assert all(len(set(fold[groups == group])) == 1 for group in groups)
