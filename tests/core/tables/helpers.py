import io
import tempfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from steelyard.core.errors import InputError
from steelyard.core.tables.options import Limits, ReadOptions
from steelyard.core.tables.read import read_table
from steelyard.core.tables.stored import StoredScan, write_stored


def read(content, options=None, limits=None, **overrides):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "upload")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, options or ReadOptions(**overrides), limits or Limits())


def refusal(content, *args, **overrides):
    with pytest.raises(InputError) as caught:
        read(content, *args, **overrides)
    return caught.value


def contents(table):
    return {name: (kind, table.data[name].to_pylist()) for name, kind in table.types.items()}


def codes(table):
    return {note.code for note in table.notes}


def column_file(cells, separator=";"):
    """A file whose column `x` holds the cells, beside one that says nothing about numbers or dates."""
    quoted = (f'"{cell}"' if separator in cell else cell for cell in cells)
    return f"x{separator}site\n" + "".join(f"{cell}{separator}leeds\n" for cell in quoted)


def column(cells, separator=";", **overrides):
    return contents(read(column_file(cells, separator), **overrides))["x"]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(columns, **settings):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **settings)
    return file.getvalue()


def stored(*parts):
    """A scan of one table, kept as the store keeps it, with a row group for each part."""
    write_stored(parts, file := io.BytesIO())
    rows = range(sum(part.rows for part in parts))
    return StoredScan(parts[0].columns, rows, lambda: io.BytesIO(file.getvalue()))
