"""Categories as indicator columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from steelyard.core.arrays import Ints, Matrix
from steelyard.core.features.encoders.base import CellReader, ColumnEncoder, Surprises
from steelyard.core.features.layout import Kind
from steelyard.core.storable import storable
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.field import Field
from steelyard.core.tables.typing.levels import GAP, UNSEEN, Levels, count_values

FEW_LEVELS = 50
"""With more levels than this, and some of them seen just once, a new one is no surprise."""
MAX_LEVELS = 20_000
MAX_DENSE_INDICATORS, MAX_DENSE_INDICATOR_CELLS = 500, 100_000_000
"""The categories with the fewest levels are dense, as far as both limits allow."""


@storable("encoded_category")
@dataclass(frozen=True)
class Category:
    """A column for each level, then one for gaps and one for rare levels where there were any.

    A level that was seen once is rare: it teaches nothing, and its name would give its row away.
    """

    name: str
    levels: Levels
    has_gaps: bool
    has_rare: bool
    has_few: bool = False

    @classmethod
    def fit(cls, name: str, columns: Sequence[pa.ChunkedArray]) -> Self:
        files = [count_values(column) for column in columns]
        levels = Levels.fit(files)
        counts = np.zeros(len(levels.names), int)
        for file in files:
            np.add.at(counts, [levels.code(value) for value in file], list(file.values()))
        commonest = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
        kept = commonest[counts[commonest] > 1]
        has_gaps = any(column.null_count for column in columns)
        named = Levels([levels.names[code] for code in kept])
        return cls(name, named, has_gaps, len(kept) < len(counts), len(counts) <= FEW_LEVELS)

    @property
    def width(self) -> int:
        return len(self.levels.names) + self.has_gaps + self.has_rare

    @property
    def places(self) -> list[int]:
        """The column of a gap, of an unseen level, and of each level; -1 where a row gets none."""
        count = len(self.levels.names)
        return [count if self.has_gaps else -1, self.width - 1 if self.has_rare else -1, *range(count)]


@storable("encoded_categories")
@dataclass(frozen=True)
class Categories(ColumnEncoder):
    """Encoded together, so that one row costs a few array calls."""

    categories: list[Category]
    dense: bool

    @classmethod
    def fit(cls, fields: Sequence[Field], tables: Sequence[Table]) -> list[Self]:
        names = [field.name for field in fields if field.type == "category"]
        fitted = [Category.fit(name, [table.data[name] for table in tables]) for name in names]
        room = min(MAX_DENSE_INDICATORS, MAX_DENSE_INDICATOR_CELLS / sum(table.rows for table in tables))
        narrowest = sorted(fitted, key=lambda category: category.width)
        dense = {category.name for category in narrowest if (room := room - category.width) >= 0}
        parts = {side: [one for one in fitted if (one.name in dense) == side] for side in (True, False)}
        return [cls(part, side) for side, part in parts.items() if part]

    @property
    def outputs(self) -> tuple[list[str], Ints, Ints]:
        owners = np.repeat(np.arange(len(self.categories)), [one.width for one in self.categories])
        return [one.name for one in self.categories], owners, np.full(len(owners), Kind.INDICATOR)

    @property
    def is_dense(self) -> bool:
        return self.dense

    def encode(self, cells: CellReader, surprises: Surprises) -> Matrix:
        places, offsets, width = self._places
        codes = [cells.codes(category.name, category.levels) for category in self.categories]
        for category, own in zip(self.categories, codes, strict=True):
            if (category.has_few or not category.has_rare) and UNSEEN in own:
                unseen = np.count_nonzero(np.equal(own, UNSEEN))
                surprises.setdefault("unseen_values", Counter())[category.name] += int(unseen)
            if not category.has_gaps and GAP in own:
                gaps = np.count_nonzero(np.equal(own, GAP))
                surprises.setdefault("unseen_gaps", Counter())[category.name] += int(gaps)
        columns = places[np.array(codes, np.int32).T + offsets]
        is_set = columns >= 0
        if not self.dense:
            ends = np.append(0, is_set.sum(axis=1).cumsum()).astype(np.int32)
            return sparse.csr_array(
                (np.ones(ends[-1], np.float32), columns[is_set], ends), (cells.rows, width)
            )
        block = np.zeros((cells.rows, width), np.float32)
        block[is_set.nonzero()[0], columns[is_set]] = 1
        return block

    @cached_property
    def _places(self) -> tuple[Ints, Ints, int]:
        """Every category's columns by code, where each one's code 0 lies among those, and the width."""
        places: list[int] = []
        offsets, end = [], 0
        for category in self.categories:
            offsets.append(len(places) + 2)
            places += [place if place < 0 else place + end for place in category.places]
            end += category.width
        return np.array(places, np.int32), np.array(offsets, np.int32), end
