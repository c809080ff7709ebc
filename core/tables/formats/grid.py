"""Finds the table in a grid of cells, from a CSV file or a sheet: its header, and which rows are data."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.arrays import Ints
from steelyard.core.errors import InputError, Notice
from steelyard.core.tables.formats.footers import footer_rows, refuse_totals
from steelyard.core.tables.formats.headers import header_rows, joined
from steelyard.core.tables.formats.records import GAPS, Record, figure_columns, is_remark
from steelyard.core.tables.options import ReadOptions
from steelyard.core.tables.typing.build import (
    INDEX_LEFT_OUT,
    RawTable,
    asks_for_index,
    clean_name,
    is_row_index,
    refuse_repeats,
)
from steelyard.core.tables.typing.cells import as_text, count, filled, is_figures, shown
from steelyard.core.tables.typing.words import trimmed

HEAD_ROWS = 100
_UNIT = re.compile(r"[-=:\u2013\u2014]*|[(\[][^\d]{1,20}[)\]]")


@dataclass(frozen=True)
class GridLayout:
    header: Record | None
    first_line: int
    """The line at which the data may start."""
    width: int
    notes: list[Notice]


def usual_width(head: Sequence[Record]) -> int:
    tally = Counter(len(record.cells) for record in head)
    return max(tally, key=lambda width: (tally[width], width))


def find_layout(head: Sequence[Record], options: ReadOptions) -> GridLayout:
    """`head` is the first rows that are neither empty nor skipped."""
    if not head:
        raise InputError("The file is empty.", code="empty_table")
    notes, further = [], 0
    if options.header_line:
        at = next((at for at, record in enumerate(head) if record.line == options.header_line), None)
        if at is None:
            raise InputError(f"`header_line` is {options.header_line}, but that line holds no names.")
    else:
        at = 0 if options.header_line == 0 else _header_position(head)
        if options.header_line is None:
            at, further = (rows := header_rows(head, at)).start, len(rows) - 1
        if at:
            message = (
                f"Took line {head[at].line} as the start of the table, and left out what is above it, from "
                f"{shown(' '.join(head[0].cells).strip())} on. Override with `header_line`."
            )
            notes.append(Notice("title_rows", message))
    header, body = head[at], head[at + 1 :]
    if further:
        header, last = joined(head[at : at + further + 1]), head[at + further]
        message = f"Took lines {header.line} to {last.line} as the header. Override with `header_line`."
        first_line = body[further].line if further < len(body) else last.line + 1
        return GridLayout(header, first_line, len(header.cells), [*notes, Notice("header_rows", message)])
    if options.header_line == 0:
        return GridLayout(None, header.line, len(header.cells), notes)
    if options.header_line is None and _is_data(header, body):
        if at:
            raise InputError(
                f"Line {head[0].line} has too few names for a header, and line {header.line} holds data. "
                "Name every column, or set `header_line` (0 for none) and `skip_lines`.",
                code="unclear_header",
            )
        message = "The first row looks like data, so the columns are numbered. Override with `header_line=1`."
        return GridLayout(None, header.line, len(header.cells), [Notice("no_header", message)])
    named = max(position for position, cell in enumerate(header.cells, 1) if cell.strip())
    return GridLayout(header, header.line + 1, max(named, usual_width(body or [header])), notes)


def _header_position(head: Sequence[Record]) -> int:
    width = max(usual_width(head), usual_width(head[len(head) // 2 :]))
    fullest = max(record.filled for record in head if len(record.cells) == width)
    full_rows = [at for at, record in enumerate(head) if _names_in(record) >= fullest]
    full = full_rows[0]
    # A full row of words over figures is the header, whatever remarks stand above it.
    plain = next((at for at in full_rows if not is_remark(head, at, fullest)), full)
    for at in (plain, full):
        cells, figures = head[at].cells, figure_columns(head[at], head[at + 1 :])
        if not any(map(is_figures, cells)) and any(cells[column].strip() not in GAPS for column in figures):
            return at
    for at, record in enumerate(head[:full]):
        set_apart = head[full].line - record.line > full - at and not any(map(is_figures, head[full].cells))
        if _names_in(record) > fullest / 2 and not set_apart:
            return at
    return full


def _names_in(record: Record) -> int:
    """An index column, as pandas writes it, has no name."""
    indexed = len(record.cells) > 1 and not record.cells[0].strip() and record.filled == len(record.cells) - 1
    return record.filled + indexed


def _is_data(top: Record, body: Sequence[Record]) -> bool:
    figures = figure_columns(top, body)
    cells = [top.cells[column].strip() for column in figures]
    if not any(map(is_figures, cells)) or not all(is_figures(cell) or cell in GAPS for cell in cells):
        return False
    second = [body[0].cells[column].strip() for column in figures if column < len(body[0].cells)]
    if _is_scale(cells) and not _is_scale(second):
        return False
    # A word that never comes again, over a column of few values, is its name.
    words = [column for column in range(len(top.cells)) if column not in figures]
    below = {column: [row.cells[column] for row in body if column < len(row.cells)] for column in words}
    return not words or not all(
        top.cells[column] not in cells and len(set(cells)) <= len(cells) / 10
        for column, cells in below.items()
    )


def _is_scale(cells: list[str]) -> bool:
    """Names can be figures: columns numbered by pandas, a column per year, or one per wavelength."""
    if not all(re.fullmatch(r"\d{1,6}(\.\d+)?|", cell) for cell in cells):
        return False
    numbers = [float(cell) for cell in cells if cell]
    steps = {round(after - before, 6) for before, after in pairwise(numbers)}
    if not steps or min(steps) <= 0:
        return False
    are_years = all(1900 <= number <= 2100 and number.is_integer() for number in numbers)
    return are_years or (steps == {1} and numbers[0] == 0) or (len(steps) == 1 and len(numbers) > 4)


def arrange(
    grid: list[pa.ChunkedArray], lines: Ints, layout: GridLayout, options: ReadOptions, unit: str
) -> RawTable:
    """Names the columns below the header and leaves out what is no data. `lines` has each row's number."""
    notes = list(layout.notes)
    keep = ~np.isin(lines, options.skip_lines)
    empty = _empty_rows(grid)
    keep[empty] = False
    if len(footer := footer_rows(grid, lines, np.flatnonzero(keep))):
        keep[footer] = False
        message = f"Left out a footer from {unit.lower()} {lines[footer[0]]} on."
        notes.append(Notice("footer_rows", message))
    if not keep.all():
        grid, lines = [values.filter(keep) for values in grid], lines[keep]
    # An empty row matters where it moves the rows after it.
    if len(lines) and (inner := int(np.count_nonzero(empty < np.flatnonzero(keep)[-1]))):
        notes.append(Notice("empty_rows", f"Left out {inner:,} empty row(s)."))
    given = [clean_name(cell) for cell in layout.header.cells] if layout.header else []
    named = []
    for position, values in enumerate(grid):
        if position < len(given) and given[position]:
            named.append((given[position], values))
        elif position == 0 and given and not asks_for_index(options) and is_row_index(values):
            notes.append(INDEX_LEFT_OUT)
        elif layout.header is None or filled(trimmed(as_text(values))):
            named.append((f"column_{position + 1}", values))
            if layout.header:
                message = f"Column {position + 1} has no name, and is called {named[-1][0]}."
                notes.append(Notice("unnamed_column", message, [named[-1][0]]))
    refuse_repeats((name for name, _ in named), f"{unit} {layout.header.line if layout.header else 0}")
    raw = RawTable(dict(named), len(lines), lambda row: f"{unit} {lines[row]}", notes, lines=lines)
    if len(lines) > 2:
        _refuse_units(raw, int(lines[0]))
        refuse_totals(raw, int(lines[-1]), options)
        _refuse_second_header(raw, lines)
    return raw


def filled_rows(grid: list[pa.ChunkedArray]) -> Ints:
    return np.delete(np.arange(len(grid[0])), _empty_rows(grid))


def _empty_rows(grid: list[pa.ChunkedArray]) -> Ints:
    text = as_text(grid[0])
    least, greatest = pc.min_max(text).as_py().values()
    if filled(text) == len(text) > 0 and least >= "!" and greatest < "\x7f":
        return np.empty(0, np.int64)  # Every cell starts with something visible.
    rows = np.flatnonzero(trimmed(text).is_null())
    for values in grid[1:]:
        if not len(rows):
            break
        rows = rows[np.asarray(trimmed(as_text(values.take(rows))).is_null())]
    return rows


def _refuse_units(raw: RawTable, line: int) -> None:
    """Units over numbers are mostly caught as stray words, but not if they are dashes."""
    cells = (str(values[0].as_py()).strip() for values in raw.columns.values() if values[0].is_valid)
    if len(raw.columns) > 1 and all(_UNIT.fullmatch(cell) for cell in cells):
        message = (
            f"{raw.place(0)} looks like units or a rule, not data. Leave it out with `skip_lines={line}`."
        )
        raise InputError(message, code="units_row")


def _refuse_second_header(raw: RawTable, lines: Ints) -> None:
    """Files joined end to end repeat their header, which would turn every column into a category."""
    if len(raw.columns) < 2 or not all(pa.types.is_string(values.type) for values in raw.columns.values()):
        return
    if any(map(is_figures, raw.columns)):
        return
    rows = None
    for name, values in raw.columns.items():
        same = pc.equal(values, name).fill_null(False)
        rows = same if rows is None else pc.and_(rows, same)
        if not count(rows):
            return
    repeats = lines[np.asarray(rows)]
    skips = "&".join(f"skip_lines={line}" for line in repeats[:10])
    message = f"Line {repeats[0]} repeats the header. Remove it, or leave it out with `{skips}`."
    raise InputError(message, code="repeated_header")
