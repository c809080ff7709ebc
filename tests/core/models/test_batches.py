"""Rows that go through a model in batches get the answer that they would get at once."""

import io

import orjson
import pandas as pd
import pytest

import steelyard
from steelyard.core.models import batches
from steelyard.core.tables.catalogue import MemoryScan
from steelyard.core.tables.frames import as_table
from steelyard.core.tables.options import ReadOptions
from steelyard.core.tables.write import write_table


@pytest.mark.parametrize("label", ["size", "is_large"])
def test_batches_change_nothing(label, monkeypatch):
    days = pd.date_range("2024-01-01", periods=200).strftime("%Y-%m-%d")
    rows = pd.DataFrame(
        {"day": days[[n * 7 % 90 for n in range(200)]], "a": ["x", "y"] * 100, "b": ["u"] * 90 + ["v"] * 110}
    )
    size = pd.to_datetime(rows["day"]).dt.day_of_year / 3
    rows[label] = size if label == "size" else size > 15
    model = steelyard.train(rows, rows, label=label, method="source_only", features=["day", "a", "b"])
    # The day's place in a date shows in the last row alone, and each batch has a surprise of its own.
    new = pd.DataFrame(
        {"day": ["01/03/2024"] * 199 + ["25/01/2024"], "a": ["z"] + ["x"] * 199, "b": ["u"] * 199 + ["w"]}
    )
    table = as_table(new, ReadOptions(types={"day": "category"}))
    whole = model.predict(table)
    monkeypatch.setattr(batches, "BATCH_VALUES", 1)
    parts = batches.batches_of(model, MemoryScan.of(table))
    assert len(list(parts())) > 2
    assert batches.surprise_notes(model, parts) == whole.notes != []

    def written(format):
        return b"".join(batches.write_predictions(map(model.predict, parts()), format))

    assert orjson.loads(written("json")) == orjson.loads(
        orjson.dumps(whole.as_json(), option=orjson.OPT_SERIALIZE_NUMPY)
    )
    assert written("csv") == b"".join(write_table(whole.as_table(), "csv"))
    assert list(pd.read_parquet(io.BytesIO(written("parquet")))["prediction"]) == whole.predictions


def test_only_the_selected_rows_are_parsed_and_a_fault_names_its_row_in_the_whole_table():
    rows = [{"x": n, "y": 2.5 * n} for n in range(40)]
    model = steelyard.train(rows, rows, label="y", method="source_only", features=["x"])
    new = [{"x": x, "site": site} for x, site in zip(["1", "no idea", "30", "7"], "abab", strict=True)]
    scan = MemoryScan.of(as_table(new, ReadOptions(types={"x": "category"})))
    [batch] = batches.batches_of(model, scan.where({"site": "a"}, "t").take(slice(1, 2)))()
    assert batch.data["x"].to_pylist() == [30]
    with pytest.raises(steelyard.InputError, match="Row 2, column 'x'"):
        batches.batches_of(model, scan.where({"site": "b"}, "t"))
