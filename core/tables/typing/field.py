"""A column as a job and its model take it, from whichever file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.errors import Notice
from steelyard.core.storable import storable
from steelyard.core.tables.names import listed
from steelyard.core.tables.options import NO_OVERRIDES, Limits
from steelyard.core.tables.table import ColumnType, Table
from steelyard.core.tables.typing.build import RawTable, build_table, row_number
from steelyard.core.tables.typing.cells import Cells, as_text, blank_out, count
from steelyard.core.tables.typing.centuries import century_back, find_last_year
from steelyard.core.tables.typing.columns import declared_gaps
from steelyard.core.tables.typing.dates import clock_times
from steelyard.core.tables.typing.times import IN_FIGURES, TimeForm, read_seconds
from steelyard.core.tables.typing.words import GAPS_AMONG_NUMBERS, GAPS_ANYWHERE

STRINGS, NUMERIC = ("category", "text"), ("number", "boolean", "datetime")


@storable("field")
@dataclass(frozen=True)
class Field:
    name: str
    type: ColumnType
    gap_words: list[str] = field(default_factory=list)
    """Words that stood among its numbers or labels, and count as gaps."""
    missing: list[str] = field(default_factory=list)
    """Values that were declared to be gaps when its files were read."""
    usual_offset: int | None = None
    """If set, times are as their own clocks showed them, and those in UTC moved by this many seconds."""
    written_as: TimeForm | None = None
    """Set for numbers that are the seconds in a time of day or a duration."""
    separators: str = ""
    """Set for text that is a list of ticks: the marks between its options."""

    last_year: int | None = None
    """Set for dates with two-digit years, of which those after this one are a century earlier."""

    @property
    def is_prose(self) -> bool:
        return self.type == "text" and not self.separators

    @property
    def taken_as(self) -> str:
        if self.written_as:
            return "duration" if self.written_as == "duration" else "time"
        return "ticks" if self.separators else self.type

    @property
    def read_as(self) -> ColumnType:
        return "category" if self.gap_words or self.written_as else self.type

    def cells(self, table: Table, name: str | None = None) -> pa.ChunkedArray:
        """The table's column `name`, by default this field's own, in this field's type."""
        name = name or self.name
        column, given = self._without_gaps(table.data[name]), table.types[name]
        in_figures = self.written_as in IN_FIGURES and not _are_seconds(column)
        if self.written_as and (given in STRINGS or in_figures):
            column = as_text(column)
            column = blank_out(column, pc.is_in(column, pa.array(GAPS_AMONG_NUMBERS)))
            return read_seconds(Cells(name, column, row_number), self.written_as)
        if given != self.type and not (given in STRINGS and self.type in STRINGS):
            table = convert_column(replace(table, data=pa.table({name: column})), name, self.type)
            column = self._without_gaps(table.data[name])
        if self.usual_offset is not None and name in table.offsets:
            column = clock_times(table, name, self.usual_offset)
        return column if self.last_year is None else century_back(column, self.last_year)

    def _without_gaps(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        if self.gap_words and pa.types.is_string(column.type):
            words = pa.array([word.lower() for word in self.gap_words])
            column = blank_out(column, pc.is_in(pc.utf8_lower(column), words))
        return blank_out(column, declared_gaps(column, self.missing)) if self.missing else column


def _are_seconds(times: pa.ChunkedArray) -> bool:
    """Whether `cells` gave them. A table has 930 as an integer, and 9.30 is less than a minute's seconds."""
    return bool(pa.types.is_floating(times.type) and (pc.max(times).as_py() or 0) >= 60)


_ALREADY_CHECKED = Limits(cells=2**62, cell_length=2**62)


def convert_column(table: Table, name: str, to: ColumnType) -> Table:
    """The table with that column as `to`; an `InputError` names the first row that cannot take the type.

    As categories, 1 and 1.0 are both "1", and booleans are in their own spelling.
    """
    if table.types[name] == to:
        return table
    values = table.data[name]
    spellings = {other: words for other, words in table.spellings.items() if other != name}
    offsets = {other: seconds for other, seconds in table.offsets.items() if other != name}
    if to in ("category", "text"):
        values, notes = as_text(values, table.spellings.get(name)), []
    else:
        # The one row more lets an empty table be converted too.
        raw = RawTable({name: values}, table.rows + 1, row_number, quoted=frozenset([name]))
        converted = build_table(raw, NO_OVERRIDES.expecting({name: to}, table.conventions), _ALREADY_CHECKED)
        values, notes = converted.data[name], converted.notes
        spellings |= converted.spellings
        offsets |= converted.offsets
    return replace(
        table,
        data=table.data.set_column(table.data.column_names.index(name), name, values),
        types=table.types | {name: to},
        spellings=spellings,
        notes=table.notes + notes,
        offsets=offsets,
    )


def as_read(plain: Field, tables: Sequence[Table]) -> tuple[Field, list[Notice]]:
    """The field with what it must remember of how these tables were read. The target comes last."""
    name, notices = plain.name, []
    declared = dict.fromkeys(value for table in tables for value in table.missing)
    missing = [value for value in declared if not any(_is_data(value, plain, table) for table in tables)]
    for table in tables if missing else []:
        if gaps := count(declared_gaps(table.data[name], missing)):
            message = f"As in another data set, {listed(missing)} is a gap in {gaps:,} cell(s) of {name!r}."
            notices.append(Notice("gap_words", message, [name]))
    if missing and plain.type in STRINGS and not all(table.missing for table in tables):
        # Among words, `missing` replaces the usual spellings, which the other files were read with.
        missing += [
            word for word in GAPS_ANYWHERE if not any(_is_data(word, plain, table) for table in tables)
        ]
    if plain.type != "datetime":
        return replace(plain, missing=missing), notices
    if last := find_last_year([table.data[name] for table in tables if table.types[name] == "datetime"]):
        message = (
            f"Took the years of {name!r} after {last} as a century earlier, as two digits leave it open."
        )
        notices.append(Notice("two_digit_year", message, [name]))
    return replace(plain, missing=missing, usual_offset=_usual_offset(name, tables), last_year=last), notices


def _is_data(value: str, plain: Field, table: Table) -> bool:
    """Whether a table that did not declare it a gap holds the value, and not far from its other numbers."""
    column = table.data[plain.name]
    if value in table.missing or not count(found := declared_gaps(column, [value])):
        return False
    if table.types[plain.name] != "number":
        return plain.type in STRINGS
    low, high = pc.min_max(blank_out(column, found)).as_py().values()
    return low is None or 2 * low - high <= float(value) <= 2 * high - low


def _usual_offset(name: str, tables: Sequence[Table]) -> int | None:
    """The commonest in the last table that states any. None if all the clocks show UTC."""
    stated = [offsets for table in tables if len(offsets := table.offsets.get(name, pa.nulls(0)).drop_null())]
    if not any(count(pc.not_equal(offsets, 0)) for offsets in stated):
        return None
    return int(pc.mode(stated[-1])[0]["mode"].as_py())
