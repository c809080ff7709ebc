"""CSV, TSV and their kin, parsed strictly as text."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from steelyard.app.tables.build import RawTable
from steelyard.app.tables.layout import (
    HEAD_ROWS,
    Layout,
    Record,
    arrange,
    find_layout,
    is_figures,
    usual_width,
)
from steelyard.app.tables.options import Limits, ReadOptions
from steelyard.app.tables.text import TextFile
from steelyard.core.errors import InputError, LimitError, Notice

SEPARATORS = ["\t", ";", ",", "|"]
_NAMES = {"tab": "\t", "space": " "}
_NO_SEPARATOR = "\x1f"
_HEAD_CHARACTERS = 2_000_000
_BATCH_CELLS = 500_000
_BLOCK_BYTES = 2**21
_DECIMAL_COMMAS = re.compile(r"[-+]?[\d.]+(,\d+)*(\.\d+)?")

Grid = tuple[list[pa.ChunkedArray], NDArray[np.int64]]


@dataclass(frozen=True)
class Dialect:
    separator: str
    quotes: bool
    strict: bool = True

    def records(self, lines: Iterable[str]) -> Iterator[Record]:
        """Each record with the line at which it starts."""
        reader = csv.reader(
            (line.strip() + "\n" for line in lines) if self.separator == " " else lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=self.strict,
        )
        line = 1
        try:
            for cells in reader:
                yield Record(line, cells)
                line = reader.line_num + 1
        except csv.Error as error:
            if "field limit" in str(error):
                raise LimitError(
                    f"Line {line}: a cell is over the limit of {csv.field_size_limit():,} characters, "
                    "or a quote is never closed."
                ) from error
            raise InputError(
                f"Line {line}: a quoted cell is not closed where its field ends. Double any quote inside a "
                "cell, or set `quotes=false` if quotes are ordinary characters in this file.",
                code="unclosed_quote",
            ) from error


def read_delimited(file: TextFile, options: ReadOptions, limits: Limits) -> RawTable:
    csv.field_size_limit(limits.cell_length)
    start = _first_lines(file, HEAD_ROWS + (options.header_line or 0))
    separator = _NAMES.get(options.separator or "", options.separator)
    if stated := re.fullmatch(r'"?sep=([\t -/:-@|])"?\W*', start[0] if start else ""):
        separator, start[0] = separator or stated[1], "\n"
    separator = separator or ("\t" if options.format == "tsv" else _find_separator(start, options))
    layout = find_layout(_head(start, separator, options), options)
    limits.check_shape(0, layout.width)
    dialect = Dialect(separator, options.quotes)
    grid = _read_quickly(file, dialect, layout, start, limits) or _read_records(
        file, dialect, layout, options, limits
    )
    raw = arrange(*grid, layout, options, "Line")
    raw.separator = separator
    if separator not in (",", _NO_SEPARATOR) and not options.separator:
        raw.notes.insert(0, Notice("separator", f"Fields end at {separator!r}. Override with `separator`."))
    return raw


def _first_lines(file: TextFile, wanted: int) -> list[str]:
    lines, size = [], 0
    for line in file.lines():
        lines.append(line)
        size += len(line)
        wanted -= not line.isspace()
        if wanted <= 0 or (size > _HEAD_CHARACTERS and len(lines) > 2):
            break
    return lines


def _head(start: list[str], separator: str, options: ReadOptions) -> list[Record]:
    # Not strict, since these lines may end inside a quoted cell.
    records = Dialect(separator, options.quotes, strict=False).records(start)
    return [record for record in records if record.line not in options.skip_lines and record.filled]


def _find_separator(start: list[str], options: ReadOptions) -> str:
    """The separator that splits the most rows, header included, into the same number of fields."""
    scores = {}
    for separator in [*SEPARATORS, " "]:
        if not any(separator in line for line in start):
            continue
        try:
            head = _head(start, separator, options)
        except LimitError:
            continue  # Unsplit, a wide line is one long cell.
        if not head or (width := usual_width(head[len(head) // 2 :])) == 1:
            continue
        even = [record for record in head if len(record.cells) == width]
        if separator == " " and (
            scores or not all(map(is_figures, even[-1].cells)) or head[0].filled < width
        ):
            continue
        # One column of 1,5 and 2,25 under a lone name, or of phrases with some commas.
        if len(head[0].cells) == 1 and _is_one_column(head, even, separator):
            continue
        if separator == ";" and len(head[0].cells) == 1 and scores:
            continue
        stray_quotes = sum(cell.count('"') for record in even for cell in record.cells)
        scores[separator] = (len(even) / len(head), -stray_quotes, separator != "|")
    if scores:
        return max(scores, key=lambda separator: scores[separator])
    # Rows that are mostly too short are still to be refused by their line.
    top = next((line for line in start if line.strip()), "")
    return next(
        (s for s in SEPARATORS if s in top and len(_head([top], s, ReadOptions()) or "")), _NO_SEPARATOR
    )


def _is_one_column(head: list[Record], even: list[Record], separator: str) -> bool:
    if separator == "," and all(_DECIMAL_COMMAS.fullmatch(",".join(row.cells).strip()) for row in head[1:]):
        return True
    return len(even) < (len(head) - head.index(even[0])) * 0.7


def _read_quickly(
    file: TextFile, dialect: Dialect, layout: Layout, start: list[str], limits: Limits
) -> Grid | None:
    """Arrow's parser, for a file with one even row on each line. None for any other."""
    if dialect.separator == " " or file.encoding.startswith(("utf_16", "utf_32")):
        return None
    if layout.header and (len(layout.header.cells) < layout.width or "\n" in "".join(layout.header.cells)):
        return None
    lines, irregular = _survey(file, dialect)
    rows = lines - layout.first_line + 1
    if irregular or rows < 1:
        return None
    if rows * layout.width > limits.cells or rows > (limits.rows or rows):
        return None  # Lines need not be rows: the other reader counts those, and stops at the limit.
    names = [str(position) for position in range(layout.width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.OSFile(str(file.path)),
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=layout.first_line - 1,
                block_size=max(_BLOCK_BYTES, layout.width * 8192),
                encoding=file.encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator, quote_char=dialect.quotes and '"', ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    return (table.columns, np.arange(layout.first_line, lines + 1)) if table.num_rows == rows else None


def _survey(file: TextFile, dialect: Dialect) -> tuple[int, bool]:
    """The number of lines, and whether there are quotes that Arrow would misread without complaint."""
    lines, irregular, tail = 0, False, b""
    with file.path.open("rb") as stream:
        for block in iter(partial(stream.read, 2**20), b""):
            lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            irregular |= b'"' in block and f'{dialect.separator} "'.encode() in tail[-2:] + block
            tail = tail[-(2**16) :] + block if len(block) < 2**20 else block
    cut_short = tail.rstrip().rpartition(b"\n")[2].count(b'"') % 2 == 1
    return lines + (not tail.endswith(b"\n")), irregular or cut_short


def _read_records(
    file: TextFile, dialect: Dialect, layout: Layout, options: ReadOptions, limits: Limits
) -> Grid:
    width, skipped = layout.width, set(options.skip_lines)
    named = min(len(layout.header.cells), width) if layout.header else width
    needed = (
        max(at for at, cell in enumerate(layout.header.cells, 1) if cell.strip()) if layout.header else width
    )
    records = (
        record
        for record in dialect.records(file.lines())
        if record.line >= layout.first_line and record.line not in skipped
    )
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    lines, rows = [np.empty(0, np.int64)], 0
    while batch := [_fitted(one, needed, named, width) for one in islice(records, _BATCH_CELLS // width + 1)]:
        rows += sum(1 for record in batch if any(record.cells))
        limits.check_shape(rows, width)
        lines.append(np.array([record.line for record in batch]))
        for column, cells in zip(chunks, zip(*(record.cells for record in batch), strict=True), strict=True):
            column.append(pa.array([cell or None for cell in cells], pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks], np.concatenate(lines)


def _fitted(record: Record, needed: int, named: int, width: int) -> Record:
    """The record at the table's width. Only empty fields may be lacking or in excess."""
    cells = record.cells
    if len(cells) == width == named:
        return record
    if (len(cells) < needed and record.filled) or any(cell.strip() for cell in cells[named:]):
        fix = "Quote any cell that holds the separator" if len(cells) > named else "Complete it"
        raise InputError(
            f"Line {record.line} has {len(cells)} field(s), but the table has {named} columns. "
            f"{fix}, or leave it out with `skip_lines={record.line}`.",
            code="ragged_row",
        )
    return Record(record.line, (cells + [""] * width)[:width])
