"""The weight and group columns of training hold in `evaluate` and in the report's scores."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import steelyard


def rows(count, seed):
    """A fifth of the rows are heavy, and far harder to predict."""
    rng = np.random.default_rng(seed)
    x, big = rng.normal(size=count), rng.random(count) < 0.2
    y = x + rng.normal(size=count) * np.where(big, 3, 0.3)
    return pd.DataFrame({"x": x, "big": big, "w": np.where(big, 9, 1), "y": y})


def as_classes(table):
    return table.assign(y=table.y > 0)


def trained(change=lambda table: table, method="pooled", **fields):
    return steelyard.train(change(rows(300, 0)), change(rows(200, 1)), label="y", method=method, **fields)


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


TEST = rows(800, 2)


def test_metrics_and_differences_are_weighted():
    model, other = trained(weight_column="w"), trained(method="source_only", ignore=["w"])
    own, rival = (
        np.average((each.predict(TEST).output - TEST.y) ** 2, weights=TEST.w) for each in (model, other)
    )
    found = model.evaluate(TEST, against=other)
    assert found["metrics"]["mse"]["value"] == pytest.approx(own)
    assert found["difference"]["mse"]["value"] == pytest.approx(own - rival)
    assert other.evaluate(TEST, against=model)["difference"]["mse"]["value"] == pytest.approx(rival - own)
    assert codes(model.evaluate(TEST.drop(columns="w"))) == ["unweighted_rows"]
    assert model.evaluate(TEST.assign(w=TEST.w * TEST.big))["rows"] == TEST.big.sum()


def test_tables_of_decisions_are_those_of_the_rows_repeated():
    model, test = trained(as_classes, weight_column="w"), as_classes(TEST)
    found, repeated = model.evaluate(test), model.evaluate(test.loc[test.index.repeat(test.w)].assign(w=1))

    def figures(answer):
        shares = [cell["share"] for cell in answer["confusion"]]
        tops = [top["precision"] for top in answer["lift"][0]["top"]]
        return [*shares, *tops, *(metric["value"] for metric in answer["metrics"].values())]

    assert figures(found) == pytest.approx(figures(repeated))
    wide, plain = (
        np.ptp(each["metrics"]["accuracy"]["interval"]) for each in (found, model.evaluate(test.assign(w=1)))
    )
    assert wide > 1.5 * plain


def test_a_few_groups_give_the_interval_of_their_means():
    model = trained(lambda table: table.assign(shop=table.index % 20), group_column="shop", ignore=["w"])
    test = TEST.assign(shop=TEST.index % 5, y=TEST.y + TEST.index % 5 + 5)
    means = pd.Series(np.abs(model.predict(test).output - test.y)).groupby(test.shop).mean()
    width = np.ptp(model.evaluate(test)["metrics"]["mae"]["interval"])
    assert width == pytest.approx(2 * stats.t.ppf(0.975, 4) * stats.sem(means), rel=0.1)
    assert "ungrouped_rows" in codes(model.evaluate(test.drop(columns="shop")))


def test_a_few_groups_cover_the_squared_error():
    model = trained(lambda table: table.assign(shop=table.index % 20), group_column="shop", ignore=["w"])
    rng, test, held = np.random.default_rng(0), TEST[:160].assign(shop=np.arange(160) % 8), []
    predicted = model.predict(test).output
    for _ in range(200):
        y = predicted + rng.normal(size=8)[test.shop] + rng.normal(size=160)
        low, high = model.evaluate(test.assign(y=y))["metrics"]["mse"]["interval"]
        held.append(low < 2 < high)
    assert np.mean(held) >= 0.92


def test_regression_models_that_predict_alike_do_not_differ():
    model = trained()
    assert model.evaluate(TEST, against=model)["difference"]["rmse"] == {"value": 0, "interval": [0, 0]}


def test_the_reports_score_is_weighted():
    model = trained(method="auto", weight_column="w", metric="rmse")
    low, high = model.report["transfer"]["model"]["interval"]
    weighted, plain = (model.evaluate(t)["metrics"]["rmse"]["value"] for t in (TEST, TEST.assign(w=1)))
    assert plain < low < weighted < high
