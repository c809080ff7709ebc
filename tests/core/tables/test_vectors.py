import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from steelyard.core.errors import InputError, LimitError
from steelyard.core.tables.frames import as_table
from steelyard.core.tables.options import Limits
from steelyard.core.tables.typing.vectors import vector_matrix
from steelyard.core.tables.write import write_table
from tests.core.tables.helpers import codes, column, column_file, contents, parquet, read, refusal, stored

VECTORS = [[0.25, -1.5, 2.0], None, [1e-3, None, 4.0]]


@pytest.mark.parametrize(
    "cells",
    [
        ["[0.25, -1.5, 2]", "", "[1e-3, null, 4]"],
        ["[ 0.25 -1.5   2. ]", "[]", "[1.e-03 nan 4.]"],
        ["{0.25,-1.5,2}", "NULL", "{0.001,NULL,4}"],
        ["(0.25, -1.5, 2.0)", "None", "(0.001, inf, 4.0)"],
    ],
)
def test_vectors_as_programs_print_them(cells):
    assert column(cells, ",") == column(cells, ";") == ("vector", VECTORS)


def test_every_format_and_storage_give_the_same_vectors():
    rows = [{"x": vector, "n": 1} for vector in VECTORS]
    arrays = [np.array(one, float) if one else None for one in VECTORS]
    tables = [
        read(json.dumps(rows)),
        read('[{"x": ["0.25", "-1.5", "2"]}, {"x": null}, {"x": ["1e-3", "NaN", "4"]}]'),
        read(parquet(pa.Table.from_pylist(rows))),
        as_table([{"x": one} for one in arrays]),
        as_table(pd.DataFrame({"x": arrays})),
        as_table(pd.DataFrame({"x": arrays}).to_dict("records")),
        as_table(pl.DataFrame({"x": VECTORS})),
    ]
    tables.append(stored(tables[0]).table())
    tables += [read(b"".join(write_table(tables[-1], form))) for form in ("csv", "json", "parquet")]
    assert [contents(table)["x"] for table in tables] == [("vector", VECTORS)] * len(tables)
    fixed = pl.DataFrame({"x": np.eye(2, dtype=np.float32)})
    assert contents(as_table(fixed))["x"] == ("vector", [[1, 0], [0, 1]])


@pytest.mark.parametrize("cells", [["(0, 10]", "(10, 20]"], ["[1]", "[2]"], ["[a, b]", "[c, d]"]])
def test_other_brackets_are_no_vectors(cells):
    assert column(cells) == ("category", cells)


def test_lengths_must_agree():
    assert "Line 4, column 'x'" in str(refusal(column_file(["[1, 2]", "[3, 4]", "[5, 6, 7]"])))
    baskets = [[1, 2], [3], [4, 5, 6], [7, 8, 9, 1]]
    for table in read(column_file(map(str, baskets))), as_table([{"x": one} for one in baskets]):
        assert table.types["x"] == "category" and "mixed_column" in codes(table)


def test_the_matrix_of_a_column():
    values = as_table([{"x": one} for one in VECTORS]).data["x"]
    expected = np.array([one or [None] * 3 for one in VECTORS], np.float32)
    np.testing.assert_array_equal(vector_matrix("x", values, 3), expected)
    np.testing.assert_array_equal(vector_matrix("x", values[1:], 3), expected[1:])
    with pytest.raises(InputError, match="'x' holds vectors of 3 numbers, where 4"):
        vector_matrix("x", values, 4)


def test_a_huge_list_is_refused_before_it_is_read(monkeypatch):
    monkeypatch.delattr("steelyard.core.tables.formats.parquet._read_columns")
    content = parquet({"x": [np.zeros(100_000)]})
    assert isinstance(refusal(content, limits=Limits(unpacked_bytes=100_000)), LimitError)
