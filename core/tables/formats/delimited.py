"""CSV, TSV and their kin: which separator the file has, and its cells as text."""

import codecs
import re
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from steelyard.core.arrays import Ints
from steelyard.core.errors import InputError, LimitError, Notice
from steelyard.core.tables.formats.dialect import Dialect, Records, line_count
from steelyard.core.tables.formats.footers import footer_rows
from steelyard.core.tables.formats.grid import (
    HEAD_ROWS,
    GridLayout,
    arrange,
    filled_rows,
    find_layout,
    usual_width,
)
from steelyard.core.tables.formats.records import Record
from steelyard.core.tables.formats.text_file import TextFile
from steelyard.core.tables.options import Limits, ReadOptions
from steelyard.core.tables.typing.build import RawTable
from steelyard.core.tables.typing.cells import is_figures
from steelyard.core.tables.typing.words import trimmed

_SEPARATORS = ["\t", ";", ",", "|"]
"""In order of preference: 1,5;2,5 is two numbers."""
_NO_SEPARATOR = "\x1f"
_NAMES = {"tab": "\t", "space": " "}
_DECIMAL_COMMAS = re.compile(r"[-+]?\d[\d.,]*")
_HEAD_CHARACTERS = 2_000_000
_HEAD_BLANK_LINES = 1000


def read_delimited(file: TextFile, options: ReadOptions, limits: Limits) -> RawTable:
    dialect, layout, notes, gap_words = find_form(file, options, limits)
    raw = arrange(*_grid(dialect, file, layout, options), layout, options, "Line")
    raw.separator, raw.gap_words = dialect.separator, gap_words
    raw.notes[:0] = notes
    return raw


def find_form(
    file: TextFile, options: ReadOptions, limits: Limits
) -> tuple[Dialect, GridLayout, list[Notice], tuple[str, ...]]:
    """What the first lines show, with notes on the separator and the file's own words for a gap."""
    start = _first_lines(file, HEAD_ROWS + (options.header_line or 0))
    given = _NAMES.get(options.separator or "", options.separator) or "\t" * (options.format == "tsv")
    if for_excel := re.fullmatch(r'"?sep=([\t !#-/:-@|])\W*', start[0]):
        given, start[0] = given or for_excel[1], "\n"
    separator, head = (given, []) if given else _find_separator(start, options, limits)
    notes = _separator_notes(separator, start, options, is_given=bool(given))
    dialect = Dialect(separator, options.quotes, limits)
    layout = find_layout(head or _head(dialect, start, options), options)
    # R quotes all text, names included, and writes a gap as NA without quotes.
    quotes_text = start[0].startswith('"') and sum('"' in line for line in start[1:]) >= len(start[1:]) / 2
    gap_words = ("NA",) if quotes_text and b'"NA"' not in file.content else ()
    return dialect, layout, notes, gap_words


def _separator_notes(
    separator: str, start: list[str], options: ReadOptions, *, is_given: bool
) -> list[Notice]:
    if separator != _NO_SEPARATOR:
        message = f"Fields end at {separator!r}. Override with `separator`."
        return [] if is_given or separator == "," else [Notice("separator", message)]
    if options.quotes and re.fullmatch(r'"[^"]*"( "[^"]*")+\s*', start[0]):
        raise InputError(
            "Line 1 has quoted names between spaces, as R's write.table gives. Use write.csv, or write it "
            "with row.names=FALSE and set `separator=space`.",
            code="unclear_separator",
        )
    could_split = any(other in line for line in start for other in [*_SEPARATORS, " "])
    return [Notice("separator", "Read as one column. Override with `separator`.")] if could_split else []


def _first_lines(file: TextFile, wanted: int) -> list[str]:
    lines, size = [], 0
    for line in islice(file.lines(), wanted + _HEAD_BLANK_LINES):
        lines.append(line)
        size += len(line)
        wanted -= not line.isspace()
        if wanted <= 0 or (size > _HEAD_CHARACTERS and len(lines) > 2):
            break
    return lines or ["\n"]


def _head(dialect: Dialect, start: list[str], options: ReadOptions) -> list[Record]:
    """The records of a file's first lines, but for empty and skipped ones."""
    # Not strict, since these lines may end inside a quoted cell.
    found = dialect.records(dialect.tidy("".join(start).encode(), strict=False))
    dialect.limits.check_cells(0, int(found.widths.max()))
    rows = np.split(np.asarray(found.cells.fill_null("")), found.starts[1:])
    head = (Record(line, cells.tolist()) for line, cells in zip(found.lines.tolist(), rows, strict=True))
    return [record for record in head if record.line not in options.skip_lines and record.filled]


def _find_separator(start: list[str], options: ReadOptions, limits: Limits) -> tuple[str, list[Record]]:
    """The one that splits the most rows, header included, into the same number of fields; and those rows."""
    scores: dict[str, tuple[float, int, bool]] = {}
    heads: dict[str, list[Record]] = {}
    for separator in [*_SEPARATORS, " "]:
        if not any(separator in line for line in start) or (separator == " " and heads):
            continue
        try:
            head = _head(Dialect(separator, options.quotes, limits), start, options)
        except LimitError:
            continue  # Split at the wrong character, a long cell can be too many columns.
        if not head or (width := usual_width(head[len(head) // 2 :])) == 1:
            continue
        even = [record for record in head if len(record.cells) == width]
        if not _is_one_column(head, even, separator):
            stray_quotes = sum(cell.count('"') for record in even for cell in record.cells)
            heads[separator] = head
            scores[separator] = (len(even) / len(head), -stray_quotes, separator != "|")
    if scores:
        best = max(scores, key=scores.__getitem__)
        return best, heads[best]
    # Rows that are mostly too short are still to be refused by their line.
    top = next((line for line in start[max((options.header_line or 0) - 1, 0) :] if line.strip()), "")
    return next((separator for separator in _SEPARATORS if separator in top), _NO_SEPARATOR), []


def _is_one_column(head: list[Record], even: list[Record], separator: str) -> bool:
    """Whether the separator is only part of the values: of phrases, times, or numbers such as 1,5."""
    if separator == " ":
        row = even[-1].cells
        return len(even) < len(head) or len(row) < 3 or sum(map(is_figures, row)) < len(row) - 1
    if len(head[0].cells) > 1:
        return False
    if separator == "," and all(_DECIMAL_COMMAS.fullmatch(",".join(row.cells).strip()) for row in head[1:]):
        return True
    return len(even) < max((len(head) - head.index(even[0])) * 0.7, 2)


def _grid(
    dialect: Dialect, file: TextFile, layout: GridLayout, options: ReadOptions
) -> tuple[list[pa.ChunkedArray], Ints]:
    """The columns below the header, and each row's line."""
    text, width = dialect.tidy(file.content, strict=True), layout.width
    names = layout.header.cells if layout.header else ["column"] * width
    if len(names) >= width and not re.search("[\r\n]", "".join(names)):
        skip = layout.first_line - 1
        rows = line_count(text) - skip
        if text is file.content and file.encoding == "utf_8":
            text = file.content = b""  # Arrow can read the file itself, which lowers the peak of memory.
        if columns := dialect.columns(text or file.path, width, skip, rows):
            return columns, np.arange(rows) + layout.first_line
        text = text or file.path.read_bytes().removeprefix(codecs.BOM_UTF8)
    found = dialect.records(text)
    dialect.limits.check_cells(len(found.lines), width)
    is_data = (found.lines >= layout.first_line) & ~np.isin(found.lines, options.skip_lines)
    data = replace(found, starts=found.starts[is_data], widths=found.widths[is_data])
    columns, lines = [data.column(at) for at in range(width)], found.lines[is_data]
    footer = lines[footer_rows(columns, lines, filled_rows(columns))]
    _refuse_ragged(found, is_data & ~np.isin(found.lines, footer), names[:width])
    return columns, lines


def _refuse_ragged(found: Records, is_data: NDArray[np.bool_], names: list[str]) -> None:
    """Only empty fields may be lacking or in excess."""
    needed = max(at for at, name in enumerate(names, 1) if name.strip())
    filled_before = np.cumsum(np.append(False, trimmed(found.cells).is_valid()))
    total, named = (
        filled_before[found.starts + width] - filled_before[found.starts]
        for width in (found.widths, np.minimum(found.widths, len(names)))
    )
    if (ragged := is_data & (((found.widths < needed) & (total > 0)) | (total > named))).any():
        line, width = found.lines[ragged.argmax()], found.widths[ragged.argmax()]
        fix = "Quote any cell that holds the separator" if width > len(names) else "Complete it"
        raise InputError(
            f"Line {line} has {width} field(s), but the table has {len(names)} columns. "
            f"{fix}, or leave it out with `skip_lines={line}`.",
            code="ragged_row",
        )
