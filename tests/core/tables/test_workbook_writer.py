import io
from datetime import datetime

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from steelyard.core.errors import LimitError
from steelyard.core.tables.formats import workbook_writer
from steelyard.core.tables.write import plain_table, write_table, write_tables
from tests.core.tables.helpers import contents, read

AWKWARD = """id,name,phone,card,score,born,seen,zoned,fine,member,ok,place
009038,Zoë,+447700900123,4929123456789012345,0.1,1850-02-03,2024-03-01 10:00:07,2024-03-01T10:00+02:00,2024-03-01 10:00:00.000123,ja,true,"[1, 2.5]"
1-2,=1+1,+447700900124,12,,1990-02-03,2024-03-02 00:00:00,2024-03-01T11:00-05:00,2024-03-01 10:00:01,nein,false,"[3, 4]"
"""  # noqa: E501


def written(table):
    return b"".join(write_table(table, "xlsx"))


def test_text_stays_text_and_the_rest_is_typed():
    sheet = openpyxl.load_workbook(io.BytesIO(written(read(AWKWARD)))).active
    columns = {name: cells for name, *cells in zip(*sheet.values, strict=True)}
    assert columns["id"] == ["009038", "1-2"]
    assert columns["name"] == ["Zoë", "=1+1"]
    assert columns["phone"] == ["+447700900123", "+447700900124"]
    assert columns["card"] == ["4929123456789012345", 12]
    assert columns["score"] == [0.1, None]
    assert columns["born"] == ["1850-02-03", datetime(1990, 2, 3)]
    assert (columns["member"], columns["ok"]) == (["ja", "nein"], [True, False])
    assert (sheet["B3"].data_type, sheet["B3"].number_format) == ("s", "@")


def test_a_workbook_reads_back_as_the_same_table():
    table = read(AWKWARD)
    back = read(written(table))
    assert contents(back) == contents(table)
    assert back.offsets["zoned"].to_pylist() == [7200, -18000]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.text(min_size=1) | st.sampled_from(["_x0041_x0042_", "a\r\n<&>", " \x01 "]), min_size=1))
def test_any_text_is_kept(cells):
    book = CalamineWorkbook.from_filelike(io.BytesIO(written(plain_table(pa.table({"<x>": cells})))))
    assert book.get_sheet_by_index(0, load_merged_cells=False).to_python() == [
        [one] for one in ["<x>", *cells]
    ]


def test_parts_and_many_columns_keep_their_places():
    numbers = np.arange(3 * 800).reshape(3, 800)
    table = plain_table(pa.table({f"c{at}": column for at, column in enumerate(numbers.T)}))
    content = b"".join(
        write_tables(lambda: [table.slice(0, 2), table.slice(0, 0), table.slice(2, 1)], "xlsx")
    )
    assert read(content).data.equals(table.data)


@pytest.mark.parametrize("cells", [range(4), ["x" * 32_768], ["\N{PILE OF POO}" * 16_384]])
def test_what_does_not_fit_is_refused_before_a_byte_is_given(cells, monkeypatch):
    monkeypatch.setattr(workbook_writer, "ROWS", 3)
    with pytest.raises(LimitError, match="Ask for CSV"):
        next(write_table(plain_table(pa.table({"x": cells})), "xlsx"))
