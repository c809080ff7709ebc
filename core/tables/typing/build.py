"""From any format's untyped columns to the typed table: the one road that every file takes."""

import unicodedata
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.arrays import Ints
from steelyard.core.errors import InputError, LimitError, Notice
from steelyard.core.tables.options import Limits, ReadOptions
from steelyard.core.tables.table import ColumnType, Table
from steelyard.core.tables.typing import wide
from steelyard.core.tables.typing.cells import (
    Ambiguous,
    Cells,
    Typed,
    all_match,
    as_text,
    cast_or_none,
    first,
    shown,
)
from steelyard.core.tables.typing.columns import type_column
from steelyard.core.tables.typing.numbers import MARK_NAMES

THREADED_FROM_ROWS = 20_000
WHOLE = r"0|-?[1-9]\d{0,17}"
NAME_LENGTH = 1000
UNNAMED = "column_1"
INDEX_LEFT_OUT = Notice(
    "index_left_out", f"Left out an unnamed column of row numbers. To keep it, set `types={UNNAMED}:number`."
)


@dataclass
class RawTable:
    columns: dict[str, pa.ChunkedArray]
    """Strings, or the numbers, booleans and dates of a format that has them. Emptied as they are typed."""
    rows: int
    place: Callable[[int], str]
    notes: list[Notice] = field(default_factory=list)
    quoted: frozenset[str] = frozenset()
    """The columns that hold strings by the writer's choice."""
    categories: set[str] = field(default_factory=set)
    """The columns that the file states to be categories."""
    separator: str | None = None
    gap_words: tuple[str, ...] = ()
    """Words that this file is known to use for gaps."""
    lines: Ints | None = None


def row_number(row: int) -> str:
    return f"Row {row + 1}"


def clean_name(name: str) -> str:
    """As stored: a name typed over two lines, or padded, is the same name."""
    if len(name) > NAME_LENGTH:
        raise LimitError(f"The column name {shown(name)} is over the limit of {NAME_LENGTH:,} characters.")
    visible = name.replace("\0", "").replace("\ufeff", "").replace("\u200b", "")
    return unicodedata.normalize("NFC", " ".join(visible.split())).encode(errors="replace").decode()


def asks_for_index(options: ReadOptions) -> bool:
    return UNNAMED in options.types or bool(options.model_name(UNNAMED))


def is_row_index(values: pa.ChunkedArray) -> bool:
    """Whether an unnamed column is the row numbers that pandas and R save, restarting if stacked."""
    numbers = None if values.null_count else cast_or_none(as_text(values), pa.int64())
    if numbers is None:
        return False
    return len(pc.unique(numbers)) == len(numbers) or bool(np.mean(np.diff(numbers.to_numpy()) == 1) > 0.5)


def refuse_repeats(names: Iterable[str], where: str) -> None:
    seen: dict[str, int] = {}
    for number, name in enumerate(names, 1):
        if seen.setdefault(name, number) != number:
            raise InputError(
                f"{where}: columns {seen[name]} and {number} are both named {shown(name)}. Rename one.",
                code="duplicate_column",
            )


def build_table(raw: RawTable, options: ReadOptions, limits: Limits) -> Table:
    limits.check_shape(raw.rows, len(raw.columns))
    if not raw.rows:
        raise InputError("The table has no rows.", code="empty_table")
    if not raw.columns and not options.for_model:
        raise InputError("The table has no columns.", code="empty_table")
    imposed = {clean_name(name): kind for name, kind in options.types.items()}
    if unknown := [name for name in imposed if name not in raw.columns]:
        known = ", ".join(shown(name) for name in list(raw.columns)[:30])
        raise InputError(
            f"`types` names {shown(unknown[0])}, but the columns are {known}.", code="unknown_column"
        )
    expected = {name: column for name in raw.columns if (column := options.expected(name))}
    has_numbers = any(
        pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
        for values in raw.columns.values()
    )

    # A model reads ids as categories, which cannot fail, and gives whole numbers back as such.
    unquoted = [
        name
        for name in (expected if options.for_model else [one for one in expected if one in raw.categories])
        if name not in raw.quoted or not pa.types.is_string(raw.columns[name].type)
    ]
    stated: dict[str, ColumnType] = dict.fromkeys(raw.categories, "category")
    wanted = {name: imposed.get(name) or column.type or stated.get(name) for name, column in expected.items()}
    plain = _read_together(
        raw, {name: wanted[name] for name in wanted if not expected[name].missing}, options
    )

    def read(name: str) -> Typed | Ambiguous:
        values = raw.columns.pop(name)
        known = expected[name].missing
        own = options.model_copy(update={"missing": [*options.missing, *known]}) if known else options
        cells = Cells(name, values, raw.place, own, name in raw.quoted, has_numbers, raw.gap_words)
        _check_length(cells, limits.cell_length)
        return plain.get(name) or type_column(cells, wanted[name])

    if raw.rows >= THREADED_FROM_ROWS:
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            found = dict(zip(expected, pool.map(read, expected), strict=True))
    else:
        found = {name: read(name) for name in expected}
    shown_by = {name: one.convention for name, one in found.items() if isinstance(one, Typed)}
    proven = set(filter(None, shown_by.values()))
    changed = {own for name, own in shown_by.items() if own and own != expected[name].convention}

    def settled(name: str, column: Ambiguous) -> Typed:
        trained = expected[name].convention
        # A column that is written as it was in training is no sign that another has changed.
        evidence = changed | (proven & {trained}) if trained in column.readings else proven
        return _settle(name, column, evidence, trained, raw)

    columns = {name: one if isinstance(one, Typed) else settled(name, one) for name, one in found.items()}
    data = {name: column.values for name, column in columns.items()}
    return Table(
        pa.table(data) if data else pa.table({"": pa.nulls(raw.rows)}).select([]),
        {name: column.type for name, column in columns.items()},
        {name: column.spelling for name, column in columns.items() if column.spelling},
        notes=raw.notes + _merged(note for column in columns.values() for note in column.notes),
        conventions={name: column.convention for name, column in columns.items() if column.convention},
        lines=raw.lines if any(note.code == "empty_rows" for note in raw.notes) else None,
        originals={name: one.originals for name, one in columns.items() if one.originals is not None},
        offsets={name: one.offsets for name, one in columns.items() if one.offsets is not None},
        missing=options.missing,
        imposed=list(imposed),
        coded=[
            name for name in unquoted if columns[name].type == "category" and all_match(data[name], WHOLE)
        ],
    )


def _read_together(
    raw: RawTable, wanted: dict[str, ColumnType | None], options: ReadOptions
) -> dict[str, Typed]:
    if raw.rows > wide.MOST_ROWS or options.missing or options.decimal == ",":
        return {}
    columns = {
        name: raw.columns[name]
        for name, kind in wanted.items()
        if kind in (None, "number") and name not in raw.quoted and pa.types.is_string(raw.columns[name].type)
    }
    return wide.read_plain_columns(columns, raw.rows) if len(columns) >= wide.LEAST_COLUMNS else {}


def _check_length(cells: Cells, most: int) -> None:
    values = cells.values
    if not pa.types.is_string(values.type) or values.get_total_buffer_size() <= most:
        return
    if (pc.max(pc.binary_length(values)).as_py() or 0) <= most:
        return
    if (row := first(pc.greater(pc.utf8_length(values), most))) >= 0:
        where = f"{cells.place(row)}, column {shown(cells.name)}"
        raise LimitError(f"{where}: the cell is over the limit of {most:,} characters.")


def _settle(name: str, column: Ambiguous, proven: set[str], trained: str | None, raw: RawTable) -> Typed:
    """The reading that the rest of the file supports, else the model's training data, else common usage."""
    elsewhere = proven & column.readings.keys()
    is_number = column.readings.keys() <= MARK_NAMES.keys()
    if len(elsewhere) == 1:
        return column.readings[elsewhere.pop()]
    if elsewhere:
        raise column.refusal
    if is_number and raw.separator == ",":
        if trained == ",":  # The file's form says one thing and training the other.
            raise column.refusal
        return replace(column.readings["."], convention=None)
    if trained in column.readings:
        typed = column.readings[trained]
        note = Notice("as_trained", "Read ambiguous values as they were written in training.", [name])
        return replace(typed, notes=[*typed.notes, note])
    # Semicolons are what a spreadsheet writes where the comma is the decimal mark.
    if column.usual is None or (is_number and raw.separator == ";"):
        raise column.refusal
    typed = column.readings[column.usual]
    note = Notice("decimal_point", "Read with a decimal point. Override with `decimal`.", [name])
    return replace(typed, notes=[*typed.notes, note] if is_number else typed.notes, convention=None)


def _merged(notes: Iterable[Notice]) -> list[Notice]:
    """One note for all the columns of which the same is said."""
    columns: dict[tuple[str, str], list[str]] = {}
    for note in notes:
        columns.setdefault((note.code, note.message), []).extend(note.columns)
    return [Notice(code, message, names) for (code, message), names in columns.items()]
