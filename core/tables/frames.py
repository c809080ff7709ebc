"""Rows as a user of the library has them: a path, a list of dicts or a data frame."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from steelyard.core.errors import InputError
from steelyard.core.tables import Frame
from steelyard.core.tables.formats.frame import as_arrow, frame_errors
from steelyard.core.tables.formats.json_rows import table_from_rows
from steelyard.core.tables.formats.parquet import from_arrow
from steelyard.core.tables.formats.svmlight import restore_sparse
from steelyard.core.tables.options import DEFAULT_LIMITS, NO_OVERRIDES, ReadOptions, check_bytes
from steelyard.core.tables.read import read_table
from steelyard.core.tables.table import Table

Data: TypeAlias = Table | Sequence[dict[str, Any]] | str | PathLike[str] | Frame


def as_table(data: Data, options: ReadOptions = NO_OVERRIDES) -> Table:
    """The table that an upload of the same data gives."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | PathLike):
        return read_table(Path(data), options)
    if isinstance(data, list | tuple):
        return table_from_rows(data, options)
    if not hasattr(data, "__arrow_c_stream__"):
        raise InputError(
            f"Rows must be a list of dicts, a path or a data frame; got a {type(data).__name__}."
        )
    # The client sends a frame as Parquet, so its columns are typed as that file's would be.
    with frame_errors():
        table = as_arrow(data)
    DEFAULT_LIMITS.check_shape(*table.shape)
    check_bytes(table.nbytes, DEFAULT_LIMITS.unpacked_bytes, "The data frame's size")
    raw = from_arrow(
        table.schema, len(table), lambda fields: {f.name: table[f.name] for f in fields}, options
    )
    return restore_sparse(raw, options, DEFAULT_LIMITS)


def as_rows(data: Data, options: Callable[[], ReadOptions]) -> Table | Sequence[dict[str, Any]]:
    """For a model, which encodes a few dicts faster than it could type them as a table."""
    return data if isinstance(data, list | tuple | Table) else as_table(data, options())
