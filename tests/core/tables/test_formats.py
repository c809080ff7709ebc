import io
import json
import re
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from sklearn.datasets import load_svmlight_file

from steelyard.core.tables.formats.json_rows import table_from_rows
from tests.core.tables.helpers import codes, contents, parquet, read, refusal, workbook


def from_json(values, **others):
    return table_from_rows([{"x": value, **others} for value in values])


def test_json_shapes():
    rows = [{"a": 1, "b": "x"}, {"b ": "y"}]
    lines = "\n\n".join(map(json.dumps, rows))
    for text in json.dumps(rows), json.dumps({"rows": rows}, indent=1), lines:
        assert contents(read(text)) == {"a": ("number", [1, None]), "b": ("category", ["x", "y"])}
    for document in {"name": "x", "rows": rows}, {"rows": rows, "name": "x"}:
        table = read(json.dumps(document))
        assert (table.rows, codes(table)) == (2, {"other_keys"})
    assert read('{"rows": 3}').data.to_pylist() == [{"rows": 3}]


def test_json_labels_can_come_back_as_they_went_in():
    assert contents(from_json(["1", "0"], size=2.5))["x"] == ("category", ["1", "0"])
    assert contents(from_json(["1", "0", "1", "1"]))["x"] == ("category", ["1", "0", "1", "1"])
    assert contents(from_json([1, -1]))["x"] == ("number", [1, -1])
    assert from_json([True, False]).spellings == {}
    assert from_json(["true", "false"]).spellings == {"x": ("false", "true")}
    assert from_json(["Yes"]).spellings == {"x": ("No", "Yes")}


def test_json_numbers():
    assert contents(from_json(["34", "51"], size="2.5"))["x"] == ("number", [34, 51])
    assert contents(from_json([1.234, "n/a", "2"]))["x"] == ("number", [1.234, None, 2])
    assert contents(from_json([2**60 + 1, 2.0]))["x"] == ("number", [2**60 + 1, 2])
    assert contents(read(f'[{{"x": {10**25 + 1}}}]'))["x"] == ("category", [str(10**25 + 1)])
    assert contents(read('[{"x": NaN}, {"x": 0.5}]'))["x"] == ("number", [None, 0.5])


def test_json_columns_that_change_late():
    table = table_from_rows([{"a": 1}] * 10_000 + [{"a": 2.125, "b": "x"}])
    assert table.data.to_pylist()[-2:] == [{"a": 1, "b": None}, {"a": 2.125, "b": "x"}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"a": 1},\n {"a": }]', "Line 2, character 8"),
        ('[{"a": 1}] more', "Line 1, character 12"),
        ('{"a": 1}\n\n{"a": 2', "Line 3"),
        ('{"a": 1}\n{"a": 2}\n\n{"a": true}', "Line 4, column 'a'"),
        ('[{"a": 1}, 2]', "Row 2"),
        ('[{"a": {"b": 1}}]', "Row 1, column 'a'"),
        ('[{"a": 1, "a": 2}]', "both named 'a'"),
        ('[{"a": 1, " a": 2}]', "named 'a'"),
        ('[{"a": "\\ud800"}]', "surrogate"),
        ('{\n"data": []\n}', '"rows"'),
        ('{"rows": []}', "no rows"),
        ("[{}]", "no columns"),
    ],
)
def test_bad_json(text, cause):
    assert cause in str(refusal(text))


def test_workbook_sheets():
    book = workbook(About=[["Made in May"]], Shops=[["a", "b"], [1, 2]], Staff=[["c", "d"], [3, 4]])
    assert list(read(book).types) == ["a", "b"]
    assert "sheet" in codes(read(book))
    assert list(read(book, sheet="staff").types) == list(read(book, sheet="3").types) == ["c", "d"]
    assert "'Shops'" in str(refusal(book, sheet="Stock"))
    assert refusal(workbook(Empty=[])).code == "empty_table"
    assert refusal(book[:-40]).code == "unreadable_file"


def test_workbook_cells_and_rows():
    rows = [
        [],
        [None, "Shops"],
        [None, "code", "n", "seen", "at"],
        [None, "007", 1.125, date(2024, 3, 25), time(9, 30)],
        [],
        [None, 12, "#DIV/0!", datetime(2024, 3, 25, 9, 30), None],
        [None, 13, "4", None, None],
    ]
    table = read(workbook(Sheet=rows))
    assert contents(table) == {
        "code": ("category", ["007", "12", "13"]),
        "n": ("number", [1.125, None, 4]),
        "seen": (
            "datetime",
            [datetime(2024, 3, 25, tzinfo=UTC), datetime(2024, 3, 25, 9, 30, tzinfo=UTC), None],
        ),
        "at": ("category", ["09:30:00", None, None]),
    }
    assert {"title_rows", "empty_rows", "gap_words"} <= codes(table)
    assert "Row 8, column 'n'" in str(refusal(workbook(Sheet=[*rows, [None, 14, "late"]])))


def test_parquet_types():
    noon = datetime(2024, 3, 25, 12, tzinfo=timezone(timedelta(hours=2)))
    given = {
        "small": (pa.array([3], pa.int8()), 3),
        "huge": (pa.array([2**64 - 1], pa.uint64()), str(2**64 - 1)),
        "money": (pa.array([Decimal("1.234")]), 1.234),
        "half": (pa.array([0.5], pa.float32()), 0.5),
        "coded": (pa.array(["x"]).dictionary_encode(), "x"),
        "large": (pa.array(["x"], pa.large_string()), "x"),
        "view": (pa.array(["x"], pa.string_view()), "x"),
        "bytes": (pa.array([b"x"]), "x"),
        "zoned": (pa.array([noon], pa.timestamp("ns", "+02:00")), noon),
        "day": (pa.array([date(2024, 3, 25)]), datetime(2024, 3, 25, tzinfo=UTC)),
        "span": (pa.array([timedelta(minutes=2)]), 120),
        "nothing": (pa.nulls(1), None),
    }
    table = read(parquet({name: array for name, (array, _) in given.items()}))
    assert table.data.to_pylist() == [{name: value for name, (_, value) in given.items()}]


def test_parquet_from_pandas_loses_its_unnamed_index():
    table = read(pd.DataFrame({"a": [1.5, 2, 3]}, index=[9, 2, 4]).to_parquet())
    assert (list(table.types), codes(table)) == (["a"], {"index_left_out"})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (parquet({"a": [[["x"]]]}), "Column 'a'"),
        (parquet({"a": [b"\xff"]}), "Column 'a'"),
        (parquet({"a": pa.array([2**62], pa.timestamp("us"))}), "Row 1, column 'a'"),
        (parquet({"a": pa.array([], pa.int8())}), "no rows"),
        (parquet({"a": [1]})[:-5], "cannot be read"),
    ],
    ids=range(5),
)
def test_bad_parquet(content, cause):
    assert cause in str(refusal(content))


def test_svmlight_agrees_with_scikit_learn():
    text = "# made by hand\n2.5\n1 qid:3 0:1 7:-2.5e-1 # remark\n\n-3\t2:4  3:.5\n"
    matrix, labels = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    table = read(text)
    assert table.sparse.toarray().tolist() == matrix.toarray().tolist()
    assert contents(table) == {"label": ("number", labels.tolist())}


@pytest.mark.parametrize(
    ("labels", "values"),
    [
        ("-1 1 0", [-1, 1, None]),
        ("+1 0", [1, None]),
        ("0 0", [None, None]),
        ("0 1", [0, 1]),
        ("-1 0 2", [-1, 0, 2]),
    ],
)
def test_svmlight_zero_labels(labels, values):
    text = "".join(f"{label} 1:1\n" for label in labels.split())
    assert contents(read(text))["label"] == ("number", values)
    assert None not in contents(read(text, types="label:number"))["label"][1]


@pytest.mark.parametrize("line", ["1 2:x", "1 2:1 2:3", "1 2:1e999", "1,2 3:1", "1 -2:1"])
def test_bad_svmlight_is_refused_by_line(line):
    assert str(refusal(f"1 1:1\n\n{line}\n")).startswith("Line 3")


def test_delta_encoded_parquet():
    content = parquet({"a": ["xy", "xz"]}, use_dictionary=False, column_encoding={"a": "DELTA_BYTE_ARRAY"})
    assert contents(read(content)) == {"a": ("category", ["xy", "xz"])}


def test_parquet_whose_schema_contradicts_its_statistics():
    content = parquet({"a": [1, 2]}, store_schema=False)
    optional, required = b"\x25\x02\x18\x01a", b"\x25\x00\x18\x01a"
    assert "histogram" in str(refusal(content.replace(optional, required)))


def test_the_far_dates_of_spark():
    days = [
        datetime(2024, 5, 1, tzinfo=UTC),
        datetime(9999, 12, 31, tzinfo=UTC),
        datetime(1, 1, 1, tzinfo=UTC),
    ]
    content = parquet({"until": days}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert contents(read(content)) == {"until": ("datetime", days)}


def test_a_workbook_whose_zip_headers_disagree_on_the_time():
    content = bytearray(workbook(Sheet=[["a", "b"], [1, 2]]))
    for header in re.finditer(b"PK\x03\x04", bytes(content)):
        content[header.start() + 10] ^= 1
    assert read(bytes(content)).data.to_pylist() == [{"a": 1, "b": 2}]


def test_too_many_keys_are_refused_before_any_column_is_made(monkeypatch):
    monkeypatch.delattr("steelyard.core.tables.formats.json_rows.Collector")
    assert "the limit is" in str(refusal("".join(f'{{"k{n}": 1}}\n' for n in range(30_000))))
