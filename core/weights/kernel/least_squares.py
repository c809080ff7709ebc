"""What LSIF, uLSIF and RuLSIF share: the squared loss a'Ha/2 - h.a, and its cross-validation."""

from abc import ABC
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from steelyard.core.arrays import Floats, Matrix
from steelyard.core.diagnostics.domains import Domains, domain_shares
from steelyard.core.diagnostics.held_out import cautious_loss, squared_loss
from steelyard.core.errors import Notice
from steelyard.core.kernels import kernel_blocks, kernel_mean
from steelyard.core.sample import Sample
from steelyard.core.weights.kernel.basis import BasisEstimator, SearchRows, Trial, second_moment

RIDGES = 10.0 ** np.arange(-3, 2)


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
