"""Reads a table from a file of any supported format, found from its content."""

import contextlib
import gzip
import os
import re
import tempfile
import zipfile
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from steelyard.core.errors import InputError, LimitError, Notice
from steelyard.core.tables.formats.delimited import read_delimited
from steelyard.core.tables.formats.json_rows import read_json, read_json_lines
from steelyard.core.tables.formats.parquet import read_parquet, stated_size
from steelyard.core.tables.formats.svmlight import looks_like_svmlight, read_svmlight, restore_sparse
from steelyard.core.tables.formats.text_file import TextFile, open_text
from steelyard.core.tables.formats.workbook import read_workbook
from steelyard.core.tables.options import (
    DEFAULT_LIMITS,
    NO_OVERRIDES,
    Format,
    Limits,
    ReadOptions,
    check_bytes,
)
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.build import RawTable

_GZIP = b"\x1f\x8b"
_SIGNATURES: dict[bytes, Format] = {b"PAR1\x15": "parquet", b"PK\x03\x04": "xlsx"}
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an xls or password-protected workbook",
    b"%PDF-": "a PDF document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"ARROW1\0": "an Arrow file",
    b"SQLite format 3\0": "a database",
    _GZIP: "gzipped twice",
}
_FORMATS = "Send CSV, TSV, xlsx, Parquet, JSON, JSON Lines or svmlight, plain or gzipped."
_MEMORY_PER_TEXT_BYTE = 8
"""A digit and its comma become 5 bytes as a string and 8 as a number; most tables take a third of this."""
_LARGE_BYTES = 2**25
_START_BYTES = 2**20


def read_table(path: Path, options: ReadOptions = NO_OVERRIDES, limits: Limits = DEFAULT_LIMITS) -> Table:
    if not _signature(path).startswith(_GZIP):
        return _read_plain(path, options, limits)
    with tempfile.TemporaryDirectory() as folder:
        _unpack(path, plain := Path(folder, "table"), limits)
        return _read_plain(plain, options, limits)


def memory_needed(path: Path) -> int:
    """A quick, rough upper estimate of the bytes that `read_table` takes. A damaged file counts as text."""
    size, signature = path.stat().st_size, _signature(path)
    with contextlib.suppress(OSError, ValueError, pa.ArrowException, zipfile.BadZipFile, NotImplementedError):
        if signature.startswith(b"PAR1"):
            rows, encoded, listed = stated_size(metadata := pq.read_metadata(path))
            return int(3 * encoded + 24 * (rows * metadata.num_columns + listed))
        if signature.startswith(b"PK"):
            with zipfile.ZipFile(path) as archive:
                return size + 4 * sum(part.file_size for part in archive.infolist())
        if signature.startswith(_GZIP):
            # The trailer has only the last member's size, and that modulo 4 GiB.
            with path.open("rb") as file:
                file.seek(-4, os.SEEK_END)
                size = max(int.from_bytes(file.read(), "little"), 4 * size)
    return _MEMORY_PER_TEXT_BYTE * size


def _signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def _unpack(packed: Path, plain: Path, limits: Limits) -> None:
    try:
        with packed.open("rb") as file, gzip.open(file) as source, plain.open("wb") as target:
            while block := source.read(2**20):
                size = target.tell() + len(block)
                check_bytes(size, limits.unpacked_bytes, "The file's unpacked size")
                if size > max(file.tell() * limits.unpacking_ratio, limits.unpacked_bytes // 16):
                    raise LimitError(
                        f"The file unpacks to over the limit of {limits.unpacking_ratio} times its size. "
                        "Send it unpacked."
                    )
                target.write(block)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"The gzip file is damaged or cut short: {error}", code="unreadable_file") from error


def _read_plain(path: Path, options: ReadOptions, limits: Limits) -> Table:
    if path.stat().st_size > _LARGE_BYTES:
        # What Arrow kept from the last file would else add to this one's peak.
        pa.default_memory_pool().release_unused()
    signature = _signature(path)
    for start, what in _FOREIGN.items():
        if signature.startswith(start):
            raise InputError(f"The file is {what}. {_FORMATS}", code="unsupported_format")
    form = options.format or next(
        (f for start, f in _SIGNATURES.items() if signature.startswith(start)), None
    )
    reader = {"parquet": read_parquet, "xlsx": read_workbook}.get(form or "", _read_text)
    raw = reader(path, options, limits)
    return raw if isinstance(raw, Table) else restore_sparse(raw, options, limits)


def _read_text(path: Path, options: ReadOptions, limits: Limits) -> RawTable | Table:
    file = open_text(path, options.encoding, limits.line_length)
    form = options.format or _text_format(file, options)
    if form == "svmlight":
        return read_svmlight(file, options, limits)
    raw = {"json": read_json, "jsonl": read_json_lines}.get(form, read_delimited)(file, options, limits)
    if file.encoding != "utf_8" and not options.encoding:
        message = f"Read the text as {file.encoding}. Override with `encoding`."
        raw.notes.insert(0, Notice("encoding", message))
    return raw


def _text_format(file: TextFile, options: ReadOptions) -> Format:
    start = file.read(_START_BYTES).lstrip()
    if len(re.findall(r"[\0-\x08\x0e-\x1a]", start[:1000])) > 1 + len(start[:1000]) / 20:
        raise InputError(
            f"The file is binary, or its charset needs `encoding`. {_FORMATS}", code="unsupported_format"
        )
    if options.separator:
        return "csv"
    if re.match(r"<(\?xml|!doctype|html|table)|```", start, re.IGNORECASE):
        raise InputError(f"The file starts with markup ({start[:5]}). {_FORMATS}", code="unsupported_format")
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
