"""The typed table that every reader produces and every job consumes."""

import builtins
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeVar

import pyarrow as pa
from scipy.sparse import csr_array

from steelyard.core.arrays import Ints
from steelyard.core.errors import Notice

ColumnType = Literal["number", "category", "boolean", "datetime", "text", "vector"]
T = TypeVar("T")


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    missing: int


@dataclass(frozen=True)
class Table:
    data: pa.Table
    """Numbers are int64 or float64, categories and text strings, dates UTC timestamp[us], and vectors lists
    of float64 of one length. Gaps are null."""
    types: dict[str, ColumnType]
    spellings: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The words for false and true of each boolean column that had its own, such as no and yes."""
    sparse: csr_array | None = None
    """The features of an svmlight file: column j holds the file's index j."""
    notes: list[Notice] = field(default_factory=list)
    conventions: dict[str, str] = field(default_factory=dict)
    """The decimal mark ("." or ",") or date order (such as "dmy") of each column that showed one."""
    lines: Ints | None = field(default=None, compare=False)
    """Each row's line in the file just read, if empty rows between them were left out. It is not stored."""
    originals: Mapping[str, pa.ChunkedArray] = field(default_factory=dict)
    """For columns that lost something by their type, such as the 0 of 1.10: those cells as typed."""
    offsets: Mapping[str, pa.ChunkedArray] = field(default_factory=dict)
    """For dates with time zones: each clock's seconds ahead of UTC, or null for a time given only in UTC."""
    missing: list[str] = field(default_factory=list)
    """The values that were declared to be gaps."""
    imposed: list[str] = field(default_factory=list)
    """The columns whose type the user gave."""
    coded: list[str] = field(default_factory=list)
    """The categories whose values came as whole numbers, as those of a data frame can."""

    @property
    def rows(self) -> int:
        return int(self.data.num_rows)

    @property
    def columns(self) -> list[Column]:
        return [Column(name, kind, self.data[name].null_count) for name, kind in self.types.items()]

    def rows_in(self, cells: int) -> int:
        """About how many rows hold that many cells, a long text or a vector counting by its size."""
        sparse = 0 if self.sparse is None else self.sparse.nnz
        wordy = (
            self.data[name] for name, kind in self.types.items() if kind in ("category", "text", "vector")
        )
        more = sparse + sum(values.nbytes for values in wordy) / 8
        return int(cells / max(len(self.types) + more / max(self.rows, 1), 1)) + 1

    def slice(self, start: int, length: int) -> Self:
        return self._pick(slice(start, start + length))

    def take(self, rows: Ints) -> Self:
        return self._pick(rows)

    def select(self, names: Mapping[str, str]) -> Self:
        """Just some columns, under new names: `names` maps each new name to the present one."""

        def renamed(by_name: Mapping[str, T]) -> dict[str, T]:
            return {new: by_name[old] for new, old in names.items() if old in by_name}

        return replace(
            self,
            data=self.data.select(list(names.values())).rename_columns(list(names))
            if names
            else self.data.select([]),
            types=renamed(self.types),
            spellings=renamed(self.spellings),
            conventions=renamed(self.conventions),
            originals=renamed(self.originals),
            offsets=renamed(self.offsets),
            imposed=[new for new, old in names.items() if old in self.imposed],
            coded=[new for new, old in names.items() if old in self.coded],
        )

    def with_column(self, name: str, kind: ColumnType, cells: pa.ChunkedArray) -> Self:
        """With other cells in that column, and without what was known of how the old ones were typed."""
        others = self.select({own: own for own in self.types if own != name})
        data = self.data.set_column(self.data.column_names.index(name), name, cells)
        return replace(others, data=data, types=self.types | {name: kind})

    def _pick(self, rows: builtins.slice | Ints) -> Self:
        def picked(values: Any) -> Any:
            return values[rows] if isinstance(rows, slice) else values.take(rows)

        return replace(
            self,
            data=picked(self.data) if self.types else blank_rows(len(picked(pa.nulls(self.rows)))),
            sparse=None if self.sparse is None else self.sparse[rows],
            lines=None if self.lines is None else self.lines[rows],
            originals={name: picked(values) for name, values in self.originals.items()},
            offsets={name: picked(values) for name, values in self.offsets.items()},
        )


def blank_rows(rows: int) -> pa.Table:
    """Rows without columns, of which Arrow loses count when it builds or picks from them."""
    return pa.table({"": pa.nulls(rows)}).select([])
