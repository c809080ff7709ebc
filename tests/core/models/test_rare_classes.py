import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, precision_recall_fscore_support

import steelyard
from steelyard.core.selection.metrics import METRICS, about_class


def payments(rows, seed, level=-2.5):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    kind = np.where(1.5 * x + level + rng.logistic(size=rows) > 0, "fraud", "genuine")
    return pd.DataFrame({"x": x, "till": rng.choice([1, 2, 3], rows), "kind": kind})


@pytest.fixture(scope="module")
def model():
    # The rarer class in training is the first, and the commoner one in the target.
    return steelyard.train(payments(800, 0), payments(80, 1, 1), label="kind", metric="average_precision")


def test_average_precision_and_its_influences_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    y, chance, weight = rng.integers(2, size=40), rng.random(40).round(1), rng.random(40)
    with about_class(1):
        found = METRICS["average_precision"].score(y, np.c_[1 - chance, chance], weight)
    nudged = [
        average_precision_score(y, chance, sample_weight=weight * (1 + 1e-6 * one)) for one in np.eye(40)
    ]
    assert found.value == pytest.approx(average_precision_score(y, chance, sample_weight=weight))
    assert found.influence == pytest.approx((np.array(nudged) - found.value) * 1e6, abs=1e-5)


def test_scores_are_about_the_class_that_was_rarer_in_training(model):
    rows = payments(400, 2, 1)
    found, answer = model.evaluate(rows, by="till"), model.predict(rows)
    truth = average_precision_score(rows.kind == "fraud", answer.output[:, 0])
    assert model.describe()["rare_class"] == "fraud"
    assert found["metrics"]["average_precision"]["value"] == pytest.approx(truth)
    assert model.report["transfer"]["model"]["score"] == pytest.approx(truth, abs=0.08)
    precision, recall, *_ = precision_recall_fscore_support(rows.kind, answer.predictions)
    assert [one["precision"] for one in found["per_class"]] == pytest.approx(precision)
    assert [one["recall"] for one in found["per_class"]] == pytest.approx(recall)
    assert sum(one["rows"] for one in model.report["per_class"]) == 80
    assert sorted(one["segment"]["till"] for one in found["segments"]) == [1, 2, 3]
    for one in found["segments"]:
        alone = model.evaluate(rows[rows.till == one["segment"]["till"]])
        assert one["rows"] == alone["rows"]
        assert one["metrics"]["brier"]["value"] == pytest.approx(alone["metrics"]["brier"]["value"])
    with pytest.raises(steelyard.InputError, match="Did you mean 'till'"):
        model.evaluate(rows, by="tills")


def test_a_file_is_scored_by_a_column_that_is_no_feature(model, tmp_path):
    payments(50, 4).assign(branch=["01", "1", None, "01", "01"] * 10).to_csv(
        tmp_path / "rows.csv", index=False
    )
    found = model.evaluate(tmp_path / "rows.csv", by="branch")["segments"]
    assert [(one["segment"]["branch"], one["rows"]) for one in found] == [("01", 30), ("1", 10), (None, 10)]


@pytest.mark.parametrize("threshold", [0, 0.2, 0.9])
def test_a_threshold_decides_and_leaves_the_probabilities(model, threshold):
    rows = payments(200, 3)
    chance, answer = model.predict(rows).output, model.predict(rows, threshold=threshold)
    assert answer.predictions == np.where(chance[:, 0] >= threshold, "fraud", "genuine").tolist()
    assert np.array_equal(answer.output, chance)


def test_both_need_two_classes():
    source, target = (payments(90, seed).astype({"till": str}) for seed in (0, 1))
    job = {"label": "till", "task": "classification"}
    with pytest.raises(steelyard.InputError, match="needs two classes"):
        steelyard.train(source, target, metric="average_precision", **job)
    with pytest.raises(steelyard.InputError, match="two classes"):
        steelyard.train(source, target, method="source_only", **job).predict(target, threshold=0.1)
