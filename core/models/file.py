"""Opening a model's file. Nothing numerical is imported until one is opened."""

from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, cast

from steelyard.core.errors import about, needing

if TYPE_CHECKING:
    from steelyard.core.models.model import Model


def load_model(path: str | PathLike[str]) -> "Model":
    """The model in a `.steelyard` file. That of a `tamar` job takes evidence, and is a `RelationalModel`."""
    with about(fspath(path)), needing("Opening a model", "--group scoring"):
        from steelyard.core import storable

        return cast("Model", storable.from_bytes(Path(path).read_bytes()))
