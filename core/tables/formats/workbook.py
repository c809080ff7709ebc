"""One sheet of a workbook."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from steelyard.core.errors import InputError, Notice
from steelyard.core.tables.formats.grid import HEAD_ROWS, arrange, find_layout
from steelyard.core.tables.formats.records import Record
from steelyard.core.tables.options import Limits, ReadOptions
from steelyard.core.tables.typing.build import RawTable
from steelyard.core.tables.typing.cells import shown
from steelyard.core.tables.typing.native import Collector, spelt

_BATCH_CELLS = 500_000


def read_sheets(path: Path, options: ReadOptions, limits: Limits) -> RawTable:
    """Of a workbook that has been measured, or in a process of its own. Its suffix gives its format."""
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            sheet, notes = _choose_sheet(workbook, options.sheet)
            raw = _read_sheet(sheet, options, limits)
    except BaseException as error:
        # A panic in the Rust reader is no Exception, and has no class that can be imported.
        if isinstance(error, CalamineError) or type(error).__name__ == "PanicException":
            raise InputError(f"The workbook cannot be read: {error}", code="unreadable_file") from error
        raise
    raw.notes[:0] = notes
    return raw


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None) -> tuple[CalamineSheet, list[Notice]]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    listed = ", ".join(map(shown, names[:30]))
    if wanted is not None:
        known = {str(number): name for number, name in enumerate(names, 1)}
        known |= {name.casefold(): name for name in names}
        if wanted.casefold() not in known:
            raise InputError(f"There is no sheet {shown(wanted)}, only {listed}.", code="unknown_sheet")
        return workbook.get_sheet_by_name(known[wanted.casefold()], load_merged_cells=False), []
    best = None
    for name in (sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible):
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.height > 1 and sheet.width > 1:
            best = sheet
            break
        # A lone column or row is a cover page, unless there is nothing else.
        best = sheet if best is None or sheet.height > best.height else best
    if best is None:
        raise InputError("The workbook has no visible sheet. Name one with `sheet`.", code="empty_table")
    message = f"Read the sheet {shown(best.name)}, of {listed}. Override with `sheet`."
    return best, [Notice("sheet", message)] if len(names) > 1 else []


def _read_sheet(sheet: CalamineSheet, options: ReadOptions, limits: Limits) -> RawTable:
    limits.check_shape(0, sheet.width)
    rows: Iterator[tuple[int, list[Any]]] = enumerate(
        sheet.iter_rows(preserve_errors=True, empty_as_none=True) if sheet.height else [], 1
    )
    filled = (row for row in rows if any(cell is not None for cell in row[1]))
    start = list(islice(filled, HEAD_ROWS + (options.header_line or 0)))
    head = [Record(line, [spelt(_value(cell)) for cell in cells]) for line, cells in start]
    layout = find_layout([one for one in head if one.filled and one.line not in options.skip_lines], options)
    skipped = set(options.skip_lines)
    body = (row for row in chain(start, filled) if row[0] >= layout.first_line and row[0] not in skipped)
    columns, lines = _collect(body, layout.width, limits)
    raw = arrange(columns, np.array(lines, np.int64), layout, options, "Row")
    first, last = (lines[0], lines[raw.rows - 1]) if raw.rows else (1, 0)
    if (empty := last - first + 1 - raw.rows - sum(first < line < last for line in skipped)) > 0:
        raw.notes.append(Notice("empty_rows", f"Left out {empty:,} empty row(s)."))
    return raw


def _collect(
    rows: Iterator[tuple[int, list[Any]]], width: int, limits: Limits
) -> tuple[list[pa.ChunkedArray], list[int]]:
    """Numbered rows as columns, and their numbers."""
    columns = [Collector() for _ in range(width)]
    lines: list[int] = []
    while batch := list(islice(rows, _BATCH_CELLS // width + 1)):
        lines += [line for line, _ in batch]
        limits.check_shape(len(lines), width)
        for column, cells in zip(columns, zip(*(cells for _, cells in batch), strict=True), strict=True):
            column.add([_value(cell) for cell in cells])
    return [column.column() for column in columns], lines


def _value(cell: Any) -> object:
    """An error, such as #DIV/0!, becomes its text, so that it is noted like any other spelling of a gap."""
    return getattr(cell, "value", cell)
