"""What a column loses by being read as numbers: 1.10 becomes 1.1, and +44 becomes 44. Ids need it back."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import Typed, as_text, count, text_bytes

_EXACT_DIGITS = 15
_FEW_CELLS = 1000


def as_typed(table: Table, name: str) -> pa.ChunkedArray:
    """The column itself if its type lost nothing, and else strings, as its file had them."""
    if name not in table.originals:
        return table.data[name]
    originals = table.originals[name]
    return pc.coalesce(originals, as_text(table.data[name])) if originals.null_count else originals


def with_gap_words(typed: Typed, text: pa.ChunkedArray) -> Typed:
    """A column that could hold ids remembers the words that it took for gaps, such as N/A."""
    values = typed.values
    if values.null_count == text.null_count:
        return typed
    filled = len(values) - values.null_count
    if typed.type != "category" and (values.type != pa.int64() or len(pc.unique(values)) < 0.9 * filled):
        return typed
    return replace(typed, originals=pc.if_else(values.is_null(), text, typed.originals))


def lost_spellings(text: pa.ChunkedArray, numbers: pa.ChunkedArray, *, plain: bool) -> pa.ChunkedArray | None:
    """The cells that `as_text` would not give back, the others being null; None if there are none.

    Spelling every number would take as long as reading the file, so of `plain` cells, which Arrow read as
    they stood, only the suspects are spelled.
    """
    if plain and len(text) > _FEW_CELLS:
        if pa.types.is_floating(numbers.type) and count(pc.less(numbers[:_FEW_CELLS], 0)) > 10:
            return None  # Fractions that are often negative are measurements, not ids.
        # Long cells are mostly floats as programs print them, in full. The first ones show whether they are.
        long = pc.greater(pc.binary_length(text[:_FEW_CELLS]), _EXACT_DIGITS)
        printed = count(long) > 100 and not count(
            pc.and_(long, _differ(text[:_FEW_CELLS], numbers[:_FEW_CELLS]))
        )
        suspects = np.concatenate([_suspects(chunk, numbers.type, printed) for chunk in text.chunks])
        if pa.types.is_floating(numbers.type):
            sizes = np.abs(numbers.to_numpy())
            suspects |= (sizes < 1e-5) | (sizes >= 1e10)  # Arrow spells these with an exponent.
        if suspects.any():
            suspects[suspects] = _differ(text.filter(suspects), numbers.filter(suspects))
        differ = pa.array(suspects)
    else:
        differ = _differ(text, numbers)
    return pc.if_else(differ, text, None) if count(differ) else None


def _differ(text: pa.ChunkedArray, numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.not_equal(text, as_text(numbers)).fill_null(False)


def _suspects(text: pa.Array, form: pa.DataType, printed: bool) -> NDArray[np.bool_]:
    """Cells like 1e3, +1, .5, -01 or 1.10, and long ones unless `printed`."""
    if text.null_count == len(text):
        return np.zeros(len(text), bool)
    codes, ends = text_bytes(text)
    starts = ends[:-1] + (codes.take(ends[:-1], mode="clip") == ord("-"))
    first, second = codes.take(starts, mode="clip"), codes.take(starts + 1, mode="clip")
    suspects: NDArray[np.bool_] = (first < ord("0")) | ((first == ord("0")) & (second != ord(".")))
    if pa.types.is_floating(form):
        suspects |= codes.take(ends[1:] - 1, mode="clip") <= ord("0")
        if not printed:
            suspects |= np.diff(ends) > _EXACT_DIGITS
    marks = codes[ends[0] : ends[-1]]
    odd = marks > ord("9") if pa.types.is_floating(form) else (marks > ord("9")) | (marks == ord("."))
    suspects[np.searchsorted(ends, np.flatnonzero(odd) + ends[0], "right") - 1] = True
    return suspects
