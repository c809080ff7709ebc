"""The same rows give the same result, in whatever order they come."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import rankdata

import steelyard
from steelyard.core import methods  # noqa: F401
from steelyard.core.align.row_order import content_ranks
from steelyard.core.method import METHODS
from tests.tables import customers

SHAPES = ["plain", "coarse", "copies", "units", "spellings", "vectors"]


def tables(shape, seed=0):
    source, target = pd.DataFrame(customers(90, seed=seed)), pd.DataFrame(customers(70, 0.4, seed + 1))
    fields, rng = {}, np.random.default_rng(seed)
    for side, frame in enumerate((source, target)):
        if shape == "coarse":
            frame[["age", "spend"]] = frame[["age", "spend"]] // 15
        if shape == "units":
            frame["home"], frame["w"] = (
                [f"h{side}-{k}" for k in rng.integers(25, size=len(frame))],
                frame.spend,
            )
            fields = {"group_column": "home", "weight_column": "w"}
        if shape == "spellings":
            frame["plan"] = rng.choice(["Basic", "basic", "PLUS", "plus", None], len(frame))
            frame[["age", "spend"]] = frame[["age", "spend"]].where(rng.random((len(frame), 2)) < 0.6)
        if shape == "vectors":
            frame["both"] = np.column_stack([frame.pop("age") // 5, frame.pop("spend") // 5]).tolist()
    if shape == "copies":
        source = pd.concat([source, source[:50], target[:10]], ignore_index=True)
    return source, target.assign(churn=target.churn.where(target.index < 30)), fields


def shuffled(source, target, seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(source))
    return order, *(
        frame.reset_index(drop=True)
        for frame in (source.iloc[order], target.sample(frac=1, random_state=rng))
    )


def figures(report):
    """Without what names rows by their places, and without times."""
    if isinstance(report, dict):
        return {
            key: figures(part) for key, part in report.items() if key != "row_id" and "seconds" not in key
        }
    return [figures(part) for part in report] if isinstance(report, list) else report


def same_weights(found, expected, order):
    assert found.row_ids == list(range(len(order)))
    assert found.values.drop_columns("row_id").equals(expected.values.drop_columns("row_id").take(order))


def trains_alike(source, target, seed, **fields):
    order, *others = shuffled(source, target, seed)
    expected, found = (
        steelyard.train(*sides, label="churn", **fields) for sides in ((source, target), others)
    )
    assert found.predict(target).output.tolist() == expected.predict(target).output.tolist()
    assert figures(found.report) == figures(expected.report)
    if expected.weights:
        same_weights(found.weights, expected.weights, order)


def weighs_alike(source, target, seed, **fields):
    order, *others = shuffled(source, target, seed)
    expected, found = (
        steelyard.weigh(one, None if "margins" in fields else other, label="churn", **fields)
        for one, other in ((source, target), others)
    )
    same_weights(found, expected, order)
    assert figures(found.report) == figures(expected.report)


@pytest.mark.parametrize("method", sorted(METHODS["train"]))
def test_every_trainer_ignores_the_order_of_rows(method):
    source, target, _ = tables("plain" if method == "auto" else "coarse")
    if METHODS["train"][method].__name__.endswith("R2"):
        source, target = (
            frame.assign(churn=(frame.churn == "left") + frame.age / 3) for frame in (source, target)
        )
    trains_alike(source, target, 0, method=method)


@pytest.mark.parametrize("method", sorted(METHODS["weights"]))
def test_every_weights_method_ignores_the_order_of_rows(method):
    weighs_alike(*tables("coarse")[:2], 0, method=method)


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=1, deadline=None)
@given(seed=st.integers(0, 1000))
def test_any_shuffle_of_any_table_gives_the_same(shape, seed):
    source, target, fields = tables(shape, seed)
    trains_alike(source, target, seed, method="weighted", **fields)
    noisy = source.assign(score=np.random.default_rng(seed).normal(size=len(source)))
    weighs_alike(noisy, target, seed, outcomes=["score"], **fields)
    named = target.assign(note=[f"row {at}" for at in range(len(target))])
    options = {"label": "churn", "method": "pooled", "rows": 8, "ignore": ["note"], **fields}
    assert steelyard.suggest(*shuffled(source, named, seed)[1:], **options) == steelyard.suggest(
        source, named, **options
    )


def test_weights_go_to_their_own_rows_and_back_though_copies_are_left_out():
    source, target, _ = tables("copies")
    sources = [{"dataset": source, "where": {"plan": [plan]}} for plan in ("plus", "basic")]
    weights = steelyard.weigh(sources, target, label="churn", method="rake", features=["age"])
    assert weights.row_ids == [*source.index[source.plan == "plus"], *source.index[source.plan == "basic"]]
    assert weights.weights == pytest.approx(weights.score(source.iloc[weights.row_ids]), rel=1e-4)
    model = steelyard.train(sources, target, label="churn", method="weighted", params={"weights": weights})
    assert "repeated_rows" in [warning["code"] for warning in model.report["warnings"]]
    ratio = (model.weights.weights / weights.weights)[np.array(weights.row_ids) < 140]
    assert model.weights.row_ids == weights.row_ids and ratio == pytest.approx(ratio[0])


def test_raking_to_margins_ignores_the_order_of_rows():
    weighs_alike(*tables("plain")[:2], 0, margins={"plan": {"basic": 0.3, "plus": 0.7}}, outcomes=["spend"])


def test_rows_that_are_numbered_afresh_give_the_same_model():
    source, target, _ = tables("coarse")
    found, expected = (
        steelyard.train(*(one.reset_index(names="n") for one in sides), label="churn", method="weighted")
        for sides in (shuffled(source, target, 0)[1:], (source, target))
    )
    assert found.predict(target).output.tolist() == expected.predict(target).output.tolist()


@given(st.integers(1, 200), st.integers(1, 40), st.integers(1, 6), st.integers(0, 1000))
def test_ranks_are_those_of_sorting_whole_rows(rows, width, values, seed):
    rng = np.random.default_rng(seed)
    cells = rng.integers(values, size=(rows // 2 + 1, width))[rng.integers(rows // 2 + 1, size=rows)]
    ranks = content_ranks(rows, [pa.chunked_array([column]) for column in cells.T])
    assert (ranks + 1 == rankdata(np.unique(cells, axis=0, return_inverse=True)[1].ravel(), "min")).all()
