"""LSIF: Kanamori, Hido and Sugiyama, JMLR 2009."""

from steelyard.core.arrays import Floats
from steelyard.core.weights.basis import minimise_non_negative
from steelyard.core.weights.least_squares import RIDGES, LeastSquaresEstimator


class LSIF(LeastSquaresEstimator, name="lsif"):
    """A sparse, non-negative sum of kernels fitted to the ratio by least squares."""

    def solve(self, H: Floats, h: Floats, ridge: float) -> Floats:
        return minimise_non_negative(H, h - ridge)

    def ridges(self) -> list[float]:
        # No entry of h passes 1, so an L1 penalty of 1 or more would leave no coefficient.
        return (RIDGES / 100).tolist() if self.ridge is None else [self.ridge]
