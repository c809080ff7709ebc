"""A description of the rows that are wanted from a table. Nothing is read until they are asked for."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self

import numpy as np

from steelyard.core.arrays import Ints
from steelyard.core.errors import InputError, Notice
from steelyard.core.tables import picked
from steelyard.core.tables.conditions import Matcher, Where
from steelyard.core.tables.distinct import Distinct
from steelyard.core.tables.names import listed, require_names
from steelyard.core.tables.picked import Picked, RowBits
from steelyard.core.tables.table import Column, Table
from steelyard.core.tables.typing.cells import as_text
from steelyard.core.tables.typing.levels import count_values

SPARSE_CELLS_PER_ROW = 200
"""What to reckon with for a row of svmlight features, before any is read."""
PASS_ROWS = 2**18
"""At a time, in a pass over a few columns."""
PART_ROWS = 2**16


def part_count(rows: int, least: int = PART_ROWS) -> int:
    """Each part costs a process and a load of the model, so their number and their size grow alike.

    It is a power of two, which the usual numbers of workers divide.
    """
    return int(2 ** math.ceil(math.log2(max(rows / least, 1)) / 2))


@dataclass(frozen=True)
class Scan(ABC):
    """Each place where tables are kept has a subclass. Rows keep their order and their sparse features."""

    columns: list[Column]
    """Of the whole table."""
    picked: Picked
    """The rows' places in the whole table, rising."""
    notices: list[Notice] = field(default_factory=list, kw_only=True)
    """About the conditions that picked them."""
    sha256: str | None = field(default=None, kw_only=True)
    """Of a reference's pinned listing, or of a database table's snapshot."""
    is_live: bool = field(default=False, kw_only=True)
    """Whether another scan of the data set may find other rows, so that no two workers can share it."""

    @property
    def rows(self) -> int:
        return len(self.picked)

    @property
    def positions(self) -> Ints:
        return picked.at(self.picked, np.arange(self.rows))

    def where(self, conditions: Where, title: str, *, is_part: bool = False) -> Self:
        """The rows that meet all the conditions. `title` is what a message calls the table.

        Only one of its `parts` may be left with no row, and nothing is said of the values that it lacks.
        """
        names = require_names(conditions, [column.name for column in self.columns], title)
        given, scan = {names[name]: condition for name, condition in conditions.items()}, self
        # What folders' names say comes first, so that the files of the other folders are never opened.
        for is_early in (True, False):
            if now := {name: one for name, one in given.items() if (name in self._partitions()) == is_early}:
                scan = scan._meeting(Matcher(now), None if is_part else title)
        if given and not (scan.rows or is_part):
            held = "; ".join(f"{name!r} holds {listed(self._some_values(name))}" for name in given)
            raise InputError(f"`where` selects no row of {title}: {held}.", code="empty_selection")
        return scan

    def take(self, rows: slice | Ints) -> Self:
        """A stretch or a sample of these rows, by their rising places among them."""
        found = picked.stretch(self.picked, rows) if isinstance(rows, slice) else picked.at(self.picked, rows)
        return replace(self, picked=found)

    def parts(self, count: int) -> list[slice]:
        """At most `count` stretches of the whole table for workers to `take`, in order, with as many of these
        rows in each.

        They end where the storage is cut, if such a place is near, so that no two read the same bytes.
        """
        if self.is_live:
            return [slice(0, None)]
        if not self.rows:
            return [slice(0, 0)]
        ends = np.unique([*picked.at(self.picked, np.arange(count) * self.rows // count), self._last + 1])
        cuts = np.array([0, *self._cuts()])
        for at in range(1, len(ends) - 1):
            nearest = cuts[np.abs(cuts - ends[at]).argmin()]
            if abs(nearest - ends[at]) <= np.diff(ends[at - 1 : at + 2]).min() / 2:
                ends[at] = nearest
        return [slice(start, stop) for start, stop in pairwise(ends.tolist())]

    def overlap(self, others: Sequence["Scan"]) -> int:
        """How many of its rows any of these scans of the same table has too."""
        count = 0
        for start in range(0, self._last + 1 if others else 0, PASS_ROWS):
            is_theirs = np.zeros(PASS_ROWS, bool)
            for other in others:
                is_theirs[other._within(start, start + PASS_ROWS)] = True
            count += int(is_theirs[self._within(start, start + PASS_ROWS)].sum())
        return count

    def table(self, names: Sequence[str] | None = None) -> Table:
        """The rows at once, with just these columns in this order, or else with all."""
        return self._read([column.name for column in self.columns] if names is None else names)

    def batches(self, size: int, names: Sequence[str] | None = None) -> Iterator[Table]:
        """At most `size` rows at a time. Only a scan of no rows gives an empty batch."""
        if not self.rows:
            return iter([self.table(names)])
        return self._stream([column.name for column in self.columns] if names is None else names, size)

    def distinct(self, names: Sequence[str]) -> Iterator[dict[str, Distinct]]:
        """A pass over a few columns, for questions that a repeated value need be asked only once."""
        for batch in self.batches(PASS_ROWS, names):
            yield {name: Distinct.of(batch, name) for name in names}

    def _meeting(self, matcher: Matcher, title: str | None) -> Self:
        if not self.rows:
            return self
        bits, done = RowBits.below(self._last + 1), 0
        for batch in self.distinct(list(matcher.where)):
            meets = matcher.meets(batch)
            bits.add(picked.at(self.picked, done + np.flatnonzero(meets)))
            done += len(meets)
        if matcher.learnt_late():
            return self._meeting(matcher, title)
        return replace(self, picked=bits, notices=self.notices + (matcher.notices(title) if title else []))

    def _some_values(self, name: str) -> list[str]:
        values: dict[str, int] = {}
        for batch in self.distinct([name]):
            if len(values := values | count_values(as_text(batch[name].values.data[name]))) > 1000:
                break
        return list(values)

    @property
    def _last(self) -> int:
        return int(picked.at(self.picked, np.array([self.rows - 1]))[0]) if self.rows else -1

    def _within(self, start: int, stop: int) -> Ints:
        return picked.within(self.picked, start, stop)

    def _partitions(self) -> Sequence[str]:
        """The columns that take no reading."""
        return ()

    def _cuts(self) -> Sequence[int]:
        """The rows at which reading can start at no cost."""
        return ()

    @abstractmethod
    def _read(self, names: Sequence[str]) -> Table:
        """These columns of the picked rows."""

    @abstractmethod
    def _stream(self, names: Sequence[str], size: int) -> Iterator[Table]:
        """The same in batches of 1 to `size` rows."""
