"""The per-column test, against the exact and the textbook tests."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from steelyard.core.diagnostics.scores import ColumnScores, QuantileBins
from steelyard.core.diagnostics.two_sample import TOGETHER, Tally, p_values


def p_value(scores, first, weight=None, units=None):
    one, other = (
        Tally.of(scores.take(rows), *(None if each is None else each[rows] for each in (weight, units)))
        for rows in (slice(first), slice(first, None))
    )
    return p_values(one, other, scores)[0]


def levels(codes):
    return ColumnScores.of(np.eye(codes.max() + 1)[codes], 0)


def quantity(values):
    return QuantileBins.fit(values[None]).scores(values[None], np.zeros(1, int))


@pytest.mark.parametrize("counts", [[30, 70, 50, 50], [2, 998, 4, 16], [0, 500, 12, 488], [9, 1, 1, 9]])
def test_two_levels_get_about_fishers_p_value(counts):
    exact = 2 * min(
        stats.fisher_exact(np.reshape(counts, (2, 2)), side).pvalue for side in ("less", "greater")
    )
    found = p_value(levels(np.repeat([0, 1, 0, 1], counts)), sum(counts[:2]))
    assert np.log(found) == pytest.approx(np.log(exact), rel=0.1)


def test_many_levels_get_about_pearsons_p_value():
    rng, share = np.random.default_rng(0), np.resize([1.2, 0.8], 40) / 40
    codes = np.r_[rng.integers(40, size=3000), rng.choice(40, 3000, p=share)]
    pearson = stats.chi2_contingency(stats.contingency.crosstab(np.arange(6000) < 3000, codes).count).pvalue
    assert pearson < 0.01 and 0.5 < p_value(levels(codes), 3000) * TOGETHER / pearson < 2


@pytest.mark.parametrize("first", [30, 300])
@pytest.mark.parametrize("design", ["plain", "weighted", "8 units", "60 units"])
@pytest.mark.slow
def test_samples_of_one_population_seldom_differ(design, first):
    rng, alarms = np.random.default_rng(0), []
    for _ in range(60):
        weight, units, values = None, None, rng.lognormal(size=600)
        if design == "weighted":
            weight = rng.lognormal(size=600)
        elif design != "plain":
            count = int(design.split()[0])
            units = rng.integers(count, size=600) + count * (np.arange(600) < first)
            values += rng.normal(size=2 * count)[units]
        codes = np.unique((10 * values).round(), return_inverse=True)[1]
        alarms += [p_value(each, first, weight, units) < 0.05 for each in (quantity(values), levels(codes))]
    assert np.mean(alarms) <= 0.075


def test_copies_in_one_unit_add_no_evidence():
    values = np.random.default_rng(0).normal(np.repeat([0, 0.5], 100))
    once, units = p_value(quantity(values), 100), np.arange(200).repeat(5)
    assert once / 2 < p_value(quantity(values[units]), 500, None, units) < 2 * once < 0.05


@given(arrays(float, st.integers(2, 30), elements=st.sampled_from([0, 1, -2.5, 1e300, np.nan])), st.data())
def test_any_values_get_a_p_value_whichever_side_comes_first(values, data):
    first = data.draw(st.integers(1, len(values) - 1))
    found = p_value(quantity(values), first)
    assert found > 0 and found == pytest.approx(
        p_value(quantity(values[::-1]), len(values) - first), rel=1e-3
    )
