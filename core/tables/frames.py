"""Rows as a user of the library has them: a path, a list of dicts or a data frame."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any, Protocol, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from steelyard.core.errors import InputError
from steelyard.core.tables.formats.json_rows import table_from_rows
from steelyard.core.tables.formats.parquet import from_arrow
from steelyard.core.tables.formats.svmlight import restore_sparse
from steelyard.core.tables.options import DEFAULT_LIMITS, NO_OVERRIDES, ReadOptions, check_bytes
from steelyard.core.tables.read import read_table
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.native import spelt


class Frame(Protocol):
    """A data frame of pandas, Polars or any other library that exports Arrow."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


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
    with _frame_errors():
        table = _as_arrow(data)
    DEFAULT_LIMITS.check_shape(*table.shape)
    check_bytes(table.nbytes, DEFAULT_LIMITS.unpacked_bytes, "The data frame's size")
    raw = from_arrow(
        table.schema, len(table), lambda fields: {f.name: table[f.name] for f in fields}, options
    )
    return restore_sparse(raw, options, DEFAULT_LIMITS)


def write_frame(frame: Any, file: Path | IO[bytes]) -> None:
    """As Parquet."""
    with _frame_errors():
        pq.write_table(_as_arrow(frame), file)


def _as_arrow(frame: Any) -> pa.Table:
    """In forms that keep the frame's meaning where Parquet cannot hold Arrow's own."""
    if len(getattr(frame, "shape", ())) == 1:
        raise ValueError("it is a series. For one row, give `frame.iloc[[0]]` or a list of one dict.")
    table = _from_pandas(frame) if hasattr(frame, "iloc") else pa.table(frame)
    columns = [_writable(values) for values in table.columns]
    return pa.table(columns, names=table.column_names, metadata=table.schema.metadata)


@contextmanager
def _frame_errors() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise InputError(f"The data frame cannot be read: {'; '.join(map(str, error.args))}") from error


def _from_pandas(frame: Any) -> pa.Table:
    try:
        return pa.table(frame)
    except (pa.ArrowException, TypeError, OverflowError):
        frame = frame.copy(deep=False)
    for name, column in list(frame.items()):
        if hasattr(column, "sparse"):
            frame[name] = column = column.sparse.to_dense()
        try:
            pa.array(column)
        except (pa.ArrowException, TypeError, OverflowError):
            # Mixed values, such as 9 and "other", are typed as they would be in a CSV file.
            frame[name] = [
                None if gap else spelt(one) for one, gap in zip(column, column.isna(), strict=True)
            ]
    return pa.table(frame)


def _writable(values: pa.ChunkedArray) -> pa.ChunkedArray:
    form = values.type
    if pa.types.is_struct(form) and not form.num_fields:
        return pa.nulls(len(values))
    if not pa.types.is_dictionary(form):
        return values
    if pa.types.is_string_view(form.value_type):
        return values.cast(pa.dictionary(form.index_type, pa.large_string()))
    if isinstance(form.value_type, pa.BaseExtensionType) or pa.types.is_primitive(form.value_type):
        return pa.chunked_array(
            [chunk.dictionary.take(chunk.indices) for chunk in values.chunks], form.value_type
        )
    return values


def as_rows(data: Data, options: Callable[[], ReadOptions]) -> Table | Sequence[dict[str, Any]]:
    """For a model, which encodes a few dicts faster than it could type them as a table."""
    return data if isinstance(data, list | tuple | Table) else as_table(data, options())
