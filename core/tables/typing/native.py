"""Columns from Python values, as JSON and workbooks give them."""

from collections.abc import Sequence
from datetime import date, datetime
from types import NoneType

import numpy as np
import pyarrow as pa

EXACT_IN_FLOAT = 2**53
VECTOR = pa.list_(pa.float64())
LISTS = frozenset([list, tuple, np.ndarray])
_ARROW_TYPES = {
    frozenset(): pa.null(),
    frozenset([str]): pa.string(),
    frozenset([bool]): pa.bool_(),
    frozenset([int]): pa.int64(),
    frozenset([float]): pa.float64(),
    frozenset([int, float]): pa.float64(),
    frozenset([date]): pa.date32(),
    frozenset([datetime]): pa.timestamp("us"),
}


def spelt(value: object) -> str:
    """A value as a clean CSV file would have it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        if value.is_integer() and abs(value) < EXACT_IN_FLOAT:
            return str(int(value))
        # The extra 0 keeps 1.234 from being read as 1234.
        text = repr(float(value))
        return text + "0" if text[-4:-3] == "." and text[-3:].isdecimal() else text
    if isinstance(value, list | tuple | np.ndarray):
        return str(value.tolist() if isinstance(value, np.ndarray) else list(value))
    return "" if value is None else str(value)


class Collector:
    """One column, gathered in batches. It keeps its values' type if they share one, and is else text."""

    def __init__(self, gaps: int = 0) -> None:
        self._chunks = [pa.nulls(gaps)]
        self.kinds: set[type] = set()

    def add(self, values: Sequence[object]) -> None:
        kinds = frozenset(map(type, values)) - {NoneType}
        self.kinds |= kinds
        form = VECTOR if kinds and kinds <= LISTS else _ARROW_TYPES.get(kinds)
        if datetime in kinds and any(getattr(value, "tzinfo", None) for value in values):
            form = None  # As text, each keeps its own zone.
        try:
            chunk = None if form is None else pa.array(values, form)
        except (OverflowError, pa.ArrowException):
            chunk = None  # Integers too long for the type keep their digits as text.
        if chunk is None:
            chunk = pa.array([spelt(value) or None for value in values], pa.string())
        self._chunks.append(chunk)

    def column(self) -> pa.ChunkedArray:
        forms = {chunk.type for chunk in self._chunks} - {pa.null()}
        form = forms.pop() if len(forms) == 1 else pa.string()
        chunks = [
            chunk.cast(form)
            if chunk.type in (form, pa.null())
            else pa.array([spelt(value) or None for value in chunk.to_pylist()], form)
            for chunk in self._chunks
            if len(chunk)
        ]
        return pa.chunked_array(chunks, form)
