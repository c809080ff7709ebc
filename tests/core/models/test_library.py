"""`steelyard.train` and `steelyard.weigh`, which need no service and give what a job gives."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pydantic import TypeAdapter

import steelyard
from steelyard.core import InputError
from steelyard.core.models.reports import TrainReport, WeightsReport
from tests.tables import customers

SOURCE = [
    row | {"key": f"c{i}", "age": None if i % 9 == 0 else row["age"]} for i, row in enumerate(customers(200))
]
NEW = customers(150, 0.5, seed=1)
TARGET = [row if i < 40 else row | {"churn": None} for i, row in enumerate(NEW)]


def renamed(report, **names):
    text = json.dumps(report)
    for new, old in names.items():
        text = text.replace(old, new)
    return json.loads(text)


def test_train_gives_the_model_and_the_report_of_a_job(service, tmp_path):
    ids = {"source": service.upload(SOURCE), "target": service.upload(TARGET)}
    job = service.run(kind="train", **ids, label="churn", id_column="key")
    model = steelyard.train(SOURCE, TARGET, label="churn", id_column="key")
    assert model.report == renamed(service.report(job), **ids)
    assert TypeAdapter(TrainReport).validate_python(model.report) == model.report
    served = service.predict(job["model_id"], NEW)["probabilities"]
    assert np.allclose(model.predict(NEW).probabilities, served)

    model.save(tmp_path / "model.steelyard")
    loaded = steelyard.load_model(tmp_path / "model.steelyard")
    assert type(loaded) is type(model) and np.allclose(loaded.predict(NEW).probabilities, served)
    named = model.report["rows"]["most_useful"][0]["row_id"]
    assert loaded.report == {key: value for key, value in model.report.items() if key != "rows"}
    assert f'"{named}"'.encode() not in (tmp_path / "model.steelyard").read_bytes()


def test_weigh_gives_the_weights_and_the_report_of_a_job(service):
    ids = {"source": service.upload(SOURCE), "target": service.upload(TARGET)}
    job = service.run(kind="weights", **ids, label="churn", id_column="key")
    weights = steelyard.weigh(SOURCE, TARGET, label="churn", id_column="key")
    stored = service.weights(job)
    assert weights.row_ids == stored["row_ids"] and np.allclose(weights.weights, stored["weights"])
    assert weights.report == renamed(service.report(job), **ids)
    assert TypeAdapter(WeightsReport).validate_python(weights.report) == weights.report
    assert np.corrcoef(weights.score(SOURCE), weights.weights)[0, 1] > 0.9


def test_frames_paths_and_dicts_give_one_model_whatever_the_columns_order(tmp_path):
    def as_path(rows):
        pd.DataFrame(rows).to_csv(path := tmp_path / f"{len(rows)}.csv", index=False)
        return path

    expected = steelyard.train(SOURCE, TARGET, label="churn", method="pooled").predict(NEW).probabilities
    backwards = [dict(reversed(row.items())) for row in NEW[:100]]
    for form in (pd.DataFrame, pl.DataFrame, as_path):
        model = steelyard.train(form(SOURCE), form(TARGET), label="churn", method="pooled")
        assert np.allclose(model.predict(form(backwards)).probabilities, expected[:100], atol=1e-6)


def test_one_frame_holds_several_domains():
    frame = pd.DataFrame(customers(300)).assign(site=np.repeat(["a", "b", "c"], 100))
    *sources, target = ({"dataset": frame, "where": {"site": site}} for site in "abc")
    weights = steelyard.weigh(sources, target, label="churn", method="kmm")
    assert weights.row_ids == list(range(200)) and set(weights.datasets) == {"source"}
    assert "site" not in [feature["name"] for feature in weights.report["features"]]


def test_weights_can_be_trained_with():
    weights = steelyard.weigh(SOURCE, TARGET, label="churn", method="kmm")
    model = steelyard.train(SOURCE, TARGET, label="churn", method="weighted", params={"weights": weights})
    assert np.ptp(weights.weights) > 1 and np.allclose(model.weights.weights, weights.weights)


def test_what_the_reader_assumed_is_logged(caplog):
    steelyard.weigh(SOURCE, pd.DataFrame(NEW).assign(nest=[{"a": 1}] * 150), label="churn", method="kmm")
    assert "Note on target, in 'nest'" in caplog.text


def test_reading_options_apply_to_every_table():
    coded = [row | {"age": -999} if row["age"] is None else row for row in SOURCE]
    found = steelyard.weigh(coded, TARGET, label="churn", method="kmm", read={"missing": ["-999"]})
    assert np.allclose(found.weights, steelyard.weigh(SOURCE, TARGET, label="churn", method="kmm").weights)


@pytest.mark.parametrize(
    ("fields", "code", "named"),
    [
        ({"lable": "churn"}, "invalid_request", "lable"),
        ({"label": "chrun"}, "missing_column", "Did you mean 'churn'"),
        ({"label": "churn", "method": "pooled", "time_limit": 1e-9}, "time_limit", "time limit"),
        ({"label": "churn", "target": np.ones((3, 3))}, "invalid_input", "In target"),
    ],
)
def test_mistakes_are_named(fields, code, named):
    with pytest.raises(InputError, match=named) as raised:
        steelyard.train(**{"source": SOURCE, "target": TARGET} | fields)
    assert raised.value.code == code


@pytest.mark.parametrize(
    "ids", [["1.10", "1.1", "2.20"], ["+441", "+442", "+443"], ["2024-01", "2024-02", "2024-03"]]
)
def test_ids_come_back_as_typed(ids, tmp_path):
    pd.DataFrame(SOURCE[:30]).assign(key=ids * 10).to_csv(tmp_path / "old.csv", index=False)
    weights = steelyard.weigh(tmp_path / "old.csv", NEW, label="churn", id_column="key", method="kmm")
    assert weights.row_ids == ids * 10


def test_the_command_predicts_from_a_file_without_importing_what_trains_or_stores(tmp_path):
    steelyard.train(SOURCE, TARGET, label="churn").save(tmp_path / "model.steelyard")
    pd.DataFrame(NEW).to_csv(tmp_path / "new.csv", index=False)
    command = [sys.executable, "-X", "importtime", "-m", "steelyard", "predict", "model.steelyard", "new.csv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pyarrow" in loaded and not loaded & {"sklearn", "xgboost", "scipy.stats", "sqlalchemy", "httpx"}
