"""An xlsx file, which is unpacked and measured before it is loaded.

The reader holds a sheet as a full rectangle, with a copy of a shared string in each cell that uses it. A file
of a few kilobytes can so ask for terabytes, and running out of memory there ends the process.
"""

import re
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import IO
from xml.parsers import expat

from steelyard.core.errors import InputError
from steelyard.core.tables.formats.apart import read_apart
from steelyard.core.tables.formats.signatures import unsupported
from steelyard.core.tables.formats.workbook import read_sheets
from steelyard.core.tables.options import Limits, ReadOptions, check_bytes
from steelyard.core.tables.typing.build import RawTable

_CELL_BYTES = 32
_MOST_MEASURED = 2**22
"""Bytes. Measuring more takes longer than starting a process."""
_REFERENCE = re.compile(r"\$?([A-Za-z]{1,9})\$?(\d{1,12})")
_UNPACKED = "The workbook's unpacked size"


def read_workbook(path: Path, options: ReadOptions, limits: Limits) -> RawTable:
    with tempfile.NamedTemporaryFile(suffix=".xlsx") as plain:
        is_measured = _unpack(path, plain, limits)
        plain.flush()
        if is_measured:
            return read_sheets(Path(plain.name), options, limits)
        return read_apart("xlsx", Path(plain.name), options, limits)


def _unpack(path: Path, plain: IO[bytes], limits: Limits) -> bool:
    """Copies the parts into a new archive, since the reader refuses some archives that Excel opens.

    Says whether the sheets were measured. If not, they must be read in a process of their own.
    """
    try:
        with zipfile.ZipFile(path) as archive, zipfile.ZipFile(plain, "w") as copy:
            parts = archive.infolist()
            if "xl/workbook.xml" not in archive.namelist():
                raise unsupported("packed twice")
            check_bytes(stated := sum(part.file_size for part in parts), limits.document_bytes, _UNPACKED)
            measure = _Measure(limits, parses=stated <= _MOST_MEASURED)
            named = {part.filename: part for part in parts}
            for name in sorted(named, key=lambda name: "sharedstrings" not in name.lower()):
                with copy.open(name, "w") as target:
                    measure.read(archive, named[name], target)
    except (
        zipfile.BadZipFile,
        zlib.error,
        expat.ExpatError,
        EOFError,
        OSError,
        RuntimeError,
        ValueError,
        LookupError,
    ) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"The workbook cannot be read: {error}", code="unreadable_file") from error
    return measure.parses


class _Measure:
    def __init__(self, limits: Limits, *, parses: bool) -> None:
        self.limits, self.parses = limits, parses
        self.size = 0
        self.shared: list[int] = []
        self.columns: dict[str, int] = {}
        self.row = self.column = self.height = self.width = 0
        self.tag = self.index = ""
        self.is_shared = False

    def read(self, archive: zipfile.ZipFile, part: zipfile.ZipInfo, target: IO[bytes]) -> None:
        self.row = self.height = self.width = 0
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.CharacterDataHandler = self._text
        parser.StartDoctypeDeclHandler = self._refuse_doctype
        # The stated size may be false, and zipfile would stop at it.
        part.file_size = 2**62
        is_xml = None
        with archive.open(part) as stream:
            while block := stream.read(2**20):
                self.size += target.write(block)
                if is_xml is None:
                    is_xml = part.filename.lower().endswith(".xml") or b"sheetData" in block
                if is_xml and self.parses:
                    parser.Parse(block)
                check_bytes(self.size, self.limits.document_bytes, _UNPACKED)
                area = self.height * self.width * _CELL_BYTES
                what = f"A sheet with values as far as row {self.height:,} and column {self.width:,}"
                check_bytes(area, self.limits.document_bytes, what)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self.tag = tag = tag.rpartition(":")[2]
        if tag == "c":
            self.is_shared = attributes.get("t") == "s"
            self.column += 1
            if reference := _REFERENCE.fullmatch(attributes.get("r", "")):
                self.column, self.row = self._column_number(reference[1]), int(reference[2])
            elif "r" in attributes and self.row:
                raise ValueError("a cell has no valid reference")
        elif tag in ("v", "is"):
            self.height, self.width = max(self.height, self.row), max(self.width, self.column)
        elif tag == "row":
            self.row, self.column = int(attributes.get("r", self.row + 1)), 0
        elif tag == "sst":
            # The reader makes room for as many strings as are announced.
            self.size += _CELL_BYTES * max(int(attributes.get("uniqueCount", 0)), 0)
        elif tag == "si":
            self.shared.append(0)

    def _text(self, text: str) -> None:
        if self.tag == "t" and self.shared and not self.row:
            self.shared[-1] += len(text)
        elif self.tag == "v" and self.is_shared and text.strip().isdecimal() and int(text) < len(self.shared):
            self.size += self.shared[int(text)]

    def _column_number(self, letters: str) -> int:
        if letters not in self.columns:
            digits = enumerate(reversed(letters.upper()))
            self.columns[letters] = sum((ord(letter) - 64) * 26**power for power, letter in digits)
        return self.columns[letters]

    def _refuse_doctype(self, *_: object) -> None:
        raise ValueError("it declares XML entities")
