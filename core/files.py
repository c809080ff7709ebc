"""Writing a file, and never by halves."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path


def write_whole(
    path: Path, pieces: Iterable[bytes], writer: str = "steelyard", *, is_durable: bool = False
) -> None:
    """An earlier file stays as it is unless every piece arrives. The `writer` names the unfinished file."""
    if path.exists() and not path.is_file():
        with path.open("wb") as pipe:
            pipe.writelines(pieces)
        return
    path = path.resolve()
    partial = path.with_name(f".{writer}-{secrets.token_hex(6)}.partial")
    try:
        with partial.open("xb") as file:
            file.writelines(pieces)
            if is_durable:
                file.flush()
                os.fsync(file)
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
