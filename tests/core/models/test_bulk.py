"""A model on tables that are not loaded."""

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import steelyard
from steelyard.core.models import bulk, judged_rows
from steelyard.core.tables.references.output import Output
from steelyard.core.tables.table import Table


def orders(count):
    x, noise = np.random.default_rng(count).normal(size=(2, count))
    return pa.table({"x": x, "late": x + noise > 2, "number": np.arange(count)})


@pytest.fixture(scope="module")
def model():
    return steelyard.train(orders(400), orders(200), label="late", method="pooled", features=["x"])


def test_each_batch_gets_its_answer(model):
    rows = orders(100)
    batches = [*rows.to_batches(60), rows.to_batches()[0][:0]]
    answers = list(model.predict_batches(iter(batches), id_column="number", explain=1))
    expected = model.predict(rows, id_column="number", explain=1).as_table().data
    assert [len(one) for one in answers] == [60, 40]
    assert pa.Table.from_batches(answers).to_pandas().round(9).equals(expected.to_pandas().round(9))
    with pytest.raises(steelyard.InputError, match="intervall"):
        model.predict_batches(batches, intervall=0.9)


def test_all_parts_read_text_alike_and_a_bad_cell_is_named_by_its_row(model, tmp_path, monkeypatch):
    monkeypatch.setattr(bulk, "PART_ROWS", 10)
    words = as_words = ["0,5"] + ["1,250"] * 199

    def write(name):
        rows = Table(pa.table({"x": words}), {"x": "category"})
        return model.predict_into(rows, tmp_path / name)

    write("a")
    assert len(list((tmp_path / "a").iterdir())) == 1 + 8
    expected = model.predict([{"x": 0.5}] + [{"x": 1.25}] * 199).output[:, 1]
    assert ds.dataset(tmp_path / "a").to_table()["probability_true"].to_numpy() == pytest.approx(expected)
    words = [*as_words[:150], "many"]
    with pytest.raises(steelyard.InputError, match="151"):
        write("b")
    assert not (tmp_path / "b/_SUCCESS").exists()


def test_a_folder_has_one_writer_who_replaces_only_their_own_files(tmp_path):
    ours, theirs, rows = Output.at(tmp_path), Output.at(tmp_path), [orders(5)]
    ours.claim()
    for refused in (theirs.claim, Output.at(__file__).claim):
        with pytest.raises(steelyard.InputError, match="new or empty"):
            refused()
    files = ours.write(0, rows)
    with pytest.raises(ZeroDivisionError):
        ours.write(0, (orders(9 // count) for count in (1, 0)))
    assert ours.write(0, rows) == files
    [stray] = theirs.write(0, rows)
    with pytest.raises(steelyard.InputError, match=stray["name"]):
        ours.finish(files)
    (tmp_path / stray["name"]).rename(tmp_path / "_aside")
    with pytest.raises(steelyard.InputError, match="changed or gone"):
        ours.finish([*files, stray])
    for _ in range(2):
        ours.claim()
        ours.finish(files)
    assert {path.name for path in tmp_path.iterdir()} == {"_SUCCESS", "_aside", files[0]["name"]}


def test_a_large_table_is_judged_by_a_sample_whose_intervals_hold_the_whole(model, tmp_path, monkeypatch):
    monkeypatch.setattr(judged_rows, "MOST_ROWS", 3000)
    rows = orders(60_000)
    ds.write_dataset(rows, tmp_path / "all", format="parquet")
    whole, some = model.evaluate(rows), model.evaluate(tmp_path / "all")
    assert (whole["rows"], whole["warnings"]) == (60_000, []) and some["rows"] < 3300
    assert "60,000 labelled rows" in some["warnings"][0]["message"]
    for name, metric in some["metrics"].items():
        assert metric["interval"][0] <= whole["metrics"][name]["value"] <= metric["interval"][1], name
    assert model.drift(tmp_path / "all")["verdict"] == "no_shift"

    few = rows.set_column(1, "late", pa.array(rows["late"].to_numpy(), mask=np.arange(60_000) % 100 > 0))
    ds.write_dataset(few, tmp_path / "few", format="parquet")
    assert model.evaluate(tmp_path / "few")["metrics"] == model.evaluate(few)["metrics"]
