"""Ids, costs, the tables of decisions, and comparing two models."""

from dataclasses import replace

import numpy as np
import orjson
import pandas as pd
import pytest
from pydantic import TypeAdapter

import steelyard
from steelyard.core import InputError
from steelyard.core.features.encoder import Encoder
from steelyard.core.models.reports import TrainReport
from steelyard.core.models.reports.decisions import decision_tables
from steelyard.core.tables.frames import as_table
from tests.tables import customers

SOURCE = [row | {"key": f"c{i}"} for i, row in enumerate(customers(200))]
TARGET, FRESH = customers(60, 0.5, seed=1), customers(300, 0.5, seed=2)
COSTS = {"left": {"stayed": 9}}


def quick(**fields):
    return steelyard.train(SOURCE, TARGET, **{"label": "churn", "method": "source_only"} | fields)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.steelyard"
    steelyard.train(SOURCE, TARGET, label="churn", id_column="key", costs=COSTS).save(path)
    return steelyard.load_model(path)


def refusal(call, *arguments, **keywords):
    with pytest.raises(InputError) as caught:
        call(*arguments, **keywords)
    return caught.value


@pytest.mark.parametrize(
    "ids",
    [["1.10", "1.1"], ["+4420", "007"], ["01/02/2024", "03/04/2024"], [12, 7], ["a", None], ["9" * 25, "x"]],
)
def test_ids_come_back_as_typed_from_every_form_of_rows(model, ids, tmp_path):
    rows = [row | {"Key": key} for row, key in zip(FRESH, ids, strict=False)]
    pd.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
    for given in (rows, pd.DataFrame(rows), tmp_path / "rows.csv"):
        answer = model.predict(given)
        assert answer.ids == answer.as_json()["ids"] == answer.as_table().data["key"].to_pylist() == ids


def test_only_an_id_column_that_was_asked_for_must_be_there(model):
    assert model.predict(FRESH[:2]).ids is None
    assert refusal(model.predict, FRESH[:2], id_column="key").code == "missing_column"
    assert model.predict(pd.DataFrame(FRESH[:2]), id_column="plan").ids == [row["plan"] for row in FRESH[:2]]
    clashing = model.predict([FRESH[0] | {"prediction": 2**70}], id_column="prediction").as_table()
    assert clashing.data["id_prediction"].to_pylist() == [str(2**70)]
    assert refusal(model.predict, [FRESH[0] | {"key": [1]}]).code == "nested_value"
    assert refusal(model.predict, [FRESH[0] | {"key": "\ud800"}]).code == "invalid_json"


def test_the_table_says_what_the_json_says(model):
    answer = model.predict(SOURCE[:20], interval=0.9, explain=2)
    whole = orjson.loads(orjson.dumps(answer.as_json(), option=orjson.OPT_SERIALIZE_NUMPY))
    for at, row in enumerate(answer.as_table().data.to_pylist()):
        first, second = whole["reasons"][at]
        assert row | {"set": orjson.loads(row["set"])} == {
            "key": f"c{at}",
            "prediction": whole["predictions"][at],
            "probability_left": whole["probabilities"][at][0],
            "probability_stayed": whole["probabilities"][at][1],
            "set": whole["sets"][at],
            "base": whole["base"][at],
            **{"reason_1": first["column"], "effect_1": first["effect"]},
            **{"reason_2": second["column"], "effect_2": second["effect"]},
        }


def test_rows_encoded_in_blocks_get_the_answers_of_one_block(model, monkeypatch):
    table, options = as_table(SOURCE[:7]), {"interval": 0.9, "explain": 2}
    whole = model.predict(table, **options).as_table().data.to_pandas()
    X = model.encoder.transform(table)
    monkeypatch.setattr(Encoder, "transform_in_blocks", lambda self, rows, found: np.array_split(X, 3))
    pd.testing.assert_frame_equal(
        model.predict(table, **options).as_table().data.to_pandas(), whole, atol=1e-5
    )


@pytest.mark.parametrize("options", [{"interval": 90}, {"interval": 0}, {"explain": 0}, {"id_column": ""}])
def test_a_senseless_option_is_named(model, options):
    assert str(refusal(model.predict, FRESH[:1], **options)).startswith(next(iter(options)))


def test_a_model_refuses_what_it_says_it_cannot_give(model):
    assert model.describe()["max_interval"] == pytest.approx(200 / 201) and model.describe()["explains"]
    assert "needs 999" in str(refusal(model.predict, FRESH[:1], interval=0.999))
    bare = replace(quick(), background=None)
    assert bare.describe()["max_interval"] is None and not bare.describe()["explains"]
    assert refusal(bare.predict, FRESH[:1], interval=0.9).code == "no_intervals"
    assert refusal(bare.predict, FRESH[:1], explain=1).code == "no_reasons"


def test_costs_move_the_decision_and_all_that_follows_from_it(model):
    answer, truth = model.predict(FRESH, explain=3), np.array([row["churn"] for row in FRESH])
    said = np.array(answer.predictions)
    assert ((said == "left") == (answer.probabilities[:, 0] > 0.1)).all()
    explained = answer.base + [sum(each["effect"] for each in row) for row in answer.reasons]
    assert np.allclose(explained, np.where(said == "left", *answer.probabilities.T))

    scores = model.evaluate(FRESH, against=replace(model, costs=None))
    assert scores["metrics"]["accuracy"]["value"] == pytest.approx(np.mean(said == truth))
    paid = np.where(said == truth, 0, np.where(truth == "left", 9, 1))
    assert scores["metrics"]["cost"]["value"] == pytest.approx(paid.mean())
    assert scores["difference"]["cost"]["interval"][1] < 0
    counted = pd.Series(zip(truth, said, strict=True)).value_counts().to_dict()
    assert {(cell["actual"], cell["predicted"]): cell["rows"] for cell in scores["confusion"]} == counted
    assert sum(cell["rows"] for cell in model.report["confusion"]) == len(TARGET)
    assert TypeAdapter(TrainReport).validate_python(model.report) == model.report


@pytest.mark.parametrize(("no", "yes", "written"), [(0, 1, "1"), (False, True, "true"), ("no", "yes", "Yes")])
def test_costs_name_a_class_as_json_or_python_would(no, yes, written):
    source = [row | {"churn": yes if row["churn"] == "left" else no} for row in SOURCE]
    for key in (yes, written):
        fitted = steelyard.train(
            source, source[:9], label="churn", method="source_only", costs={key: {no: 4}}
        )
        assert fitted.describe()["costs"] == [[0, 1], [4, 0]]


def test_costs_that_do_not_fit_the_label_are_refused_at_submission(service):
    job = {
        "kind": "train",
        "source": service.upload(SOURCE),
        "target": service.upload(TARGET),
        "label": "churn",
    }
    for fields, cause in (
        ({"costs": {"left": {"styed": 2}}}, "'styed'"),
        ({"costs": {"left": {}, "LEFT": {}}}, "twice"),
        ({"costs": COSTS, "label": "spend"}, "quantity"),
        ({"costs": COSTS, "metric": "balanced_accuracy"}, "true probabilities"),
    ):
        answer = service.http.post("/v1/jobs", json=job | fields)
        assert answer.status_code == 422 and "invalid_costs" in answer.text and cause in answer.text


def test_a_difference_is_paired_by_row_and_reads_both_models_columns(tmp_path):
    narrow, full = quick(ignore=["spend"]), quick()
    pd.DataFrame(FRESH + SOURCE[:50]).to_csv(tmp_path / "rows.csv", index=False)
    scores = narrow.evaluate(tmp_path / "rows.csv", against=full)
    assert scores["rows"] == len(FRESH)
    truth = np.arange(len(FRESH)), [int(row["churn"] == "stayed") for row in FRESH]
    gaps = np.log(full.predict(FRESH).probabilities[truth] / narrow.predict(FRESH).probabilities[truth])
    found = scores["difference"]["log_loss"]
    assert found["value"] == pytest.approx(gaps.mean(), rel=1e-4)
    assert np.ptp(found["interval"]) == pytest.approx(4 * gaps.std() / len(gaps) ** 0.5, rel=0.1)
    assert full.evaluate(FRESH, against=full)["difference"]["auc"] == {"value": 0, "interval": [0, 0]}
    assert refusal(full.evaluate, FRESH, against=quick(label="spend")).code == "not_comparable"


def test_models_that_agree_on_every_row_of_a_sample_are_not_called_equal():
    model = quick()
    timid = replace(model, predictor=model.predictor.rescaled(0.5))
    found = model.evaluate(FRESH, against=timid)["difference"]["accuracy"]
    assert found["value"] == 0 and found["interval"] == pytest.approx([-0.01, 0.01], abs=0.001)


def test_calibration_and_lift_match_a_known_truth():
    rng = np.random.default_rng(0)
    chance = rng.random(20_000)
    actual, output = (rng.random(len(chance)) < chance**2).astype(int), np.column_stack([1 - chance, chance])
    tables = decision_tables(["no", "yes"], actual, output, output.argmax(axis=1), np.ones(len(chance)), None)
    for each in tables["calibration"]:
        assert each["observed"] == pytest.approx(each["probability"] ** 2, abs=0.03)
    for top in tables["lift"][1]["top"]:
        precision = (1 - (1 - top["share"]) ** 3) / (3 * top["share"])
        assert (top["precision"], top["lift"]) == pytest.approx((precision, 3 * precision), rel=0.03)


def test_tied_rows_give_no_lift_whatever_their_order():
    actual, output = np.repeat([1, 0], 50), np.full((100, 2), 0.5)
    tables = decision_tables(["no", "yes"], actual, output, actual, np.ones(100), None)
    assert [top["lift"] for top in tables["lift"][1]["top"]] == pytest.approx([1] * 4)
