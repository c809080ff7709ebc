"""Unconstrained LSIF: Kanamori, Hido and Sugiyama, JMLR 2009."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steelyard.core.arrays import Floats
from steelyard.core.diagnostics.domains import MAX_COPIES_IN_ONE_FOLD
from steelyard.core.weights.kernel.basis import SearchRows, Trial, second_moment
from steelyard.core.weights.kernel.least_squares import LeastSquaresEstimator, ridge_inverse


class ULSIF(LeastSquaresEstimator, name="ulsif"):
    """A sum of kernels fitted to the ratio by ridge regression, validated by leave-one-out in closed form."""

    def trials(self, basis: Floats, search: SearchRows) -> Iterator[Trial]:
        pooled = search.pooled
        if pooled.groups is not None:
            # Leaving out one row would leave in the rest of its unit.
            yield from super().trials(basis, search)
            return
        sides = [np.flatnonzero(pooled.y == domain) for domain in (0, 1)]
        source, target = (basis[rows] for rows in sides)
        source_weight, target_weight = (pooled.weight[rows] / pooled.weight[rows].mean() for rows in sides)
        # Copies of a row share its fold, and a kernel on a copy flatters the row as much as its own.
        own = (target > 0.999) & (search.fold[sides[1], None] == search.fold[search.centre_rows])
        # A commoner row is a cell of a discrete table, which only its own kernel can weigh.
        own &= (target > 0.999).sum(axis=0) <= MAX_COPIES_IN_ONE_FOLD
        leave_out = LeaveOneOut(source, target, source_weight, target_weight, own)
        for ridge in self.ridges():
            yield self.judge(ridge, np.concatenate(leave_out.ratios(ridge), dtype=np.float64), pooled)


class LeaveOneOut:
    """Fits that each leave out source row i and target row i, by a rank-one update.

    The smaller domain's rows are reused in turn, so that every row of the larger is left out once.
    The kernels that `own` marks for a target row are left out of its score.
    """

    def __init__(
        self, source: Floats, target: Floats, source_weight: Floats, target_weight: Floats, own: NDArray[Any]
    ) -> None:
        self.n, self.m = n, m = len(source), len(target)
        self.H = second_moment(source, source_weight / n)
        source_weight, target_weight = source_weight.astype(source.dtype), target_weight.astype(source.dtype)
        pairs = np.arange(max(n, m))
        self.source, self.target = source[pairs % n], target[pairs % m]
        self.own_centres = np.nonzero(own[pairs % m])
        self.removed = source_weight[pairs % n]
        left_out = target_weight[pairs % m, None]
        self.h = (target_weight @ target - left_out * self.target) / np.maximum(m - left_out, 1e-12)

    def ratios(self, ridge: float) -> tuple[Floats, Floats]:
        """The ratio at each source row and at each target row, from a fit without it."""
        n = self.n
        inverse = ridge_inverse(self.H, ridge * (n - 1) / n).astype(self.source.dtype)
        coef, pull = self.h @ inverse, self.source @ inverse
        leverage = self.removed * np.einsum("ij,ij->i", self.source, pull)
        pull *= (self.removed * np.einsum("ij,ij->i", self.source, coef) / np.maximum(n - leverage, 1e-9))[
            :, None
        ]
        coef += pull
        np.maximum(coef, 0, out=coef)
        coef[self.own_centres] = 0
        source, target = (
            np.einsum("ij,ij->i", rows, coef) * (n - 1) / n for rows in (self.source, self.target)
        )
        return source[:n], target[: self.m]
