"""Which rows of a table meet a `where`."""

from collections.abc import Mapping
from functools import reduce
from itertools import compress
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from steelyard.core.arrays import Floats, Ints
from steelyard.core.errors import InputError, Notice
from steelyard.core.tables.distinct import Distinct
from steelyard.core.tables.formats.json_rows import table_from_rows
from steelyard.core.tables.names import listed
from steelyard.core.tables.options import NO_OVERRIDES
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_floats
from steelyard.core.tables.typing.field import NUMERIC, STRINGS
from steelyard.core.tables.typing.levels import UNSEEN, Levels, count_values, fold
from steelyard.core.tables.typing.native import spelt

Value: TypeAlias = bool | int | float | str | None
Values: TypeAlias = Annotated[list[Value], Field(max_length=100_000)]


class Condition(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    other_than: Values = Field(default=[], description="Values to leave out; null stands for a gap.")
    min: float | str | None = Field(default=None, description="The smallest number or earliest date to keep.")
    max: float | str | None = Field(default=None, description="The largest number or latest date to keep.")


Where: TypeAlias = dict[str, Values | Condition | Value]


class Matcher:
    """Is shown a table batch by batch, and answers as it would for the whole."""

    def __init__(self, where: Where) -> None:
        self.where = where
        self._found = {name: np.zeros(len(_named(condition)), bool) for name, condition in where.items()}
        self._spellings: dict[str, dict[str, None]] = {name: {} for name in where}
        """Of the values that are named."""
        self._is_late = False

    def meets(self, batch: Mapping[str, Distinct]) -> NDArray[np.bool_]:
        each = [batch[name].spread(self._meets(batch[name].values, name)) for name in self.where]
        return reduce(np.logical_and, each)

    def learnt_late(self) -> bool:
        """Whether to go through again. `a` matches `A`, unless the column turns out to hold both."""
        was_late, self._is_late = self._is_late, False
        return was_late

    def notices(self, title: str) -> list[Notice]:
        """One for each column that never held a value which is named for it."""
        notices = []
        for name, condition in self.where.items():
            if absent := list(compress(_named(condition), ~self._found[name])):
                message = f"`where` names {listed(absent)}, which column {name!r} of {title} never holds."
                notices.append(Notice("unmatched_value", message, [name]))
        return notices

    def _meets(self, table: Table, name: str) -> NDArray[np.bool_]:
        condition, holds = self.where[name], np.zeros(table.rows, bool)
        if values := _named(condition):
            keys = self._as_levels if table.types[name] in STRINGS else _as_keys
            cells, wanted = keys(table, name, values)
            self._found[name] |= np.isin(wanted, cells)
            holds = np.isin(cells, wanted)
        if not isinstance(condition, Condition):
            return holds
        kept = ~holds
        for bound, within in ((condition.min, np.greater_equal), (condition.max, np.less_equal)):
            if bound is not None:
                kept &= within(*_as_numbers(table, name, [bound]))
        return kept

    def _as_levels(self, table: Table, name: str, values: list[Value]) -> tuple[Ints, Ints]:
        column, known = table.data[name], self._spellings[name]
        words = [spelt(value).strip() if spelt(value) else None for value in values]
        named, earlier = {fold(word) for word in words if word is not None}, set(map(fold, known))
        new = [value for value in count_values(column) if value not in known and fold(value) in named]
        self._is_late |= any(fold(value) in earlier for value in new)
        known |= dict.fromkeys(new)
        levels = Levels.fit([known])
        # A value that no cell holds must not be taken for the cells that no value names.
        wanted = np.array([levels.code(word) for word in words])
        return levels.codes(column), np.where(wanted == UNSEEN, len(levels.names), wanted)


def _named(condition: Values | Condition | Value) -> list[Value]:
    if isinstance(condition, Condition):
        return condition.other_than
    return condition if isinstance(condition, list) else [condition]


def _as_keys(table: Table, name: str, values: list[Value]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The column and the values, in a form in which those that count as the same are equal, gaps too."""
    if table.types[name] == "vector":
        if any(map(spelt, values)):
            message = f"{name!r} holds vectors, so `where` can only ask for its gaps, with null."
            raise InputError(message, code="invalid_where")
        return table.data[name].is_null().to_numpy(), np.ones(len(values), bool)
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
