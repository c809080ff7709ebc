import io

import numpy as np
import pandas as pd
import pytest

from steelyard.core.tables.scan import PART_ROWS
from tests.tables import quick_job

PARQUET = {"Accept": "application/vnd.apache.parquet"}


@pytest.fixture(scope="module")
def model(service):
    return service.run(**quick_job(service))["model_id"]


def frame(response):
    return pd.read_parquet(io.BytesIO(response.content))


def test_the_parts_come_back_in_the_rows_order(service, model):
    rng, count = np.random.default_rng(0), 2 * PART_ROWS
    rows = pd.DataFrame({"age": rng.normal(40, 9, count), "spend": 50, "plan": "plus"})
    rows["site"] = rng.choice(["york", "leeds"], count, p=[0.6, 0.4])
    rows.loc[count - 1, ["plan", "site"]] = "gold", "york"
    dataset, york = service.upload(rows.to_parquet()), rows[rows["site"] == "york"].to_parquet()
    expected = frame(service.http.post(f"/v1/models/{model}/predict", content=york, headers=PARQUET))
    service.call("PUT", "/v1/aliases/scorer", json={"model": model})

    job = service.run(kind="predict", model="scorer", dataset=dataset, where={"site": "york"})
    stored = service.http.get(f"/v1/datasets/{job['dataset_id']}/content?format=parquet")
    pd.testing.assert_frame_equal(frame(stored), expected)
    report = service.report(job)
    assert report["details"] == {"model": model, "rows": len(expected), "parts": 2}
    assert {warning["code"]: warning["columns"] for warning in report["warnings"]}["unseen_values"] == [
        "plan"
    ]
    assert service.call("GET", "/v1/jobs", params={"limit": 1})["items"] == [job]
    assert service.call("GET", f"/v1/datasets/{job['dataset_id']}")["rows"] == len(expected)


@pytest.mark.parametrize(
    ("change", "named"),
    [({"model": "absent"}, "absent"), ({"where": {"age": 1}}, "no row"), ({}, "spend")],
)
def test_what_cannot_work_is_refused_at_once(service, model, change, named):
    body = {"kind": "predict", "model": model, "dataset": service.upload([{"age": 30, "plan": "plus"}])}
    response = service.http.post("/v1/jobs", json=body | change)
    assert (response.status_code, named in response.json()["detail"]) == (422, True)
