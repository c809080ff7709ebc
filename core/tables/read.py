"""Reads a table from a file of any supported format, found from its content."""

import contextlib
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq

from steelyard.core.errors import InputError, Notice
from steelyard.core.tables.formats.apart import TITLES, memory_allowed, read_apart
from steelyard.core.tables.formats.delimited import read_delimited
from steelyard.core.tables.formats.json_rows import read_json, read_json_lines
from steelyard.core.tables.formats.packed import content_of, unpack
from steelyard.core.tables.formats.parquet import read_parquet, stated_size
from steelyard.core.tables.formats.signatures import SEND, START_BYTES, format_of, refuse_foreign
from steelyard.core.tables.formats.svmlight import looks_like_svmlight, read_svmlight, restore_sparse
from steelyard.core.tables.formats.text_file import TextFile, open_text
from steelyard.core.tables.formats.xlsx import read_workbook
from steelyard.core.tables.options import (
    DEFAULT_LIMITS,
    NO_OVERRIDES,
    Format,
    Limits,
    ReadOptions,
)
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.build import RawTable

_MEMORY_PER_TEXT_BYTE = 8
"""A digit and its comma become 5 bytes as a string and 8 as a number; most tables take a third of this."""
_LARGE_BYTES = 2**25
_TEXT_BYTES = 2**20
_ARFF = re.compile(r"(?:\s*+%[^\r\n]*+)*+\s*+@relation\s", re.IGNORECASE)


def read_table(path: Path, options: ReadOptions = NO_OVERRIDES, limits: Limits = DEFAULT_LIMITS) -> Table:
    with contextlib.ExitStack() as stack:
        with content_of(path) as content:
            if content:
                packed_size, path = (
                    path.stat().st_size,
                    Path(stack.enter_context(TemporaryDirectory()), "table"),
                )
                unpack(content, packed_size, path, limits)
        table = _read_plain(path, options, limits)
    return replace(table, notes=content.notes + table.notes) if content else table


def memory_needed(path: Path) -> int:
    """A quick, rough upper estimate of the bytes that `read_table` takes. A damaged file counts as text."""
    size, start = path.stat().st_size, _start(path)
    with contextlib.suppress(OSError, ValueError, pa.ArrowException):
        with content_of(path) as content:
            if content:
                size, start = content.size, content.stream.read(START_BYTES)
        form = format_of(start)
        if form == "parquet" and not content:
            rows, encoded, listed = stated_size(metadata := pq.read_metadata(path))
            return int(3 * encoded + 24 * (rows * metadata.num_columns + listed))
        if form == "xlsx" and not content:
            with zipfile.ZipFile(path) as archive:
                return size + 4 * sum(part.file_size for part in archive.infolist())
        if form or start.lstrip().startswith((b"%", b"@")):  # The latter may be ARFF.
            return memory_allowed(size)
    return _MEMORY_PER_TEXT_BYTE * size


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(START_BYTES)


def _read_plain(path: Path, options: ReadOptions, limits: Limits) -> Table:
    if path.stat().st_size > _LARGE_BYTES:
        # What Arrow kept from the last file would else add to this one's peak.
        pa.default_memory_pool().release_unused()
    refuse_foreign(start := _start(path))
    if (form := options.format or format_of(start)) in ("parquet", "xlsx"):
        raw: RawTable | Table = (read_workbook if form == "xlsx" else read_parquet)(path, options, limits)
    elif form and form in TITLES:
        raw = read_apart(form, path, options, limits)
    else:
        raw = _read_text(path, options, limits)
    return raw if isinstance(raw, Table) else restore_sparse(raw, options, limits)


def _read_text(path: Path, options: ReadOptions, limits: Limits) -> RawTable | Table:
    file = open_text(path, options.encoding, limits.line_length)
    form = options.format or _text_format(file, options)
    if form == "svmlight":
        return read_svmlight(file, options, limits)
    readers = {"json": read_json, "jsonl": read_json_lines}
    raw = (
        read_apart(form, path, options, limits)
        if form == "arff"
        else readers.get(form, read_delimited)(file, options, limits)
    )
    if file.encoding != "utf_8" and not options.encoding:
        message = f"Read the text as {file.encoding}. Override with `encoding`."
        raw.notes.insert(0, Notice("encoding", message))
    return raw


def _text_format(file: TextFile, options: ReadOptions) -> Format:
    start = file.read(_TEXT_BYTES).lstrip()
    if len(re.findall(r"[\0-\x08\x0e-\x1a]", start[:1000])) > 1 + len(start[:1000]) / 20:
        raise InputError(
            f"The file is binary, or its charset needs `encoding`. {SEND}", code="unsupported_format"
        )
    if options.separator:
        return "csv"
    if _ARFF.match(start):
        return "arff"
    if re.match(r"<(\?xml|!doctype|html|table)|```", start, re.IGNORECASE):
        raise InputError(f"The file starts with markup ({start[:5]}). {SEND}", code="unsupported_format")
    if re.match(r"//.*+\s*+[\[{]", start):
        return "json"  # Its parser then points at the comment.
    if re.match(r"\{\s*([\"'}/]|$)", start):
        top, _, rest = (part.strip() for part in start.replace("\r", "\n").partition("\n"))
        has_rows = re.search(r'"rows"\s*:\s*\[', top)
        return "jsonl" if top.endswith("}") and (rest.startswith(("{", "/")) or not has_rows) else "json"
    # A header can start with a bracket too: [id],[name].
    if re.match(r'\[\s*([\[\]{"/]|$|[-\d.]+\s*,|[-\d.]+\s*\]\s*$)', start):
        return "json"
    return "svmlight" if looks_like_svmlight(start) else "csv"
