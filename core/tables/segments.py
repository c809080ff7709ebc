"""Rows divided by the values of one column."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from steelyard.core.arrays import Ints
from steelyard.core.errors import InputError
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_text
from steelyard.core.tables.typing.field import Field
from steelyard.core.tables.typing.levels import Levels, count_values
from steelyard.core.tables.typing.originals import as_typed


@dataclass(frozen=True)
class Segments:
    column: str
    values: list[bool | int | float | str | None]
    """The commonest first. The rows with a gap come last, as None."""
    codes: Ints
    """Each row's place in `values`."""

    @classmethod
    def of(cls, name: str, tables: list[Table]) -> Self:
        """Of the tables' rows, one table after another. Spellings of one value are one segment."""
        if any(table.types[name] == "vector" for table in tables):
            raise InputError(f"{name!r} holds vectors, so it has no segments.", code="invalid_segments")
        typed = [as_typed(table, name) for table in tables]
        columns = [
            as_text(own) if name in table.originals else Field(name, "category").cells(table)
            for table, own in zip(tables, typed, strict=True)
        ]
        whole = pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)
        levels = Levels.fit([count_values(whole)])
        codes = levels.codes(whole)
        codes = np.where(codes < 0, len(levels.names), codes)
        first = np.unique(codes, return_index=True)[1]
        is_plain = len({own.type for own in typed}) == 1 and typed[0].type in (pa.int64(), pa.float64())
        if is_plain or all(
            table.types[name] == "boolean" and name not in table.spellings for table in tables
        ):
            whole = pa.chunked_array([chunk for own in typed for chunk in own.chunks], typed[0].type)
            return cls(name, whole.take(first).to_pylist(), codes)
        return cls(name, [*levels.names, *[None] * (len(first) - len(levels.names))], codes)
