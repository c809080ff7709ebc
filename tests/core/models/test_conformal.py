"""Intervals and sets, against rows that were held back."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import steelyard
from steelyard.core import InputError
from steelyard.core.models.intervals.conformal import Coverage, Judged
from steelyard.core.sample import Sample


def judged(errors, weight=None, units=None):
    """Rows that were all predicted to be 0."""
    weight = np.ones(len(errors)) if weight is None else weight
    return Judged(Sample(np.zeros((len(errors), 0)), errors, weight, 0, units), np.zeros(len(errors)))


def half_width(target, level=0.9, source=judged(np.zeros(1))):  # noqa: B008
    return Coverage.fit(source, target, 0, 0).bounds(None, np.zeros(1), level)[0, 1]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(19, 200), st.integers(1, 99))
def test_equal_rows_give_the_conformal_order_statistic(count, percent):
    target, rank = judged(np.arange(1.0, count + 1)), -(-(count + 1) * percent // 100)
    if rank <= count:
        assert half_width(target, percent / 100) == rank
    else:
        with pytest.raises(InputError, match=f"worth {count}"):
            half_width(target, percent / 100)


def test_weights_make_the_rows_stand_for_the_target():
    sizes = np.linspace(0, 1, 5000)
    assert half_width(judged(sizes, weight=2 * sizes)) == pytest.approx(0.9**0.5, abs=0.002)


def test_a_units_rows_count_as_one_only_if_they_miss_alike():
    rng, units = np.random.default_rng(0), np.repeat(np.arange(25), 20)
    alike, apart = (
        Coverage.fit(judged(np.zeros(1)), judged(errors, units=units), 0, 0).worth
        for errors in (rng.normal(size=25)[units], rng.normal(size=500))
    )
    assert alike == pytest.approx(25, abs=1) and apart > 250


@pytest.mark.parametrize("scale", [0.01, 1, 100])
def test_a_handful_of_labels_sets_the_scale_of_the_sources_misses(scale):
    rng = np.random.default_rng(0)
    source, fresh = judged(rng.normal(size=1000)), np.abs(rng.normal(size=2000))
    widths = (
        np.array([half_width(judged(scale * rng.normal(size=5)), source=source) for _ in range(100)]) / scale
    )
    assert 0.87 < np.mean(fresh <= widths[:, None]) < 0.98 and np.median(widths) < 4


def costs(rows, seed, lowest=0.0, noise=1.0):
    """Never negative, with errors that skew upward and grow with `size`."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"size": rng.uniform(lowest, 1, rows), "other": rng.normal(size=rows)})
    return table.assign(cost=table["size"] * (1 + 3 * noise * rng.exponential(size=rows)))


def test_intervals_hold_in_a_noisier_target_and_follow_each_rows_difficulty():
    model, fresh = (
        steelyard.train(costs(800, 0), costs(200, 1, noise=2), label="cost"),
        costs(3000, 2, noise=2),
    )
    answer, easy = model.predict(fresh, interval=0.9), fresh["size"] < 0.4
    covered, widths = fresh["cost"].between(answer.lower, answer.upper), answer.upper - answer.lower
    assert 0.86 < covered.mean() < 0.94 and min(covered[easy].mean(), covered[~easy].mean()) > 0.8
    assert widths[~easy].mean() > 2 * widths[easy].mean() and not answer.notes
    assert (answer.upper - answer.output).mean() > 1.5 * (answer.output - answer.lower).mean()
    assert model.predict(fresh, interval=0.99).lower.min() == 0
    alone = model.predict(fresh[7:8].to_dict("records"), interval=0.9)
    assert (alone.lower[0], alone.upper[0]) == pytest.approx((answer.lower[7], answer.upper[7]), rel=1e-5)


def graded(rows, seed, centre):
    """Three grades, which are clear far from 0 and muddled near it."""
    rng = np.random.default_rng(seed)
    x = rng.normal(centre, 1 + abs(centre) / 2, rows)
    return pd.DataFrame(
        {"x": x, "grade": np.array(list("abc"))[np.digitize(x + rng.normal(size=rows), [-1, 1])]}
    )


def test_without_labels_sets_come_from_the_weighted_source_and_say_so():
    model = steelyard.train(graded(1100, 0, 3), graded(400, 1, 0)[["x"]], label="grade")
    answer = model.predict(fresh := graded(2000, 2, 0), interval=0.9)
    assert (
        0.86 < np.mean([grade in own for grade, own in zip(fresh["grade"], answer.sets, strict=True)]) < 0.96
    )
    assert [own[0] for own in answer.sets] == answer.predictions
    assert "same columns imply" in next(n.message for n in answer.notes if n.code == "interval_from_source")


def faults(rows, seed, rate=-4.6):
    """A rare class and a less rare one, each shown by a column of its own."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    scores = np.column_stack([np.zeros(rows), X[:, 0] - 2, rate + 1.3 * X[:, 1]])
    kind = np.array(["none", "minor", "grave"])[(scores + rng.gumbel(size=(rows, 3))).argmax(axis=1)]
    return pd.DataFrame(X, columns=["a", "b"]).assign(kind=kind)


@pytest.mark.parametrize(("labels", "rate"), [(0, -4.6), (150, -4.6), (400, -7)])
def test_sets_cover_a_rare_class_too(labels, rate):
    target, fresh = faults(500, 1, rate), faults(40_000, 2, rate)
    target["kind"] = target["kind"].where(target.index < labels)
    answer = steelyard.train(faults(2000, 0), target, label="kind").predict(fresh, interval=0.9)
    covered = pd.Series([kind in own for kind, own in zip(fresh["kind"], answer.sets, strict=True)])
    by_class = covered.groupby(fresh["kind"]).mean()
    assert by_class.min() > 0.82 and by_class["grave"] < 0.995
    assert [own[0] for own in answer.sets] == answer.predictions


@pytest.mark.parametrize("labels", [0, 5, 14, 19, 40])
def test_labels_and_uneven_weights_take_no_level_away(labels):
    rng = np.random.default_rng(labels)
    source = judged(rng.normal(size=1000), weight=np.r_[np.full(4, 1000.0), np.ones(996)])
    coverage = Coverage.fit(source, judged(rng.normal(size=labels)) if labels else None, 0, 0)
    assert coverage.highest_level == pytest.approx(1000 / 1001)
    reaches = [coverage.bounds(None, np.zeros(1), level)[0, 1] for level in (0.5, 0.9, 0.95, 0.99)]
    assert reaches == sorted(reaches) and 1.8 < reaches[-1] < 6
    assert [note.code for note in coverage.notes(0.99)] == ["interval_from_source"]
    assert bool(coverage.notes(0.9)) == (labels < 19)


def test_a_target_outside_the_source_gets_wider_intervals_until_labels_show_better():
    rng = np.random.default_rng(0)
    inside, labels = judged(rng.normal(size=1000)), judged(rng.normal(size=15))
    outside = replace(inside, uncovered=1.0)
    assert half_width(None, source=outside) == pytest.approx(2 * half_width(None, source=inside))
    assert half_width(labels, source=outside) < 1.4 * half_width(labels, source=inside)
