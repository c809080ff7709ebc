"""A column before and after it is typed, and the array helpers that every type's reader shares."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from steelyard.core.arrays import Floats, Ints
from steelyard.core.errors import InputError, Notice
from steelyard.core.tables.options import NO_OVERRIDES, ReadOptions
from steelyard.core.tables.table import ColumnType

TIMESTAMP = pa.timestamp("us", tz="UTC")
_DATE_FORMS = {86_400_000_000: pa.date32(), 1_000_000: pa.timestamp("s"), 1: pa.timestamp("us")}
SAMPLE_SIZE = 500
_FEW_CELLS = 64
STRAY_SHARE = 0.01
_FIGURES = re.compile(r"[-+($€£ ]*[.,]?\d[-+\d.,:/%)$€£'\sTZeE]*")


@dataclass(frozen=True)
class Cells:
    name: str
    values: pa.ChunkedArray
    place: Callable[[int], str]
    """Where the user finds a row, such as "Line 7"."""
    options: ReadOptions = NO_OVERRIDES
    quoted: bool = False
    """Strings by the writer's choice: the format has other types, as JSON and Parquet have."""
    beside_numbers: bool = False
    """The file has columns of real numbers."""
    gap_words: tuple[str, ...] = ()

    def holding(self, values: pa.ChunkedArray) -> Self:
        return replace(self, values=values)

    @cached_property
    def some(self) -> pa.ChunkedArray:
        return sample(self.values)

    def cite(self, mask: pa.ChunkedArray) -> str:
        """The place and value of the first cell under the mask."""
        row = first(mask)
        return f"{self.place(row)}, column {shown(self.name)}: {shown(self.values[row].as_py())}"

    def note(self, code: str, message: str) -> Notice:
        return Notice(code, message, [self.name])


@dataclass(frozen=True)
class Typed:
    values: pa.ChunkedArray
    type: ColumnType
    notes: list[Notice] = field(default_factory=list)
    spelling: tuple[str, str] | None = None
    convention: str | None = None
    originals: pa.ChunkedArray | None = None
    offsets: pa.ChunkedArray | None = None


@dataclass(frozen=True)
class Ambiguous:
    """A column with several readings, by convention, which the rest of the file may yet settle."""

    readings: dict[str, Typed]
    refusal: InputError
    usual: str | None = None
    """The reading to take if nothing speaks against it."""
    spelled: Typed | None = None
    """To take in place of the refusal, for a column that may do without a type."""


def shown(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def is_figures(cell: str) -> bool:
    """Roughly, whether a cell is a number or a date rather than a name."""
    return len(cell) < 60 and bool(_FIGURES.fullmatch(cell.strip()))


def count(mask: pa.ChunkedArray) -> int:
    return int(pc.sum(mask).as_py() or 0)


def first(mask: pa.ChunkedArray) -> int:
    return int(pc.index(mask, True).as_py())


def filled(values: pa.ChunkedArray) -> int:
    return int(len(values) - values.null_count)


def matches(values: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    """Which cells are wholly of the pattern; null for gaps."""
    if len(values) <= _FEW_CELLS:
        # Arrow compiles the pattern at each call, which takes longer than matching a few short cells.
        cells, fits = values.to_pylist(), re.compile(pattern, re.ASCII).fullmatch
        if all(len(cell or "") < 60 for cell in cells):
            return pa.chunked_array(
                [pa.array([None if one is None else bool(fits(one)) for one in cells], pa.bool_())]
            )
    return pc.match_substring_regex(values, f"^(?:{pattern})$")


def all_match(values: pa.ChunkedArray, pattern: str) -> bool:
    """Whether every filled cell does. The first few mostly show that not."""
    parts = (values[:64], values) if len(values) > 1000 else (values,)
    return all(pc.all(matches(part, pattern), min_count=0).as_py() for part in parts)


def blank_out(values: pa.ChunkedArray, mask: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(mask, pa.scalar(None, values.type), values) if count(mask) else values


def as_text(values: pa.ChunkedArray, spelling: tuple[str, str] | None = None) -> pa.ChunkedArray:
    """Values as a clean file would spell them."""
    if spelling:
        return pc.if_else(values, spelling[1], spelling[0])
    if pa.types.is_list(values.type):
        lists = values.cast(pa.list_(pa.string())).chunks
        lists = [pa.ListArray.from_arrays(*_with_nulls_spelt(one), mask=one.is_null()) for one in lists]
        joined = pc.binary_join(pa.chunked_array(lists, pa.list_(pa.string())), ", ")
        return pc.binary_join_element_wise("[", joined, "]", "")
    return (
        dates_as_text(values, date_unit(values))
        if pa.types.is_timestamp(values.type)
        else values.cast(pa.string())
    )


def _with_nulls_spelt(lists: pa.ListArray) -> tuple[Ints, pa.Array]:
    sizes = np.asarray(pc.list_value_length(lists).fill_null(0))
    return np.append(0, sizes.cumsum()).astype(np.int32), lists.flatten().fill_null("null")


def date_unit(values: pa.ChunkedArray) -> int:
    """The coarsest of a day, a second and a microsecond that spells all the dates, in microseconds."""
    counts = values.cast(pa.int64()).fill_null(0).to_numpy()
    return next(unit for unit in _DATE_FORMS if not (counts % unit).any())


def dates_as_text(values: pa.ChunkedArray, unit: int) -> pa.ChunkedArray:
    text = values.cast(pa.timestamp("us")).cast(_DATE_FORMS[unit]).cast(pa.string())
    return pc.replace_substring_regex(text, " (.*)", r"T\1Z")


def text_bytes(text: pa.Array) -> tuple[NDArray[np.uint8], Ints]:
    """The strings' bytes, and where each starts and the last ends. Looking at those is faster than Arrow."""
    _, offsets, data = text.buffers()
    return np.frombuffer(data, np.uint8), np.frombuffer(
        offsets, np.int32, len(text) + 1, 4 * text.offset
    ).astype(np.intp)


def cast_or_none(values: pa.ChunkedArray, to: pa.DataType) -> pa.ChunkedArray | None:
    try:
        # A failing cast is slow, as it words an error for every cell: try a few cells first.
        values[:16].cast(to)
        return values.cast(to)
    except pa.ArrowInvalid:
        return None


def sample(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Some filled cells from all over the column, for the cheap checks that spare whole-column ones."""
    if filled(values) <= SAMPLE_SIZE:
        return values.drop_null() if values.null_count else values
    rows = np.sort(np.random.default_rng(0).choice(filled(values), SAMPLE_SIZE, replace=False))
    if values.null_count:
        rows = np.flatnonzero(values.is_valid())[rows]
    # Taking from a chunked array would first copy it whole.
    ends = np.cumsum([len(chunk) for chunk in values.chunks])
    parts = zip(values.chunks, np.split(rows, np.searchsorted(rows, ends)), ends, strict=False)
    return pa.chunked_array([pa.concat_arrays([c.take(at - end + len(c)) for c, at, end in parts])])


def accept_strays(cells: Cells, fits: pa.ChunkedArray, what: str, *, imposed: bool) -> bool:
    """Whether every filled cell fits. A few that do not are an error; many make it another kind of column."""
    good = count(fits)
    strays = filled(cells.values) - good
    if not strays:
        return True
    if imposed:
        raise InputError(f"{cells.cite(pc.invert(fits))} is not {what}.", code="wrong_type")
    if (strays == 1 and good > 1) or strays < STRAY_SHARE * (good + strays):
        raise InputError(
            f"{cells.cite(pc.invert(fits))} is not {what}, unlike {good:,} of the column's {good + strays:,} "
            "values. Correct it, declare it a gap with `missing`, leave its line out with `skip_lines`, "
            f"or set `types={cells.name}:category`.",
            code="stray_value",
        )
    return False


def as_floats(column: pa.ChunkedArray) -> Floats:
    """A number, boolean or date column with NaN for its gaps."""
    is_date = pa.types.is_timestamp(column.type)
    values: Floats = (
        (column.cast(pa.int64()) if is_date else column).cast(pa.float64(), safe=False).to_numpy()
    )
    return values / 1e6 if is_date else values
