"""The one table inside a gzip file or a zip archive."""

import contextlib
import errno
import gzip
import os
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO

from steelyard.core.errors import InputError, LimitError, Notice
from steelyard.core.tables.formats.signatures import GZIP, START_BYTES, format_of, unsupported
from steelyard.core.tables.options import Limits, check_bytes
from steelyard.core.tables.typing.cells import shown

_DOCUMENTS = {
    "xl/workbook.bin": "a binary workbook (xlsb)",
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint document",
    "Index/Document.iwa": "from Apple's Numbers or Pages",
    "META-INF/manifest.xml": "an OpenDocument file, but no spreadsheet",
}
_BESIDE = {".txt", ".md", ".pdf", ".html", ".doc", ".docx", ".rtf", ".xml", ".names", ".sps", ".do", ".sas"}
"""What comes with a table: its description, its codebook and the commands that load it."""
_DAMAGE = (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError)


@dataclass(frozen=True)
class Content:
    stream: IO[bytes] | BufferedIOBase
    size: int
    """As the file states it."""
    notes: list[Notice] = field(default_factory=list)


@contextlib.contextmanager
def content_of(path: Path) -> Iterator[Content | None]:
    """None if the file is not packed, or is a workbook."""
    with path.open("rb") as file:
        start = file.read(START_BYTES)
        try:
            if start.startswith(GZIP):
                # The trailer has only the last member's size, and that modulo 4 GiB.
                end = file.seek(-4, os.SEEK_END)
                size = max(int.from_bytes(file.read(), "little"), 4 * end)
                file.seek(0)
                with gzip.open(file) as unpacked:
                    yield Content(unpacked, size)
            elif format_of(start) == "xlsx":
                with zipfile.ZipFile(file) as archive:
                    if "xl/workbook.xml" in archive.namelist():
                        yield None
                        return
                    member, notes = _table_in(archive)
                    with archive.open(member) as stream:
                        yield Content(stream, member.file_size, notes)
            else:
                yield None
        except _DAMAGE as error:
            # A full disk is no fault of the file's.
            if isinstance(error, InputError) or getattr(error, "errno", None) not in (None, errno.EINVAL):
                raise
            what = "gzip file" if start.startswith(GZIP) else "workbook or zip archive"
            raise InputError(f"The {what} is damaged or cut short: {error}", "unreadable_file") from error


def _table_in(archive: zipfile.ZipFile) -> tuple[zipfile.ZipInfo, list[Notice]]:
    for name in _DOCUMENTS.keys() & archive.namelist():
        raise unsupported(_DOCUMENTS[name])
    # A Mac adds a hidden file for each of the user's.
    files = [
        one for one in archive.infolist() if one.file_size and PurePosixPath(one.filename).name[:1] != "."
    ]
    tables = [one for one in files if PurePosixPath(one.filename.lower()).suffix not in _BESIDE] or files
    listed = ", ".join(shown(one.filename) for one in files[:10]) or "nothing"
    if len(tables) != 1:
        raise InputError(f"The zip archive holds {listed}. Send one table.", code="unsupported_format")
    [table] = tables
    # Other methods are unpacked without a bound on each step.
    if table.flag_bits & 1 or table.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise unsupported("a zip archive with a password or an unusual compression")
    return table, [Notice("archive", f"Read {shown(table.filename)}, of {listed}.")] * (len(files) > 1)


def unpack(content: Content, packed_size: int, plain: Path, limits: Limits) -> None:
    with plain.open("wb") as target:
        while block := content.stream.read(2**20):
            size = target.tell() + len(block)
            check_bytes(size, limits.unpacked_bytes, "The file's unpacked size")
            if size > max(packed_size * limits.unpacking_ratio, limits.unpacked_bytes // 16):
                raise LimitError(
                    f"The file unpacks to over the limit of {limits.unpacking_ratio} times its size. "
                    "Send it unpacked."
                )
            target.write(block)
