import csv
import io
import json
from dataclasses import replace

import pyarrow as pa
import pytest

from steelyard.core.tables.table import Table
from steelyard.core.tables.write import write_table, write_tables
from tests.core.tables.helpers import contents, read, stored

DENSE = 'n;f;b;c;d\n1;-0,5;no;007;25.03.2024 10:30\n-2;;yes;"a,""b""\nc";\n'
SPARSE = "1 3:0.5 60000000:-2\n0\n-1 1:1e-9\n"


def written(table, format):
    return b"".join(write_table(table, format))


def assert_same(table, other):
    assert contents(table) == contents(other)
    assert (table.sparse is None) == (other.sparse is None)
    assert table.sparse is None or (table.sparse != other.sparse).nnz == 0


@pytest.mark.parametrize("text", [DENSE, SPARSE])
@pytest.mark.parametrize("format", ["json", "csv", "parquet"])
def test_what_is_written_reads_back(text, format):
    assert_same(read(written(read(text), format)), read(text))


@pytest.mark.parametrize("text", [DENSE, SPARSE])
def test_a_stored_table_comes_back_whole(text):
    scan = stored(table := read(text))
    assert_same(scan.table(), table)
    assert replace(scan.table(), sparse=None) == replace(table, sparse=None)
    assert scan.table([]).rows == table.rows


def test_some_columns_of_a_stored_table():
    scan = stored(read("a,a.b,c\n1,2,no\n"))
    assert contents(scan.table(["a.b", "a"])) == {"a.b": ("number", [2]), "a": ("number", [1])}
    assert scan.table(["a"]).spellings == {}


def test_text_stays_text_in_a_spreadsheet():
    formulas = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", " =1", '=HYPERLINK("x","y")']
    words = [*formulas, "-1", "a=b"]
    data = pa.table({"=name": pa.array(words, pa.large_string()), "n": [-1.5] * len(words)})
    text = written(Table(data, {"=name": "text", "n": "number"}), "csv").decode()
    header, *rows = csv.reader(io.StringIO(text))
    assert header == ["'=name", "n"]
    assert [row[0] for row in rows] == [f"'{formula}" for formula in formulas] + ["-1", "a=b"]
    assert {row[1] for row in rows} == {"-1.5"}


@pytest.mark.parametrize("rows", [0, 260_000])
def test_no_rows_and_several_batches(rows):
    table = Table(pa.table({"a": pa.array(range(rows), pa.int64())}), {"a": "number"})
    assert len(json.loads(written(table, "json"))["rows"]) == rows
    assert written(table, "csv").split() == [b"a"] + [b"%d" % row for row in range(rows)]


@pytest.mark.parametrize("text", ["d,n\n2024-03-25,1.10\n2024-03-26,2\n2024-03-27T10:00Z,3\n", SPARSE])
def test_tables_are_stored_read_and_written_in_batches(text):
    table = read(text)
    scan = stored(table.slice(0, 2), table.slice(2, 1))
    for format in ("csv", "json"):
        assert b"".join(write_tables(lambda: scan.batches(1), format)) == written(table, format)
    for start, stop, sizes in [(1, None, [1, 1]), (0, 1, [1]), (1, 2, [1]), (3, 9, [0])]:
        batches = list(scan.take(slice(start, stop)).batches(2))
        assert [batch.rows for batch in batches] == sizes
        assert_same(batches[0], table.slice(start, sizes[0]))


def test_csv_keeps_each_times_own_offset():
    times = ["2024-03-25T00:30:00-08:00", "2024-03-25T05:30:00+05:30", "2024-03-25T00:00:00Z", ""]
    text = "at,n\n" + "".join(f"{time},1\n" for time in times)
    assert written(read(text), "csv").decode() == text
    assert json.loads(written(read(text), "json"))["rows"][0]["at"] == "2024-03-25T08:30:00Z"
