"""Two-digit years are read as 1969 to 2068, which cuts dates of birth in two. A job joins them again."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.tables.typing.cells import TIMESTAMP

FIRST, LAST = 1969, 2068
_CENTURY = 36_525 * 86_400 * 10**6
"""In microseconds. It is exact, since 2000 was a leap year."""


def find_last_year(columns: Sequence[pa.ChunkedArray]) -> int | None:
    """The middle of the widest gap, if the years run up to both ends of that range and not past them."""
    ends = [end for column in columns for end in pc.min_max(column).as_py().values() if end]
    if not ends or not (FIRST <= min(ends).year < FIRST + 5 and LAST - 5 < max(ends).year <= LAST):
        return None
    years = np.unique(np.concatenate([pc.unique(pc.year(column)).drop_null() for column in columns]))
    at = np.diff(years).argmax()
    return max(int(years[at] + years[at + 1]) // 2, 2000) if years[at + 1] - years[at] > 10 else None


def century_back(column: pa.ChunkedArray, last_year: int) -> pa.ChunkedArray:
    years = pc.year(column)
    earlier = pc.subtract(column.cast(pa.int64()), _CENTURY).cast(TIMESTAMP)
    return pc.if_else(pc.and_(pc.greater(years, last_year), pc.less_equal(years, LAST)), earlier, column)
