"""Any table in any dialect reads back equal or is refused as ambiguous; damaged files never crash the reader.

For a longer run: FUZZ_ROUNDS=20000 pytest tests/core/tables/test_properties.py
"""

import contextlib
import csv
import gzip
import io
import json
import os
import random
import zipfile
from datetime import UTC, datetime
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from steelyard.core.errors import InputError
from steelyard.core.tables.options import ReadOptions
from steelyard.core.tables.write import write_table
from tests.core.tables.helpers import contents, parquet, read, stored, workbook

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 600))

WORDS = st.text("abé€ ,;|\t\"'\n#=1", max_size=5).map(lambda middle: f"k{middle}z")
VALUES = {
    "number": st.integers(-(10**9), 10**9) | st.integers(-(10**8), 10**8).map(lambda n: n / 1000),
    "category": WORDS | st.integers(0, 99).map("0{}".format),
    "boolean": st.booleans(),
    "datetime": st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)).map(
        lambda moment: moment.replace(second=0, microsecond=0, fold=0)
    ),
}
DIALECTS = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t|"),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "end": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "marks": st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), ("\u00a0", ","), ("'", ".")]),
        "dates": st.sampled_from(
            ["%Y-%m-%dT%H:%M", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M:%S", "%b %d, %Y %H:%M"]
        ),
        "booleans": st.sampled_from([("false", "true"), ("No", "Yes"), ("FALSE", "TRUE")]),
        "gap": st.sampled_from(["", "#N/A", "NULL", "n/a"]),
        "padding": st.sampled_from(["", " "]),
        "title": st.booleans(),
        "empty_row": st.booleans(),
        "gzip": st.booleans(),
    }
)


@st.composite
def tables(draw):
    """By name, each column's type and values. No row or column is wholly empty."""
    rows = draw(st.integers(1, 6))
    table = {"id": ("number", list(range(rows)))}
    for at, kind in enumerate(draw(st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=4))):
        rest = draw(st.lists(st.none() | VALUES[kind], min_size=rows - 1, max_size=rows - 1))
        table[f"é {at}"] = (kind, [draw(VALUES[kind]), *rest])
    return table


def rows_of(table):
    return list(zip(*(values for _, values in table.values()), strict=True))


def expected(table):
    def stored(value):
        return value.replace(tzinfo=UTC) if isinstance(value, datetime) else value

    return {name: (kind, list(map(stored, values))) for name, (kind, values) in table.items()}


def spell(value, dialect):
    if value is None or isinstance(value, str):
        return value or dialect["gap"]
    if isinstance(value, bool):
        return dialect["booleans"][value]
    if isinstance(value, datetime):
        return value.strftime(dialect["dates"])
    return f"{value:,}".translate(dict(zip(b",.", dialect["marks"], strict=True)))


def as_csv(table, dialect):
    rows = [list(table), *([spell(value, dialect) for value in row] for row in rows_of(table))]
    if dialect["empty_row"]:
        rows.insert(2, [""] * len(table))
    if dialect["title"]:
        rows[:0] = [["Monthly report"], []]
    lines = []
    for row in rows:
        # Told of both line-end characters, the writer quotes cells that hold either.
        writer = csv.writer(line := io.StringIO(), delimiter=dialect["separator"], quoting=dialect["quoting"])
        writer.writerow(dialect["padding"] + cell + dialect["padding"] for cell in row)
        lines.append(line.getvalue().removesuffix("\r\n") + dialect["end"])
    content = "".join(lines).encode(dialect["encoding"])
    return gzip.compress(content) if dialect["gzip"] else content


@settings(max_examples=ROUNDS // 6)
@given(tables(), DIALECTS)
def test_any_dialect_reads_back_equal_or_is_refused_as_ambiguous(table, dialect):
    content = as_csv(table, dialect)
    order = "mdy" if dialect["dates"].startswith("%m") else "dmy"
    assert contents(read(content, decimal=dialect["marks"][1], date_order=order)) == expected(table)
    try:
        found = read(content)
    except InputError as error:
        assert error.code in ("ambiguous_number", "ambiguous_date")
        assert "Line" in str(error)
    else:
        # A decimal comma that nothing proves, outside a file of semicolons, is the one assumption left.
        assumed = (
            dialect["marks"][1] == ","
            and dialect["separator"] != ";"
            and "," not in found.conventions.values()
        )
        assert contents(found) == expected(table) or assumed


@settings(max_examples=ROUNDS // 24)
@given(tables())
def test_every_format_gives_the_same_table(table):
    records = [dict(zip(table, row, strict=True)) for row in rows_of(table)]
    files = [
        json.dumps({"rows": records}, default=datetime.isoformat),
        "\n".join(json.dumps(record, default=datetime.isoformat) for record in records),
        parquet({name: values for name, (_, values) in table.items()}),
        workbook(Sheet=[list(table), *rows_of(table)]),
    ]
    files += [b"".join(write_table(read(files[0]), format)) for format in ("json", "csv", "parquet")]
    for content in files:
        assert contents(read(content)) == expected(table)


TEXT = 'a,b,c,d,e\n1,"2,5%",25/03/2024,yes,é\n007,$1.5,2024-03-25T10:00Z,no,"x\ny"\n-3,1e5,3 Mar 24,NA,z\n'
SEEDS = [
    TEXT.encode(),
    b"a;b;c\n1.234;0,5;03.04.2024\n5;1 000;13.04.2024 10:00\n7;-2;01.01.99\n",
    b'{"rows": [{"a": 1, "b": "x", "c": 1.5}, {"a": null, "b": true, "c": "2024-01-02"}]}',
    b'{"a": 1, "b": "x"}\n{"a": 2.5, "features": "1:2"}\n',
    b"+1 1:0.5 3:2\n0 qid:1 2:1e-3 # c\n-1\n",
    gzip.compress(TEXT.encode(), mtime=0),
    parquet({"a": [1, 2], "b": ["x", None], "c": [datetime(2024, 1, 2), None]}, compression="none"),
    workbook(Sheet=[["a", "b", "c"], [1, "x", datetime(2024, 1, 2)], [2.5, True, None]]),
]
PIECES = [*"\"',;\t\n\r\0 .:-+e%([{}]09\\é\uff11\u0663", "9" * 25, "NaN", "1e999", "\n\n", "\ufeff", "sep="]
OVERRIDES = [
    *[{}] * 8,
    *({"types": {"a": kind, "b": kind}} for kind in ["number", "boolean", "datetime", "text"]),
    *({"format": format} for format in ["csv", "json", "jsonl", "svmlight", "xlsx", "parquet"]),
    {"header_line": 0},
    {"header_line": 2, "skip_lines": [3]},
    {"decimal": ",", "date_order": "ymd", "missing": ["1", "nan"]},
    {"separator": "space", "quotes": False},
    {"encoding": "utf-16le"},
]


def damaged(content, chance):
    if content.startswith(b"PK") and chance.random() < 0.8:
        with (
            zipfile.ZipFile(io.BytesIO(content)) as source,
            zipfile.ZipFile(file := io.BytesIO(), "w") as target,
        ):
            for name in source.namelist():
                part = source.read(name)
                target.writestr(name, damaged(part, chance) if "sheet1" in name else part)
        return file.getvalue()
    content = bytearray(content)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(content) + 1)
        piece = chance.choice([chance.choice(PIECES).encode(), chance.randbytes(1), b""])
        content[at : at + chance.choice([0, len(piece), chance.randrange(12)])] = piece
    return bytes(content)


def test_damaged_files_are_read_or_refused_and_what_is_read_can_be_stored_and_written():
    chance, taken = random.Random(0), 0
    for _ in range(ROUNDS):
        content, options = damaged(chance.choice(SEEDS), chance), ReadOptions(**chance.choice(OVERRIDES))
        table = None
        with contextlib.suppress(InputError):
            table = read(content, options)
        if table:
            taken += 1
            assert contents(stored(table).table()) == contents(table), content
            assert len(json.loads(b"".join(write_table(table, "json")))["rows"]) == table.rows, content
    assert ROUNDS / 10 < taken < ROUNDS


@settings(max_examples=ROUNDS // 30)
@given(st.integers(0, 10**6).map(random.Random))
def test_columns_are_typed_together_as_they_are_alone(chance):
    cells = [
        "",
        "0",
        "-0",
        "7",
        "2.0",
        "1.10",
        "1.234",
        "-0.5",
        "1e-05",
        "007",
        "45376",
        "45377",
        "9999999999",
        "x",
    ]
    columns = [chance.choices(cells, k=2) for _ in range(25)]
    names = [f"c{at}" for at in range(25)]
    text = "\n".join(",".join(["a", *row]) for row in [names, *zip(*columns, strict=True)])
    together = read(text, header_line=1)
    with mock.patch("steelyard.core.tables.typing.wide.MOST_ROWS", 0):
        assert read(text, header_line=1) == together
