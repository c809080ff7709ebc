"""A reference's types, which are settled once on rows from all over it, and then hold for every row."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.errors import InputError, Notice
from steelyard.core.tables.formats.parquet import from_arrow
from steelyard.core.tables.options import NO_OVERRIDES, Limits, ReadOptions
from steelyard.core.tables.references.files import RawRows
from steelyard.core.tables.table import ColumnType, Table, blank_rows
from steelyard.core.tables.typing.build import RawTable, build_table
from steelyard.core.tables.typing.field import STRINGS

_LIMITS = Limits(cells=2**62)


@dataclass(frozen=True)
class Settled:
    types: dict[str, ColumnType]
    spellings: dict[str, tuple[str, str]]
    conventions: dict[str, str]
    gap_words: dict[str, list[str]]
    """Those that a model knows of."""
    notes: list[Notice]
    missing: list[str]
    imposed: list[str]
    coded: list[str]
    repeating: list[str]
    """The strings of few values, which are quicker to read as dictionaries."""
    # The columns that need each of these in any batch get it in all, so that batches have one form.
    floats: list[str]
    originals: list[str]
    offsets: list[str]

    @classmethod
    def of(cls, sample: Sequence[RawRows], options: ReadOptions, *, is_whole: bool) -> Self:
        raw = _raw(sample, options)
        forms = {name: values.type for name, values in raw.columns.items()}
        table = build_table(raw, options, _LIMITS)
        types, data = dict(table.types), table.data
        if not is_whole:
            # Where the sample shows nothing, the files' own type is believed.
            empty = [name for name in types if data[name].null_count == table.rows]
            types |= {
                name: _stated(forms[name]) or types[name] for name in empty if name not in table.imposed
            }
        words = [name for name, kind in types.items() if kind in STRINGS]
        spelt = [*words, *(name for name in table.spellings if name in types)]
        return cls(
            types,
            table.spellings,
            table.conventions,
            {name: list(one.missing) for name in types if (one := options.expected(name)) and one.missing},
            [note for note in table.notes if note.code != "empty_column" or note.columns[0] in words],
            table.missing,
            table.imposed,
            table.coded,
            [name for name in spelt if len(pc.unique(data[name])) < table.rows / 10],
            [name for name in types if types[name] == "number" and pa.types.is_floating(forms[name])]
            * (not is_whole),
            [],
            [],
        ).allowing(table)

    def allowing(self, table: Table) -> Self:
        """With the forms that these rows need too."""
        floats = [one.name for one in table.data.schema if pa.types.is_floating(one.type)]
        return replace(
            self,
            floats=sorted({*self.floats, *floats}),
            originals=sorted({*self.originals, *table.originals}),
            offsets=sorted({*self.offsets, *table.offsets}),
        )

    def typed(self, chunks: Sequence[RawRows], names: Sequence[str]) -> Table:
        """A cell that breaks its column's type is an `InputError`, which names its file and row."""
        types = {name: self.types[name] for name in names}
        table = (
            self._built(chunks, types) if names else Table(blank_rows(sum(len(c.rows) for c in chunks)), {})
        )
        for name, convention in table.conventions.items():
            if (settled := self.conventions.get(name, convention)) != convention:
                alone = [replace(chunk, data=chunk.data.select([name])) for chunk in chunks]
                rule = {"decimal" if settled in ".," else "date_order": settled}
                table = table.with_column(name, types[name], self._built(alone, types, **rule).data[name])
        return replace(
            table,
            types=types,
            spellings={name: words for name, words in self.spellings.items() if name in types},
            conventions={name: rule for name, rule in self.conventions.items() if name in types},
            notes=self.notes,
            missing=self.missing,
            imposed=[name for name in self.imposed if name in types],
            coded=[name for name in self.coded if name in types],
        )

    def even(self, batch: Table) -> Table:
        """In the form that all batches share."""
        data, rows = batch.data, batch.rows
        for at, name in enumerate(batch.types):
            if name in self.floats:
                data = data.set_column(at, name, data[name].cast(pa.float64(), safe=False))

        def filled_in(names: list[str], form: pa.DataType) -> dict[str, pa.ChunkedArray]:
            return {name: pa.chunked_array([pa.nulls(rows, form)]) for name in names if name in batch.types}

        originals = filled_in(self.originals, pa.string()) | dict(batch.originals)
        offsets = filled_in(self.offsets, pa.int32()) | dict(batch.offsets)
        return replace(batch, data=data, originals=originals, offsets=offsets)

    def _built(self, chunks: Sequence[RawRows], types: dict[str, ColumnType], **rule: str) -> Table:
        options = NO_OVERRIDES.model_copy(update={"missing": self.missing, **rule})
        options = options.expecting(types, self.conventions, self.gap_words)
        if chunks:
            raw = _raw(chunks, options)
        else:
            raw = RawTable({name: pa.chunked_array([pa.nulls(1)]) for name in types}, 1, str)
        try:
            return build_table(raw, options, _LIMITS).slice(0, sum(len(chunk.rows) for chunk in chunks))
        except InputError as error:
            if error.code == "wrong_type":
                remedy = "Correct it, or make a new data set with `missing` or `types`."
                error.args = (f"{error} The type was settled on other rows. {remedy}",)
            raise


def _raw(chunks: Sequence[RawRows], options: ReadOptions) -> RawTable:
    tables, first = [chunk.data for chunk in chunks], chunks[0].file
    columns = {name: _joined([table[name] for table in tables]) for name in tables[0].column_names}
    starts, data = list(accumulate((len(chunk.rows) for chunk in chunks), initial=0)), pa.table(columns)
    raw = from_arrow(data.schema, starts[-1], lambda fields: {f.name: data[f.name] for f in fields}, options)

    def place(row: int) -> str:
        at = bisect_right(starts, row) - 1
        return chunks[at].place(row - starts[at])

    # A folder's name and a CSV file's cell are text of no stated type.
    unstated = set(columns) if first.csv else {key for chunk in chunks for key in chunk.file.keys}
    raw.place, raw.quoted, raw.categories = place, raw.quoted - unstated, raw.categories - unstated
    if first.csv:
        raw.separator, raw.gap_words = first.csv.separator, first.csv.gap_words
    return raw


def _joined(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Files may differ in a column's type. If no type holds them all, text does."""
    if len({column.type for column in columns}) > 1:
        tables = [pa.table({"": decoded(column)}) for column in columns]
        try:
            return pa.concat_tables(tables, promote_options="permissive")[0]
        except pa.ArrowException:
            columns = [table[0].cast(pa.string()) for table in tables]
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)


def decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def _stated(form: pa.DataType) -> ColumnType | None:
    if pa.types.is_integer(form) or pa.types.is_floating(form):
        return "number"
    return "boolean" if pa.types.is_boolean(form) else "datetime" if pa.types.is_timestamp(form) else None
