import numpy as np
import pandas as pd
import pytest

import steelyard
from steelyard.core import AutoTransfer
from steelyard.core.selection.expected import expected_scores
from steelyard.core.selection.metrics import METRICS


def rows(rng, count, centre, slope=1.0):
    X = rng.normal(centre, 1, size=(count, 2))
    return X, slope * X[:, 0] + 0.7 * rng.normal(size=count)


@pytest.mark.parametrize("metric", ["accuracy", "auc", "r2", "mae"])
def test_the_estimate_is_in_the_metric_asked_for_and_allows_for_a_changed_rule(metric):
    rng, for_classes = np.random.default_rng(0), METRICS[metric].for_classes
    (X, y), (X_target, y_target) = rows(rng, 600, 0), rows(rng, 600, 0.3, slope=0.6)
    y, y_target = ((each > 0).astype(int) if for_classes else each for each in (y, y_target))
    model = AutoTransfer(metric=metric).fit(X, y, X_target)
    transfer, truth = model.details_["transfer"], model.predictor_.predict(X_target)
    estimate, truth = transfer["estimate"], METRICS[metric].score(y_target, truth, np.ones(600)).value
    (low, high), (narrow_low, narrow_high) = estimate["interval"], estimate["sampling_interval"]
    assert (estimate["metric"], estimate["confidence"]) == (metric, 0.8)
    assert low < narrow_low < estimate["value"] < narrow_high < high
    assert low < truth < high and not narrow_low < truth < narrow_high
    assert transfer["model"]["score"] == estimate["value"]
    assert all(each["score"] is None and each["source_score"] for each in transfer["candidates"])


def test_with_no_estimate_the_sources_score_is_given_only_under_its_own_name():
    transfer = AutoTransfer().fit(*rows(np.random.default_rng(1), 100, 0)).details_["transfer"]
    assert transfer["estimate"] is transfer["model"]["score"] is transfer["model"]["interval"] is None
    assert transfer["model"]["source_score"] == pytest.approx(0.49, rel=0.3)


@pytest.mark.parametrize(("factor", "is_estimated"), [(1, True), (0.2, False), (8, False)])
def test_no_estimate_where_one_column_puts_most_of_the_target_outside(factor, is_estimated):
    rng = np.random.default_rng(0)
    source, target = (
        pd.DataFrame({"mass": 0.2 + rng.gamma(2, 0.3, count), "other": rng.normal(size=count)})
        for count in (1500, 400)
    )
    source["price"], target["mass"] = 9 * source["mass"] + rng.normal(size=1500), factor * target["mass"]
    transfer = steelyard.train(source, target, label="price", mapping={}).report["transfer"]
    assert bool(transfer["estimate"]) == is_estimated == ("'mass' puts most" not in transfer["sentence"])


def test_expected_scores_are_those_of_labels_drawn_from_the_first_model():
    rng = np.random.default_rng(2)
    outputs = rng.dirichlet(np.ones(3), (2, 50))
    many = outputs.repeat(2000, axis=1)
    y = (many[0].cumsum(axis=1) < rng.random((100_000, 1))).sum(axis=1)
    for metric in "log_loss", "f1", "auc":
        drawn = [METRICS[metric].score(y, each, np.ones(len(y))).value for each in many]
        assert expected_scores(metric, outputs) == pytest.approx(drawn, abs=0.01)
    values = np.array([[0.0, 0], [1, 3]])
    assert expected_scores("mse", values, np.array([2.0])) == pytest.approx([4, 9])
