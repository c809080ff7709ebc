"""A job's time column: how much time has passed, and the row's place in each cycle that the source shows.

A cycle comes twice. Lines and kernels read its waves or flags, and trees read it as one number to cut.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np

from steelyard.core.arrays import Floats, Ints, Matrix, dense
from steelyard.core.features.encoders.base import CellReader, ColumnEncoder, Surprises
from steelyard.core.features.layout import Kind
from steelyard.core.screen.time_column import DAY, HOUR, YEAR, TimeColumn, month_numbers, shares_beyond
from steelyard.core.storable import storable
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.field import Field
from steelyard.core.wording import counted, number

WAVES = {"day": 8, "week": 0, "month": 3, "year": 6}
"""For each cycle, the waves that it has. A week has a flag for each day."""
WEEKEND_WAVES = 4  # by which a weekend's day differs from others
SHORTEST_PARTS = {"year": YEAR, "month": YEAR / 12, "week": 7 * DAY, "day": DAY, "hour": HOUR, "minute": 60.0}


class Term(IntEnum):
    ELAPSED = 0
    GAP = 1
    PLACE = 2
    """In a cycle, from 0 to 1."""
    MAIN_WAVE = 3
    """The sine or cosine that goes round once in a cycle."""
    DETAIL = 4
    """A quicker wave, or a weekday's flag."""


@storable("calendar")
@dataclass(frozen=True)
class Calendar(ColumnEncoder):
    """It comes first in the matrix, and its first column is the elapsed time."""

    time: TimeColumn
    start: float
    span: float
    """Elapsed time runs from 0 to 1 through the source, toward the target. Toward the past it is negative."""
    step: float
    """The usual seconds from one time to the next."""
    cycles: list[str]
    now: float
    """The elapsed time of a row that has none: the middle of the target."""
    has_gaps: bool
    tested: float | None = None
    """The elapsed time up to which the model was tested."""

    @classmethod
    def fit(cls, fields: Sequence[Field], tables: Sequence[Table]) -> list[Self]:
        """No type of column gets one. See `of`."""
        return []

    @classmethod
    def of(cls, time: TimeColumn, tables: Sequence[Table]) -> Self:
        """The target comes last."""
        *sources, target = (time.of_columns([table.data[name] for name in time.names]) for table in tables)
        source = np.concatenate(sources)
        has_gaps = bool(np.isnan(source).any() or np.isnan(target).any())
        distinct, target = np.unique(source[~np.isnan(source)]), target[~np.isnan(target)]
        before, after = shares_beyond(distinct, target)
        start, end = distinct[[-1, 0] if before > max(after, 0.5) else [0, -1]].tolist()
        span, step = end - start or 1.0, float(np.median(np.diff(distinct))) if distinct[1:].size else 1.0
        reach = float(np.ptp(np.r_[distinct[[0, -1]], target]))
        is_shown = {
            "day": abs(span) >= DAY and len(np.unique(distinct % DAY // 60)) > 2 - (step < 0.6 * DAY),
            "week": abs(span) >= 7 * DAY and step < 4 * DAY,
            "month": abs(span) >= 90 * DAY and step < 8 * DAY,
            "year": recalls_season(abs(span), reach) and step < 0.6 * YEAR,
        }
        cycles = [cycle for cycle in WAVES if is_shown[cycle] and time.form != "count"]
        return cls(time, start, span, step, cycles, float((np.median(target) - start) / span), has_gaps)

    @cached_property
    def terms(self) -> Ints:
        """Of each column."""
        terms = [Term.ELAPSED, *[Term.GAP] * self.has_gaps, *[Term.PLACE] * len(self.cycles)]
        terms += [Term.MAIN_WAVE if is_main else Term.DETAIL for is_main in self._waves[3]]
        return np.array(terms + [Term.DETAIL] * 7 * ("week" in self.cycles))

    @cached_property
    def season(self) -> Ints:
        """The columns that tell the time of year: its place, then the main sine and cosine, and so on."""
        if "year" not in self.cycles:
            return np.zeros(0, np.intp)
        at, first = self.cycles.index("year"), 1 + self.has_gaps
        return np.append(first + at, first + len(self.cycles) + np.flatnonzero(self._waves[0] == at))

    @property
    def outputs(self) -> tuple[list[str], Ints, Ints]:
        kinds = np.where(self.terms == Term.GAP, Kind.INDICATOR, Kind.NUMBER)
        return self.time.names[:1], np.zeros(len(kinds), np.intp), kinds

    @property
    def is_dense(self) -> bool:
        return True

    def encode(self, cells: CellReader, surprises: Surprises) -> Floats:
        values, name = self._values(cells), self.time.fields[0].name
        seconds = self.time.seconds(values)
        block, first = np.zeros((cells.rows, len(self.terms)), np.float32), 1 + self.has_gaps
        gaps = np.isnan(seconds)
        if missing := np.count_nonzero(gaps):
            seconds = np.where(gaps, self.start + self.now * self.span, seconds)
        block[:, 0] = (seconds - self.start) / self.span
        if self.cycles:
            self._fill_cycles(seconds, block[:, first:])
        if missing:
            block[gaps, first + len(self.cycles) :] = 0
            if self.has_gaps:
                block[:, 1] = gaps
            else:
                emptiest = self.time.names[np.isnan(values).sum(axis=1).argmax()]
                surprises.setdefault("unseen_gaps", Counter())[emptiest] += int(missing)
        if self.tested is not None and (far := np.count_nonzero((block[:, 0] > self.tested) & ~gaps)):
            surprises.setdefault("beyond_backtest", Counter())[name] += int(far)
        return block

    def moment(self, elapsed: float) -> str | float:
        """As a report gives it. The matrix holds the time to about seven digits."""
        seconds = self.start + elapsed * self.span
        if self.time.form == "count":
            return round(seconds, max(0, 5 - int(np.log10(abs(self.span)))))
        for unit, size in ("D", DAY), ("m", 60.0), ("s", 1.0):
            if unit == "s" or abs(seconds - size * round(seconds / size)) <= 3e-7 * abs(self.span):
                break
        return str(np.datetime64(int(size * round(seconds / size)), "s").astype(f"M8[{unit}]"))

    def duration(self, elapsed: float) -> str:
        """Such as "5 weeks"."""
        seconds = abs(elapsed * self.span)
        if self.time.form == "count":
            return f"{number(seconds, 2)} of {self.time.names[0]!r}"
        units = (
            unit for unit in SHORTEST_PARTS.items() if seconds >= max(1.9, self.step / unit[1]) * unit[1]
        )
        unit, size = next(units, ("second", 1.0))
        return counted(max(round(seconds / size), 1), unit)

    def _values(self, cells: CellReader) -> list[Floats]:
        return [
            month_numbers(cells.values(field.name))
            if field.type == "category"
            else np.concatenate([np.zeros(0), *(part[:, 0] for _, part in cells.numbers([field.name]))])
            for field in self.time.fields
        ]

    def _fill_cycles(self, seconds: Floats, out: Floats) -> None:
        days, places = seconds // DAY, np.empty((len(seconds), len(self.cycles) + 1))
        weekday = (days + 3) % 7  # 1970 began on a Thursday.
        places[:, -1] = weekday >= 5
        if "month" in self.cycles or "year" in self.cycles:
            dates = days.astype(np.int64).view("M8[D]")
            months = dates.astype("M8[M]")
            in_month = (dates - months).view(np.int64) / 31
        for at, cycle in enumerate(self.cycles):
            if cycle == "year":
                # By month and day, so that a holiday keeps its place in a leap year.
                places[:, at] = (months.view(np.int64) % 12 + in_month) / 12
            else:
                places[:, at] = (
                    in_month if cycle == "month" else weekday / 7 if cycle == "week" else seconds / DAY - days
                )
        cycle_of, (turns, phases, sizes), on_weekends, _ = self._waves
        count, end = len(self.cycles), len(self.cycles) + len(cycle_of)
        out[:, :count] = places[:, :-1]
        out[:, count:end] = np.sin(places[:, cycle_of] * turns + phases) * sizes
        if on_weekends:
            out[:, end - on_weekends : end] *= places[:, -1:]
        if "week" in self.cycles:
            out[:, end:] = weekday[:, None] == np.arange(7)

    @cached_property
    def _waves(self) -> tuple[Ints, Floats, int, Any]:
        """Each one's cycle; its turns, phase and size; how many at the end are for weekends; which are main.

        Quicker waves are smaller, so that a penalty holds them back more. So are a month's, which are rare.
        """
        groups = [
            (at, WAVES[cycle], 0.15 if cycle == "month" else 0.5) for at, cycle in enumerate(self.cycles)
        ]
        on_weekends = WEEKEND_WAVES * (self.cycles[:2] == ["day", "week"])
        waves = np.array(
            [
                (at, 2 * np.pi * turns, phase, size / turns**0.5)
                for at, count, size in [*groups, (0, on_weekends, 0.45)]
                for turns in range(1, count + 1)
                for phase in (0, np.pi / 2)
            ]
        ).reshape(-1, 4)
        return waves[:, 0].astype(np.intp), waves[:, 1:].T.copy(), 2 * on_weekends, waves[:, 3] == 0.5


def elapsed(X: Matrix) -> Floats:
    """Of rows that start with a calendar."""
    return dense(X[:, :1])[:, 0].astype(np.float64)


def recalls_season(span: float, reach: float) -> bool:
    """Whether rows over `span` seconds show the time of year of some that lie `reach` from their start.

    Otherwise the time of year is only the passing of time under another name.
    """
    return span > 0.5 * YEAR and reach > 1.05 * YEAR
