"""Statistical packages' files, older workbooks, Feather, ARFF and archives.

tests/fixtures/members.xls and members.ods are `MEMBERS`, as LibreOffice saves it.
"""

import gzip
import io
import struct
import sys
import zipfile
from datetime import date
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from steelyard.core.errors import NotInstalled
from steelyard.core.tables.formats.apart import readers
from steelyard.core.tables.options import Limits, ReadOptions
from steelyard.core.tables.read import memory_needed
from tests.core.tables.helpers import codes, contents, read, refusal, workbook

MEMBERS = "age,town,joined\n34,Zoë,2024-03-01\n,Leeds,2024-03-02\n51,York,2024-03-03\n"
ARFF = """% Members
@RELATION members
@attribute age INTEGER
@attribute 'town' {Zoë, Leeds, 'York'}
@attribute joined date "yyyy-MM-dd"
@data
34,Zoë,"2024-03-01"
?,Leeds,2024-03-02
{0 51, 1 York, 2 2024-03-03}
"""
DAYS = [date(2024, 3, day) for day in (1, 2, 3)]
CODED = pd.DataFrame({"age": [34, 99, 51], "town": [1, 2, 3], "joined": DAYS})
PLAIN = CODED.assign(age=[34, None, 51], town=["Zoë", "Leeds", "York"])
LABELS = {"variable_value_labels": {"town": {1: "Zoë", 2: "Leeds", 3: "York"}}}
FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture
def saved(tmp_path):
    def save(form, frame, **settings):
        getattr(pyreadstat, f"write_{form}")(frame, tmp_path / "file", **settings)
        return (tmp_path / "file").read_bytes()

    return save


def feather(table, compression="zstd"):
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_file(file := io.BytesIO(), table.schema, options=options) as writer:
        writer.write_table(table)
    return file.getvalue()


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def parsed(form, content, folder, **options):
    """What the reader's process would find, without the cost of starting it."""
    (path := folder / "given").write_bytes(content)
    return readers.read_statistical(form, path, ReadOptions(**options), Limits())


FILES = {
    "sav": lambda save: save("sav", CODED, missing_ranges={"age": [99]}, compress=True, **LABELS),
    "dta": lambda save: save(
        "dta", CODED.assign(age=[34, "a", 51]), missing_user_values={"age": ["a"]}, **LABELS
    ),
    "sas7bdat": lambda save: save("sas7bdat", PLAIN),
    "xpt": lambda save: save("xport", PLAIN),
    "xls": lambda _: (FIXTURES / "members.xls").read_bytes(),
    "ods": lambda _: (FIXTURES / "members.ods").read_bytes(),
    "feather": lambda _: feather(pa.table(PLAIN.astype({"town": "category"}))),
    "arff": lambda _: gzip.compress(ARFF.encode()),
    "zip": lambda _: zipped({"a/m.csv": MEMBERS, "__MACOSX/a/._m.csv": "x", "README.txt": "About"}),
    "zipped xlsx": lambda _: zipped({"m.xlsx": workbook(one=[row.split(",") for row in MEMBERS.split()])}),
}


@pytest.mark.parametrize("make", FILES.values(), ids=FILES)
def test_each_format_gives_the_same_table(make, saved):
    assert contents(read(make(saved))) == contents(read(MEMBERS))


def test_a_model_may_ask_for_the_codes(saved):
    table = read(saved("sav", CODED, **LABELS), ReadOptions().expecting({"Town": "number"}))
    assert contents(table) == {"town": ("number", [1, 2, 3])}


def test_a_scale_with_labelled_ends_stays_numbers(saved, tmp_path):
    frame = pd.DataFrame({"scale": [1, 2, 3, 4, 5], "sex": [1, 2, 3, 1, 2]})
    labels = {"scale": {1: "bad", 5: "good"}, "sex": {1: "f", 2: "m"}}
    raw = parsed("sav", saved("sav", frame, variable_value_labels=labels), tmp_path, missing=["2"])
    assert raw.columns["scale"].to_pylist() == [1, 2, 3, 4, 5]
    assert raw.columns["sex"].to_pylist() == ["f", None, "3", "f", None]
    assert codes(raw) == {"partly_labelled"}


def test_displays_do_not_change_values(saved, tmp_path):
    long = saved("sav", pd.DataFrame({"t": [60.0, 90_000.0]}), variable_format={"t": "TIME8"})
    assert parsed("sav", long, tmp_path).columns["t"].to_pylist() == [60, 90_000]
    days = saved("dta", pd.DataFrame({"d": [1.0]}), variable_format={"d": "%tdDD/NN/CCYY"})
    assert parsed("dta", days, tmp_path).columns["d"].to_pylist() == [date(1960, 1, 2)]


@pytest.mark.parametrize("rows", [39, 40, 41])
@pytest.mark.parametrize("form", ["sav", "dta", "sas7bdat", "xport", "por"])
def test_batches_join_up(form, rows, saved, tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "_batch_rows", lambda *_: 20)
    raw = parsed(form.replace("xport", "xpt"), saved(form, pd.DataFrame({"N": range(rows)})), tmp_path)
    assert raw.columns["N"].to_pylist() == list(range(rows))


def test_limits_hold(saved, tmp_path):
    assert refusal(saved("sav", CODED), limits=Limits(rows=2)).code == "limit_exceeded"
    large = zipped({"m.csv": "a\n" + "1\n" * 100_000})
    assert "unpacked size" in str(refusal(large, limits=Limits(unpacked_bytes=100_000)))
    (tmp_path / "large").write_bytes(large)
    assert memory_needed(tmp_path / "large") >= 8 * 200_000


def test_a_file_cut_short_or_asking_for_much_memory_is_refused(saved):
    assert "SPSS file cannot be read" in str(refusal(saved("sav", CODED)[:-20]))
    # One cell moves to the sheet's far corner, and the reader allots the whole rectangle.
    sheet = (FIXTURES / "members.xls").read_bytes()
    at = sheet.rindex(struct.pack("<HH", 0xFD, 10)) + 4
    assert "takes over" in str(refusal(sheet[:at] + b"\xff\xff\xff\x03" + sheet[at + 4 :]))


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (gzip.compress(b"X\n\0\0\0\3"), ".rds"),
        (b"\x80\x04\x95\x0b\0\0", "pickle"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (zipped({"word/document.xml": "<a/>"}), "Word"),
        (zipped({"a.csv": MEMBERS, "b.csv": MEMBERS}), "'a.csv', 'b.csv'"),
        (zipped({"a.zip": zipped({"a.csv": MEMBERS})}), "packed twice"),
    ],
    ids=lambda one: one if isinstance(one, str) else "",
)
def test_what_is_not_read_is_named(content, named):
    error = refusal(content)
    assert error.code == "unsupported_format" and named in str(error)


def test_text_that_starts_like_a_signature_is_text():
    for name in ("ORC", "FEA1", "$FL2", "% share"):
        assert list(read(f"{name},b\n1,2\n").types) == [name, "b"]


def test_a_light_install_says_what_it_lacks(saved, monkeypatch):
    content = saved("sav", CODED)
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(NotInstalled, match="pip install pyreadstat"):
        read(content)
