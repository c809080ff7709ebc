"""A table as JSON, CSV, Parquet or xlsx, in pieces for streaming."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Literal

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from steelyard.core.tables.formats.svmlight import FEATURES, features_as_text
from steelyard.core.tables.formats.workbook_writer import write_workbook
from steelyard.core.tables.table import ColumnType, Table
from steelyard.core.tables.typing.cells import as_text, date_unit, dates_as_text, matches
from steelyard.core.tables.typing.dates import on_own_clocks

OutputFormat = Literal["json", "csv", "parquet", "xlsx"]

_BATCH_CELLS, _PARQUET_CELLS = 250_000, 1_000_000
GROUP_ROWS = 2**16
"""So few that a page of a file's rows is quick to read."""
_FORMULA = "^(?:[\t\r\n]|\\s*[=+@\uff1d\uff0b\uff0d\uff20-])"
_HARMLESS = r"[+-]|-\d+(?:\.\d+)?"


def write_table(table: Table, format: OutputFormat) -> Iterator[bytes]:
    return write_tables(lambda: [table], format)


def write_tables(parts: Callable[[], Iterable[Table]], format: OutputFormat) -> Iterator[bytes]:
    """One table from its parts, at least one. They are asked for twice if they hold dates."""
    if format == "parquet":
        return parquet_pieces(batch.data for batch in _batches(parts(), _PARQUET_CELLS))
    if format == "xlsx":
        return write_workbook(_batches(parts(), _BATCH_CELLS))
    return (_json if format == "json" else _csv)(_with_dates_as_text(parts, with_offsets=format == "csv"))


def _batches(parts: Iterable[Table], cells: int) -> Iterator[Table]:
    """At least one, so that an empty table has its header. Sparse features become a column."""
    for table in parts:
        size = table.rows_in(cells)
        for start in range(0, max(table.rows, 1), size):
            batch = table.slice(start, size)
            if batch.sparse is not None:
                batch = replace(
                    batch, data=batch.data.append_column(FEATURES, features_as_text(batch.sparse))
                )
            yield batch


def _with_dates_as_text(parts: Callable[[], Iterable[Table]], with_offsets: bool) -> Iterator[Table]:
    """A column is spelt one way throughout, so all its dates are seen first."""
    first = next(rest := iter(parts()))
    dates = [name for name, kind in first.types.items() if kind == "datetime"]
    units: dict[str, int] = {}
    for table in chain([first], rest) if dates else []:
        units = {name: min(date_unit(table.data[name]), units.get(name, 2**62)) for name in dates}
    for batch in _batches(parts() if dates else chain([first], rest), _BATCH_CELLS):
        named = zip(batch.data.column_names, batch.data.columns, strict=True)
        spelt = {
            name: dates_as_text(values, units[name]) if name in units else values for name, values in named
        }
        for name in batch.offsets if with_offsets else ():
            spelt[name] = pc.coalesce(on_own_clocks(batch, name, units[name]), spelt[name])
        yield replace(batch, data=pa.table(spelt)) if dates else batch


def _json(batches: Iterable[Table]) -> Iterator[bytes]:
    yield b'{"rows":['
    for number, batch in enumerate(batch for batch in batches if batch.rows):
        yield (b"," if number else b"") + orjson.dumps(batch.data.to_pylist())[1:-1]
    yield b"]}"


def _csv(batches: Iterable[Table]) -> Iterator[bytes]:
    for number, batch in enumerate(batches):
        names = batch.data.column_names
        if number == 0:
            yield (",".join(_as_cells(pa.array(names, pa.string())).to_pylist()) + "\n").encode()
        fields = [
            as_text(values, batch.spellings.get(name))
            if pa.types.is_primitive(values.type)
            else _as_cells(as_text(values))
            for name, values in zip(names, batch.data.columns, strict=True)
        ]
        # A lone empty field is quoted, or it would be an empty line.
        gap = '""' if len(fields) == 1 else ""
        lines = pc.binary_join_element_wise(*fields, ",", null_handling="replace", null_replacement=gap)
        yield "".join(f"{line}\n" for line in lines.to_pylist()).encode()


def _as_cells(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Quoted where needed, and with an apostrophe before whatever a spreadsheet would run as a formula."""
    formula = pc.and_not(pc.match_substring_regex(text, _FORMULA), matches(text, _HARMLESS))
    text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, '[",;|\t\r\n]'), quoted, text)


def parquet_pieces(batches: Iterable[pa.Table]) -> Iterator[bytes]:
    sink, writer = io.BytesIO(), None
    for batch in batches:
        if writer is None:
            # Trying a dictionary on numbers takes most of the time, and saves nothing.
            repeating = [field.name for field in batch.schema if not pa.types.is_primitive(field.type)]
            writer = pq.ParquetWriter(sink, batch.schema, use_dictionary=repeating)
        writer.write_table(batch, GROUP_ROWS)
        yield _drain(sink)
    if writer:
        writer.close()
    yield _drain(sink)


def _drain(sink: io.BytesIO) -> bytes:
    written = sink.getvalue()
    sink.seek(0)
    sink.truncate()
    return written


def plain_table(values: pa.Table) -> Table:
    """Results as a table to write, in which whatever is no number is a word."""
    numeric = {f.name for f in values.schema if pa.types.is_integer(f.type) or pa.types.is_floating(f.type)}
    types: dict[str, ColumnType] = {n: "number" if n in numeric else "category" for n in values.column_names}
    fields = [f if f.name in numeric else pa.field(f.name, pa.string()) for f in values.schema]
    return Table(values.cast(pa.schema(fields)), types)
