"""Tables that stay where they are: files in a folder or a bucket, and tables of a database."""

import os
import re
from pathlib import Path


def is_reference(data: object) -> bool:
    """Whether it is a URL, a folder or a glob. The client asks too, so this needs no other package."""
    if not isinstance(data, str | os.PathLike):
        return False
    if re.match(r"[A-Za-z][\w+]+://", text := os.fspath(data)):
        return True
    return Path(text).is_dir() or (bool(re.search(r"[*?\[]", text)) and not Path(text).exists())


def as_url(data: str | os.PathLike[str]) -> str:
    text = os.fspath(data)
    return text if "://" in text else Path(text).absolute().as_uri()
