import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from steelyard.core.scaling import RobustScale


def scaled(X):
    return RobustScale.fit(X).apply(X)


@given(st.integers(0, 1000), st.floats(1e-4, 3e4), st.floats(-1e4, 1e4))
def test_units_do_not_matter(seed, factor, offset):
    X = np.random.default_rng(seed).lognormal(size=(50, 2))
    np.testing.assert_allclose(scaled(X * factor + offset), scaled(X), atol=1e-5)


def test_one_wild_value_barely_moves_the_others():
    X = np.random.default_rng(0).normal(size=(200, 1))
    wild = np.vstack([[1e300], X])
    assert np.abs(scaled(wild)[1:] - scaled(X)).max() < 0.1
    assert scaled(wild)[1:].max() < scaled(wild)[0, 0] < 11


def test_indicators_constants_and_gaps():
    X = np.array([[5, 3, np.nan], [9, 3, np.nan], [np.nan, 3, np.nan]])
    np.testing.assert_array_equal(scaled(X), [[0, 0, np.nan], [1, 0, np.nan], [np.nan, 0, np.nan]])
