"""From any format's untyped columns to the typed table: the one road that every file takes."""

import unicodedata
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.arrays import Ints
from steelyard.core.errors import InputError, LimitError, Notice
from steelyard.core.tables.options import Expected, Limits, ReadOptions
from steelyard.core.tables.table import ColumnType, Table, blank_rows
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
from steelyard.core.tables.typing.wide import read_plain_columns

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
    if not raw.rows or not (raw.columns or options.for_model):
        raise InputError(f"The table has no {'columns' if raw.rows else 'rows'}.", code="empty_table")
    imposed = _imposed_types(raw, options)
    expected = {name: column for name in raw.columns if (column := options.expected(name))}
    # A model reads ids as categories, which cannot fail, and gives whole numbers back as such.
    may_be_coded = [
        name
        for name in expected
        if (options.for_model or name in raw.categories) and not _came_as_strings(raw, name)
    ]
    columns = _settled(_typed(raw, expected, imposed, options, limits), expected, raw.separator)

    def each(trait: str) -> dict[str, Any]:
        return {name: found for name, one in columns.items() if (found := getattr(one, trait)) is not None}

    data, types = each("values"), each("type")
    return Table(
        pa.table(data) if data else blank_rows(raw.rows),
        types,
        each("spelling"),
        notes=raw.notes + _merged(each("notes").values()),
        conventions=each("convention"),
        lines=raw.lines if any(note.code == "empty_rows" for note in raw.notes) else None,
        originals=each("originals"),
        offsets=each("offsets"),
        missing=options.missing,
        imposed=list(imposed),
        coded=[name for name in may_be_coded if types[name] == "category" and all_match(data[name], WHOLE)],
    )


def _imposed_types(raw: RawTable, options: ReadOptions) -> dict[str, ColumnType]:
    imposed = {clean_name(name): kind for name, kind in options.types.items()}
    if unknown := [name for name in imposed if name not in raw.columns]:
        known = ", ".join(shown(name) for name in list(raw.columns)[:30])
        message = f"`types` names {shown(unknown[0])}, but the columns are {known}."
        raise InputError(message, code="unknown_column")
    return imposed


def _came_as_strings(raw: RawTable, name: str) -> bool:
    return name in raw.quoted and pa.types.is_string(raw.columns[name].type)


def _typed(
    raw: RawTable,
    expected: dict[str, Expected],
    imposed: dict[str, ColumnType],
    options: ReadOptions,
    limits: Limits,
) -> dict[str, Typed | Ambiguous]:
    """Each column by its own cells alone."""
    has_numbers = any(
        pa.types.is_integer(one.type) or pa.types.is_floating(one.type) for one in raw.columns.values()
    )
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
        if name in plain:
            return plain[name]
        return (
            _type_spare(cells)
            if expected[name].is_spare and not wanted[name]
            else type_column(cells, wanted[name])
        )

    if raw.rows < THREADED_FROM_ROWS:
        return {name: read(name) for name in expected}
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return dict(zip(expected, pool.map(read, expected), strict=True))


def _type_spare(cells: Cells) -> Typed | Ambiguous:
    """A column that the model never reads must not get the file refused. As a category, none can."""
    try:
        found = type_column(cells, None)
    except InputError:
        return type_column(cells, "category")
    return (
        found
        if isinstance(found, Typed)
        else replace(found, spelled=cast(Typed, type_column(cells, "category")))
    )


def _read_together(
    raw: RawTable, wanted: dict[str, ColumnType | None], options: ReadOptions
) -> dict[str, Typed]:
    if options.missing or options.decimal == ",":
        return {}
    columns = {
        name: raw.columns[name]
        for name, kind in wanted.items()
        if kind in (None, "number") and name not in raw.quoted and pa.types.is_string(raw.columns[name].type)
    }
    return read_plain_columns(columns, raw.rows)


def _check_length(cells: Cells, most: int) -> None:
    values = cells.values
    if not pa.types.is_string(values.type) or values.get_total_buffer_size() <= most:
        return
    if (pc.max(pc.binary_length(values)).as_py() or 0) <= most:
        return
    if (row := first(pc.greater(pc.utf8_length(values), most))) >= 0:
        where = f"{cells.place(row)}, column {shown(cells.name)}"
        raise LimitError(f"{where}: the cell is over the limit of {most:,} characters.")


def _settled(
    found: dict[str, Typed | Ambiguous], expected: dict[str, Expected], separator: str | None
) -> dict[str, Typed]:
    """Each ambiguous column as the conventions of the others suggest."""
    shown_by = {
        name: one.convention for name, one in found.items() if isinstance(one, Typed) and one.convention
    }

    def evidence(names: Collection[str]) -> tuple[set[str], set[str]]:
        """The conventions that these columns show, and those of them that are not as in training."""
        changed = {shown_by[name] for name in names if shown_by[name] != expected[name].convention}
        return {shown_by[name] for name in names}, changed

    of_all, of_needed = (
        evidence(shown_by),
        evidence([name for name in shown_by if not expected[name].is_spare]),
    )

    def settled(name: str, column: Ambiguous) -> Typed:
        trained = expected[name].convention
        # Spare columns may settle a question, but not get the file refused by disagreeing.
        for proven, changed in [of_all] if expected[name].is_spare else [of_all, of_needed]:
            # A column that is written as it was in training is no sign that another has changed.
            supported = changed | (proven & {trained}) if trained in column.readings else proven
            others = supported & changed & column.readings.keys()
            is_slip = expected[name].name is not None and _is_slip(others, trained, separator)
            typed = None if is_slip else _reading(name, column, supported, trained, separator)
            if typed := typed or column.spelled:
                return typed
        raise column.refusal

    return {name: one if isinstance(one, Typed) else settled(name, one) for name, one in found.items()}


def _is_slip(shown: set[str], trained: str | None, separator: str | None) -> bool:
    """Whether other columns show a new decimal mark that neither training nor the file's form bears out.

    One such cell must not move a number a thousandfold.
    """
    if "," in shown:
        return trained != "," and separator != ";" and (trained is not None or separator != "\t")
    return "." in shown and trained == "," and separator != ","


def _reading(
    name: str, column: Ambiguous, proven: set[str], trained: str | None, separator: str | None
) -> Typed | None:
    """The one that the rest of the file supports, else the model's training data, else common usage."""
    if elsewhere := proven & column.readings.keys():
        return column.readings[elsewhere.pop()] if len(elsewhere) == 1 else None
    is_number = column.readings.keys() <= MARK_NAMES.keys()
    if is_number and separator == ",":
        # After training with a decimal comma, the file's form says one thing and training the other.
        return None if trained == "," else replace(column.readings["."], convention=None)
    if trained in column.readings:
        typed = column.readings[trained]
        note = Notice("as_trained", "Read ambiguous values as they were written in training.", [name])
        return replace(typed, notes=[*typed.notes, note])
    # Semicolons are what a spreadsheet writes where the comma is the decimal mark.
    if column.usual is None or (is_number and separator == ";"):
        return None
    typed = column.readings[column.usual]
    note = Notice("decimal_point", "Read with a decimal point. Override with `decimal`.", [name])
    return replace(typed, notes=[*typed.notes, note] if is_number else typed.notes, convention=None)


def _merged(notes: Iterable[list[Notice]]) -> list[Notice]:
    """One note for all the columns of which the same is said."""
    columns: dict[tuple[str, str], list[str]] = {}
    for note in chain.from_iterable(notes):
        columns.setdefault((note.code, note.message), []).extend(note.columns)
    return [Notice(code, message, names) for (code, message), names in columns.items()]
