"""A key that a job recognises goes back with its results, as it was written."""

import pandas as pd
import pytest

import steelyard
from tests.tables import customers

SOURCE, TARGET = pd.DataFrame(customers(120)), pd.DataFrame(customers(80, 0.5, seed=1)).drop(columns="churn")
FIELDS = {"label": "churn", "method": "weighted"}
FORMS = {
    "numbers": lambda at: at + 1,
    "padded": lambda at: f"{at:05}",
    "gap words": lambda at: {3: "N/A", 4: "null", 123: "N/A", 124: "null"}.get(at, f"c{at}"),
    "gap words among numbers": lambda at: {3: "N/A", 124: "null"}.get(at, str(at)),
}


@pytest.mark.parametrize("form", FORMS)
def test_predictions_weights_and_suggested_rows_have_it(form, tmp_path):
    keys, old, new = list(map(FORMS[form], range(200))), tmp_path / "old.csv", tmp_path / "new.csv"
    SOURCE.assign(wer=keys[:120]).to_csv(old, index=False)
    TARGET.assign(wer=keys[120:]).to_csv(new, index=False)
    model = steelyard.train(old, new, **FIELDS)
    assert model.predict(new).ids == keys[120:] and model.predict(TARGET).ids is None
    assert model.predict(new).as_table().data.column_names[:2] == ["wer", "prediction"]
    assert model.weights.values.column_names[:4] == ["dataset", "row_id", "wer", "weight"]
    assert (model.weights.row_ids, model.weights.ids) == (list(range(120)), keys[:120])
    assert {row["wer"] for row in steelyard.suggest(old, new, rows=80, **FIELDS)} == set(keys[120:])


@pytest.mark.parametrize("population", [{"target": TARGET}, {"margins": {"plan": {"basic": 1, "plus": 1}}}])
@pytest.mark.parametrize(
    ("name", "given_as"), [("nr", "nr"), ("weight", "id_weight"), ("row_id", "id_row_id")]
)
def test_weights_have_a_key_that_the_population_lacks(population, name, given_as):
    source, fields = (
        SOURCE.assign(**{name: range(1, 121)}),
        {"label": "churn", "method": "rake", **population},
    )
    weights = steelyard.weigh(source, **fields)
    assert (weights.id_column, weights.ids) == (given_as, list(range(1, 121)))
    assert steelyard.weigh(source, ignore=[name], **fields).ids is None


def test_a_key_that_only_the_target_has_names_its_predictions():
    target = TARGET.assign(wer=[f"c{at}" for at in range(80)])
    model = steelyard.train(SOURCE, target, **FIELDS)
    assert model.predict(target).ids == target.wer.tolist() and model.weights.ids is None


def test_predictions_name_it_as_the_target_does(tmp_path):
    keys, new = list(map(FORMS["gap words among numbers"], range(200))), tmp_path / "new.csv"
    (target := TARGET.assign(cust_id=keys[120:])).to_csv(new, index=False)
    model = steelyard.train(source := SOURCE.assign(**{"Cust ID": keys[:120]}), new, **FIELDS)
    for rows in (new, target, target.to_dict("records")):
        assert model.predict(rows).as_table().data["cust_id"].to_pylist() == keys[120:]
    assert model.predict(source).ids == keys[:120]
    assert {row["cust_id"] for row in steelyard.suggest(source, new, rows=80, **FIELDS)} == set(keys[120:])
