"""Columns as scores from 0 to 1, whose means two samples can be compared by, whatever the values' shape."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, Matrix, count_passed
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
class ColumnScores:
    """The quantities' bins, ranks and spreads, and then the `values`."""

    values: Matrix
    """Sparse, with a row for each row."""
    owners: Ints
    """For each score, its column."""
    facets: Ints
    bins: Ints
    """For each quantity, the bin of each row. Summing these is ten times as fast as summing `matrix`."""
    ranks: Floats
    """For each quantity, the rank of each bin."""

    @classmethod
    def of(cls, values: Matrix, owners: Ints | int, facets: Ints | Facet = Facet.VALUE) -> Self:
        rows, width = values.shape
        described = np.full(width, owners), np.full(width, facets)
        return cls(
            sparse.csr_array(values, dtype=float), *described, np.zeros((0, rows), int), np.zeros((0, BINS))
        )

    def followed_by(self, *more: Self) -> Self:
        """`more` have no quantities."""
        owners, facets = np.hstack([[part.owners, part.facets] for part in (self, *more)])
        values = sparse.hstack([part.values for part in (self, *more)], format="csr")
        return replace(self, values=values, owners=owners, facets=facets)

    def __len__(self) -> int:
        return int(self.bins.shape[1])

    @property
    def columns(self) -> int:
        return int(self.owners.max()) + 1

    @property
    def groups(self) -> Ints:
        """One code for each facet of each column."""
        return self.owners * len(Facet) + self.facets

    def take(self, rows: slice | Ints) -> Self:
        return replace(self, values=self.values[rows], bins=self.bins[:, rows])

    def matrix(self, places: slice | Ints = slice(None)) -> Matrix:
        """The scores at these places."""
        count, rows = self.bins.shape
        bins = (self.bins.T + BINS * np.arange(count, dtype=np.int32)).ravel()
        held = sparse.csr_array((np.ones(bins.size), bins, np.arange(rows + 1) * count), (rows, count * BINS))
        to_scores = sparse.block_diag([self._of_bins, sparse.eye_array(self.values.shape[1])], format="csr")
        return sparse.hstack([held, self.values], format="csr") @ to_scores[:, places]

    def sums(self, weight: Floats, powers: tuple[int, ...] = (1, 2)) -> Floats:
        """For each power, the weighted sum of each score to that power."""
        held = np.ravel([np.bincount(own, weight, BINS) for own in self.bins])
        return np.array([np.r_[held @ self._of_bins**k, weight @ self.values**k] for k in powers])

    @cached_property
    def _of_bins(self) -> Matrix:
        """The scores of a row that is in each bin."""
        count, ranks = len(self.ranks), self.ranks.ravel()
        places = np.arange(ranks.size), np.arange(count).repeat(BINS)
        ranked = (
            sparse.csr_array((each, places), (ranks.size, count)) for each in (ranks, abs(2 * ranks - 1))
        )
        return sparse.hstack([sparse.eye_array(ranks.size), *ranked], format="csr")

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
        is_tied = (middles[:, :, None] == middles[:, None]).sum(axis=2) > 1
        slack = np.minimum(np.abs(middles) * 2**-23, 1e-3)  # A file may hold the same value as a float32.
        above = np.nextafter(middles + slack, np.inf)
        cuts = np.hstack([np.where(is_tied, middles - slack, above), above])
        return cls(cuts, _bins(np.take_along_axis(ordered, last * [0, 1], 1), cuts))

    def scores(self, quantities: Floats, owners: Ints) -> ColumnScores:
        (count, rows), low, high = quantities.shape, self.ends[:, :1], self.ends[:, 1:]
        ranks = ((np.arange(BINS) - low) / (high - low).clip(1)).clip(0, 1)
        ranks[:, -1] = 0.5
        facets = np.repeat([Facet.BIN, Facet.RANK, Facet.SPREAD], [count * BINS, count, count])
        owners = np.r_[owners.repeat(BINS), owners, owners]
        return ColumnScores(sparse.csr_array((rows, 0)), owners, facets, _bins(quantities, self.cuts), ranks)


def _bins(quantities: Floats, cuts: Floats) -> Ints:
    passed = np.array(list(map(count_passed, quantities, cuts)), np.uint8).reshape(quantities.shape)
    return np.where(np.isnan(quantities), BINS - 1, passed)
