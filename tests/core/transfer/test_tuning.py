import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard.core import LPSVM, TSVM, AuxKNN, AuxSVM, JiangZhai, MigratoryLogit
from steelyard.core.sample import Sample
from steelyard.core.transfer.joint.tuning import choose, grid, tune
from steelyard.core.transfer.shares import adapt_shares
from tests.core.transfer.shifts import shifted

TUNED = [AuxKNN, AuxSVM, JiangZhai, LPSVM, MigratoryLogit, TSVM]


def zeros(rows, groups=None):
    return Sample(np.zeros((rows, 1)), np.zeros(rows), np.ones(rows), 0, groups)


def test_the_grid_starts_at_the_default_and_keeps_what_is_given():
    assert grid(a=(None, [2, 1, 2]), b=(0, [5, 6])) == [{"a": 2, "b": 0}, {"a": 1, "b": 0}]


@pytest.mark.parametrize(("rows", "chosen"), [(2, 0), (3, 0), (8, 1)])
def test_a_clear_gain_needs_a_few_rows(rows, chosen):
    assert choose(zeros(rows), [{}, {}], [np.linspace(1, 2, rows), np.zeros(rows)])[0] == chosen


def test_one_group_is_one_row():
    assert choose(zeros(8, np.zeros(8, int)), [{}, {}], [np.linspace(1, 2, 8), np.zeros(8)])[0] == 0


@pytest.mark.parametrize("rows", [5, 40])
def test_luck_seldom_displaces_the_default(rows):
    rng = np.random.default_rng(0)
    chosen = [choose(zeros(rows), [{}] * 5, rng.normal(size=(5, rows)))[0] for _ in range(200)]
    assert np.count_nonzero(chosen) < 0.3 * 200


def test_a_row_is_scored_only_while_it_has_no_weight():
    choice = tune(zeros(10), [{"off": 0.0}, {"off": 1.0}], lambda setting, weight: weight + setting["off"], 0)
    assert [trial["loss"] for trial in choice.trials] == pytest.approx([0, 1])


@pytest.mark.parametrize("trainer", TUNED)
def test_a_misleading_source_is_tuned_down(trainer):
    data = shifted(m=24, flipped=True)
    assert data.accuracy(data.fit(trainer())) > 0.9


@pytest.mark.parametrize("trainer", TUNED)
def test_a_class_without_target_labels_is_not_forgotten(trainer):
    data = shifted(3, n=240, m=45, tested=150)
    kept = data.y_target != 2
    fitted = trainer().fit(data.X_source, data.y_source, data.X_target[kept], data.y_target[kept])
    assert (fitted.predict(data.X_test[data.y_test == 2]) == 2).mean() > 0.75
    assert "class_without_target_labels" in [notice.code for notice in fitted.notices_]


def test_shares_follow_the_source_until_the_counts_contradict_it():
    even = np.array([0.5, 0.5])
    assert adapt_shares(even, np.array([23.0, 17]))[0] == pytest.approx(0.52, abs=0.02)
    assert adapt_shares(even, np.array([36.0, 4]))[0] == pytest.approx(0.86, abs=0.04)
    assert adapt_shares(even, np.array([3.0, 0]), 5) == pytest.approx([5.5 / 8, 2.5 / 8])


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 1000)), min_size=1, max_size=6))
def test_shares_lie_between_the_two_domains(pairs):
    source, counts = np.array([(1, 0), *pairs], float).T
    prior, shares = source / source.sum(), adapt_shares(source / source.sum(), counts)
    own = counts / counts.sum() if counts.any() else prior
    assert shares.sum() == pytest.approx(1)
    assert ((shares - prior) * (shares - own) <= 1e-12).all()
