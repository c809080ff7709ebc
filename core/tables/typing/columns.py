"""Gives one whole column its type."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.errors import Notice
from steelyard.core.tables.table import ColumnType
from steelyard.core.tables.typing.cells import (
    TIMESTAMP,
    Ambiguous,
    Cells,
    Typed,
    all_match,
    as_text,
    blank_out,
    count,
    filled,
    matches,
)
from steelyard.core.tables.typing.dates import (
    dates_from_numbers,
    finish_dates,
    may_be_serial_dates,
    read_dates,
    read_iso_dates,
    zone_offsets,
)
from steelyard.core.tables.typing.native import EXACT_IN_FLOAT, VECTOR
from steelyard.core.tables.typing.numbers import FEW_CODES, finish_numbers, read_numbers, read_plain_numbers
from steelyard.core.tables.typing.originals import with_gap_words
from steelyard.core.tables.typing.times import are_saved_durations, read_seconds
from steelyard.core.tables.typing.vectors import finish_vectors, read_vectors
from steelyard.core.tables.typing.words import (
    GAPS_AMONG_NUMBERS,
    GAPS_ANYWHERE,
    may_be_booleans,
    read_booleans,
    read_words,
    trimmed,
    without_gaps,
)

STORED_AS = {"number": pa.int64(), "boolean": pa.bool_(), "datetime": TIMESTAMP, "vector": VECTOR}
_FIGURE = "[0-9\uff10-\uff19∞$€£¥₹]|(?i:^[+-]?inf(inity)?$)"
_FINE_TIME = r".*:\d\d[.,]\d{6}0*[1-9].*"
_NANOSECONDS = "Cut the times off at microseconds."


def type_column(cells: Cells, wanted: ColumnType | None) -> Typed | Ambiguous:
    was_quoted = cells.quoted and pa.types.is_string(cells.values.type)
    if pa.types.is_null(cells.values.type) or not filled(cells.values):
        cells = cells.holding(pa.chunked_array([pa.nulls(len(cells.values), pa.string())]))
    if not pa.types.is_string(cells.values.type):
        typed = _from_native(cells, wanted)
        if wanted in (None, typed.type):
            return _finish(cells, typed, wanted)
        if (typed.type, wanted) == ("boolean", "number"):
            return Typed(typed.values.cast(pa.int64()), "number")
        cells = cells.holding(as_text(typed.values))
    result = _from_text(cells, wanted)
    if isinstance(result, Typed) and was_quoted and result.type == "number" and result.originals is None:
        result = replace(result, originals=pa.chunked_array([pa.nulls(len(cells.values), pa.string())]))
    return _finish(cells, result, wanted) if isinstance(result, Typed) else result


def _from_native(cells: Cells, wanted: ColumnType | None) -> Typed:
    form = cells.values.type
    if pa.types.is_list(form):
        found = (
            None
            if wanted in ("category", "text")
            else finish_vectors(cells, cells.values, imposed=bool(wanted))
        )
        if isinstance(found, Typed):
            return found
        typed = read_words(cells.holding(as_text(cells.values)))
        return replace(typed, notes=[found] if found else [])
    if pa.types.is_boolean(form):
        return Typed(cells.values, "boolean")
    if pa.types.is_timestamp(form) or pa.types.is_date(form):
        values, notes = cells.values, []
        if getattr(form, "unit", None) == "ns":
            values = values.cast(pa.timestamp("us", form.tz), safe=False)
            notes = [cells.note("rounded_values", _NANOSECONDS)] * (
                not values.cast(form).equals(cells.values)
            )
        return replace(finish_dates(cells, values), offsets=zone_offsets(values), notes=notes)
    return finish_numbers(cells, cells.values)


def _from_text(cells: Cells, wanted: ColumnType | None) -> Typed | Ambiguous:
    if typed := _as_programs_write(cells, wanted):
        return typed
    cells = cells.holding(trimmed(cells.values))
    may_be_values = wanted in STORED_AS or (wanted is None and not _are_plain_words(cells))
    if isinstance(found := _as_values(cells, wanted) if may_be_values else None, Typed | Ambiguous):
        return with_gap_words(found, cells.values) if isinstance(found, Typed) else found
    words, gaps = without_gaps(cells, cells.options.missing or [*GAPS_ANYWHERE, *cells.gap_words])
    typed = with_gap_words(Typed(words.values, wanted) if wanted else read_words(words), cells.values)
    return replace(typed, notes=([found] if found else []) + gaps + typed.notes)


def _as_programs_write(cells: Cells, wanted: ColumnType | None) -> Typed | None:
    """The quick way, for plain numbers and ISO dates."""
    missing = cells.options.missing
    if not filled(cells.values):
        return None
    may_be_plain = wanted == "number" or not (wanted or cells.quoted or missing)
    if may_be_plain and (typed := read_plain_numbers(cells)):
        return typed
    return read_iso_dates(cells) if wanted in (None, "datetime") and not missing else None


def _as_values(cells: Cells, wanted: ColumnType | None) -> Typed | Ambiguous | Notice | None:
    """As anything but words. If they are words: None, or a note that says why."""
    cells, gaps = without_gaps(cells, GAPS_AMONG_NUMBERS + cells.options.missing)
    if not filled(cells.values):
        return (
            Typed(pa.chunked_array([pa.nulls(len(cells.values), STORED_AS[wanted])]), wanted, gaps)
            if wanted
            else None
        )
    found = _impose(cells, wanted) if wanted else _infer(cells)
    if isinstance(found, Ambiguous):
        readings = {key: replace(one, notes=gaps + one.notes) for key, one in found.readings.items()}
        return replace(found, readings=readings)
    return replace(found, notes=gaps + found.notes) if isinstance(found, Typed) else found


def _are_plain_words(cells: Cells) -> bool:
    """Whether a sample is enough to rule out numbers, dates and booleans."""
    gaps = pa.array(GAPS_AMONG_NUMBERS + cells.options.missing)
    some = cells.some.filter(pc.invert(pc.is_in(cells.some, gaps)))
    with_digits = count(pc.match_substring_regex(some, _FIGURE))
    # In a column of mostly gaps, the few sampled words may be strays among numbers.
    telling = len(some) > min(50, filled(cells.values) // 2)
    return telling and with_digits <= len(some) / 2 and not may_be_booleans(some)


def _infer(cells: Cells) -> Typed | Ambiguous | Notice | None:
    if cells.quoted and _are_codes(cells):
        return cells.note("quoted_numbers", "Read as a category, since these whole numbers came as strings.")
    readers = read_booleans, read_numbers, read_dates, read_vectors
    return next(filter(None, (read(cells, imposed=False) for read in readers)), None)


def _are_codes(cells: Cells) -> bool:
    """Whether whole numbers were made strings on purpose, unlike in a file that quotes everything."""
    some = cells.some
    if not all_match(cells.values, r"[+-]?\d+"):
        return False
    return cells.beside_numbers or len(pc.unique(some)) <= min(FEW_CODES, len(some) / 2)


def _impose(cells: Cells, wanted: ColumnType) -> Typed | Ambiguous | Notice | None:
    if wanted == "boolean":
        return read_booleans(cells, imposed=True)
    if wanted == "vector":
        return read_vectors(cells, imposed=True)
    if wanted == "number":
        if booleans := read_booleans(cells, imposed=False):
            return Typed(booleans.values.cast(pa.int64()), "number")
        if are_saved_durations(cells):
            note = cells.note("durations", "Read durations as seconds.")
            return replace(finish_numbers(cells, read_seconds(cells, "duration")), notes=[note])
        return read_numbers(cells, imposed=True)
    if numbers := read_plain_numbers(cells):
        return dates_from_numbers(cells.holding(numbers.values))
    return read_dates(cells, imposed=True)


def _finish(cells: Cells, typed: Typed, wanted: ColumnType | None) -> Typed:
    if pa.types.is_string(cells.values.type) and (rounding := _rounding(cells, typed)):
        typed = replace(typed, notes=[*typed.notes, cells.note("rounded_values", rounding)])
    if typed.type != "number":
        return typed
    typed = _without_sentinels(cells, typed)
    if wanted is None and may_be_serial_dates(cells.holding(typed.values)):
        message = (
            "Read as numbers. If these are a spreadsheet's dates, give them the type datetime with `types`."
        )
        return replace(typed, notes=[*typed.notes, cells.note("serial_dates", message)])
    return typed


def _rounding(cells: Cells, typed: Typed) -> str | None:
    """What to say of digits in the text that the type has no room for."""
    if typed.type == "datetime":
        is_long = (pc.max(pc.binary_length(cells.values)).as_py() or 0) > len("1/1/24 1:00:00.123456")
        return _NANOSECONDS if is_long and count(matches(cells.values, _FINE_TIME)) else None
    if not pa.types.is_floating(typed.values.type):
        return None
    if max(abs(end or 0) for end in pc.min_max(typed.values).as_py().values()) < EXACT_IN_FLOAT:
        return None
    long = pc.and_(
        pc.greater_equal(pc.abs(typed.values), float(EXACT_IN_FLOAT)), matches(cells.values, r"[^eE]*")
    )
    if not count(long):
        return None
    return f"{cells.cite(long)} keeps only 15 digits. To keep all, set `types={cells.name}:category`."


def declared_gaps(values: pa.ChunkedArray, missing: Sequence[str]) -> pa.ChunkedArray:
    """Which strings or numbers are among the `missing`, however a number is spelled: -999, -999.0."""
    if pa.types.is_string(values.type):
        return pc.is_in(values, pa.array(missing, pa.string()))
    if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        return pa.repeat(False, len(values))
    return pc.is_in(values.cast(pa.float64(), safe=False), pa.array(numbers_among(missing), pa.float64()))


def numbers_among(words: Sequence[str]) -> list[float]:
    numbers = []
    for word in words:
        with contextlib.suppress(ValueError):
            numbers.append(float(word))
    return numbers


def _without_sentinels(cells: Cells, typed: Typed) -> Typed:
    if not cells.options.missing:
        return typed
    gaps = declared_gaps(typed.values, cells.options.missing)
    if typed.originals is not None:
        typed = replace(typed, originals=blank_out(typed.originals, gaps))
    notes = (
        [cells.note("gap_words", f"Read {count(gaps):,} declared number(s) as gaps.")] if count(gaps) else []
    )
    return replace(typed, values=blank_out(typed.values, gaps), notes=typed.notes + notes)
