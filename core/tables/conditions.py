"""Which rows of a table meet a `where`."""

from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from steelyard.core.arrays import Floats, Ints
from steelyard.core.errors import InputError, Notice
from steelyard.core.tables.formats.json_rows import table_from_rows
from steelyard.core.tables.names import listed
from steelyard.core.tables.options import NO_OVERRIDES
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_floats, as_text
from steelyard.core.tables.typing.field import NUMERIC, STRINGS
from steelyard.core.tables.typing.levels import GAP, Levels, count_values
from steelyard.core.tables.typing.native import spelt

Value: TypeAlias = bool | int | float | str | None
Values: TypeAlias = Annotated[list[Value], Field(max_length=100_000)]


class Condition(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    other_than: Values = Field(default=[], description="Values to leave out; null stands for a gap.")
    min: float | str | None = Field(default=None, description="The smallest number or earliest date to keep.")
    max: float | str | None = Field(default=None, description="The largest number or latest date to keep.")


Where: TypeAlias = dict[str, Values | Condition | Value]


def matching_rows(table: Table, where: Where, title: str) -> tuple[Ints, list[Notice]]:
    """At least one row, and a notice for each column that never holds a value which is named for it."""
    kept, notices = np.ones(table.rows, bool), []

    def holding(name: str, values: list[Value]) -> NDArray[np.bool_]:
        if not values:
            return np.zeros(table.rows, bool)
        cells, wanted = _as_keys(table, name, values)
        if absent := [one for one, found in zip(values, np.isin(wanted, cells), strict=True) if not found]:
            message = f"`where` names {listed(absent)}, which column {name!r} of {title} never holds."
            notices.append(Notice("unmatched_value", message, [name]))
        return np.isin(cells, wanted)

    for name, condition in where.items():
        if isinstance(condition, Condition):
            kept &= ~holding(name, condition.other_than)
            for bound, within in ((condition.min, np.greater_equal), (condition.max, np.less_equal)):
                if bound is not None:
                    kept &= within(*_as_numbers(table, name, [bound]))
        else:
            kept &= holding(name, condition if isinstance(condition, list) else [condition])
    if not kept.any():
        held = (f"{name!r} holds {listed(count_values(as_text(table.data[name])))}" for name in where)
        raise InputError(f"`where` selects no row of {title}: {'; '.join(held)}.", code="empty_selection")
    return np.flatnonzero(kept), notices


def _as_keys(table: Table, name: str, values: list[Value]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The column and the values, in a form in which those that count as the same are equal, gaps too."""
    column = table.data[name]
    if table.types[name] in STRINGS:
        levels = Levels.fit([count_values(column)])
        codes = [levels.code(spelt(value).strip()) if spelt(value) else GAP for value in values]
        return levels.codes(column), np.array(codes)
    if table.types[name] == "vector":
        if any(map(spelt, values)):
            message = f"{name!r} holds vectors, so `where` can only ask for its gaps, with null."
            raise InputError(message, code="invalid_where")
        return column.is_null().to_numpy(), np.ones(len(values), bool)
    cells, wanted = _as_numbers(table, name, values)
    return np.nan_to_num(cells, nan=np.inf), np.nan_to_num(wanted, nan=np.inf)


def _as_numbers(table: Table, name: str, values: list[Value]) -> tuple[Floats, Floats]:
    """A column of numbers, booleans or dates, and the values read as its type."""
    if (kind := table.types[name]) not in NUMERIC:
        message = f"`min` and `max` need numbers or dates, and {name!r} is {kind}."
        raise InputError(message, code="invalid_where")
    try:
        given = table_from_rows([{name: value} for value in values], NO_OVERRIDES.expecting({name: kind}))
    except InputError as error:
        raise InputError(f"In the values of `where`: {error}", code="invalid_where") from error
    return as_floats(table.data[name]), as_floats(given.data[name])
