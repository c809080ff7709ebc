"""What made a model, and its way from one service to another."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pytest

import steelyard
from steelyard.core import storable
from steelyard.core.features.text.sentence_encoder import TextEncoder
from tests.tables import customers

SOURCE, TARGET = customers(200), customers(60, 0.5, seed=1)


@pytest.fixture(scope="module")
def client(service):
    with steelyard.Client(str(service.http.base_url)) as connected:
        yield connected


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("tables") / name for name in ("old.json", "new.json")]
    for path, rows in zip(paths, (SOURCE, TARGET), strict=True):
        path.write_text(json.dumps(rows))
    return paths


def test_a_model_says_what_made_it_after_its_job_and_tables_are_gone(service, client, files):
    job = client.train(*files, label="churn", seed=3)
    report = client.report(job)
    for made in (job.id, job.request["source"], job.request["target"]):
        client.delete(made)
    lineage = client.model(job)["lineage"]
    digests = [hashlib.sha256(path.read_bytes()).hexdigest() for path in files]
    expected = [("old.json", 200, digests[0]), ("new.json", 60, digests[1])]
    assert [(each["name"], each["rows"], each["sha256"]) for each in lineage["tables"]] == expected
    assert (lineage["release"], lineage["request"]["seed"]) == (steelyard.__version__, 3)
    assert client.report(job.model_id)["transfer"] == report["transfer"]
    for path in (f"/v1/models/{job.model_id}/report?format=html", f"/models/{job.model_id}"):
        page = service.http.get(path).text
        assert "old.json" in page and digests[0] in page

    again = steelyard.train(*files, label="churn", seed=3)
    assert [each["sha256"] for each in again.describe()["lineage"]["tables"]] == digests
    np.testing.assert_allclose(again.predict(TARGET).output, client.predict(job, TARGET).probabilities, 1e-4)


def test_an_uploaded_model_is_the_one_that_was_tested(client, tmp_path):
    model = steelyard.train(SOURCE, TARGET, label="churn")
    model.save(sent := tmp_path / "tested.steelyard")
    model_id = client.upload_model(sent)
    assert client.download(model_id, tmp_path / "back.steelyard").read_bytes() == sent.read_bytes()
    assert client.predict(model_id, TARGET, interval=0.8).sets == model.predict(TARGET, interval=0.8).sets
    assert client.model(model_id)["lineage"] == model.describe()["lineage"]


def test_a_graph_that_the_operator_did_not_choose_is_refused(service):
    model = steelyard.train(SOURCE, TARGET, label="churn", method="pooled")
    hidden = replace(model, background=TextEncoder.of("mine", b"any graph", b"{}"))
    answer = service.http.post("/v1/models", content=storable.to_bytes(hidden))
    assert (answer.status_code, answer.json()["code"]) == (422, "unknown_encoder")


def test_an_alias_does_not_move_to_a_model_that_its_callers_cannot_use(client):
    def trained(**fields):
        return client.train(SOURCE, TARGET, method="pooled", **fields)

    narrow, wide = trained(label="churn", ignore=["age"]), trained(label="churn")
    other = trained(label="plan", ignore=["age", "churn"])
    client.set_alias("guarded", narrow)
    for model, cause in ((wide, "needs 'age'"), (other, "predicts 'plan'")):
        with pytest.raises(steelyard.SteelyardError, match=cause) as refusal:
            client.set_alias("guarded", model)
        assert (refusal.value.status, client.aliases()["guarded"]) == (409, narrow.model_id)
    assert client.set_alias("guarded", wide, force=True) == wide.model_id
    assert client.set_alias("guarded", narrow) == narrow.model_id
    assert client.rollback("guarded") == wide.model_id
