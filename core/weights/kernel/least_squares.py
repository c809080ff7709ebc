"""Three ways to minimise the squared loss a'Ha/2 - h.a, and its cross-validation.

LSIF and unconstrained LSIF: Kanamori, Hido and Sugiyama, JMLR 2009.
Relative uLSIF: Yamada, Suzuki, Kanamori, Hachiya and Sugiyama, NIPS 2011.
"""

from abc import ABC
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from steelyard.core.arrays import Floats, Matrix
from steelyard.core.diagnostics.domains import MAX_COPIES_IN_ONE_FOLD, Domains, domain_shares
from steelyard.core.diagnostics.held_out import cautious_loss, squared_loss
from steelyard.core.errors import Notice
from steelyard.core.kernels import kernel_blocks, kernel_mean
from steelyard.core.sample import Sample
from steelyard.core.weights.kernel.basis import (
    BasisEstimator,
    SearchRows,
    Trial,
    minimise_non_negative,
    second_moment,
)

RIDGES = 10.0 ** np.arange(-3, 2)
MAX_LONE_COEF = 50


class LeastSquaresEstimator(BasisEstimator, ABC):
    ridge: Annotated[
        float | None,
        Field(ge=0, description="The penalty on the coefficients. Chosen on held-out rows if left out."),
    ] = None

    def solve(self, H: Floats, h: Floats, ridge: float) -> Floats:
        """The coefficients, none negative."""
        return np.maximum(ridge_inverse(H, ridge) @ h, 0)

    def target_share(self) -> float:
        """The target's share of the density that the ratio is relative to."""
        return 0.0

    def ridges(self) -> list[float]:
        return RIDGES.tolist() if self.ridge is None else [self.ridge]

    def describe(self, best: Trial, pooled: Sample) -> dict[str, Any]:
        return {"pearson_divergence": -float(squared_loss(best.ratio, pooled, self.target_share())) - 0.5}

    def trials(self, basis: Floats, search: SearchRows) -> Iterator[Trial]:
        alpha, ridges = self.target_share(), self.ridges()

        def fit(source: Floats, target: Floats, centres: NDArray[np.bool_]) -> Floats:
            used, coef = basis[:, centres], np.zeros((len(centres), len(ridges)))
            H, h = second_moment(used, (1 - alpha) * source + alpha * target), target @ used
            coef[centres] = np.column_stack([self.solve(H, h, ridge) for ridge in ridges])
            return coef

        ratios = search.held_out_ratios(basis, fit, len(ridges))
        return (self.judge(ridge, ratio, search.pooled) for ridge, ratio in zip(ridges, ratios, strict=True))

    def judge(self, ridge: float, ratio: Floats, pooled: Sample) -> Trial:
        """Score a held-out ratio once rescaled, as the weights will be.

        Setting negative coefficients to 0 inflates a fit, which would otherwise rule out its good shape.
        """
        alpha = self.target_share()
        source, target = domain_shares(pooled)
        mean = max(float(ratio @ ((1 - alpha) * source + alpha * target)), 1e-30)
        return Trial(float(cautious_loss(ratio / mean, pooled, alpha)), ridge, ratio / mean)

    def coefficients(
        self, domains: Domains, centres: Matrix, bandwidth: float, ridge: float, rng: np.random.Generator
    ) -> tuple[Floats, list[Notice]]:
        alpha = self.target_share()
        sides = [(domains.source, (1 - alpha) * domains.source_weight / domains.n)]
        sides += [(domains.target, alpha * domains.target_weight / domains.m)] if alpha else []
        H, means = np.zeros((centres.shape[0],) * 2), np.zeros(centres.shape[0])
        for X, share in sides:
            for rows, block in kernel_blocks(X, centres, bandwidth):
                H += second_moment(block, share[rows])
                means += share[rows] @ block
        h = kernel_mean(domains.target, centres, bandwidth, domains.target_weight)
        coef = self.solve(H, h, ridge)
        was_judged = self.bandwidth is None or self.ridge is None
        return coef / max(float(means @ coef), 1e-30) if was_judged else coef, []


def ridge_inverse(H: Floats, ridge: float) -> Floats:
    """The inverse of H + ridge I. Equal centres make H singular, so a ridge of 0 is raised just above it."""
    return np.linalg.inv(H + max(ridge, 1e-12 * H.trace(), 1e-100) * np.eye(len(H)))


class LSIF(LeastSquaresEstimator, name="lsif"):
    """A sparse, non-negative sum of kernels fitted to the ratio by least squares."""

    def solve(self, H: Floats, h: Floats, ridge: float) -> Floats:
        # An L1 penalty does not bound a kernel that the source hardly reaches, and folds can miss it.
        unreached = (h > MAX_LONE_COEF * H.diagonal()) & (self.bandwidth is None)
        return minimise_non_negative(H, np.where(unreached, -1.0, h - ridge))

    def ridges(self) -> list[float]:
        # No entry of h passes 1, so an L1 penalty of 1 or more would leave no coefficient.
        return (RIDGES / 100).tolist() if self.ridge is None else [self.ridge]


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


class RuLSIF(LeastSquaresEstimator, name="rulsif"):
    """uLSIF for the relative ratio r / (alpha r + 1 - alpha), which is bounded and so easier to estimate."""

    alpha: Annotated[float, Field(ge=0, lt=1, description="The target's share of the reference density.")] = (
        0.1
    )

    def target_share(self) -> float:
        return self.alpha

    def ratio_kind(self) -> str:
        return "relative_density_ratio" if self.alpha else "density_ratio"
