"""A job's source or target: a data set, or those of its rows that a condition selects."""

import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, field_validator

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.errors import InputError, Notice
from steelyard.core.tables.catalogue import Catalogue
from steelyard.core.tables.formats.json_rows import table_from_rows
from steelyard.core.tables.names import listed, require_names
from steelyard.core.tables.options import NO_OVERRIDES
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_floats, as_text
from steelyard.core.tables.typing.field import STRINGS
from steelyard.core.tables.typing.levels import GAP, Levels, count_values
from steelyard.core.tables.typing.native import spelt

Value: TypeAlias = bool | int | float | str | None
Values: TypeAlias = Annotated[list[Value], Field(max_length=100_000)]


class Condition(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    other_than: Values = Field(default=[], description="Values to leave out; null stands for a gap.")
    min: float | str | None = Field(default=None, description="The smallest number or earliest date to keep.")
    max: float | str | None = Field(default=None, description="The largest number or latest date to keep.")


class Selection(BaseModel):
    """Some rows of a data set."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    dataset: str = Field(description="A data set's id.")
    where: dict[str, Values | Condition | Value] = Field(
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


Domain: TypeAlias = str | Selection


def as_selection(domain: Domain) -> Selection:
    return Selection(dataset=domain) if isinstance(domain, str) else domain


class Part:
    """The selected rows of one data set. Its columns are read when first needed, under the job's names."""

    def __init__(self, selection: Selection, inputs: Catalogue, role: str, name: str | None = None) -> None:
        self.selection, self.dataset, self._inputs = selection, selection.dataset, inputs
        self.name = name or selection.name
        self.title = f"the {role} {self.name}"
        self.notices: list[Notice] = []
        info = inputs.info(self.dataset)
        self.stored = {column.name: column for column in info.columns}
        self.own_names: Mapping[str, str] = {}
        """For each of the job's names for a column, this data set's."""
        self.where = require_names(selection.where, self.stored, self.title)
        table = inputs.table(self.dataset, list(self.where.values()))
        self._is_whole = not self.where
        self.positions: Ints = np.arange(info.rows) if self._is_whole else self._select(table)
        self.sparse: Matrix = (
            table.sparse if self._is_whole or table.sparse is None else table.sparse[self.positions]
        )
        self._columns: dict[str, Table] = {}

    @property
    def rows(self) -> int:
        return len(self.positions)

    def has(self, name: str) -> bool:
        return name in self.own_names

    def load(self, names: Iterable[str]) -> None:
        """Read these columns in one go."""
        wanted = {
            name: self.own_names[name] for name in names if self.has(name) and name not in self._columns
        }
        if not wanted:
            return
        table = self._inputs.table(self.dataset, list(wanted.values()))
        table = replace(table, sparse=None, notes=[], lines=None)
        table = table if self._is_whole else table.take(self.positions)
        self._columns |= {name: table.select({name: own}) for name, own in wanted.items()}

    def column(self, name: str) -> Table:
        """A table of that one column, all gaps if this data set lacks it."""
        if not self.has(name):
            return Table(pa.table({name: pa.nulls(self.rows, pa.string())}), {name: "category"})
        self.load([name])
        return replace(self._columns[name], sparse=self.sparse)

    def table(self) -> Table:
        """The selected rows, with all their columns under this data set's own names."""
        table = self._inputs.table(self.dataset)
        return replace(table if self._is_whole else table.take(self.positions), notes=[], lines=None)

    def filled(self, name: str) -> int:
        return self.rows - int(self.column(name).data[name].null_count)

    def keep(self, rows: Ints) -> None:
        self.positions, self._is_whole, self._columns = self.positions[rows], False, {}
        self.sparse = None if self.sparse is None else self.sparse[rows]

    def forget(self) -> None:
        self._columns, self.sparse = {}, None

    def _select(self, table: Table) -> Ints:
        kept = np.ones(table.rows, bool)
        for given, condition in self.selection.where.items():
            name = self.where[given]
            if isinstance(condition, Condition):
                kept &= ~self._among(table, name, condition.other_than)
                for bound, within in ((condition.min, np.greater_equal), (condition.max, np.less_equal)):
                    if bound is not None:
                        kept &= within(*_comparable(table, name, [bound]))
            else:
                kept &= self._among(table, name, condition if isinstance(condition, list) else [condition])
        if not kept.any():
            held = (
                f"{name!r} holds {listed(count_values(as_text(table.data[name])))}"
                for name in self.where.values()
            )
            raise InputError(
                f"`where` selects no row of {self.title}: {'; '.join(held)}.", code="empty_selection"
            )
        return np.flatnonzero(kept)

    def _among(self, table: Table, name: str, values: list[Value]) -> NDArray[np.bool_]:
        cells: NDArray[Any]
        wanted: NDArray[Any]
        if not values:
            return np.zeros(table.rows, bool)
        if table.types[name] in STRINGS:
            levels = Levels.fit([count_values(table.data[name])])
            cells = levels.codes(table.data[name])
            codes = [levels.code(spelt(value).strip()) if spelt(value) else GAP for value in values]
            wanted = np.array(codes)
        else:
            cells, wanted = (np.nan_to_num(part, nan=np.inf) for part in _comparable(table, name, values))
        if absent := [
            value for value, found in zip(values, np.isin(wanted, cells), strict=True) if not found
        ]:
            message = f"`where` names {listed(absent)}, which column {name!r} of {self.title} never holds."
            self.notices.append(Notice("unmatched_value", message, [name]))
        return np.isin(cells, wanted)


def _comparable(table: Table, name: str, values: list[Value]) -> tuple[Floats, Floats]:
    """A column of numbers, booleans or dates, and the values read as its type, both as numbers."""
    kind = table.types[name]
    if kind in STRINGS:
        raise InputError(
            f"`min` and `max` need numbers or dates, and {name!r} is {kind}.", code="invalid_where"
        )
    try:
        given = table_from_rows([{name: value} for value in values], NO_OVERRIDES.expecting({name: kind}))
    except InputError as error:
        raise InputError(f"In the values of `where`: {error}", code="invalid_where") from error
    return as_floats(table.data[name]), as_floats(given.data[name])
