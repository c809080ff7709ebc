"""The values that numbers had in training, by which to notice others, such as metres for centimetres."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.arrays import Floats, Ints
from steelyard.core.storable import storable

TAIL = 0.005
ENOUGH_VALUES = 10
SMALLER = 5
"""A size is far off if it is this many times smaller than any in training, however wide their range."""


@storable("number_ranges")
@dataclass(frozen=True)
class Ranges:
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
