"""Columns of vectors: lists of numbers, all of one length."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.arrays import Floats
from steelyard.core.errors import InputError, Notice
from steelyard.core.tables.typing.cells import Cells, Typed, accept_strays, blank_out, count, filled, matches
from steelyard.core.tables.typing.native import VECTOR

_NUMBER = r"(?:[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?|(?i:nan|inf|infinity))|null|None|NULL)"
_MORE = rf"(?:(?:\s*,\s*|\s+){_NUMBER})"
# As JSON and NumPy, Postgres and Python write them. A tuple needs its space: (1,234) is -1234 in accounts.
_SEVERAL = rf"\[\s*{_NUMBER}{_MORE}+\s*\]|\{{{_NUMBER}{_MORE}+\}}|\({_NUMBER}(?:, {_NUMBER})+\)"
_ANY = rf"{_SEVERAL}|\[\s*{_NUMBER}?\s*\]|\{{{_NUMBER}?\}}"


def read_vectors(cells: Cells, *, imposed: bool) -> Typed | Notice | None:
    """Cells such as [0.3, -1.2] as vectors. If they are none: None, or a note if they look like them."""
    if not imposed:
        some = cells.some
        if count(matches(some, _ANY)) <= len(some) / 2 or not count(matches(some, _SEVERAL)):
            return None
    if not accept_strays(cells, matches(cells.values, _ANY), "a list of numbers", imposed=imposed):
        return cells.note("mixed_column", "Not read as vectors, since not all cells are lists of numbers.")
    lists = pa.chunked_array(map(_parse, cells.values.chunks), VECTOR)
    return finish_vectors(cells, lists, imposed=imposed)


def _parse(text: pa.Array) -> pa.Array:
    text = pc.ascii_trim(pc.replace_substring(text, ",", " "), "[]{}() \t\r\n")
    words = pc.ascii_split_whitespace(blank_out(text, pc.equal(text, "")))
    numbers = blank_out(words.values, pc.is_in(words.values, pa.array(["null", "None", "NULL"])))
    return pa.ListArray.from_arrays(words.offsets, numbers.cast(pa.float64()), mask=words.is_null())


def finish_vectors(cells: Cells, lists: pa.ChunkedArray, *, imposed: bool) -> Typed | Notice:
    """Lists in the one stored form, or a note if they have many lengths. An empty list is a gap."""
    lengths = pc.list_value_length(lists)
    lengths = blank_out(lengths, pc.equal(lengths, 0))
    usual = pc.mode(lengths)[0]["mode"].as_py() if filled(lengths) else 0
    if odd := count(misfits := pc.not_equal(lengths, usual)):
        message = f"{cells.cite(misfits)} does not have the {usual:,} numbers that the column's vectors have."
        if imposed or odd < max(2, filled(lengths) / 100):
            raise InputError(message, code="vector_length")
        return cells.note("mixed_column", f"Not read as vectors, since the lists differ in length. {message}")
    chunks = []
    for chunk in lists.chunks:
        sizes = np.asarray(pc.list_value_length(chunk).fill_null(0))
        numbers = blank_out(numbers := chunk.flatten(), pc.invert(pc.is_finite(numbers)))
        starts = np.append(0, sizes.cumsum()).astype(np.int32)
        chunks.append(pa.ListArray.from_arrays(starts, numbers, mask=pa.array(sizes == 0)))
    return Typed(pa.chunked_array(chunks, VECTOR), "vector")


def vector_width(column: pa.ChunkedArray) -> int:
    """0 if the column has only gaps."""
    return int(pc.max(pc.list_value_length(column)).as_py() or 0)


def vector_matrix(name: str, column: pa.ChunkedArray, width: int) -> Floats:
    """The column as rows of float32, with NaN for gaps. Vectors of another length are refused."""
    if (found := vector_width(column)) not in (0, width):
        message = f"Column {name!r} holds vectors of {found:,} numbers, where {width:,} are expected."
        raise InputError(message, code="vector_length")
    matrix, start = np.full((len(column), width), np.nan, np.float32), 0
    for chunk in column.chunks:
        rows = start + np.flatnonzero(chunk.is_valid())
        matrix[rows] = np.asarray(chunk.flatten()).reshape(len(rows), width).clip(-1e38, 1e38)
        start += len(chunk)
    return matrix
