"""A population's mean of an outcome: with clusters, rare answers, and questions that some rows skip."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import steelyard
from steelyard.core.selection.means import WeightedValues, population_mean

HALVES = {"age": {"young": 0.5, "old": 0.5}}
KNOWN = WeightedValues(np.zeros(1), np.ones(1))


def villages(count, seed=0):
    rng = np.random.default_rng(seed)
    village = np.repeat(np.arange(count), 40)
    y = rng.normal(size=count)[village] + rng.normal(size=len(village))
    return pd.DataFrame({"age": rng.choice(["young", "old"], len(y)), "village": village, "y": y})


def poll(rows=3000, seed=0, young=0.3):
    rng = np.random.default_rng(seed)
    is_young = rng.random(rows) < young
    y = (rng.random(rows) < np.where(is_young, 0.8, 0.2)).astype(float)
    return pd.DataFrame({"age": np.where(is_young, "young", "old"), "x": rng.normal(size=rows), "y": y})


def outcome(table, **fields):
    report = steelyard.weigh(table, outcomes=["y"], **fields).report
    return report["outcomes"][0], [warning["code"] for warning in report["warnings"]]


@pytest.mark.parametrize("count", [3, 8])
@pytest.mark.parametrize("population", [{"margins": HALVES}, {"target": poll(young=0.5)[["age"]]}])
def test_a_few_clusters_give_the_interval_of_their_means(count, population):
    table = villages(count)
    means = table.groupby("village").y.mean()
    wanted = stats.t.interval(0.95, count - 1, means.mean(), stats.sem(means))
    found, _ = outcome(table, group_column="village", **population)
    assert np.ptp(found["interval"]) == pytest.approx(np.ptp(wanted), rel=0.12)


def test_one_cluster_gives_no_interval():
    found, warned = outcome(villages(1), margins=HALVES, group_column="village")
    assert found["interval"] is None and "one_group" in warned


def test_a_target_of_a_few_clusters_widens_the_interval():
    rng = np.random.default_rng(0)
    x, village = rng.normal(0, 1.5, 1500), np.repeat(np.arange(5), 100)
    target = pd.DataFrame({"x": rng.normal(size=500) / 2 + (village - 2) / 2, "village": village})
    means = target.groupby("village").x.mean()
    found, _ = outcome(pd.DataFrame({"x": x, "y": x}), target=target, group_column="village", method="rake")
    assert np.ptp(found["interval"]) == pytest.approx(2 * stats.t.ppf(0.975, 4) * stats.sem(means), rel=0.1)


def test_clusters_of_very_unequal_size_are_covered():
    rng, held = np.random.default_rng(0), []
    for _ in range(400):
        units = np.repeat(np.arange(15), np.ceil(rng.lognormal(1.5, 1.2, 15)).astype(int))
        y = rng.normal(size=15)[units] + rng.normal(size=len(units))
        low, high = population_mean(y, WeightedValues(y, np.ones(len(y)), units), KNOWN).interval
        held.append(low < 0 < high)
    assert 0.93 <= np.mean(held) <= 0.99


@pytest.mark.parametrize("spread", [0.5, 1.0, 1.3])
def test_a_rare_answer_among_uneven_weights_is_covered(spread):
    rng, held = np.random.default_rng(0), []
    for _ in range(400):
        y, weight = (rng.random(300) < 0.02).astype(float), rng.lognormal(0, spread, 300)
        low, high = population_mean(y, WeightedValues(y, weight), KNOWN).interval
        held.append(low <= 0.02 <= high)
    assert np.mean(held) >= 0.93


@pytest.mark.parametrize("hits", [0, 6, 150, 300])
def test_a_share_of_equal_rows_has_clopper_and_pearsons_interval(hits):
    y = (np.arange(300) < hits).astype(float)
    found = population_mean(y, WeightedValues(y, np.ones(300)), KNOWN).interval
    assert found == pytest.approx(tuple(stats.binomtest(hits, 300).proportion_ci()), rel=0.01)


@pytest.mark.parametrize(
    "population", [{"margins": HALVES}, {"target": poll(seed=1, young=0.5)[["age", "x"]]}]
)
def test_those_who_answer_stand_for_those_who_skip(population):
    table = poll()
    table.loc[(table.age == "young") & (table.index % 4 > 0), "y"] = np.nan
    found, warned = outcome(table, **population)
    assert found["after"] == pytest.approx(table.groupby("age").y.mean().mean(), abs=0.02)
    assert found["interval"][0] < 0.5 < found["interval"][1] and "silent_group" not in warned


@pytest.mark.parametrize("silent", ["age == 'young'", "x > 0.8"])
@pytest.mark.parametrize(
    "population",
    [{"margins": HALVES | {"x": {"mean": 0.1}}}, {"target": poll(600, seed=1, young=0.5)[["age", "x"]]}],
)
def test_a_silent_group_gives_a_warning_and_no_interval(silent, population):
    table = poll(600)
    found, warned = outcome(table.assign(y=table.y.mask(table.eval(silent))), **population)
    assert found["interval"] is None and "silent_group" in warned


def test_means_alone_allow_for_a_shape_that_they_do_not_show():
    """The sample lacks both tails of x, so its mean is nearly right and its mean square is not."""
    held = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = rng.normal(0.2, 0.8, 1000)
        table = pd.DataFrame({"x": x, "y": x**2 + rng.normal(size=1000)})
        low, high = outcome(table, margins={"x": {"mean": 0}})[0]["interval"]
        held.append(low < 1 < high)
    assert sum(held) >= 18
