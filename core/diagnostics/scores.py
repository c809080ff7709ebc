"""Columns as scores from 0 to 1, whose means two samples can be compared by, whatever the values' shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, Matrix, count_passed, join_sparse
from steelyard.core.storable import storable

QUANTILES = np.r_[0.02, np.arange(1, 10) / 10, 0.98]
BINS = 2 * len(QUANTILES) + 2
"""Between the quantiles, on those that are tied, and for gaps."""


class Facet(IntEnum):
    BIN = 0
    RANK = 1
    SPREAD = 2
    """How far the rank is from the middle."""
    VALUE = 3
    """Whether the row has a level, or a word."""


@dataclass(frozen=True)
class Scores:
    matrix: Matrix
    """Sparse, with a row for each row."""
    owners: Ints
    """For each score, its column."""
    facets: Ints

    @classmethod
    def of(cls, matrix: Matrix, owners: Ints | int, facet: Facet = Facet.VALUE) -> Self:
        width = matrix.shape[1]
        return cls(sparse.csr_array(matrix, dtype=np.float32), np.full(width, owners), np.full(width, facet))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        owners, facets = np.hstack([[part.owners, part.facets] for part in parts])
        return cls(join_sparse([part.matrix for part in parts]), owners, facets)

    @property
    def columns(self) -> int:
        return int(self.owners.max()) + 1

    @property
    def groups(self) -> Ints:
        """One code for each facet of each column."""
        return self.owners * len(Facet) + self.facets

    def take(self, rows: slice) -> Self:
        return type(self)(self.matrix[rows], self.owners, self.facets)

    def gaps(self, differences: Floats) -> Floats:
        """From those of the scores' means, each column's largest difference in a share of rows."""
        # A column's bins hold all the rows, so the running sum is back at 0 before the next column's.
        below = np.where(self.facets == Facet.BIN, differences, 0).cumsum()
        shares = np.select([self.facets == Facet.BIN, self.facets == Facet.VALUE], [below, differences])
        gaps = np.zeros(self.columns)
        np.maximum.at(gaps, self.owners, np.abs(shares))
        return gaps


@storable("quantile_bins")
@dataclass(frozen=True)
class QuantileBins:
    """Quantities come as an array with a row for each quantity, and NaN for gaps."""

    cuts: Floats
    ends: Ints
    """Each quantity's lowest and highest bin, whose ranks are 0 and 1."""

    @classmethod
    def fit(cls, quantities: Floats) -> Self:
        ordered, last = np.sort(quantities), (~np.isnan(quantities)).sum(axis=1, keepdims=True).clip(1) - 1
        places = (QUANTILES * last).astype(np.intp)
        low, high = (np.take_along_axis(ordered, at, 1) for at in (places, np.minimum(places + 1, last)))
        middles = low / 2 + high / 2
        # Cutting on both sides of a tied value keeps it apart from its neighbours.
        is_tied, above = (
            (middles[:, :, None] == middles[:, None]).sum(axis=2) > 1,
            np.nextafter(middles, np.inf),
        )
        cuts = np.hstack([np.where(is_tied, middles, above), above])
        return cls(cuts, _bins(np.take_along_axis(ordered, last * [0, 1], 1), cuts))

    def scores(self, quantities: Floats, owners: Ints) -> Scores:
        bins, (count, rows) = _bins(quantities, self.cuts).T, quantities.shape
        low, high = self.ends.T.astype(np.float32)
        ranks = np.where(bins == BINS - 1, 0.5, ((bins - low) / (high - low).clip(1)).clip(0, 1))
        values = np.hstack([np.ones_like(ranks), ranks, np.abs(2 * ranks - 1)])
        others = np.broadcast_to(count * BINS + np.arange(2 * count, dtype=np.int32), (rows, 2 * count))
        places = np.hstack([bins + BINS * np.arange(count, dtype=np.int32), others])
        starts = np.arange(rows + 1, dtype=np.int32) * 3 * count
        matrix = sparse.csr_array((values.ravel(), places.ravel(), starts), (rows, count * (BINS + 2)))
        facets = np.repeat([Facet.BIN, Facet.RANK, Facet.SPREAD], [count * BINS, count, count])
        return Scores(matrix, np.r_[owners.repeat(BINS), owners, owners], facets)


def _bins(quantities: Floats, cuts: Floats) -> Ints:
    passed = np.array(list(map(count_passed, quantities, cuts)), np.uint8).reshape(quantities.shape)
    return np.where(np.isnan(quantities), BINS - 1, passed)
