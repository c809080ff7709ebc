"""The one encoder from a table, or from JSON rows, to the matrix that every method takes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa

from steelyard.core.arrays import Floats, Ints, Matrix, join_sparse, row_blocks
from steelyard.core.features.encoders import ENCODERS
from steelyard.core.features.encoders.base import CellReader, ColumnEncoder, Surprises
from steelyard.core.features.encoders.calendar import Calendar
from steelyard.core.features.encoders.sites import Sites
from steelyard.core.features.layout import Layout
from steelyard.core.features.text.embedding import has_embeddings
from steelyard.core.screen.time_column import TimeColumn
from steelyard.core.storable import storable
from steelyard.core.tables.formats.json_rows import table_from_rows
from steelyard.core.tables.formats.svmlight import FEATURES
from steelyard.core.tables.names import require_names
from steelyard.core.tables.options import NO_OVERRIDES, ReadOptions, shared_conventions
from steelyard.core.tables.table import ColumnType, Table
from steelyard.core.tables.typing.cells import as_floats
from steelyard.core.tables.typing.field import Field, as_read
from steelyard.core.tables.typing.levels import Levels
from steelyard.core.tables.typing.plain_rows import NotPlain, PlainRows

RawRows: TypeAlias = Table | Sequence[dict[str, Any]]

EMBEDDED_ROWS = 8192
CACHED_CELLS = 15_000
"""Numbers are scaled this many at a time: larger temporaries would be paged in afresh, which is slow."""


@storable("table_encoder")
@dataclass(frozen=True)
class Encoder:
    fields: list[Field]
    conventions: dict[str, str]
    blocks: list[ColumnEncoder]
    """In the matrix's order, the dense ones first."""
    is_svmlight: bool

    @classmethod
    def fit(
        cls,
        tables: Sequence[Table],
        fields: Sequence[Field] | None = None,
        time: TimeColumn | None = None,
        sites: Sites | None = None,
    ) -> Self:
        """Learn from all the tables together. `fields` are by default the first table's columns."""
        if fields is None:
            fields = [as_read(Field(name, kind), tables)[0] for name, kind in tables[0].types.items()]
        conformed = [conform(table, fields) for table in tables]
        apart = [*(time.names if time else []), sites and sites.name]
        others = [field for field in fields if field.name not in apart]
        blocks: list[ColumnEncoder] = [Calendar.of(time, conformed)] if time else []
        blocks += [block for encoder in ENCODERS for block in encoder.fit(others, conformed)]
        blocks += [sites] if sites else []
        blocks.sort(key=lambda block: not block.is_dense)
        return cls(list(fields), shared_conventions(tables), blocks, tables[0].sparse is not None)

    @cached_property
    def layout(self) -> Layout:
        places: dict[str, int] = {}
        owners, kinds, dense_width = [], [], 0
        for block in self.blocks:
            names, own, block_kinds = block.outputs
            owners.append(np.array([places.setdefault(name, len(places)) for name in names])[own])
            kinds.append(block_kinds)
            dense_width += len(own) * block.is_dense
        return Layout(
            list(places), np.concatenate(owners), np.concatenate(kinds), dense_width, not self.is_svmlight
        )

    @property
    def calendar(self) -> Calendar | None:
        return next((block for block in self.blocks[:1] if isinstance(block, Calendar)), None)

    @property
    def sites(self) -> Sites | None:
        return next((block for block in self.blocks if isinstance(block, Sites)), None)

    def tested_until(self, elapsed: float | None) -> Self:
        """It then takes note of rows that lie further ahead."""
        if (calendar := self.calendar) is None:
            return self
        return replace(self, blocks=[replace(calendar, tested=elapsed), *self.blocks[1:]])

    @cached_property
    def is_sparse(self) -> bool:
        return not all(block.is_dense for block in self.blocks)

    def describe(self) -> list[dict[str, str]]:
        """The columns that rows must have."""
        columns = [{"name": field.name, "type": field.taken_as} for field in self.fields]
        return [*columns, {"name": FEATURES, "type": "sparse"}] if self.is_svmlight else columns

    def read_options(self, given: ReadOptions = NO_OVERRIDES, as_typed: Iterable[str] = ()) -> ReadOptions:
        """How to read a file of rows. The columns `as_typed` are read as spelled, which cannot fail."""
        types: dict[str, ColumnType | None] = dict.fromkeys(as_typed, "category")
        types |= {field.name: field.read_as for field in self.fields}
        return given.expecting(types, self.conventions, {field.name: field.missing for field in self.fields})

    def transform(self, rows: RawRows, surprises: Surprises | None = None) -> Matrix:
        if not isinstance(rows, Table) or self.is_sparse:
            return self._encode(self._cells(rows), {} if surprises is None else surprises)
        matrix, start = np.empty((rows.rows, self.layout.width), np.float32), 0
        for part in self.transform_in_blocks(rows, surprises):
            matrix[start : (start := start + len(part))] = part
        return matrix

    def transform_in_blocks(self, rows: RawRows, surprises: Surprises | None = None) -> Iterable[Matrix]:
        """The same matrix in pieces, so that scoring many rows takes little memory."""
        if isinstance(rows, Table) and rows.rows and has_embeddings(self.layout):
            starts = range(0, rows.rows, EMBEDDED_ROWS)
            return (self.transform(rows.slice(start, EMBEDDED_ROWS), surprises) for start in starts)
        if not isinstance(rows, Table) or (self.is_sparse and not rows.rows) or self.is_svmlight:
            return (self.transform(rows, surprises),)
        table, width = conform(rows, self.fields), self.layout.dense_width
        found = {} if surprises is None else surprises
        blocks = row_blocks(table.rows, width, max(1 << (21 if self.is_sparse else 19), 4096 * width))
        return (self._encode(_TableCells(Table(table.data[block], table.types)), found) for block in blocks)

    def _cells(self, rows: RawRows) -> CellReader:
        if isinstance(rows, Table):
            return _TableCells(conform(rows, self.fields))
        try:
            if not self.is_svmlight:
                return self._plain_rows.read(rows)
        except NotPlain:
            pass
        return self._cells(table_from_rows(rows, self.read_options()))

    def _encode(self, cells: CellReader, surprises: Surprises) -> Matrix:
        parts = [block.encode(cells, surprises) for block in self.blocks]
        if len(parts) == 1:
            return parts[0]
        if self.is_sparse:
            return join_sparse(parts)
        return np.concatenate(parts, axis=1)

    @cached_property
    def _plain_rows(self) -> PlainRows:
        return PlainRows(self.fields, self.conventions)


class _TableCells:
    def __init__(self, table: Table) -> None:
        self.data, self.rows, self.sparse = table.data, table.rows, table.sparse

    def numbers(self, names: list[str]) -> Iterator[tuple[slice, Floats]]:
        count = len(names)
        for outer in row_blocks(self.rows, count, max(1 << 22, 1024 * count)):
            columns = [as_floats(self.data[name][outer]) for name in names]
            for inner in row_blocks(len(columns[0]), count, max(CACHED_CELLS, 256 * count)):
                place = slice(outer.start + inner.start, outer.start + inner.stop)
                yield place, np.array([column[inner] for column in columns]).T

    def codes(self, name: str, levels: Levels) -> Ints:
        return levels.codes(self.data[name])

    def values(self, name: str) -> list[Any]:
        return list(self.data[name].to_pylist())

    def column(self, name: str) -> pa.ChunkedArray:
        return self.data[name]


def conform(table: Table, fields: Sequence[Field]) -> Table:
    """Just the fields' columns of the table, under the fields' names and in their types."""
    found = require_names([field.name for field in fields], table.types, "the rows")
    data = {field.name: field.cells(table, found[field.name]) for field in fields}
    types = {field.name: field.type for field in fields}
    return Table(pa.table(data) if data else table.data.select([]), types, sparse=table.sparse)
