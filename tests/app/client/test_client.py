import csv
import json
import os
import subprocess
import sys
from datetime import date
from decimal import Decimal
from importlib.metadata import version

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import safetensors.numpy

import steelyard
from steelyard import Client, InputError, JobFailed, ServedPredictions, ServiceError, SteelyardError
from tests.logic import DECLARATIONS, SOURCE, world
from tests.tables import customers, endless_job

OLD, NEW, FRESH = customers(300), customers(100, 0.7, seed=1), customers(40, 0.7, seed=2)


@pytest.fixture(scope="module")
def client(service):
    with Client(service.url) as client:
        yield client


@pytest.fixture(scope="module")
def trained(client):
    return client.train(OLD, pd.DataFrame(NEW), label="churn", method="pooled")


@pytest.fixture
def fresh_csv(tmp_path):
    pd.DataFrame(FRESH).to_csv(tmp_path / "fresh.csv", index=False)
    return tmp_path / "fresh.csv"


def test_the_public_names():
    assert sorted(steelyard.__all__) == steelyard.__all__
    assert [getattr(steelyard, name).__name__ for name in steelyard.__all__] == steelyard.__all__
    assert set(steelyard.__all__) <= set(dir(steelyard))
    assert steelyard.__version__ == version("steelyard")
    assert not hasattr(steelyard, "Connection")


def test_the_library_gives_the_types_that_are_exported(tmp_path):
    model = steelyard.train(OLD, NEW, label="churn", method="tradaboost", params={"rounds": 2})
    model.save(tmp_path / "churn.steelyard")
    assert type(model) is type(steelyard.load_model(tmp_path / "churn.steelyard")) is steelyard.Model
    assert type(model.predict(FRESH)) is steelyard.Predictions
    assert type(model.weights) is type(steelyard.weigh(OLD, NEW, method="classifier")) is steelyard.Weights


def test_a_mistake_in_the_library_is_both_a_steelyard_error_and_a_value_error(tmp_path):
    def damaged(**manifest):
        content = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
        safetensors.numpy.save_file({"manifest": content}, tmp_path / "damaged")
        return tmp_path / "damaged"

    assert InputError is steelyard.core.InputError
    for call, code, named in [
        (lambda: steelyard.train(OLD, 3, label="churn"), "invalid_input", "^In target: Rows must be"),
        (lambda: steelyard.train(OLD, NEW, label="churn", params=None), "invalid_request", "params"),
        (lambda: steelyard.suggest(OLD, NEW, label="churn", params=[1]), "invalid_request", "params"),
        (lambda: steelyard.load_model(damaged()), "unreadable_model", "damaged: This is not"),
        (lambda: steelyard.load_model(damaged(format_version=1)), "unreadable_model", "is damaged"),
    ]:
        with pytest.raises(SteelyardError, match=named) as caught:
            call()
        assert (caught.value.code, isinstance(caught.value, ValueError)) == (code, True)


def test_the_client_and_the_command_import_nothing_heavy():
    code = "import sys, steelyard.app.cli; from steelyard import Client, load_model; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "httpx" in loaded
    assert not loaded & {"numpy", "pandas", "pyarrow", "sklearn", "fastapi", "pydantic", "matplotlib"}


def test_every_form_of_rows_gives_the_same_predictions(client, service, trained, fresh_csv):
    wanted = service.predict(trained.model_id, FRESH)
    stored = client.upload(fresh_csv)
    assert (stored.name, stored.rows, stored) == ("fresh.csv", 40, client.dataset(stored.id))
    reader, writer = os.pipe()
    os.write(writer, fresh_csv.read_bytes())
    os.close(writer)
    forms = [FRESH, pd.DataFrame(FRESH), fresh_csv, str(fresh_csv), fresh_csv.read_bytes(), stored, stored.id]
    as_polars_exports = pa.table(pd.DataFrame(FRESH)).select(["age", "spend"])
    as_polars_exports = as_polars_exports.append_column(
        "plan", pa.array([r["plan"] for r in FRESH], pa.string_view())
    )
    for rows in [*forms, as_polars_exports, f"/dev/fd/{reader}"]:
        assert client.predict(trained, rows) == ServedPredictions(**wanted)
    os.close(reader)
    accuracy = np.mean(
        [guess == row["churn"] for guess, row in zip(wanted["predictions"], FRESH, strict=True)]
    )
    assert client.evaluate(trained, fresh_csv)["metrics"]["accuracy"]["value"] == pytest.approx(accuracy)


@pytest.mark.parametrize(
    ("library", "absent"), [("polars", ["numpy", "pyarrow"]), ("pandas", ["scipy", "pydantic"])]
)
def test_a_frame_is_sent_without_the_readers(client, trained, fresh_csv, library, absent):
    code = f"""
import sys; sys.modules.update(dict.fromkeys({absent}))
import steelyard, {library}
rows = {library}.read_csv({str(fresh_csv)!r})
print(steelyard.Client({client.url!r}).predict({trained.model_id!r}, rows).predictions)"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == f"{client.predict(trained, FRESH).predictions}\n"


def test_a_frame_that_needs_pyarrow_says_so(client, monkeypatch):
    unwritable = pl.DataFrame({"n": [1, 2], "thing": pl.Series([object(), object()], dtype=pl.Object)})
    assert client.upload(unwritable).rows == 2
    frames = [unwritable, pd.DataFrame(FRESH)]
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    for frame in frames:
        with pytest.raises(InputError, match="needs pyarrow"):
            client.upload(frame)


def test_python_values_and_reading_options(client, tmp_path):
    rows = [
        {"n": np.int64(1), "price": Decimal("2.5"), "day": date(2024, 3, 1), "zip": 7},
        {"n": pd.NA, "price": float("nan"), "day": pd.NaT, "zip": -1},
        {"n": np.float32(3), "price": 1, "day": np.datetime64("2024-03-02", "ns"), "zip": -2},
    ]
    dataset = client.upload(rows, types={"zip": "category"}, missing=["-1", "-2"])
    described = [(column["type"], column["missing"]) for column in dataset.columns]
    assert described == [("number", 1), ("number", 1), ("datetime", 1), ("category", 2)]
    last = json.loads(client.download(dataset, tmp_path / "back.json").read_text())["rows"][2]
    assert last == {"n": 3, "price": 1, "day": "2024-03-02", "zip": None}


def test_weights_of_one_table_split_in_two(client, tmp_path):
    rows = [row | {"site": site} for site, part in [("old", OLD), ("new", NEW)] for row in part]
    source, target = ({"dataset": rows, "where": {"site": [site]}} for site in ("old", "new"))
    seen = []
    job = client.weigh([source], target, label="churn", method="classifier", progress=seen.append)
    assert seen[-1] == job
    assert job.request["source"][0]["dataset"] == job.request["target"]["dataset"]
    found = client.weights(job)
    assert found.row_ids == list(range(300))
    assert np.average([row["age"] for row in OLD], weights=found.weights) > 43
    assert np.corrcoef(client.score(job, OLD), found.weights)[0, 1] > 0.9
    assert client.report(job)["shift"]["verdict"] == "correctable"
    with client.download(job.id, tmp_path / "weights.csv").open() as file:
        assert [float(row["weight"]) for row in csv.DictReader(file)] == pytest.approx(found.weights)
    with pytest.raises(SteelyardError, match="no model"):
        client.predict(job, FRESH)


def test_an_alias_and_a_downloaded_model_predict_alike(client, trained, tmp_path, fresh_csv):
    client.set_alias("client.churn", trained)
    assert client.aliases()["client.churn"] == client.model("client.churn")["id"] == trained.model_id
    served = client.predict("client.churn", FRESH)
    model = steelyard.load_model(client.download("client.churn", tmp_path / "churn.steelyard"))
    for rows in (FRESH, fresh_csv, pd.DataFrame(FRESH)):
        offline = model.predict(rows)
        assert (offline.predictions, offline.probabilities.tolist()) == (
            served.predictions,
            served.probabilities,
        )
    in_bulk = pd.read_parquet(client.predict_to("client.churn", fresh_csv, tmp_path / "out.parquet"))
    assert list(in_bulk["prediction"]) == served.predictions
    with pytest.raises(SteelyardError, match="Markov logic"):
        client.download(trained, tmp_path / "churn.mln")
    client.delete("client.churn")
    assert "client.churn" not in client.aliases()
    assert client.model(trained)["label"] == "churn"


def test_a_file_is_never_lost(client, trained, fresh_csv):
    before = fresh_csv.read_bytes()
    (link := fresh_csv.with_name("link.csv")).symlink_to(fresh_csv)
    with pytest.raises(SteelyardError, match="is an input"):
        client.predict_to(trained, fresh_csv, link)
    with pytest.raises(ServiceError):
        client.predict_to(trained, [{"age": 1}], fresh_csv)
    assert fresh_csv.read_bytes() == before
    assert set(fresh_csv.parent.iterdir()) == {fresh_csv, link}


def test_a_refusal_carries_the_services_code(client, trained):
    with pytest.raises(ServiceError, match="spend") as caught:
        client.predict(trained, [{"age": 30, "plan": "plus"}])
    assert (caught.value.code, caught.value.status) == ("missing_column", 422)
    assert caught.value.request_id


def test_mistakes_in_the_call_are_in_the_same_tree(client, fresh_csv):
    for call, code in [
        (lambda: client.upload(np.ones((2, 2))), "invalid_input"),
        (lambda: client.upload([{"a": {1}}]), "invalid_input"),
        (lambda: client.upload([{(1, 2): 3}]), "invalid_input"),
        (lambda: client.upload(pd.Series([1, 2])), "invalid_input"),
        (lambda: client.upload(OLD, name="\ud800"), "invalid_input"),
        (lambda: client.predict(None, OLD), "invalid_input"),
        (lambda: client.delete("../jobs"), "invalid_input"),
        (lambda: client.download_report("job_1", "report.pdf"), "bad_output"),
        (lambda: steelyard.load_model(fresh_csv), "unreadable_model"),
    ]:
        with pytest.raises(SteelyardError) as caught:
            call()
        assert caught.value.code == code


def test_jobs_that_do_not_succeed(client, service):
    body = endless_job(service)
    with pytest.raises(JobFailed) as caught:
        client.run(**body, time_limit=0.01)
    assert (caught.value.code, caught.value.job.status) == ("time_limit", "failed")

    def press_ctrl_c(job):
        with pytest.raises(SteelyardError) as caught:
            client.wait(job, timeout=0)
        assert caught.value.code == "wait_timeout"
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.run(**body, progress=press_ctrl_c)
    with pytest.raises(JobFailed) as caught:
        client.wait(next(client.jobs()))
    assert caught.value.code == "cancelled"
    assert next(client.jobs("cancelled")) == caught.value.job


def test_a_terminal_gets_a_bar(client, trained, monkeypatch, capsys):
    client.wait(trained)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    client.wait(trained)
    out, err = capsys.readouterr()
    assert not out
    assert "100%" in err


def test_a_relational_model(client, tmp_path):
    files = {"source": SOURCE, "declarations": DECLARATIONS, "target": world()}
    job = client.run("tamar", **{name: text.encode() for name, text in files.items()})
    evidence = "advises(Ann, Bob)\nteaches(Cy)"
    chances = client.query(job, evidence, ["teaches"])
    assert chances["teaches(Ann)"] > chances["teaches(Bob)"]
    offline = steelyard.load_model(client.download(job, tmp_path / "model.steelyard"))
    assert offline.predict(evidence, ["teaches"])["probabilities"] == list(chances.values())
    assert client.download(job, tmp_path / "model.mln").read_text() == offline.to_mln()
    (truth := tmp_path / "truth.db").write_text(world())
    assert client.evaluate_query(job, truth, ["teaches"]) == offline.evaluate(world(), ["teaches"])
