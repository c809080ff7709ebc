"""Scores for the whole target, from labels that are not a random sample of it."""

import numpy as np
import pyarrow as pa
import pytest

import steelyard
from steelyard.core import AutoTransfer


def louder_on_the_right(rng, rows):
    X = rng.normal(size=(rows, 2))
    return X, X[:, 0] + np.exp(0.45 * X[:, 0]) * rng.normal(size=rows)


def fit_leaning(lean, **more):
    rng = np.random.default_rng(0)
    source, (X, y) = louder_on_the_right(rng, 150), louder_on_the_right(rng, 3000)
    known, rest = np.split(np.argsort(lean * X[:, 0] - rng.gumbel(size=3000)), [120])
    weights = {name: weigh(X[known]) for name, weigh in more.items()}
    model = AutoTransfer().fit(*source, X[known], y[known], X_unlabelled=X[rest], **weights)
    return model, np.mean((model.predict(X[rest]) - y[rest]) ** 2)


def test_labels_that_lean_are_weighted_to_the_whole_target():
    model, truth = fit_leaning(1)
    [notice], found = model.notices_, model.held_out_
    assert (notice.code, notice.columns) == ("labels_not_random", ["column 0"])
    low, high = model.details_["transfer"]["model"]["interval"]
    squares = (found.outputs - found.labels) ** 2
    assert squares.mean() < 0.6 * truth and low < truth < high
    assert np.average(squares, weights=found.weights) > 1.3 * squares.mean()


def test_labels_whose_own_weights_undo_the_lean_are_not_corrected_twice():
    once, _ = fit_leaning(0.7, target_weight=lambda X: np.exp(0.7 * X[:, 0]))
    assert np.average(once.held_out_.outputs, weights=once.held_out_.weights) == pytest.approx(0, abs=0.25)


def test_labels_from_one_end_give_a_model_but_no_score_and_no_verdict():
    model, truth = fit_leaning(100)
    transfer = model.details_["transfer"]
    assert transfer["verdict"] == "unknown" and "unlike any labelled row" in transfer["sentence"]
    assert {
        each["score"] for each in [transfer["model"], transfer["target_only"], *transfer["candidates"]]
    } == {None}
    assert not model.held_out_.speaks_for_target and truth < 3


def train_on_days(drift, labels, **fields):
    rng = np.random.default_rng(1)
    x = rng.normal(size=400)
    y = x + drift * rng.normal(size=400).cumsum() + 0.3 * rng.normal(size=400)
    days = np.datetime64("2024-01-01") + np.arange(400)
    table = pa.table({"day": days, "x": x, "y": pa.array(y, mask=np.arange(400) >= 150 + labels)})
    model = steelyard.train(table[:150], table[150:], label="y", **fields)
    assert "labels_not_random" not in [each["code"] for each in model.report["warnings"]]
    return model.report, np.mean((model.predict(table).output - y)[150 + labels :] ** 2)


@pytest.mark.parametrize(("drift", "labels"), [(0, 60), (0.1, 210)])
def test_labels_from_the_first_days_are_validated_forward(drift, labels):
    report, truth = train_on_days(drift, labels)
    low, high = report["transfer"]["model"]["interval"]
    assert low < truth < high


def test_labels_of_one_group_do_not_score_a_target_of_many():
    X, y = louder_on_the_right(np.random.default_rng(3), 200)
    shop = np.r_[np.arange(100) % 5, 5 + np.arange(100) // 25]
    table = pa.table({"shop": shop, "x": X[:, 0], "y": pa.array(y, mask=shop > 5)})
    report = steelyard.train(table[:100], table[100:], label="y", group_column="shop").report
    assert report["transfer"]["model"]["score"] is None
    assert "one_group" in [each["code"] for each in report["warnings"]]


def test_a_source_of_the_same_units_cannot_pass_off_what_it_remembers():
    rng, units = np.random.default_rng(4), np.arange(30)
    X, y = rng.normal(size=(30, 5)), rng.normal(size=30)
    visits = units.repeat(5)
    source = X[visits] + 0.01 * rng.normal(size=(150, 5)), y[visits]
    transfer = (
        AutoTransfer().fit(*source, X, y, source_groups=visits, target_groups=units).details_["transfer"]
    )
    assert transfer["model"]["score"] > 0.7 * y.var() and transfer["verdict"] != "helps"
