"""Types the plain numbers of a short, wide table all at once: column by column, the calls cost the most."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.tables.typing.cells import Typed, as_text, matches
from steelyard.core.tables.typing.dates import SERIAL_DAYS
from steelyard.core.tables.typing.numbers import EITHER_WAY

MOST_ROWS, LEAST_COLUMNS = 200, 20
_PLAIN = r"-?(?:0|[1-9]\d{0,9})(?:\.\d+)?(?:e-\d\d?)?"


def read_plain_columns(columns: Mapping[str, pa.ChunkedArray], rows: int) -> dict[str, Typed]:
    """What `read_plain_numbers` gives for some of these columns of strings. The others are left to it."""
    if rows > MOST_ROWS or len(columns) < LEAST_COLUMNS:
        return {}
    text = pa.chunked_array(
        [chunk for column in columns.values() for chunk in column.chunks]
    ).combine_chunks()

    def by_column(mask: pa.Array, gaps: bool) -> Any:
        return np.asarray(mask.fill_null(gaps)).reshape(len(columns), rows)

    is_plain = matches(text, _PLAIN)
    floats = pc.if_else(is_plain, text, None).cast(pa.float64())
    integers = pc.floor(floats).cast(pa.int64())
    has_mark = by_column(pc.match_substring_regex(text, "[.e]"), False).any(axis=1)
    is_whole = by_column(pc.equal(floats, integers), True).all(axis=1)
    usable = by_column(is_plain, True).all(axis=1) & by_column(is_plain, False).any(axis=1)
    usable &= ~(has_mark & by_column(matches(text, EITHER_WAY), True).all(axis=1))
    lost = pc.not_equal(text, pc.if_else(is_whole.repeat(rows), as_text(integers), as_text(floats)))
    originals, has_lost = pc.if_else(lost, text, None), by_column(lost, False).any(axis=1)
    days = pc.and_(pc.greater_equal(floats, SERIAL_DAYS[0]), pc.less(floats, SERIAL_DAYS[1]))
    usable &= ~by_column(days, True).all(axis=1)  # These may need a note.
    return {
        name: Typed(
            pa.chunked_array([(integers if is_whole[at] else floats).slice(at * rows, rows)]),
            "number",
            convention="." if has_mark[at] else None,
            originals=pa.chunked_array([originals.slice(at * rows, rows)]) if has_lost[at] else None,
        )
        for at, name in enumerate(columns)
        if usable[at]
    }
