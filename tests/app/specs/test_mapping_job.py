"""A mapping through the service, its client and the report page."""

import pytest

from steelyard import Client, ServiceError
from tests.tables import customers

NAME = "<b>years</b>"
TERMS = {"age": {"name": NAME}, "spend": {"factor": 100.0}}
SOURCE = customers(300)
TARGET = [
    {NAME: row["age"], "spend": round(100 * row["spend"]), "plan": row["plan"], "churn": row["churn"]}
    for row in customers(100, seed=1)
]


def test_an_inferred_mapping_is_reported_shown_and_served(service):
    job = service.run(
        kind="train",
        source=service.upload(SOURCE),
        target=service.upload(TARGET),
        label="churn",
        method="pooled",
    )
    assert service.report(job)["mapping"] == TERMS
    page = service.http.get(f"/v1/jobs/{job['id']}/report", headers={"Accept": "text/html"}).text
    assert "Times 100" in page and "&lt;b&gt;years" in page and NAME not in page
    said = service.predict(job["model_id"], TARGET)["predictions"]
    assert sum(own == row["churn"] for own, row in zip(said, TARGET, strict=True)) > 75


def test_a_source_brings_its_own_mapping_through_the_client(service):
    with Client(service.url) as client:
        job = client.weigh({"dataset": SOURCE, "mapping": TERMS}, TARGET, label="churn", progress=False)
        assert client.report(job)["mapping"] == TERMS
        assert client.score(job, SOURCE[:5]) == pytest.approx(client.weights(job).weights[:5], rel=0.3)
        with pytest.raises(ServiceError, match="no column 'agee'") as refusal:
            client.submit("train", source=SOURCE, target=TARGET, label="churn", mapping={"agee": {}})
        assert refusal.value.status == 422
