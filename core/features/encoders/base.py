"""What the encoder of each column type offers, and what it is given to read."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, Self, TypeAlias

import pyarrow as pa

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.errors import Notice
from steelyard.core.tables.names import listed
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.field import Field
from steelyard.core.tables.typing.levels import Levels

Surprises: TypeAlias = dict[str, Counter[str]]
"""For the code of each note, how many values of each column gave cause for it."""

SURPRISES = {
    "new_site": "Some rows are of a site in {} that had no labels in training, so they get what all the "
    "sites share, and wider intervals.",
    "unseen_values": "Some values of {} were in one training row or in none, so they count as unknown.",
    "unseen_gaps": "Some rows have no value for {}, unlike all those of training. Is a name misspelt?",
    "out_of_range": "Values of {} lie far outside those of training. Are they in other units?",
    "beyond_backtest": "Some rows lie further ahead in {} than the model was tested, so it may err more than "
    "its score and intervals say. Train it again on newer rows.",
}


def surprise_notices(surprises: Surprises) -> list[Notice]:
    named = {code: sorted(columns) for code, columns in surprises.items()}
    return [Notice(code, SURPRISES[code].format(listed(columns)), columns) for code, columns in named.items()]


class CellReader(Protocol):
    """Some rows' cells, from a table or straight from JSON."""

    rows: int
    sparse: Matrix
    """The features of an svmlight file, or None."""

    def numbers(self, names: list[str]) -> Iterable[tuple[slice, Floats]]:
        """These number, boolean and date columns side by side, some rows at a time, with NaN for gaps."""

    def codes(self, name: str, levels: Levels) -> Ints | list[int]: ...

    def values(self, name: str) -> list[Any]: ...

    def column(self, name: str) -> pa.ChunkedArray:
        """A category, text or vector column."""


class ColumnEncoder(ABC):
    """Turns the columns of one type into a block of the matrix. Each is a `@storable` dataclass."""

    @classmethod
    def fit(cls, fields: Sequence[Field], tables: Sequence[Table]) -> list[Self]:
        """Encoders for those of the fields that are of this type, learnt from all the tables together."""
        return []

    @property
    @abstractmethod
    def outputs(self) -> tuple[list[str], Ints, Ints]:
        """The raw columns. Then for each column of the block, its place among those and its `Kind`."""

    @property
    def is_dense(self) -> bool:
        return False

    @abstractmethod
    def encode(self, cells: CellReader, surprises: Surprises) -> Matrix:
        """The block, in float32. A row's values never depend on the other rows."""
