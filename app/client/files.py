"""The files that a caller names: their formats, and never writing over an input."""

import os
from collections.abc import Iterable
from pathlib import Path

from steelyard.core.errors import InputError

TABLE_TYPES = {
    ".csv": "text/csv",
    ".parquet": "application/vnd.apache.parquet",
    ".json": "application/json",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
REPORT_TYPES = {".html": "text/html", ".json": "application/json"}


def media_type(path: Path, offers: dict[str, str]) -> str:
    """The one that the file's suffix names. The first is for a name with no suffix."""
    if path.suffix and path.suffix.lower() not in offers:
        raise InputError(f"The name {path} must end in one of {', '.join(offers)}.", "bad_output")
    return offers.get(path.suffix.lower()) or next(iter(offers.values()))


def check_network_name(path: Path, model_kind: str) -> None:
    if path.suffix == ".mln" and model_kind != "relational":
        raise InputError(f"Only a Markov logic model can be saved as {path}.", "bad_output")


def check_output(path: Path, inputs: Iterable[str | os.PathLike[str]] = ()) -> None:
    if path.is_file() and any(Path(one).exists() and path.samefile(one) for one in inputs):
        raise InputError(f"{path} is an input, and would be overwritten. Name another file.", "bad_output")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.", "bad_output")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to write {path.name} in.", "bad_output")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"There is no permission to write {path}.", "bad_output")
