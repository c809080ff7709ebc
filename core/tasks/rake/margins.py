"""A population's margins, its shares and means, from what a user gives or from a target table."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pydantic
from pydantic import BeforeValidator

from steelyard.core.align.reconcile import reconcile
from steelyard.core.arrays import Floats
from steelyard.core.errors import InputError
from steelyard.core.tables.names import listed
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_floats
from steelyard.core.tables.typing.field import Field
from steelyard.core.tables.typing.levels import NUMBER, UNSEEN, Levels, count_values
from steelyard.core.tables.typing.native import spelt
from steelyard.core.tasks.rake.bands import band_codes, read_bands
from steelyard.core.tasks.rake.rounding import half_step, is_total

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
    rounding: Floats | None = None
    """How far rounding may have moved each of the given shares."""
    bands: Floats | None = None
    """Where the levels are ranges of a number, their ends."""
    total: str | None = None
    """A given value that was the sum of the others."""

    @classmethod
    def given(cls, name: str, figures: Mapping[str, float], files: Mapping[str, Table]) -> Self:
        """`files` hold the source's column."""
        if list(figures) == [MEAN] and (numbers := _numbers(name, files)):
            _check_mean(name, figures[MEAN], numbers[1][~np.isnan(numbers[1])])
            return cls(numbers[0], None, np.array([figures[MEAN]]))
        if negative := [value for value, figure in figures.items() if figure < 0]:
            raise _invalid(name, f"gives {negative[0]!r} a negative share")
        field = Field(name, "category")
        known = Levels.fit(count_values(field.cells(table)) for table in files.values())
        total = _total_among(figures, known)
        figures = {value: figure for value, figure in figures.items() if value != total}
        names_ranges = any(known.code(value) < 0 and not re.fullmatch(NUMBER, value) for value in figures)
        bands = read_bands(list(figures)) if names_ranges else None
        if bands is not None and (numbers := _numbers(name, files)):
            field, others = numbers[0], _outside_bands(name, figures, bands, numbers[1])
        else:
            figures, bands = _by_level(name, figures, known), None
            others = [value for value in known.names if value not in figures]
        given = np.array(list(figures.values()))
        shares = _as_shares(name, given, others)
        # The total that the shares are taken of was rounded too.
        step = half_step(given.tolist()) * shares.sum() / (given.sum() or 1)
        rounding = step * (1 + shares * len(shares)) * (shares > 0)
        return cls(field, Levels(list(figures)), shares, None, rounding, bands, total)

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


def _numbers(name: str, files: Mapping[str, Table]) -> tuple[Field, Floats] | None:
    field = reconcile(name, files)[0]
    if field.type not in ("number", "boolean"):
        return None
    return field, np.concatenate([as_floats(field.cells(table)) for table in files.values()])


def _total_among(figures: Mapping[str, float], known: Levels) -> str | None:
    """The first or last value, if no row has it and its figure is the sum of the others, in any language."""
    values = list(figures)
    if any(abs(sum(figures.values()) / whole - 1) <= ROUNDING for whole in (1, 100)):
        return None
    for value in (values[-1], values[0]):
        is_word = known.code(value) < 0 and not re.search(r"\d", value)
        if is_word and is_total(figures[value], [figures[other] for other in values if other != value]):
            return value
    return None


def _by_level(name: str, figures: Mapping[str, float], known: Levels) -> dict[str, float]:
    totals: dict[str, float] = {}
    for value, figure in figures.items():
        if (code := known.code(value)) >= 0:
            totals[known.names[code]] = totals.get(known.names[code], 0) + figure
        elif value == MEAN:
            raise _invalid(name, "asks for a mean, but has shares too or is not of numbers")
        elif figure:
            held = listed(known.names)
            raise _invalid(name, f"has a share for {value!r}, which no row has. The rows have {held}")
    return totals


def _outside_bands(name: str, figures: Mapping[str, float], bands: Floats, values: Floats) -> list[str]:
    codes = band_codes(values, bands)
    held = set(np.unique(codes).tolist())
    for code, (value, figure) in enumerate(figures.items()):
        if figure and code not in held:
            raise _invalid(name, f"has a share for {value!r}, in which no row lies")
    return [f"{value:g}" for value in np.unique(values[codes == UNSEEN])[:100]]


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
