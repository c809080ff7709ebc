import gzip
import io
import json
import subprocess
import sys
import zipfile

import pyarrow as pa
import pytest

from steelyard.core.errors import LimitError
from steelyard.core.tables.options import Limits
from steelyard.core.tables.read import memory_needed
from tests.core.tables.helpers import parquet, read, refusal, workbook

ROWS = [{"a": "x", "b": "y", "c": "ééééé"}] * 3
FILES = {
    "csv": "a,b,c\n" + "x,y,ééééé\n" * 3,
    "ragged csv": "a,b,c\n" + "x,y,ééééé,\n" * 3,
    "json": json.dumps(ROWS),
    "jsonl": "\n".join(map(json.dumps, ROWS)),
    "parquet": parquet(pa.Table.from_pylist(ROWS)),
    "xlsx": workbook(Sheet=[list(ROWS[0]), *(list(row.values()) for row in ROWS)]),
}


@pytest.mark.parametrize("format", FILES)
@pytest.mark.parametrize(
    ("limit", "passes", "fails"), [("columns", 4, 2), ("rows", 3, 2), ("cells", 16, 8), ("cell_length", 5, 4)]
)
def test_limits_hold_in_every_format(format, limit, passes, fails):
    assert read(FILES[format], limits=Limits(**{limit: passes})).rows == 3
    error = refusal(FILES[format], limits=Limits(**{limit: fails}))
    assert isinstance(error, LimitError)
    assert str(fails) in str(error)


def altered_workbook(cells, strings="<sst/>"):
    with zipfile.ZipFile(io.BytesIO(FILES["xlsx"])) as source:
        parts = {name: source.read(name) for name in source.namelist()}
    parts["xl/worksheets/sheet1.xml"] = f"<worksheet><sheetData>{cells}</sheetData></worksheet>"
    parts["xl/sharedStrings.xml"] = strings
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as target:
        for name, content in parts.items():
            target.writestr(name, content)
    return file.getvalue()


def oversized_files():
    """Each is small, and would take gigabytes or hours if it were read."""
    corner = '<row r="1"><c r="A1"><v>1</v></c></row>'
    long_string = pa.DictionaryArray.from_arrays(pa.repeat(0, 50_000), ["x" * 900_000])
    return {
        "gzip": gzip.compress(b"1,2\n" * 2**20) * 2500,
        "long line": gzip.compress(b"a," * 2**20) * 10,
        "columns": b"a," * 500_000 + b"\n" + b"1," * 500_000,
        "empty lines": ",".join(f"c{n}" for n in range(10_000)).encode() + b"\n" * 3_000_000,
        "open quote": b'a,b\n1,"' + b"x\n" * 2_000_000,
        "deep json": b"[" * 200_000,
        "deep cell": b'[{"a":' + b"[" * 40 + b"]" * 40 + b"}]",
        "json keys": json.dumps([{f"{n}-{k}": 1 for k in range(3)} for n in range(10_000)]).encode(),
        "json integer": b'[{"a":' + b"9" * 500_000 + b"}]",
        "svmlight index": b"1 99999999999999999999999:1\n",
        "parquet rows": parquet(
            {name: pa.chunked_array([pa.nulls(10**6)] * 10) for name in map(str, range(26))}
        ),
        "parquet strings": parquet({"a": long_string}, store_schema=False, compression="zstd"),
        "far cell": altered_workbook(corner + '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'),
        "far cell by position": altered_workbook(
            corner + '<row r="1048576">' + "<c/>" * 5000 + "<c><v>1</v></c></row>"
        ),
        "shared string": altered_workbook(
            '<row><c t="s"><v>0</v></c></row>' * 20_000, f"<sst><si><t>{'x' * 900_000}</t></si></sst>"
        ),
        "announced strings": altered_workbook(corner, '<sst uniqueCount="4000000000"/>'),
    }


READ_UNDER_CAPS = """
import resource, sys
from pathlib import Path
import psutil
from steelyard.core.tables.read import read_table
from steelyard.core.errors import LimitError

resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
room = psutil.Process().memory_info().vms + 4 * 2**30  # Arrow reserves far more addresses than it uses.
resource.setrlimit(resource.RLIMIT_AS, (room, room))
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
for path in Path(sys.argv[1]).iterdir():
    try:
        read_table(path)
        print(path.name, "was read")
    except LimitError:
        pass
    if resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before > 300_000:
        sys.exit(path.name + " took over 300 MB")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems do not enforce these caps.")
def test_oversized_files_are_refused_under_a_cap_on_memory_and_time(tmp_path):
    for name, content in oversized_files().items():
        (tmp_path / name).write_bytes(content)
    done = subprocess.run([sys.executable, "-c", READ_UNDER_CAPS, tmp_path], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_large_workbook_is_read_in_a_process_that_a_far_cell_can_end():
    cells = "".join(f'<row r="{at}"><c r="A{at}"><v>{at}</v></c></row>' for at in range(1, 120_000))
    table = read(altered_workbook(cells), header=False)
    assert table.data.column(0).to_pylist() == list(range(1, 120_000))
    far = '<row r="1048576"><c r="BZ1048576"><v>1</v></c></row>'
    assert "takes over" in str(refusal(altered_workbook(cells + far)))


def test_a_workbook_that_understates_its_size():
    content = bytearray(altered_workbook(" " * 200_000))
    entry = content.rindex(b"PK\x01\x02", 0, content.rindex(b"xl/worksheets/sheet1.xml"))
    content[entry + 24 : entry + 28] = (10).to_bytes(4, "little")
    assert isinstance(refusal(bytes(content), limits=Limits(document_bytes=100_000)), LimitError)


def test_a_wide_svmlight_file_stays_small():
    matrix = read("1 67000000:1\n" * 100).sparse
    assert matrix.shape == (100, 67_000_001)
    assert matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes < 3000


def test_the_memory_that_a_file_needs_is_judged_by_its_unpacked_size(tmp_path):
    files = [
        parquet({"a": pa.repeat(0, 10**6)}),
        gzip.compress(b"0\n" * 10**6),
        parquet({"a": [[0] * 10**6]}),
    ]
    for content in files:
        (path := tmp_path / "file").write_bytes(content)
        assert 8e6 < memory_needed(path) < 80e6
        path.write_bytes(content[:3])
        assert memory_needed(path) < 100
