"""Suggesting rows to label, and taking their labels back as further targets."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import steelyard
from steelyard.core import InputError
from steelyard.core.tasks.suggest import spread_draw
from tests.tables import customers

SOURCE = pd.DataFrame(customers(200))
TRUTH = pd.DataFrame(customers(120, 0.5, seed=1)).assign(key=[f"{i}.{i % 10}0" for i in range(120)])
NEW = TRUTH.drop(columns="churn")
FIELDS = {"label": "churn", "method": "pooled"}


def labelled(rows):
    return TRUTH.assign(churn=TRUTH.churn.where(TRUTH.index.isin(rows)))


def same_model(found, expected):
    assert found.report["warnings"] == expected.report["warnings"]
    assert found.report["target"]["rows"] == expected.report["target"]["rows"]
    assert np.allclose(found.predict(NEW).probabilities, expected.predict(NEW).probabilities, atol=1e-6)


@pytest.mark.parametrize("columns", [["churn", "key"], list(TRUTH), ["key", "churn", "note"]])
def test_labels_arrive_by_id_alone_or_in_whole_rows(columns, tmp_path):
    NEW.to_csv(tmp_path / "new.csv", index=False)
    TRUTH.assign(note="asked")[columns][50:20:-1].to_csv(tmp_path / "labels.csv", index=False)
    labelled(range(21, 51)).to_csv(tmp_path / "whole.csv", index=False)
    found = steelyard.train(
        SOURCE, [tmp_path / "new.csv", tmp_path / "labels.csv"], id_column="key", **FIELDS
    )
    assert found.report["target_labels"] == 30
    same_model(found, steelyard.train(SOURCE, tmp_path / "whole.csv", id_column="key", **FIELDS))


def test_a_later_label_replaces_an_earlier_one_and_a_gap_does_not():
    wrong = labelled(range(30)).assign(churn=lambda frame: frame.churn.where(frame.index >= 10, "left"))
    mended = TRUTH[["key", "churn"]][:20].assign(churn=lambda frame: frame.churn.where(frame.index < 10))
    found = steelyard.train(SOURCE, [wrong, mended], id_column="key", **FIELDS)
    same_model(found, steelyard.train(SOURCE, labelled(range(30)), id_column="key", **FIELDS))


def test_without_ids_whole_rows_take_the_place_of_their_unlabelled_selves():
    rows = TRUTH.drop(columns="key")
    found = steelyard.train(SOURCE, [rows[:100].drop(columns="churn"), rows[90:]], **FIELDS)
    same_model(found, steelyard.train(SOURCE, labelled(range(90, 120)).drop(columns="key"), **FIELDS))


@pytest.mark.parametrize("columns", [["key", "churn"], list(TRUTH)])
def test_labels_find_their_rows_though_a_spreadsheet_dropped_the_ids_zeros(columns):
    padded = NEW.assign(key=[f"{i:04}" for i in range(120)])
    found = steelyard.train(
        SOURCE, [padded, TRUTH.assign(key=range(120))[columns][:30]], id_column="key", **FIELDS
    )
    assert found.report["target_labels"] == 30 and found.report["target"]["rows"] == 120


def test_another_months_rows_of_the_same_customers_are_stacked():
    weights = steelyard.weigh(
        SOURCE, [NEW, NEW.assign(age=NEW.age + 1)], label="churn", id_column="key", method="kmm"
    )
    assert weights.report["target"]["rows"] == 240


@pytest.mark.parametrize(
    ("targets", "key", "code", "named"),
    [
        (
            [pd.concat([NEW, NEW[3:4].assign(age=1)]), TRUTH[:5][["key", "churn"]]],
            "key",
            "ambiguous_label",
            "3.30",
        ),
        ([NEW[1:], TRUTH[["key", "churn"]]], "key", "unmatched_label", "0.00"),
        ([NEW, [{"key": "1.10", "churn": y} for y in ("left", "stayed")]], "key", "ambiguous_label", "1.10"),
        ([NEW.drop(columns="key"), TRUTH[["key", "churn"]]], None, "unmatched_label", "id_column"),
        ([NEW, TRUTH[["plan", "churn"]]], None, "unmatched_label", "id_column"),
        ([NEW, TRUTH[["key"]].assign(churned="left")], "key", "missing_column", "no column 'churn'"),
        ([TRUTH[["key", "churn"]], NEW], "key", "unmatched_label", "labels go after"),
    ],
)
def test_a_label_that_has_no_one_row_is_refused(targets, key, code, named):
    with pytest.raises(InputError, match=named) as raised:
        steelyard.train(SOURCE, targets, id_column=key, **FIELDS)
    assert raised.value.code == code


def test_suggested_rows_are_unlabelled_whole_and_keep_their_ids(tmp_path):
    labelled(range(60)).to_csv(tmp_path / "new.csv", index=False)
    rows = steelyard.suggest(SOURCE, tmp_path / "new.csv", rows=25, id_column="key", **FIELDS)
    expected = {row["key"]: row | {"churn": None} for row in NEW[60:].to_dict("records")}
    assert len({row["key"] for row in rows}) == 25 and all(row == expected[row["key"]] for row in rows)
    assert len(steelyard.suggest(SOURCE, NEW, rows=500, **FIELDS)) == 120


@given(st.integers(1, 60), st.integers(0, 60), st.integers(0, 1000))
def test_a_draw_has_no_row_twice(count, more, seed):
    rng = np.random.default_rng(seed)
    assert len(set(spread_draw(rng.integers(3, size=(count + more, 2)), count, rng))) == count


def test_every_row_has_the_same_chance_and_a_mean_varies_less_than_at_random():
    rng = np.random.default_rng(0)
    points = rng.lognormal(size=(47, 2))
    draws = np.array([spread_draw(points, 10, rng) for _ in range(1500)])
    assert np.allclose(np.bincount(draws.ravel()) / 1500, 10 / 47, atol=0.04)
    scores = np.log(points[:, 0])
    assert scores[draws].mean(axis=1).var() < 0.3 * scores.var() / 10
