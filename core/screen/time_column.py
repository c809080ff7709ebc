"""The column that says when each row happened: finding it, and reading its values as seconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from steelyard.core.align.aligned import AlignedTables
from steelyard.core.align.reconcile import reconcile
from steelyard.core.arrays import Floats
from steelyard.core.errors import InputError
from steelyard.core.storable import storable
from steelyard.core.tables.names import listed
from steelyard.core.tables.typing.cells import as_floats
from steelyard.core.tables.typing.field import Field

HOUR, DAY = 3600.0, 86_400.0
YEAR = 365.2425 * DAY
BEYOND = 0.9  # the share of the target that must lie after the source, or before it
FEWEST_TIMES, FEWEST_ROWS = 6, 30  # in a source whose time is found unasked; fewer are snapshots
FURTHEST = 2.5e11  # seconds from 1970, about the year 9900
MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTHS = {word: at for at, name in enumerate(MONTH_NAMES, 1) for word in (name, str(at))}

TimeForm = Literal["seconds", "parts", "year", "year_month", "year_month_day", "count"]


@storable("time_column")
@dataclass(frozen=True)
class TimeColumn:
    fields: list[Field]
    """One, or a year and a month, and then perhaps a day and an hour."""
    form: TimeForm = "seconds"
    """A `count`, such as a week's number, gives an order but no calendar."""
    per_second: float = 1.0

    @classmethod
    def of(cls, tables: AlignedTables) -> Self | None:
        return cls._named(tables, tables.time_columns) if tables.time_columns else cls._found(tables)

    @classmethod
    def _named(cls, tables: AlignedTables, names: list[str]) -> Self:
        if tables.label in names:
            raise _invalid(names, "is the label")
        fields = [_field(tables, name, is_month=at == 1) for at, name in enumerate(names)]
        found = cls(fields, "parts") if fields[1:] else cls._of_one(tables, fields[0])
        source, target = found.of_sides(tables)
        if not (len(source) and len(target)):
            hint = ". Name a year, a month, and then any day and hour" if fields[1:] else ""
            raise _invalid(names, f"gives no row of the {'target' if len(source) else 'source'} a time{hint}")
        if not np.ptp(source):
            raise _invalid(names, "has the same time throughout the source")
        return found

    @classmethod
    def _found(cls, tables: AlignedTables) -> Self | None:
        """The date in which the target lies most clearly after or before the source."""
        best, most, asked = None, (BEYOND, 0), tables.roles
        others = {tables.label, tables.weight_column, *tables.find(asked.ignore)}
        for name in tables.names if asked.features is None else tables.find(asked.features):
            types = {part.has(name) and part.stored[part.own_names[name]].type for part in tables.parts}
            if types != {"datetime"} or name in others:
                continue
            own = cls([reconcile(name, tables.files(name))[0]])
            source, target = own.of_sides(tables)
            is_filled = 2 * len(target) > tables.target.rows and 2 * len(source) > tables.source_rows
            if is_filled and len(source) >= FEWEST_ROWS and len(np.unique(source)) >= FEWEST_TIMES:
                merit = max(shares_beyond(source, target)), len(source) + len(target)
                best, most = (own, merit) if merit > most else (best, most)
        return best

    @classmethod
    def _of_one(cls, tables: AlignedTables, field: Field) -> Self:
        values = np.concatenate([as_floats(field.cells(part.column(field.name))) for part in tables.parts])
        values = values[np.isfinite(values)]
        if field.type == "datetime" or not len(values):
            return cls([field])
        usual = np.median(values)
        if usual >= 1e8:
            # Unix time since 1973, in seconds or in thousandths of them, and so on.
            return cls([field], per_second=1000.0 ** (np.log10(usual / 1e8) // 3))
        packed: dict[TimeForm, int] = {"year": 1, "year_month": 100, "year_month_day": 10_000}
        for form, unit in packed.items():
            if 1500 <= usual / unit < 2200 and not np.isnan(cls([field], form).seconds([values])).any():
                return cls([field], form)
        return cls([field], "count")

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    def of_sides(self, tables: AlignedTables) -> tuple[Floats, Floats]:
        """The times of the source's rows and of the target's, where they have one."""
        times, n = self.of_rows(tables), tables.source_rows
        return times[:n][~np.isnan(times[:n])], times[n:][~np.isnan(times[n:])]

    def of_rows(self, tables: AlignedTables) -> Floats:
        parts = [[field.cells(part.column(field.name)) for field in self.fields] for part in tables.parts]
        return np.concatenate([self.of_columns(columns) for columns in parts])

    def of_columns(self, columns: Sequence[Any]) -> Floats:
        return self.seconds(
            [
                month_numbers(column.to_pylist()) if field.type == "category" else as_floats(column)
                for field, column in zip(self.fields, columns, strict=True)
            ]
        )

    def seconds(self, values: Sequence[Floats]) -> Floats:
        """Since 1970, from each field's values. NaN where they give no time."""
        first = values[0]
        if self.form == "parts":
            return _from_parts(*values)
        if self.form == "year":
            return _from_parts(np.floor(first), np.ones_like(first)) + (first - np.floor(first)) * YEAR
        if self.form == "year_month":
            return _from_parts(first // 100, first % 100)
        if self.form == "year_month_day":
            return _from_parts(first // 10_000, first // 100 % 100, first % 100)
        return np.where(np.abs(first) < FURTHEST * self.per_second, first / self.per_second, np.nan)


def shares_beyond(source: Floats, target: Floats) -> tuple[float, float]:
    """Of the target, before and after all but the source's stray times. The two may meet in one day."""
    first, last = np.quantile(source, 0.01, method="lower"), np.quantile(source, 0.99, method="higher")
    return float(np.mean(target <= first)), float(np.mean(target >= last))


def month_numbers(names: Sequence[str | None]) -> Floats:
    return np.array([MONTHS.get((name or "").lstrip("0")[:3].lower(), np.nan) for name in names], float)


def _from_parts(year: Floats, month: Floats, day: Floats | int = 1, hour: Floats | int = 0) -> Floats:
    is_time = (year >= 1) & (year < 9900) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    months = np.where(is_time, (year - 1970) * 12 + month - 1, 0).astype(np.int64).astype("datetime64[M]")
    seconds = months.astype("datetime64[s]").astype(np.float64) + (day - 1) * DAY + hour * HOUR
    return np.where(is_time & (np.abs(hour) <= 24), seconds, np.nan)


def _field(tables: AlignedTables, name: str, is_month: bool) -> Field:
    """Numbers with leading zeros, such as the month 01, were read as a category."""
    field = reconcile(name, tables.files(name))[0]
    if field.type in ("number", "datetime"):
        return field
    some = Field(name, "category").cells(tables.target.column(name)).drop_null()[:100].to_pylist()
    if is_month and not np.isnan(month_numbers(some)).any() and not all(map(str.isdecimal, some)):
        return Field(name, "category")
    try:
        for table in tables.files(name).values():
            Field(name, "number").cells(table)
    except InputError as error:
        raise _invalid([name], f"must hold dates or numbers. {error}".rstrip(".")) from error
    return Field(name, "number")


def _invalid(names: list[str], fault: str) -> InputError:
    return InputError(f"The time column {listed(names)} {fault}.", code="invalid_time_column")
