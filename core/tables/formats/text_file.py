"""A text file and its lines."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from steelyard.core.errors import InputError, LimitError

# Unrestricted, the library takes cp1252 for its Central European neighbour.
CHARSETS = ["utf_8", "utf_16", "cp1252"]


@dataclass
class TextFile:
    path: Path
    content: bytes
    """In UTF-8, whatever the file's own `encoding`: Arrow parses that, and a str can be far larger."""
    encoding: str
    line_length: int

    def read(self, size: int | None = None) -> str:
        return self.content[:size].decode(errors="ignore")

    def lines(self) -> Iterator[str]:
        """With their ends, which may be of any kind."""
        for number, line in enumerate(io.TextIOWrapper(io.BytesIO(self.content), "utf-8", newline=""), 1):
            if len(line) > self.line_length:
                raise LimitError(f"Line {number} is over the limit of {self.line_length:,} characters.")
            yield line


def open_text(path: Path, charset: str | None, line_length: int) -> TextFile:
    charsets = [charset] if charset else CHARSETS
    # The library's look at how word-like the text is gets one character: a table's codes and punctuation
    # mislead it, and these charsets are told apart by whether the whole file decodes.
    best = charset_normalizer.from_path(
        path, cp_isolation=charsets, steps=1, chunk_size=1, preemptive_behaviour=False
    ).best()
    if best is None:
        message = f"The file is not text in {' or '.join(charsets)}. Name its charset with `encoding`."
        raise InputError(message, code="unreadable_file")
    if best.encoding == "utf_8":
        return TextFile(path, bytes(best.raw).removeprefix(codecs.BOM_UTF8), best.encoding, line_length)
    text, encoding = str(best), best.encoding
    del best  # It holds the file's bytes, a third copy.
    return TextFile(path, text.encode(errors="replace"), encoding, line_length)
