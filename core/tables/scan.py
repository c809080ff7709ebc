"""A description of the rows that are wanted from a table. Nothing is read until they are asked for."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from steelyard.core.arrays import Ints
from steelyard.core.errors import Notice
from steelyard.core.tables.conditions import Where, matching_rows
from steelyard.core.tables.names import require_names
from steelyard.core.tables.table import Column, Table

SPARSE_CELLS_PER_ROW = 200
"""What to reckon with for a row of svmlight features, before any is read."""


@dataclass(frozen=True)
class Scan(ABC):
    """Each place where tables are kept has a subclass. Rows keep their order and their sparse features."""

    columns: list[Column]
    """Of the whole table."""
    picked: range | Ints
    """The rows' places in the whole table, rising."""
    notices: list[Notice] = field(default_factory=list, kw_only=True)
    """About the conditions that picked them."""

    @property
    def rows(self) -> int:
        return len(self.picked)

    @property
    def positions(self) -> Ints:
        picked = self.picked
        return np.arange(picked.start, picked.stop) if isinstance(picked, range) else picked

    def where(self, conditions: Where, title: str) -> Self:
        """The rows that meet all the conditions. `title` is what a message calls the table."""
        if not conditions:
            return self
        names = require_names(conditions, [column.name for column in self.columns], title)
        by_own_name = {names[given]: condition for given, condition in conditions.items()}
        rows, notices = matching_rows(self.table(list(by_own_name)), by_own_name, title)
        return replace(self.take(rows), notices=[*self.notices, *notices])

    def take(self, rows: slice | Ints) -> Self:
        """A stretch or a sample of these rows, by their rising places among them."""
        if isinstance(rows, slice):
            return replace(self, picked=self.picked[rows])
        picked = self.picked
        return replace(self, picked=picked.start + rows if isinstance(picked, range) else picked[rows])

    def table(self, names: Sequence[str] | None = None) -> Table:
        """The rows at once, with just these columns in this order, or else with all."""
        return self._read([column.name for column in self.columns] if names is None else names)

    def batches(self, size: int) -> Iterator[Table]:
        """At most `size` rows at a time. Only a scan of no rows gives an empty batch."""
        if not self.rows:
            yield self.table()
            return
        picked, start = self.picked, int(self.picked[0])
        for batch in self._stream(start, int(picked[-1]) + 1, size):
            if isinstance(picked, range):
                yield batch
            elif len(rows := among(picked, start, start := start + batch.rows)):
                yield batch.take(rows)

    @abstractmethod
    def _read(self, names: Sequence[str]) -> Table:
        """These columns of the picked rows."""

    @abstractmethod
    def _stream(self, start: int, stop: int, size: int) -> Iterator[Table]:
        """A stretch of the whole table, in batches of at most `size` rows."""


def among(positions: Ints, start: int, stop: int) -> Ints:
    """Those of the rising positions that lie in a stretch, counted from its start."""
    return positions[positions.searchsorted(start) : positions.searchsorted(stop)] - start
