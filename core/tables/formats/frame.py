"""A data frame as Arrow. The client sends frames through it, so it needs no more than pyarrow 15."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from steelyard.core.errors import InputError
from steelyard.core.tables import is_dataset
from steelyard.core.tables.typing.native import spelt


def write_frame(frame: Any, path: Path) -> None:
    """As Parquet."""
    with frame_errors():
        pq.write_table(as_arrow(frame), path)


def arrow_stream(data: Any) -> pa.RecordBatchReader:
    if not is_dataset(data):
        return pa.RecordBatchReader.from_stream(data)
    # By default a scanner reads far ahead of whoever takes its batches.
    scanner = data.scanner(batch_readahead=1, fragment_readahead=1) if hasattr(data, "scanner") else data
    return scanner.to_reader()


def as_arrow(frame: Any) -> pa.Table:
    """In forms that keep the frame's meaning where Parquet cannot hold Arrow's own."""
    if len(getattr(frame, "shape", ())) == 1:
        raise ValueError("it is a series. For one row, give `frame.iloc[[0]]` or a list of one dict.")
    frame = arrow_stream(frame) if is_dataset(frame) else frame
    table = _from_pandas(frame) if hasattr(frame, "iloc") else pa.table(frame)
    columns = [_writable(values) for values in table.columns]
    return pa.table(columns, names=table.column_names, metadata=table.schema.metadata)


@contextmanager
def frame_errors() -> Iterator[None]:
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
    if str(form.value_type) == "string_view":
        return values.cast(pa.dictionary(form.index_type, pa.large_string()))
    if isinstance(form.value_type, pa.BaseExtensionType) or pa.types.is_primitive(form.value_type):
        return pa.chunked_array(
            [chunk.dictionary.take(chunk.indices) for chunk in values.chunks], form.value_type
        )
    return values
