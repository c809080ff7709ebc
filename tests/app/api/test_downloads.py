"""Tables for people who open them in a spreadsheet."""

import io

import pandas as pd
import pytest

from steelyard import Client
from steelyard.app.client.files import TABLE_TYPES
from tests.tables import customers

CSV = "id,name\n009038,Zoë\n000017,Ann\n".encode()
BROWSER = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"


@pytest.mark.parametrize(
    ("query", "accept", "is_marked"),
    [
        ("", "text/csv", False),
        ("?format=csv", "*/*", False),
        ("?format=csv", "text/html, image/gif, */*; q=.2", False),
        ("?format=csv", BROWSER, True),
        ("?format=csv&bom=false", BROWSER, False),
        ("?format=csv&bom=true", "*/*", True),
    ],
)
def test_only_a_browser_gets_a_byte_order_mark(service, query, accept, is_marked):
    answer = service.http.get(
        f"/v1/datasets/{service.upload(CSV)}/content{query}", headers={"Accept": accept}
    )
    assert answer.content == b"\xef\xbb\xbf" * is_marked + CSV


def test_results_come_as_workbooks_named_after_the_users_files(service, tmp_path):
    rows = customers(60, 0.5, seed=1)
    source, target = service.upload(customers(80), name="old.csv"), service.upload(rows, name="new.xlsx")
    job = service.run(kind="weights", source=source, target=target, label="churn")
    linked = service.http.get(f"/v1/weights/{job['weights_id']}/values?format=xlsx")
    assert linked.headers["content-disposition"] == 'attachment; filename="old-weights.xlsx"'
    assert linked.headers["content-type"] == TABLE_TYPES[".xlsx"]
    assert (
        pd.read_excel(io.BytesIO(linked.content), engine="openpyxl")["weight"].tolist()
        == service.weights(job)["weights"]
    )

    model = service.run(kind="train", source=source, target=target, label="churn", method="pooled")[
        "model_id"
    ]
    assert (
        "new-model.steelyard"
        in service.http.get(f"/v1/models/{model}/content").headers["content-disposition"]
    )
    with Client(service.url) as client:
        scored = pd.read_excel(client.predict_to(model, rows, tmp_path / "scored.xlsx"), engine="openpyxl")
    assert scored["prediction"].tolist() == service.predict(model, rows)["predictions"]


def test_a_table_past_a_sheets_size_is_refused(service):
    dataset = service.upload(b"n" + b"\n1" * 2**20)
    answer = service.http.get(f"/v1/datasets/{dataset}/content?format=xlsx")
    assert (answer.status_code, answer.json()["code"]) == (413, "limit_exceeded")
    assert "CSV" in answer.text
