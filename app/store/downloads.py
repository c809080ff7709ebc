"""Data sets, weights and models as the files that users get, in pieces."""

from collections.abc import Iterator
from functools import partial

import orjson

from steelyard.app.settings import MEGABYTE
from steelyard.app.store import resources
from steelyard.app.store.chunks import PartReader
from steelyard.app.store.contents import CONTENT, load_stored, model_file, stored_scan, weight_values
from steelyard.app.store.database import Database
from steelyard.core.models.weights import key_among
from steelyard.core.tables.formats.workbook_writer import check_sheet
from steelyard.core.tables.scan import SPARSE_CELLS_PER_ROW
from steelyard.core.tables.write import OutputFormat, plain_table, write_tables

ALL_ROWS = 2**31
BATCH_CELLS = 200_000
FILE_COST = 8 * MEGABYTE
"""The memory that passing on stored bytes takes."""


def reading_cost(rows: int, columns: int) -> int:
    """The memory that reading a stored table in batches takes: Parquet holds a page of each column."""
    return min(24 * rows, MEGABYTE) * columns


def cost(rows: int, columns: int) -> int:
    """The memory that a table's download takes."""
    return FILE_COST + reading_cost(rows, columns) + 150 * min(rows * columns, BATCH_CELLS)


def dataset(database: Database, dataset_id: str, format: OutputFormat) -> Iterator[bytes]:
    """What is no table comes as it was uploaded."""
    info = resources.get(database, "dataset", dataset_id)
    if info["kind"] != "table":
        return PartReader(database, dataset_id, CONTENT).pieces()
    if format == "xlsx":
        check_sheet(info["rows"])
    rows = max(BATCH_CELLS // (len(info["columns"]) or SPARSE_CELLS_PER_ROW), 100)
    return write_tables(lambda: stored_scan(database, info).batches(rows), format)


def weights(
    database: Database, weights_id: str, format: OutputFormat, start: int = 0, limit: int = ALL_ROWS
) -> Iterator[bytes]:
    info = resources.get(database, "weights", weights_id)
    page = partial(weight_values, database, info, start, start + limit)
    if format != "json":
        yield from write_tables(lambda: map(plain_table, page()), format)
        return
    key = key_among(names := next(page()).column_names)
    next_cursor = str(start + limit) if start + limit < info["rows"] else None
    yield orjson.dumps(
        {"kind": info["kind"], "next_cursor": next_cursor} | ({"id_column": key} if key else {})
    )[:-1]
    for name in names:
        yield b"," + orjson.dumps("ids" if name == key else f"{name}s") + b":["
        for at, batch in enumerate(page([name])):
            yield b"," * bool(at) + orjson.dumps(batch[name].to_pylist())[1:-1]
        yield b"]"
    yield b"}"


def model_cost(database: Database, model_id: str) -> int:
    """A model's file is put together in memory: its parts, their arrays, and the file with its copy."""
    return FILE_COST + 4 * resources.whole_size(database, model_id)


def model(database: Database, model_id: str, *, as_mln: bool = False) -> Iterator[bytes]:
    if as_mln:
        return iter([load_stored(database, model_id)[0].to_mln().encode()])
    return iter([model_file(database, model_id)])
