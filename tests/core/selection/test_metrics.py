import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics as sk

from steelyard.core import InputError
from steelyard.core.selection.metrics import choose_metric, evaluate


def classified(rng, rows, classes):
    p = softmax(1.5 * rng.normal(size=(rows, classes)), axis=1)
    return (rng.random((rows, 1)) > p.cumsum(axis=1)[:, :-1]).sum(axis=1), p


def regressed(rng, rows):
    output = rng.normal(size=rows)
    return output + rng.normal(size=rows), output


@pytest.mark.parametrize("classes", [2, 4])
def test_class_metrics_equal_scikit_learns(classes):
    rng = np.random.default_rng(0)
    y, p = classified(rng, 300, classes)
    p[100:200] = p[:100]  # ties
    w = rng.random(300)
    said, scores = p.argmax(axis=1), p[:, 1] if classes == 2 else p
    expected = {
        "log_loss": sk.log_loss(y, p, sample_weight=w),
        "brier": sk.brier_score_loss(y, scores, sample_weight=w),
        "accuracy": sk.accuracy_score(y, said, sample_weight=w),
        "balanced_accuracy": sk.balanced_accuracy_score(y, said, sample_weight=w),
        "f1": sk.f1_score(y, said, average="macro", sample_weight=w),
        "auc": sk.roc_auc_score(y, scores, multi_class="ovr", sample_weight=w),
    }
    if classes == 2:
        rare = np.bincount(y).argmin()
        expected["average_precision"] = sk.average_precision_score(y == rare, p[:, rare], sample_weight=w)
    assert {k: v["value"] for k, v in evaluate(y, p, classes, w).items()} == pytest.approx(expected)


def test_regression_metrics_equal_scikit_learns():
    rng = np.random.default_rng(0)
    (y, output), w = regressed(rng, 100), rng.random(100)
    expected = {
        "mse": sk.mean_squared_error(y, output, sample_weight=w),
        "rmse": sk.root_mean_squared_error(y, output, sample_weight=w),
        "mae": sk.mean_absolute_error(y, output, sample_weight=w),
        "r2": sk.r2_score(y, output, sample_weight=w),
    }
    assert {k: v["value"] for k, v in evaluate(y, output, 0, w).items()} == pytest.approx(expected)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_intervals_cover_the_truth_about_95_times_in_100(classes):
    rng = np.random.default_rng(1)

    def draw(rows):
        return evaluate(*(classified(rng, rows, classes) if classes else regressed(rng, rows)), classes)

    truth, draws = draw(50_000), [draw(80) for _ in range(250)]
    for name, true in truth.items():
        covered = np.mean([d[name]["interval"][0] <= true["value"] <= d[name]["interval"][1] for d in draws])
        assert 0.9 <= covered <= 0.99, name


def test_copies_within_a_group_do_not_narrow_an_interval():
    y, p = classified(np.random.default_rng(2), 40, 2)
    copies = np.repeat(np.arange(40), 10)
    once, grouped = evaluate(y, p, 2), evaluate(y[copies], p[copies], 2, groups=copies)
    for name in once:
        assert grouped[name]["interval"] == pytest.approx(once[name]["interval"])


def test_ten_right_answers_do_not_prove_perfection():
    y = np.arange(10) % 2
    low, high = evaluate(y, np.eye(2)[y], 2)["accuracy"]["interval"]
    assert 0.6 < low < 0.75 and high == pytest.approx(1)


@given(st.integers(1, 6), st.sampled_from([0, 2, 5]), st.integers(0, 99))
def test_tiny_inputs_give_json_whose_intervals_hold_the_value(rows, classes, seed):
    rng = np.random.default_rng(seed)
    scores = evaluate(*(classified(rng, rows, classes) if classes else regressed(rng, rows)), classes)
    json.dumps(scores, allow_nan=False)
    for score in scores.values():
        assert (score["interval"] is None) == (rows == 1)
        assert rows == 1 or score["interval"][0] - 1e-9 <= score["value"] <= score["interval"][1] + 1e-9


def test_a_metric_must_suit_the_task():
    assert (choose_metric(None, True), choose_metric(None, False)) == ("log_loss", "mse")
    with pytest.raises(InputError, match="'auc' does not suit regression"):
        choose_metric("auc", False)


def test_rows_that_lack_a_rare_class_do_not_prove_a_tiny_loss():
    scores = evaluate(np.zeros(50, int), np.tile([0.98, 0.02], (50, 1)), 2)
    assert scores["brier"]["interval"][1] > 0.02 * 0.98
    assert scores["log_loss"]["interval"][1] > -0.02 * np.log(0.02) - 0.98 * np.log(0.98)


def test_two_rows_of_a_class_do_not_prove_that_it_is_always_found():
    y = (np.arange(200) < 2).astype(int)
    scores = evaluate(y, np.eye(2)[y], 2)
    assert all(scores[name]["interval"][0] < 0.85 for name in ("auc", "balanced_accuracy", "f1"))
