"""Numbers, booleans and dates (as seconds), encoded together so that one row costs a few array calls."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.arrays import Floats, Ints, subsample
from steelyard.core.features.encoders.base import CellReader, ColumnEncoder, Surprises
from steelyard.core.features.layout import Kind
from steelyard.core.scaling import RobustScale
from steelyard.core.storable import storable
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_floats
from steelyard.core.tables.typing.field import NUMERIC, Field

TAIL = 0.005
ENOUGH_VALUES = 10
SMALLER = 5
"""A size is far off if it is this many times smaller than any in training, however wide their range."""
FITTED_ROWS, FITTED_ROWS_IF_WIDE, WIDE = 50_000, 10_000, 100
"""The scale is learnt from at most this many values of each table."""
LARGEST = 1e140
"""Values are cut off here, so that their squares and quotients stay finite."""

HOUR, DAY = 3600.0, 86_400.0
CYCLES = {DAY: HOUR, 7 * DAY: DAY, 365.2425 * DAY: 30 * DAY}
"""The periods in which dates repeat, each with the step in which that shows."""


@storable("number_ranges")
@dataclass(frozen=True)
class Ranges:
    """The values that numbers had in training, by which to notice others, such as metres for centimetres."""

    far_below: Floats
    far_above: Floats
    """One value beyond these is notable."""
    usual_low: Floats
    usual_high: Floats
    """It is notable if most values lie beyond these. Zeros, the same in any unit, do not count."""

    @classmethod
    def of(cls, limits: Sequence[Sequence[float]]) -> Self:
        return cls(*np.array(limits).T.copy())

    def tally(self, values: Floats) -> Ints:
        """For each column, how many values are far off, how many are unusual, and how many count."""
        far = ((values < self.far_below) | (values > self.far_above)).sum(axis=0)
        counted = np.abs(values) > 0
        unusual = counted & ((values < self.usual_low) | (values > self.usual_high))
        return np.array([far, unusual.sum(axis=0), counted.sum(axis=0)])

    def any_far(self, values: Floats) -> bool:
        return bool(np.count_nonzero((values < self.far_below) | (values > self.far_above)))


def notable(tally: Ints) -> dict[int, int]:
    """The columns to tell of, each with the number of its values that are out of range."""
    far, unusual, counted = tally
    counts = np.maximum(far, unusual * ((counted >= ENOUGH_VALUES) & (2 * unusual > counted)))
    return {int(column): int(counts[column]) for column in np.flatnonzero(counts)}


NO_LIMITS = -np.inf, np.inf, -np.inf, np.inf


def _tails(values: Floats) -> Floats:
    """As `np.quantile`, whose checks take longer than sorting a few thousand values."""
    places = np.arange(len(values))
    found: Floats = np.interp(places[-1] * np.array([TAIL, 1 - TAIL]), places, np.sort(values))
    return found


def limits_of(columns: Sequence[pa.ChunkedArray], samples: Sequence[Floats]) -> Sequence[float]:
    """One column's four limits, from its cells and a sample of them in each table."""
    ends = [end for column in columns for end in pc.min_max(column).as_py().values() if end is not None]
    usual = [_tails(some) for sample in samples if len(some := sample[sample != 0])]
    if not usual or sum(map(len, samples)) < ENOUGH_VALUES:
        return NO_LIMITS
    low, high = float(min(ends)), float(max(ends))
    below = low - (width := high - low)
    is_count = low < 10 and all(pa.types.is_integer(column.type) for column in columns)
    if low > width / 20 and not is_count:
        below = max(below, low / SMALLER)
    return below, high + width, float(np.min(usual)), float(np.max(usual))


@storable("encoded_numbers")
@dataclass(frozen=True)
class Numbers(ColumnEncoder):
    """The scaled values, then a flag for each column that had gaps, then sines and cosines of times."""

    is_dense = True

    names: list[str]
    scale: RobustScale
    fill: Floats
    """What stands in for a gap, after scaling."""
    flagged: Ints
    cyclic: Ints
    periods: Floats
    """The period, in seconds, of each column in `cyclic`."""
    binary: Sequence[int] = ()
    """The columns that hold two values and no gaps."""
    ranges: Ranges | None = None

    @classmethod
    def fit(cls, fields: Sequence[Field], tables: Sequence[Table]) -> list[Self]:
        if not (names := [field.name for field in fields if field.type in NUMERIC]):
            return []
        clocks = {field.name for field in fields if field.taken_as == "time"}
        centre, spread, fill = np.zeros((3, len(names)))
        flagged, binary, cyclic, periods, limits = [], [], [], [], []
        for j, name in enumerate(names):
            columns = [table.data[name] for table in tables]
            samples = _samples(columns, FITTED_ROWS_IF_WIDE if len(names) > WIDE else FITTED_ROWS)
            limits.append(limits_of(columns, samples) if tables[0].types[name] == "number" else NO_LIMITS)
            values = np.concatenate(samples)
            scale = RobustScale.fit(values[:, None])
            scale = replace(scale, spread=scale.spread.clip(min=1 / LARGEST))
            centre[j], spread[j] = scale.centre[0], scale.spread[0]
            scaled = scale.apply(values)
            fill[j] = scaled.mean() if values.size else 0.0
            if any(column.null_count for column in columns):
                flagged.append(j)
            elif ((scaled == 0) | (scaled == 1)).all():
                binary.append(j)
            cycles = _cycles(values) if tables[0].types[name] == "datetime" else [DAY] * (name in clocks)
            for period in cycles:
                cyclic.append(j)
                periods.append(period)
        indices = np.array(flagged, np.intp), np.array(cyclic, np.intp)
        return [
            cls(
                names,
                RobustScale(centre, spread),
                fill,
                *indices,
                np.array(periods),
                binary,
                Ranges.of(limits),
            )
        ]

    @property
    def outputs(self) -> tuple[list[str], Ints, Ints]:
        count = len(self.names)
        owners = np.concatenate([np.arange(count), self.flagged, self.cyclic, self.cyclic])
        kinds = np.full(len(owners), Kind.NUMBER)
        kinds[[*self.binary, *range(count, count + len(self.flagged))]] = Kind.INDICATOR
        return self.names, owners, kinds

    def encode(self, cells: CellReader, surprises: Surprises) -> Floats:
        block = np.zeros((cells.rows, len(self.names) + len(self.flagged) + 2 * len(self.cyclic)), np.float32)
        tallies = []
        for rows, values in cells.numbers(self.names):
            self._fill(values, block[rows], surprises)
            if self.ranges and (cells.rows >= ENOUGH_VALUES or self.ranges.any_far(values)):
                tallies.append(self.ranges.tally(values))
        for column, count in notable(np.sum(tallies, axis=0)).items() if tallies else []:
            surprises.setdefault("out_of_range", Counter())[self.names[column]] += count
        return block

    def _fill(self, values: Floats, out: Floats, surprises: Surprises) -> None:
        count, flags = len(self.names), len(self.flagged)
        if np.count_nonzero(np.abs(values) <= LARGEST) == values.size:  # False with any gap.
            out[:, :count] = self.scale.apply(values)
        else:
            gaps = np.isnan(values)
            values = np.minimum(np.maximum(values, -LARGEST), LARGEST)
            out[:, :count] = np.where(gaps, self.fill, self.scale.apply(values))
            out[:, count : count + flags] = gaps[:, self.flagged]
            unseen = gaps.sum(axis=0)
            unseen[self.flagged] = 0
            for column in unseen.nonzero()[0]:
                surprises.setdefault("unseen_gaps", Counter())[self.names[column]] += int(unseen[column])
        if len(self.cyclic):
            angles = values[:, self.cyclic] % self.periods * (2 * np.pi / self.periods)
            # Halved, so that opposite ends of a cycle lie as far apart as an indicator's two values.
            waves = np.concatenate([np.sin(angles), np.cos(angles)], axis=1) / 2
            out[:, count + flags : count + flags + waves.shape[1]] = np.where(np.isnan(waves), 0.0, waves)


def _samples(columns: Iterable[pa.ChunkedArray], rows: int) -> list[Floats]:
    rng = np.random.default_rng(0)
    return [subsample(as_floats(column.drop_null()), rows, rng).clip(-LARGEST, LARGEST) for column in columns]


def _cycles(seconds: Floats) -> list[float]:
    """The periods that the dates cover twice or more, finely enough to tell their parts apart."""
    distinct = np.unique(seconds)
    if len(distinct) < 20:
        return []
    span, finest = distinct[-1] - distinct[0], np.diff(distinct).min()
    return [
        period
        for period, step in CYCLES.items()
        if span >= 2 * period and finest < period / 2 and len(np.unique(distinct % period // step)) > 2
    ]
