"""A model's file is handed on, so it must not give away the rows that it was trained on."""

import numpy as np
import pyarrow as pa
import pytest
import safetensors.numpy
from scipy import spatial

import steelyard
from steelyard.core import storable
from steelyard.core.auto.correction.corrected import KernelTerm
from steelyard.core.auto.source.spaces import KernelPredictor, centres
from steelyard.core.tables.frames import as_table

SECRETS = {"town": "Quuxbridge", "ticks": "zorbing", "note": "xyzzyplugh"}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def tables(rng, classes=False, words=False):
    """The target has a smooth rule of its own, so that a kernel is served. One row of each has secrets."""

    def table(count, bend, labels, mark):
        X = rng.normal(size=(count, 4))
        y = np.sin(2 * X[:, 0]) * X[:, 1] + bend * np.sin(X[:, 2] + X[:, 3]) + 0.1 * rng.normal(size=count)
        columns = dict(zip("abcd", X.T, strict=True))
        columns["y"] = pa.array(
            np.where(y > 0, "up", "down") if classes else y, mask=np.arange(count) >= labels
        )
        options = {"town": ("", 1, 2), "ticks": (";", 1, 4), "note": (" ", 6, 10)} if words else {}
        for name, (gap, *sizes) in options.items():
            known = [f"{name}{letter}" for letter in ("abcdefghijklmnop" if name == "note" else "abcde")]
            cells = [list(rng.permutation(known)[: rng.integers(*sizes)]) for _ in range(count)]
            cells[0][0] = SECRETS[name] + mark
            columns[name] = [gap.join(cell) for cell in cells]
        return pa.table(columns)

    return (
        (table(30, 0, 30, "s"), table(18, 2, 12, "t"))
        if words
        else (table(400, 0, 400, ""), table(300, 2, 80, ""))
    )


def rows_in_file(model, given):
    """How many of the rows are in some array of the file: raw, encoded, or as any kernel places them."""
    data = storable.to_bytes(model)
    X = np.vstack([model.encoder.transform(as_table(table)) for table in given])
    raw = np.vstack([np.column_stack([table[name] for name in "abcd"]) for table in given])
    parts = list(storable.parts(storable.from_bytes(data)))
    placed = [part.space.place(X) for part in parts if isinstance(part, KernelTerm | KernelPredictor)]
    found = np.zeros(len(X), bool)
    for array in safetensors.numpy.load(data).values():
        for rows in raw, X, X - X.mean(axis=0), *placed:
            for stored in (array, array.T) if array.ndim == 2 else ():
                if len(stored) and stored.shape[1] == rows.shape[1]:
                    found |= spatial.distance.cdist(rows, stored).min(axis=1) < 1e-4
    return int(found.sum())


@pytest.mark.parametrize("classes", [False, True])
def test_a_default_model_holds_no_row(rng, classes):
    given = tables(rng, classes)
    model = steelyard.train(*given, label="y")
    kinds = {type(part) for part in storable.parts(model.predictor)}
    assert {KernelTerm, KernelPredictor} <= kinds
    assert rows_in_file(model, given) == 0 and model.describe()["holds_rows"] is False


@pytest.mark.parametrize("learner", ["knn", "kernel_svm"])
def test_a_model_that_is_its_rows_says_so(rng, learner):
    source, target = tables(rng, classes=True)
    given = source, target[:80]
    model = steelyard.train(*given, label="y", method="pooled", learner=learner)
    assert rows_in_file(model, given) > 0 and model.describe()["holds_rows"] is True


def test_a_value_or_a_word_of_one_row_is_not_stored(rng):
    given = tables(rng, words=True)
    model = steelyard.train(*given, label="y", features=[*"abcd", *SECRETS])
    data = storable.to_bytes(model).lower()
    for name, secret in SECRETS.items():
        assert f"{name}a".encode() in data and secret.lower().encode() not in data
    assert [note.code for note in model.predict(given[1][:1]).notes] == ["unseen_values"]


def test_a_centre_is_a_mean_of_three_rows_at_least_and_no_row_is_in_two(rng):
    for count in 3, 4, 7, 40:
        marks = np.eye(count) * 1e-3
        members = centres(np.hstack([rng.normal(size=(count, 2)) ** 3, marks]), 100, rng)[:, 2:] > 0
        assert members.sum(axis=1).min() >= 3 and (members.sum(axis=0) == 1).all()
