"""A job's source or target: a data set, or those of its rows that a condition selects."""

import copy
import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, field_validator

from steelyard.core.align.mapping.terms import UNCHANGED, TableMapping
from steelyard.core.align.sampling import Drawn
from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.tables.catalogue import Catalogue
from steelyard.core.tables.conditions import Condition, Where
from steelyard.core.tables.names import listed, require_names
from steelyard.core.tables.scan import Scan
from steelyard.core.tables.table import Table


class Selection(BaseModel):
    """Some rows of a data set."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    dataset: str = Field(description="A data set's id.")
    where: Where = Field(
        default={},
        description="For each column, the values that a row may have. These columns are then no features.",
        examples=[{"site": ["leeds", "york"]}, {"site": {"other_than": ["leeds"]}, "age": {"min": 18}}],
    )

    @field_validator("where", mode="before")
    @classmethod
    def _known_conditions(cls, where: object) -> object:
        """Else each form that a condition may take would be refused in a clause of its own."""
        for name, condition in where.items() if isinstance(where, dict) else ():
            if isinstance(condition, dict) and (unknown := condition.keys() - Condition.model_fields.keys()):
                raise ValueError(
                    f"the condition on {listed([name])} has {listed(sorted(unknown))}, but may have only "
                    "min, max and other_than, or be a list of values"
                )
        return where

    @property
    def name(self) -> str:
        """For messages and reports: short, and different for different selections."""
        if not self.where:
            return self.dataset
        where = json.dumps(self.model_dump(exclude_defaults=True)["where"], ensure_ascii=False)
        if len(where) > 120:
            where = f"{where[:100]}... ({zlib.crc32(ascii(where).encode()):08x})"
        return f"{self.dataset} where {where}"

    def scan(self, catalogue: Catalogue) -> Scan:
        return catalogue.scan(self.dataset).where(self.where, f"the data set {self.name}")


class SourceSelection(Selection):
    """Some rows of a data set that is a source."""

    mapping: TableMapping | None = Field(default=None, description="As the job's, for this source alone.")


class Part:
    """The selected rows of one data set. Its columns are read when first needed, under the job's names."""

    def __init__(self, selection: Selection, inputs: Catalogue, role: str, name: str | None = None) -> None:
        self.dataset, self.name = selection.dataset, name or selection.name
        self.title = f"the {self.name}" if self.name.split(" ")[0] == role else f"the {role} {self.name}"
        self.scan = inputs.scan(self.dataset).where(selection.where, self.title)
        self.whole = self.scan
        """All the selected rows, of which `scan` may come to be a sample."""
        self.drawn: Drawn | None = None
        self.stored = {column.name: column for column in self.scan.columns}
        self.own_names: Mapping[str, str] = {}
        """For each of the job's names for a column, this data set's."""
        self.where = require_names(selection.where, self.stored, self.title)
        self.mapping = selection.mapping if isinstance(selection, SourceSelection) else None
        """By this data set's names. None until one is given or inferred."""
        self.suggested: TableMapping = {}
        self.sparse: Matrix = self.scan.table([]).sparse
        self._columns: dict[str, Table] = {}
        self._order: Ints | None = None

    @property
    def rows(self) -> int:
        return self.scan.rows if self._order is None else len(self._order)

    @property
    def places(self) -> Ints:
        """Of each row, among those that were selected."""
        return np.arange(self.rows) if self._order is None else self._order

    @property
    def sampling_weights(self) -> Floats:
        """How many of the selected rows each row stands for."""
        return self.drawn.weight[self.places] if self.drawn else np.ones(self.rows)

    def narrow(self, drawn: Drawn | None) -> None:
        """To a sample, before the rows are put in order."""
        if drawn:
            self.drawn, self.scan, self._columns = drawn, self.whole.take(drawn.places), {}
            self.sparse = None if self.sparse is None else self.sparse[drawn.places]

    def has(self, name: str) -> bool:
        return name in self.own_names

    def name_of(self, own: str) -> str:
        """What the mapping calls one of this data set's columns."""
        return (self.mapping or {}).get(own, UNCHANGED).name or own

    def map(self, mapping: TableMapping) -> None:
        """From now on read the columns in these terms. Its new names are the job's."""
        self.mapping = mapping
        self._columns = {k: each for k, each in self._columns.items() if self.own_names[k] not in mapping}
        self.own_names = {mapping.get(own, UNCHANGED).name or k: own for k, own in self.own_names.items()}

    def load(self, names: Iterable[str]) -> None:
        """Read these columns in one go."""
        wanted = {
            name: self.own_names[name] for name in names if self.has(name) and name not in self._columns
        }
        if not wanted:
            return
        table = replace(self.scan.table(list(wanted.values())), sparse=None, notes=[], lines=None)
        for name, own in wanted.items():
            change = (self.mapping or {}).get(own, UNCHANGED)
            self._columns[name] = self._in_order(change.rewrite(table.select({name: own}), name))

    def column(self, name: str) -> Table:
        """A table of that one column, all gaps if this data set lacks it."""
        if not self.has(name):
            return Table(pa.table({name: pa.nulls(self.rows, pa.string())}), {name: "category"})
        self.load([name])
        return replace(self._columns[name], sparse=self.sparse)

    def table(self) -> Table:
        """The selected rows, with all their columns under this data set's own names."""
        return self._in_order(replace(self.scan.table(), notes=[], lines=None))

    def filled(self, name: str) -> int:
        return self.rows - int(self.column(name).data[name].null_count)

    def keep(self, rows: Ints) -> None:
        """From now on have these rows, in this order."""
        self._order = self.places[rows]
        for name, column in self._columns.items():
            self._columns[name] = column.take(rows)
        self.sparse = None if self.sparse is None else self.sparse[rows]

    def split_off(self, is_taken: NDArray[np.bool_], title: str) -> "Part":
        """These rows as a part of their own. This one keeps the others."""
        part = copy.copy(self)
        part.title, part.mapping, part._columns = title, self.mapping or {}, self._columns.copy()
        part.keep(np.flatnonzero(is_taken))
        self.keep(np.flatnonzero(~is_taken))
        return part

    def forget(self) -> None:
        self._columns, self.sparse = {}, None

    def _in_order(self, table: Table) -> Table:
        return table if self._order is None else table.take(self._order)
