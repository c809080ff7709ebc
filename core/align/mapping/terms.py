"""What a mapping says of one source column, and the column rewritten by it."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from steelyard.core.arrays import Floats
from steelyard.core.errors import InputError
from steelyard.core.storable import storable
from steelyard.core.tables.names import match_names
from steelyard.core.tables.table import ColumnType, Table
from steelyard.core.tables.typing.cells import as_floats, as_text
from steelyard.core.tables.typing.field import STRINGS, Field, convert_column
from steelyard.core.tables.typing.levels import Levels
from steelyard.core.tables.typing.native import spelt
from steelyard.core.tables.typing.times import form_of, written_seconds

Name: TypeAlias = Annotated[str, pydantic.Field(min_length=1)]


@storable("column_mapping")
@pydantic.with_config(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
@dataclass(frozen=True)
class ColumnMapping:
    """A source column in the target's terms. A number becomes `factor` times itself, plus `offset`."""

    name: Name | None = None
    values: dict[str, bool | int | float | str] = field(default_factory=dict)
    factor: float = 1.0
    offset: float = 0.0

    @property
    def moves_numbers(self) -> bool:
        return (self.factor, self.offset) != (1, 0)

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value != getattr(UNCHANGED, key)}

    def rewrite(self, table: Table, name: str) -> Table:
        """The table with that column's cells in the target's terms. The column keeps its name."""
        if self.values:
            words = as_words(table, name)
            codes = Levels(list(self.values)).codes(words)
            respelt = pa.array(map(spelt, self.values.values()), pa.string())
            cells = pc.coalesce(respelt.take(pa.array(codes, mask=codes < 0)), words)
            table = table.with_column(name, "category", pc.if_else(pc.equal(cells, ""), None, cells))
            table = _retyped(table, name)
        if self.moves_numbers:
            numbers = (seconds_field(table, name) or Field(name, "number")).cells(table)
            moved = as_floats(numbers) * self.factor + self.offset
            table = table.with_column(name, "number", pa.array(_rounded(moved), from_pandas=True))
        return table


UNCHANGED = ColumnMapping()
TableMapping: TypeAlias = dict[str, ColumnMapping]


def rewritten(table: Table, mapping: TableMapping) -> Table:
    """Rows in the source's terms, in the target's. Rows that have the target's names are in its terms."""
    found = match_names(mapping, table.types)
    if len(found) < len(mapping):
        return table
    for name, own in found.items():
        table = mapping[name].rewrite(table, own)
    names = {own: mapping[name].name for name, own in found.items()}
    return table.select({names.get(own) or own: own for own in table.types})


def seconds_field(table: Table, name: str) -> Field | None:
    """If the column's strings are durations or times of day. However few they are, a factor says so."""
    if table.types[name] not in STRINGS:
        return None
    texts = set(pc.unique(table.data[name]).drop_null().to_pylist())
    times = {text for text in texts if not text.isdecimal() and written_seconds(text, "time") is not None}
    words = sorted(texts - times - {"0"})
    return Field(name, "number", words, written_as=form_of(times)) if len(times) > 4 * len(words) else None


def as_words(table: Table, name: str) -> pa.ChunkedArray:
    return as_text(table.data[name], table.spellings.get(name))


def _retyped(table: Table, name: str) -> Table:
    """Words may have become numbers, or yes and no."""
    kinds: tuple[ColumnType, ...] = "number", "boolean"
    for kind in kinds:
        with suppress(InputError):
            return convert_column(table, name, kind)
    return table


def _rounded(values: Floats) -> Floats:
    """So that 0.07 times 100 is 7, which the target may hold as a code or a class."""
    whole = values.round()
    return np.where(np.abs(values - whole) < 1e-13 * np.abs(values), whole, values)
