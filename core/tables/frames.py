"""Rows as a user of the library has them: a path or URL, a list of dicts, a data frame or an Arrow stream."""

from collections.abc import Callable, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from steelyard.core.errors import InputError
from steelyard.core.tables import Frame, is_dataset
from steelyard.core.tables.catalogue import MemoryScan
from steelyard.core.tables.formats.frame import arrow_stream, as_arrow, frame_errors
from steelyard.core.tables.formats.json_rows import table_from_rows
from steelyard.core.tables.formats.parquet import from_arrow
from steelyard.core.tables.formats.svmlight import restore_sparse
from steelyard.core.tables.options import DEFAULT_LIMITS, NO_OVERRIDES, ReadOptions, check_bytes
from steelyard.core.tables.read import memory_needed, read_table
from steelyard.core.tables.references import as_url, is_reference
from steelyard.core.tables.references.urls import ANY_URL, Address
from steelyard.core.tables.scan import Scan
from steelyard.core.tables.table import Table

Data: TypeAlias = Table | Sequence[dict[str, Any]] | str | PathLike[str] | Frame


LOADED_BYTES, HELD_BYTES = 2**31, 2**27
"""A Parquet or CSV file that would take more to load is scanned, and a longer stream goes to disk."""


def as_scan(data: Any, options: ReadOptions = NO_OVERRIDES) -> Scan:
    """What may be too large to load is left where it is."""
    if is_reference(data) or _is_large_file(data):
        from steelyard.core.tables.references.reference import Reference

        return Reference.of(Address.of(as_url(data)), options, ANY_URL).scan(ANY_URL)
    if is_dataset(data) or (hasattr(data, "__arrow_c_stream__") and not _is_frame(data)):
        with frame_errors():
            data = _streamed(data, options)
    return data if isinstance(data, Scan) else MemoryScan.of(as_table(data, options))


def _is_frame(data: object) -> bool:
    """Whether it is in memory already. Asking a query for its `shape` would run it."""
    return type(data).__module__.partition(".")[0] in ("pandas", "polars") or isinstance(data, pa.Table)


def _is_large_file(data: object) -> bool:
    if not isinstance(data, str | PathLike) or not (path := Path(data)).is_file():
        return False
    return bool({".parquet", ".csv", ".tsv"} & set(path.suffixes)) and memory_needed(path) > LOADED_BYTES


def _streamed(data: Any, options: ReadOptions) -> pa.Table | Scan:
    from steelyard.core.tables.references.streams import scan_stream

    reader, head, size = arrow_stream(data), [], 0
    for batch in reader:
        head.append(batch)
        if (size := size + batch.nbytes) > HELD_BYTES:
            return scan_stream(reader.schema, chain(head, reader), options, "The stream")
    return pa.Table.from_batches(head, reader.schema)


def as_table(data: Data, options: ReadOptions = NO_OVERRIDES) -> Table:
    """The table that an upload of the same data gives."""
    if isinstance(data, Table):
        return data
    if is_reference(data) or is_dataset(data):
        return as_scan(data, options).table()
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
