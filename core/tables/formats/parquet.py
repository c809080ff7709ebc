"""Parquet files from elsewhere. The types that a file states, or pandas for it, are believed."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from steelyard.core.errors import InputError, Notice
from steelyard.core.tables.formats.arrow_types import is_list_of_numbers, is_usable, plain_column
from steelyard.core.tables.formats.svmlight import FEATURES
from steelyard.core.tables.options import Limits, ReadOptions, check_bytes
from steelyard.core.tables.typing.build import (
    INDEX_LEFT_OUT,
    UNNAMED,
    RawTable,
    asks_for_index,
    clean_name,
    refuse_repeats,
    row_number,
)
from steelyard.core.tables.typing.cells import shown

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_STRINGS = [
    pa.string(),
    pa.large_string(),
    pa.string_view(),
    pa.binary(),
    pa.large_binary(),
    pa.binary_view(),
]
_UNPACKED = "The Parquet file's unpacked size"


def read_parquet(path: Path, options: ReadOptions, limits: Limits) -> RawTable:
    try:
        return _read(path, options, limits)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = str(error).replace(str(path), "")[:200]
        raise InputError(f"The Parquet file cannot be read: {cause}", code="unreadable_file") from error


def stated_size(metadata: pq.FileMetaData) -> tuple[int, int, int]:
    """The rows, the bytes of their encoded values, and how many numbers their lists hold."""
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    leaves = [metadata.schema.column(at) for at in range(metadata.num_columns)]
    lists = [at for at, leaf in enumerate(leaves) if leaf.max_repetition_level]
    listed = sum(chunk.num_values for _, chunk in column_chunks(metadata, lists))
    return sum(group.num_rows for group in groups), sum(group.total_byte_size for group in groups), listed


def column_chunks(metadata: pq.FileMetaData, leaves: list[int]) -> Iterator[tuple[int, Any]]:
    """Each of these columns' sound metadata, in each row group."""
    # On damaged metadata `group.column` throws in C++, which ends the process. A reader meets the same fault
    # safely, and one that has no bytes to read gets as far as this complaint only if there is none.
    empty = pq.ParquetFile(pa.BufferReader(b""), metadata=metadata)
    for number, at in product(range(metadata.num_row_groups), leaves):
        try:
            empty.reader.read_row_group(number, [at], use_threads=False)
        except (OSError, pa.ArrowException) as error:
            if "Invalid column metadata" in str(error):
                yield at, metadata.row_group(number).column(at)


def _read(path: Path, options: ReadOptions, limits: Limits) -> RawTable:
    metadata = pq.read_metadata(path)
    limits.check_shape(0, metadata.num_columns)
    rows, size, listed = stated_size(metadata)
    limits.check_shape(rows, metadata.num_columns)
    check_bytes(max(size, 8 * listed), limits.unpacked_bytes, _UNPACKED)
    return from_arrow(pq.read_schema(path), rows, partial(_read_columns, path, limits=limits), options)


def from_arrow(
    schema: pa.Schema,
    rows: int,
    read: Callable[[list[pa.Field]], dict[str, pa.ChunkedArray]],
    options: ReadOptions,
) -> RawTable:
    """`read` is asked only for the columns that are wanted."""
    fields = named_fields(schema, options)
    raw = RawTable({}, rows, row_number, [INDEX_LEFT_OUT] if len(fields) < len(schema) else [])
    wanted = {name: field for name, field in fields.items() if options.expected(name) or name == FEATURES}
    columns = read([field for field in wanted.values() if is_usable(field)])
    categorical, counters = _from_pandas(schema, rows)
    raw.columns = dict.fromkeys(fields, pa.chunked_array([pa.nulls(0)]))
    for name, field in wanted.items():
        values = plain_column(field, columns.pop(field.name)) if field.name in columns else None
        if values is None:
            _leave_out(raw, name, field.type, options)
            continue
        if len(values) != rows:
            raise OSError("its columns do not have the number of rows that it states")
        raw.columns[name] = values
        is_categorical = pa.types.is_dictionary(field.type) or field.name in categorical
        if is_categorical and (pa.types.is_string(values.type) or pa.types.is_integer(values.type)):
            raw.categories.add(name)
    raw.columns |= {name: values for name, values in counters.items() if name not in raw.columns}
    raw.quoted = frozenset(name for name, field in wanted.items() if not pa.types.is_decimal(field.type))
    return raw


def named_fields(schema: pa.Schema, options: ReadOptions) -> dict[str, pa.Field]:
    """Under their clean names, and without an unnamed index unless it is asked for."""
    indexes = [key for key in schema.names if _UNNAMED_INDEX.fullmatch(key)]
    kept_index = indexes.pop(0) if indexes and asks_for_index(options) else None
    fields = [field for field in schema if field.name not in indexes]
    names = [UNNAMED if field.name == kept_index else clean_name(field.name) or UNNAMED for field in fields]
    refuse_repeats(names, "The schema")
    return dict(zip(names, fields, strict=True))


def _leave_out(raw: RawTable, name: str, form: pa.DataType, options: ReadOptions) -> None:
    what = f"holds {shown(form)}, which is neither numbers, dates, text nor vectors"
    if options.model_name(name) or name in options.types or len(raw.columns) == 1:
        code = "nested_value" if pa.types.is_nested(form) else "wrong_type"
        raise InputError(f"Column {shown(name)} {what}.", code=code)
    del raw.columns[name]
    raw.notes.append(Notice("column_left_out", f"Left out a column that {what}.", [name]))


def _from_pandas(schema: pa.Schema, rows: int) -> tuple[set[str], dict[str, pa.ChunkedArray]]:
    """What only pandas's metadata says: which numbers are categories, and a named index that just counts."""
    try:
        about: Any = json.loads((schema.metadata or {})[b"pandas"])
        categorical = {one["field_name"] for one in about["columns"] if one["pandas_type"] == "categorical"}
        ranges = [one for one in about["index_columns"] if isinstance(one, dict) and one["name"] is not None]
        return categorical, {
            clean_name(str(one["name"])): pa.chunked_array([one["start"] + one["step"] * np.arange(rows)])
            for one in ranges[:1]
            if len(range(one["start"], one["stop"], one["step"])) == rows
        }
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError):
        return set(), {}


def _read_columns(path: Path, fields: list[pa.Field], limits: Limits) -> dict[str, pa.ChunkedArray]:
    """A repeated string costs the file nothing: strings are measured in dictionaries, or a few at a time."""
    names = [field.name for field in fields]

    def read(dictionaries: list[str], batch_rows: int) -> dict[str, pa.ChunkedArray]:
        chunks: dict[str, list[pa.Array]] = {name: [] for name in names}
        size = 0
        # Spark's INT96 times would by default be read as nanoseconds, which wrap outside 1677 to 2262.
        with pq.ParquetFile(path, read_dictionary=dictionaries, coerce_int96_timestamp_unit="us") as file:
            for batch in file.iter_batches(batch_rows, columns=names):
                for name in names:
                    size += _unpacked_size(batch[name])
                    check_bytes(size, limits.unpacked_bytes, _UNPACKED)
                    chunks[name].append(batch[name])
        return {name: pa.chunked_array(parts or [pa.nulls(0)]) for name, parts in chunks.items()}

    strings = [
        field.name
        for field in fields
        if getattr(field.type, "storage_type", field.type) in _STRINGS or pa.types.is_dictionary(field.type)
    ]
    has_lists = any(is_list_of_numbers(field.type) for field in fields)
    try:
        return read(strings, 4096 if has_lists else 65_536)
    except OSError:
        # Arrow cannot read delta-encoded strings into dictionaries. Any other fault is met again here.
        return read([], 256)


def _unpacked_size(values: pa.Array) -> int:
    if not pa.types.is_dictionary(values.type):
        return int(values.nbytes)
    values.validate(full=True)
    lengths = pc.binary_length(values.dictionary).take(values.indices)
    return int(pc.sum(lengths).as_py() or 0) + 4 * len(values)
