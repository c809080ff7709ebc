"""Rows to label go out to a real spreadsheet program, and their labels come back to the right rows."""

import csv
import os
import shutil
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.tables import customers

pytestmark = pytest.mark.skipif(
    not (os.environ.get("TEST_LIBREOFFICE") and shutil.which("soffice")),
    reason="It needs LibreOffice, and TEST_LIBREOFFICE=1 since that is slow to start.",
)

NOTES = ["Zoë", "+44 20 7946 0000", "=1+1", "1-2", 'a "b", <c> & d', "北京"]
TRUTH = pd.DataFrame(customers(120, 0.5, seed=1)).assign(
    key=[f"{9000 + at:06}" for at in range(120)], note=NOTES * 20, joined="2024-03-25"
)
AS_CSV = "csv:Text - txt - csv (StarCalc):44,34,76"
"""With commas, double quotes and UTF-8."""


def saved_by_libreoffice(path, form, profile):
    command = ["soffice", f"-env:UserInstallation={profile.as_uri()}", "--headless", "--convert-to", form]
    if path.suffix == ".csv":
        # Without its import dialog, it ignores a byte-order mark and has to be told the charset.
        command.append("--infilter=CSV:44,34,76")
    subprocess.run([*command, "--outdir", path.parent / "saved", path], check=True, capture_output=True)
    return path.parent / "saved" / f"{path.stem}.{form.partition(':')[0]}"


def with_labels(path, labels):
    """As someone would type them in: row by row, the other cells untouched."""
    if path.suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        [column] = [cells for cells in book.active.columns if cells[0].value == "churn"]
        for cell, label in zip(column[1:], labels, strict=True):
            cell.value = label
        book.save(path)
        return path
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"churn": label} for row, label in zip(csv.DictReader(file), labels, strict=True)]
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    ("out", "back"), [("xlsx", "xlsx"), ("xlsx", AS_CSV), ("csv", AS_CSV), ("csv", "xlsx")]
)
def test_rows_to_label_come_back(service, out, back, tmp_path, tmp_path_factory):
    def uploaded(frame):
        return service.upload(frame.to_csv(index=False).encode(), name="new.csv")

    def chances(target):
        model = service.run(kind="train", target=target, **job)["model_id"]
        return service.predict(model, customers(30, seed=2))["probabilities"]

    job = {"source": service.upload(customers(200)), "label": "churn", "method": "pooled", "id_column": "key"}
    new = uploaded(TRUTH.drop(columns="churn"))
    asked = service.run(kind="suggest", target=new, params={"rows": 40}, **job)["dataset_id"]
    keys = [row["key"] for row in service.call("GET", f"/v1/datasets/{asked}/content")["rows"]]
    download = service.http.get(f"/v1/datasets/{asked}/content?format={out}&bom=true")
    assert download.headers["content-disposition"] == f'attachment; filename="new-to-label.{out}"'
    (path := tmp_path / f"rows.{out}").write_bytes(download.content)

    saved = saved_by_libreoffice(path, back, tmp_path_factory.getbasetemp() / "libreoffice")
    truth = TRUTH.set_index("key").loc[keys]
    labelled = service.upload(with_labels(saved, truth.churn))
    rows = pd.DataFrame(service.call("GET", f"/v1/datasets/{labelled}/content")["rows"])
    assert {"Zoë", "北京"} <= set(rows.note)
    if out == "xlsx":
        assert (list(rows.key), list(rows.note)) == (keys, list(truth.note))
    whole = uploaded(TRUTH.assign(churn=TRUTH.churn.where(TRUTH.key.isin(keys))))
    assert np.allclose(chances([new, labelled]), chances(whole), atol=1e-6)
