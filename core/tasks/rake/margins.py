"""A population's margins, its shares and means, from what a user gives or from a target table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pydantic
from pydantic import BeforeValidator

from steelyard.core.align.reconcile import reconcile
from steelyard.core.arrays import Floats
from steelyard.core.errors import InputError
from steelyard.core.tables.frames import as_table
from steelyard.core.tables.names import listed, require_names
from steelyard.core.tables.options import DEFAULT_LIMITS, NO_OVERRIDES
from steelyard.core.tables.table import ColumnType, Table
from steelyard.core.tables.typing.build import RawTable, build_table, row_number
from steelyard.core.tables.typing.cells import as_floats
from steelyard.core.tables.typing.field import Field
from steelyard.core.tables.typing.levels import Levels, count_values
from steelyard.core.tables.typing.native import spelt

MEAN = "mean"
ROUNDING = 0.02
"""Published shares are rounded, and may miss a sum of 1 by this much."""


def _with_text_keys(figures: Any) -> Any:
    """In Python a value may be a number or a boolean, and the figures may be a pandas series."""
    return {spelt(key): figure for key, figure in figures.items()} if hasattr(figures, "items") else figures


def _without_bare_numbers(margins: Any) -> Any:
    for name, figure in margins.items() if isinstance(margins, Mapping) else ():
        if isinstance(figure, Real):
            shown = f'{{"{MEAN}": {figure}}}'
            raise ValueError(f"{name!r} has a bare number. Write {shown}, or give each value its share.")
    return margins


Figures: TypeAlias = Annotated[
    dict[str, float], BeforeValidator(_with_text_keys), pydantic.Field(min_length=1)
]
Margins: TypeAlias = Annotated[
    dict[str, Figures], pydantic.Field(min_length=1), BeforeValidator(_without_bare_numbers)
]


@dataclass(frozen=True)
class Margin:
    """What one column must come to, among the rows that have a value in it."""

    field: Field
    levels: Levels | None
    """None for a mean."""
    figures: Floats
    """Each level's share, or the mean."""
    gap_share: float | None = None
    """Of rows with no value. None keeps the source's own."""

    @classmethod
    def given(cls, name: str, figures: Mapping[str, float], files: Mapping[str, Table]) -> Self:
        """`files` hold the source's column."""
        if list(figures) == [MEAN] and (field := reconcile(name, files)[0]).type in ("number", "boolean"):
            values = np.concatenate([as_floats(field.cells(table)) for table in files.values()])
            _check_mean(name, figures[MEAN], values[~np.isnan(values)])
            return cls(field, None, np.array([figures[MEAN]]))
        field = Field(name, "category")
        known = Levels.fit(count_values(field.cells(table)) for table in files.values())
        totals: dict[str, float] = {}
        for value, figure in figures.items():
            if figure < 0:
                raise _invalid(name, f"gives {value!r} a negative share")
            if (code := known.code(value)) >= 0:
                totals[known.names[code]] = totals.get(known.names[code], 0) + figure
            elif value == MEAN:
                raise _invalid(name, "asks for a mean, but has shares too or is not of numbers")
            elif figure:
                held = listed(known.names)
                raise _invalid(name, f"has a share for {value!r}, which no row has. The rows have {held}")
        others = [value for value in known.names if value not in totals]
        return cls(field, Levels(list(totals)), _as_shares(name, np.array(list(totals.values())), others))

    @classmethod
    def of_target(
        cls, field: Field, source: Sequence[pa.ChunkedArray], target: pa.ChunkedArray, weight: Floats
    ) -> Self | None:
        """None where either side has no value."""
        has_value = weight * target.is_valid().to_numpy()
        if not has_value.any() or all(column.null_count == len(column) for column in source):
            return None
        both_have_gaps = target.null_count and any(column.null_count for column in source)
        gap_share = float(1 - has_value.sum() / weight.sum()) if both_have_gaps else None
        if field.type != "category":
            return cls(
                field, None, np.array([np.average(np.nan_to_num(as_floats(target)), 0, has_value)]), gap_share
            )
        levels = Levels.fit(map(count_values, [*source, target]))
        totals = np.bincount(levels.codes(target).clip(min=0), has_value, len(levels.names))
        return cls(field, levels, totals / totals.sum(), gap_share)


def _invalid(name: str, fault: str) -> InputError:
    return InputError(f"The margin of {name!r} {fault}.", code="invalid_margins")


def _check_mean(name: str, mean: float, values: Floats) -> None:
    if not values.size:
        raise _invalid(name, "cannot be met, since no row has a value")
    if not values.min() <= mean <= values.max():
        span = f"{values.min():g} to {values.max():g}"
        message = f"No weights can give {name!r} a mean of {mean:g}: its values run from {span}."
        raise InputError(message, code="margins_not_met")


def _as_shares(name: str, figures: Floats, others: list[str]) -> Floats:
    """From shares or counts. Shares that stop short of 1 leave the rest to the values that are not named."""
    total = float(figures.sum())
    if others and 0 <= total < 1 - 1e-9 and figures.size:
        return figures
    if others:
        raise _invalid(
            name, f"leaves nothing for {listed(others)}. Give each a share, or 0 to leave its rows out"
        )
    if not total or (figures.max() < 1 and abs(total - 1) > ROUNDING):
        raise _invalid(name, f"has shares that add up to {total:g}, not 1")
    return figures / total


def read_margins(path: str | PathLike[str]) -> dict[str, dict[str, float]]:
    """From JSON that holds the field `margins`, or from a table with the columns column, value and share."""
    if Path(path).suffix.lower() == ".json":
        try:
            given = orjson.loads(Path(path).read_text("utf-8-sig"))
        except ValueError as error:
            raise InputError(f"{path} is not JSON: {error}.", code="invalid_margins") from error
        if isinstance(given, dict):
            return given
    try:
        cells = _margin_cells(path, "number")
    except InputError as error:
        if error.code != "ambiguous_number":
            raise
        cells = _with_percentages(_margin_cells(path, "category"), error)
    margins: dict[str, dict[str, float]] = {}
    for place, row in enumerate(cells.to_pylist(), 1):
        name, value, figure = row.values()
        if None in (name, value, figure) or value in margins.setdefault(name, {}):
            message = f"Row {place} of {path} has an empty cell, or repeats a value."
            raise InputError(message, code="invalid_margins")
        margins[name][value] = figure
    return margins


def _margin_cells(path: str | PathLike[str], share: ColumnType) -> pa.Table:
    types: dict[str, ColumnType] = {"column": "category", "value": "category", "share": share}
    table = as_table(path, NO_OVERRIDES.expecting(types))
    found = require_names(types, table.types, str(path))
    return table.data.select(list(found.values())).rename_columns(list(types))


def _with_percentages(cells: pa.Table, refusal: InputError) -> pa.Table:
    """Unlike a table's column, `share` may have percent signs for one margin and none for another."""
    is_percent = pc.match_substring(cells["share"], "%").fill_null(False).to_numpy()
    names = cells["column"].to_pylist()
    if not is_percent.any() or len(set(zip(names, is_percent, strict=True))) > len(set(names)):
        raise refusal
    # As if between semicolons, so that a decimal mark in doubt is refused and not guessed.
    raw = RawTable(
        {"share": pc.replace_substring(cells["share"], "%", "")}, len(cells), row_number, separator=";"
    )
    figures = build_table(raw, NO_OVERRIDES.expecting({"share": "number"}), DEFAULT_LIMITS).data["share"]
    return cells.set_column(2, "share", pc.divide(figures, np.where(is_percent, 100.0, 1.0)))
