"""How delimited text is split into cells. Arrow does the parsing, once the quotes are known to be sound."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from steelyard.core.arrays import Ints
from steelyard.core.errors import InputError, LimitError
from steelyard.core.tables.options import Limits

_QUOTED = rb'("(?:[^"]++|"")*+")'
_SPARE_SPACES = re.compile(rb"(?<![^ \r\n])(?:%s| ++)| ++(?![^\r\n])" % _QUOTED)
_GOES_ON = b"\xff"  # Never part of UTF-8.
_BLOCK_BYTES = 2**21


def line_count(text: bytes) -> int:
    """Several times faster than `bytes.count`."""
    codes = np.frombuffer(text, np.uint8)
    blocks = (codes[start : start + 2**18] for start in range(0, len(codes), 2**18))
    return int(sum(np.count_nonzero(block == ord("\n")) for block in blocks)) + (text[-1:] != b"\n")


@dataclass(frozen=True)
class Records:
    """Rows of any widths, with their cells end to end."""

    cells: pa.Array
    starts: Ints
    widths: Ints
    lines: Ints

    def column(self, at: int) -> pa.ChunkedArray:
        values = self.cells.take(pa.array(self.starts + at, mask=self.widths <= at))
        return pa.chunked_array([values.cast(pa.string())])


@dataclass(frozen=True)
class Dialect:
    separator: str
    quotes: bool
    limits: Limits

    def tidy(self, text: bytes, *, strict: bool) -> bytes:
        """Without the spaces that Arrow would take for a field, or for text around a quoted cell.

        Arrow reads on past a quote that is not closed where its field ends; `strict` refuses that.
        """
        if self.separator == " ":
            text = _SPARE_SPACES.sub(rb"\1", text)
        if not self.quotes or b'"' not in text or self._quotes_pair_up(text):
            return text

        def unpadded(cell: re.Match[bytes]) -> bytes:
            if cell[1] or not strict:
                return cell[1] or cell[0]
            line, most = len(text[: cell.end()].splitlines()), self.limits.cell_length
            if len(text) - cell.end() > most and text.find(b'"', cell.end(), cell.end() + most) < 0:
                message = f"a cell is over the limit of {most:,} characters, or a quote is never closed."
                raise LimitError(f"Line {line}: {message}")
            raise InputError(
                f"Line {line}: a quoted cell is not closed where its field ends. Double any quote inside a "
                "cell, or set `quotes=false` if quotes are ordinary characters in this file.",
                code="unclosed_quote",
            )

        inner, pad = b"[^%s\r\n]" % re.escape(self.separator.encode()), b" *+" * (self.separator != " ")
        return re.sub(rb'(?<!%s)%s(?:%s%s(?!%s)|")' % (inner, pad, _QUOTED, pad, inner), unpadded, text)

    def _quotes_pair_up(self, text: bytes) -> bool:
        """Whether quotes in turn start and end a field, or are doubled: the usual case, and quick to see."""
        codes, edges, seen = np.frombuffer(text, np.uint8), np.zeros(256, bool), 0
        edges[list(f'"\r\n{self.separator}'.encode())] = True
        for start in range(0, len(codes), 2**18):
            at = np.flatnonzero(codes[start : start + 2**18] == ord('"')) + start
            for outside in at[seen % 2 :: 2] - 1, at[1 - seen % 2 :: 2] + 1:
                if not edges[codes.take(outside, mode="clip")].all():
                    return False
            seen += len(at)
        return seen % 2 == 0

    def columns(self, source: bytes | Path, width: int, skip: int, rows: int) -> list[pa.ChunkedArray] | None:
        """Of text that has one row of that width on each of its `rows` lines after `skip`; else None."""
        self.limits.check_cells(rows, width)
        try:
            table = self._parse(source, width, pa.string(), skip, max(_BLOCK_BYTES, width * 8192))
        except pa.ArrowInvalid:
            return None
        return table.columns if table.num_rows == rows else None

    def records(self, text: bytes) -> Records:
        """Arrow takes only rows of one width, so it gets each cell as a row, marked if more follow."""
        separator, most = self.separator.encode(), self.limits.line_length
        self.limits.check_cells(text.count(separator) + text.count(b"\n"), 1)
        # The first line end keeps Arrow from refusing an empty text; the last ends an empty cell.
        marked = b"\n" + text.replace(separator, _GOES_ON + b"\n") + b"\n" * (text[-1:] in separator)
        try:
            cells = self._parse(marked, 1, pa.large_binary(), 0, most)[0][1:].combine_chunks().fill_null(b"")
        except pa.ArrowInvalid as error:
            raise LimitError(f"A line is over the limit of {most:,} characters.") from error
        del marked
        goes_on = pc.ends_with(cells, _GOES_ON)
        cells = pc.if_else(goes_on, pc.binary_replace_slice(cells, -1, 2**62, b""), cells)
        ends = np.flatnonzero(~np.asarray(goes_on)) + 1
        widths, lines = np.diff(ends, prepend=0), np.arange(len(ends)) + 1
        if self.quotes and b'"' in text:
            cells = pc.replace_substring(cells, _GOES_ON + b"\n", separator)
            feeds, returns, both = (np.asarray(pc.count_substring(cells, e)) for e in ("\n", "\r", "\r\n"))
            lines[1:] += np.cumsum(feeds + returns - both)[ends[:-1] - 1]
        cells = cells.view(pa.large_string())
        lengths = np.asarray(pc.utf8_length(cells))
        if (long := np.add.reduceat(lengths, ends - widths) + widths > most).any():
            raise LimitError(f"Line {lines[long.argmax()]} is over the limit of {most:,} characters.")
        return Records(pc.if_else(lengths > 0, cells, None), ends - widths, widths, lines)

    def _parse(self, source: bytes | Path, width: int, form: pa.DataType, skip: int, block: int) -> pa.Table:
        names = [str(position) for position in range(width)]
        file = pa.OSFile(str(source)) if isinstance(source, Path) else pa.BufferReader(source)
        return pyarrow.csv.read_csv(
            file,
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=skip, block_size=block, use_threads=file.size() > block
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                quote_char=self.quotes and '"',
                newlines_in_values=width == 1,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, form),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
