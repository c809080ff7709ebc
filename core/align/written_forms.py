"""Strings that are more than names: times of day, durations and lists of ticks.

All of a job's files decide together, since one alone may show only times that could be durations, or no list.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.errors import Notice
from steelyard.core.tables.names import listed
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_floats, sample
from steelyard.core.tables.typing.field import STRINGS, Field
from steelyard.core.tables.typing.ticks import separators_of
from steelyard.core.tables.typing.times import form_of, padded_form, written_seconds
from steelyard.core.tables.typing.words import GAPS_AMONG_NUMBERS

FEWEST_TIMES = 10
"""Fewer are slots, each of which can be learnt by itself."""
MOST_STRAYS = 10
JUDGED_CELLS = 2000


def written_form(name: str, tables: Sequence[Table]) -> tuple[Field, list[Notice]] | None:
    """The field, if the column is one of those and the user has not stated its type."""
    strings = [table.data[name] for table in tables if table.types[name] in STRINGS]
    if not strings or any(name in table.imposed and table.types[name] in STRINGS for table in tables):
        return None
    others = [table for table in tables if table.types[name] not in STRINGS]
    if field := _as_seconds(name, strings, others):
        what = "durations" if field.written_as == "duration" else "times of day"
        how = f"{what}, in seconds" + (f", with {listed(field.gap_words)} as gaps" if field.gap_words else "")
    elif separators := _tick_separators(strings, any(table.types[name] == "text" for table in tables)):
        field, how = Field(name, "text", separators=separators), "lists, with a column for each option"
    else:
        return None
    message = f"Took {name!r} as {how}. To take each cell whole, upload it with `types={name}:category`."
    return field, [Notice("written_form", message, [name])]


def as_quantity(name: str, tables: Sequence[Table], most_classes: int) -> tuple[Field, list[Notice]] | None:
    """A label or an outcome in seconds, if it holds more different times or durations than that."""
    if not (written := written_form(name, tables)) or not written[0].written_as:
        return None
    values = {one for table in tables for one in pc.unique(table.data[name]).drop_null().to_pylist()}
    return written if len(values) > most_classes else None


def _as_seconds(name: str, strings: list[pa.ChunkedArray], others: list[Table]) -> Field | None:
    some = {text for column in strings for text in sample(column)[::10].to_pylist()} - {*GAPS_AMONG_NUMBERS}
    if all(written_seconds(text, "time") is None for text in some):
        are_figures = not others and all(text[:2].isdecimal() and len(text) < 6 for text in some)
        padded = padded_form(_distinct(strings) - {*GAPS_AMONG_NUMBERS}) if are_figures else None
        return padded and Field(name, "number", written_as=padded)
    texts = _distinct(strings) - {"0"}
    words = {text for text in texts if written_seconds(text, "time") is None}
    times = texts - words
    if len(words) > min(MOST_STRAYS, len(times) / 4) or (len(times) < FEWEST_TIMES and not others):
        return None
    field = Field(name, "number", sorted(words), written_as=form_of(times))
    if not others:
        return field
    # Another file has numbers, which are seconds if they came from a frame's durations, but may be minutes.
    if any(table.types[name] != "number" for table in others):
        return None
    theirs = np.nanmedian(np.concatenate([as_floats(table.data[name]) for table in others]))
    for form in dict.fromkeys([field.written_as or "duration", "duration"]):
        if theirs / 7 < np.median([written_seconds(text, form) or 0 for text in times]) < theirs * 7:
            return replace(field, written_as=form)
    return None


def _distinct(strings: list[pa.ChunkedArray]) -> set[str]:
    return {text for column in strings for text in pc.unique(column).drop_null().to_pylist()}


def _tick_separators(strings: list[pa.ChunkedArray], is_prose: bool) -> str | None:
    if not any(pc.any(pc.match_substring_regex(sample(one), r"[;|\n,\[{/+ ]")).as_py() for one in strings):
        return None
    some = (column[:: 1 + len(column) // JUDGED_CELLS].drop_null().to_pylist() for column in strings)
    return separators_of(list({cell for cells in some for cell in cells}), is_prose=is_prose)
