"""A table as an xlsx workbook of one sheet, in which text is text and never a formula.

Arrow spells the sheet's XML a column at a time. The libraries that write workbooks make a call for each cell.
"""

import re
import tempfile
import zipfile
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.errors import LimitError
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_text, count, date_unit, matches, shown
from steelyard.core.tables.typing.dates import on_own_clocks

ROWS, COLUMNS, CELL_LENGTH = 2**20 - 1, 2**14, 2**15 - 1
"""What Excel holds, beside the header."""
_EXACT = 10**15
"""A spreadsheet keeps 15 digits."""
_DAY, _DAYS_TO_1970, _FIRST_DAY, _LAST_DAY = 86_400_000_000, 25_569, 61, 2_958_465
"""Spreadsheets agree on the serial numbers from March 1900 to the year 9999."""
_NOT_XML = "\\x00-\\x08\\x0b\\x0c\\x0e-\\x1f\ufffe\uffff"
_UNSAFE = re.compile(f"[&<>\r{_NOT_XML}]|_(?=x[0-9A-Fa-f]{{4}})")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}

_SPEC = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SPEC}/spreadsheetml/2006/main"'
_KINDS = f"{_SPEC}/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SHEET = "xl/worksheets/sheet1.xml"
_STYLES = {
    "plain": (0, 0),
    "text": (49, 0),
    "name": (49, 1),
    "whole": (1, 0),
    "day": (164, 0),
    "time": (165, 0),
}
"""Each one's number format and font. In format 49, a cell stays text when it is edited."""


def _links(**targets: str) -> str:
    links = (f'<Relationship Id="{k}" Type="{_KINDS}/{k}" Target="{to}"/>' for k, to in targets.items())
    return f'<Relationships xmlns="{_SPEC}/package/2006/relationships">{"".join(links)}</Relationships>'


_PARTS = {
    "[Content_Types].xml": f'<Types xmlns="{_SPEC}/package/2006/content-types">'
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    '<Default Extension="xml" ContentType="application/xml"/>'
    f'<Override PartName="/xl/workbook.xml" ContentType="{_TYPE}.sheet.main+xml"/>'
    f'<Override PartName="/{_SHEET}" ContentType="{_TYPE}.worksheet+xml"/>'
    f'<Override PartName="/xl/styles.xml" ContentType="{_TYPE}.styles+xml"/></Types>',
    "_rels/.rels": _links(officeDocument="xl/workbook.xml"),
    "xl/_rels/workbook.xml.rels": _links(worksheet="worksheets/sheet1.xml", styles="styles.xml"),
    "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_KINDS}"><bookViews><workbookView/></bookViews>'
    '<sheets><sheet name="Sheet1" sheetId="1" r:id="worksheet"/></sheets></workbook>',
    "xl/styles.xml": f'<styleSheet {_MAIN}><numFmts count="2">'
    r'<numFmt numFmtId="164" formatCode="yyyy\-mm\-dd"/>'
    r'<numFmt numFmtId="165" formatCode="yyyy\-mm\-dd\ hh:mm:ss"/></numFmts>'
    '<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font>'
    '<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>'
    '<fills count="2"><fill><patternFill patternType="none"/></fill>'
    '<fill><patternFill patternType="gray125"/></fill></fills>'
    '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
    '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>'
    f'<cellXfs count="{len(_STYLES)}">'
    + "".join(
        f'<xf numFmtId="{form}" fontId="{font}" fillId="0" borderId="0" xfId="0" '
        'applyNumberFormat="1" applyFont="1"/>'
        for form, font in _STYLES.values()
    )
    + '</cellXfs><cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>'
    "</styleSheet>",
}


def check_sheet(rows: int, columns: int = 0) -> None:
    for found, most, what in ((rows, ROWS, "rows"), (columns, COLUMNS, "columns")):
        if found > most:
            raise LimitError(f"The table has more than the {most:,} {what} that fit a sheet. Ask for CSV.")


def write_workbook(batches: Iterator[Table]) -> Iterator[bytes]:
    """Nothing is given until all is written, so that a table that does not fit is refused, not cut short."""
    with tempfile.SpooledTemporaryFile(2**22) as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, pieces in ({n: [xml] for n, xml in _PARTS.items()} | {_SHEET: _sheet(batches)}).items():
                with archive.open(name, "w") as part:
                    size = part.write(_DECLARATION.encode())
                    for piece in pieces:
                        if (size := size + part.write(piece.encode())) > zipfile.ZIP64_LIMIT * 0.9:
                            raise LimitError("The table is too large for a workbook. Ask for CSV.")
        file.seek(0)
        yield from iter(lambda: file.read(2**20), b"")


def _sheet(batches: Iterator[Table]) -> Iterator[str]:
    first = next(batches)
    names, rows = first.data.column_names, 0
    check_sheet(0, len(names))
    letters = [_letters(at) for at in range(len(names))]
    widths = (
        f'<col min="{at}" max="{at}" width="{_width(name, first.data[name])}" customWidth="1"/>'
        for at, name in enumerate(names, 1)
    )
    header = _text("", pa.chunked_array([names], pa.string()), "name").to_pylist()
    yield (
        f'<worksheet {_MAIN}><sheetViews><sheetView workbookViewId="0">'
        '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
        f'<cols>{"".join(widths)}</cols><sheetData><row r="1">'
        + "".join(f'<c r="{letter}1{cell}' for letter, cell in zip(letters, header, strict=True))
        + "</row>"
    )
    for batch in chain([first], batches):
        check_sheet(rows := rows + batch.rows)
        numbers = pa.array(np.arange(rows - batch.rows, rows) + 2).cast(pa.string())
        cells = [
            _joined(f'<c r="{letter}', numbers, _cells(batch, name)).fill_null("")
            for letter, name in zip(letters, names, strict=True)
        ]
        yield "".join(_joined('<row r="', numbers, '">', *cells, "</row>").to_pylist())
    yield "</sheetData></worksheet>"


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(65 + column % 26)


def _width(name: str, values: pa.ChunkedArray) -> int:
    """A number or date that is too wide for its column shows as ###."""
    cells = as_text(values[:100]).drop_null().to_pylist()
    longest = 10 if pa.types.is_floating(values.type) else max(map(len, cells), default=0)
    return min(max(longest, len(name), 10) + 3, 60)


def _cells(batch: Table, name: str) -> pa.ChunkedArray:
    """Each cell's XML from its reference on; null for a gap. What a sheet would alter is written as text."""
    values = batch.data[name]
    if pa.types.is_floating(values.type):
        return _number(pc.if_else(pc.is_finite(values), values, None), "plain")
    if pa.types.is_integer(values.type):
        text, fits = as_text(values), pc.less(pc.abs(values.cast(pa.float64(), safe=False)), _EXACT)
        if (typed := batch.originals.get(name)) is not None:
            # Telephone numbers were read as numbers, and get their + back.
            is_dialled = matches(typed, r"\+\d{7,}").fill_null(False)
            text, fits = pc.if_else(is_dialled, typed, text), pc.and_not(fits, is_dialled)
        cells = _number(values, "whole")
    elif pa.types.is_timestamp(values.type):
        unit, counts = date_unit(values), values.cast(pa.int64()).cast(pa.float64(), safe=False)
        days = pc.add(pc.divide(counts, float(_DAY)), _DAYS_TO_1970)
        text, cells = as_text(values), _number(days, "day" if unit == _DAY else "time")
        fits = pc.and_(pc.and_(pc.greater_equal(days, _FIRST_DAY), pc.less(days, _LAST_DAY)), unit > 1)
        if name in batch.offsets:
            return _text(name, pc.coalesce(on_own_clocks(batch, name, unit), text))
    elif pa.types.is_boolean(values.type) and name not in batch.spellings:
        return pc.if_else(values, '" t="b"><v>1</v></c>', '" t="b"><v>0</v></c>')
    else:
        return _text(name, as_text(values, batch.spellings.get(name)))
    return pc.if_else(fits, cells, _text(name, text)) if count(pc.invert(fits)) else cells


def _number(values: pa.ChunkedArray, style: str) -> pa.ChunkedArray:
    return _joined(f'" s="{list(_STYLES).index(style)}"><v>', as_text(values), "</v></c>")


def _text(name: str, text: pa.ChunkedArray, style: str = "text") -> pa.ChunkedArray:
    # Excel counts in UTF-16, in which an emoji is two.
    long = text.filter(pc.greater(pc.binary_length(text), CELL_LENGTH)).to_pylist()
    if any(len(one.encode("utf-16-le")) > 2 * CELL_LENGTH for one in long):
        raise LimitError(
            f"Column {shown(name)} has more than the {CELL_LENGTH:,} characters that fit a cell. Ask for CSV."
        )
    if count(pc.match_substring_regex(text, f"[&<>\r{_NOT_XML}]|_x")):
        text = pa.chunked_array([[one and _UNSAFE.sub(_escaped, one) for one in text.to_pylist()]], text.type)
    opening = f'" s="{list(_STYLES).index(style)}" t="inlineStr"><is><t xml:space="preserve">'
    return _joined(opening, text, "</t></is></c>")


def _escaped(found: re.Match[str]) -> str:
    """_x0001_ is how the format spells what XML cannot hold, so text that looks like that is escaped too."""
    return _ENTITIES.get(found[0]) or f"_x{ord(found[0]):04X}_"


def _joined(*parts: str | pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(*parts, "")
