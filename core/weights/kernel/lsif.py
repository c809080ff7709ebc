"""LSIF: Kanamori, Hido and Sugiyama, JMLR 2009."""

import numpy as np

from steelyard.core.arrays import Floats
from steelyard.core.weights.kernel.basis import minimise_non_negative
from steelyard.core.weights.kernel.least_squares import RIDGES, LeastSquaresEstimator

MAX_LONE_COEF = 50


class LSIF(LeastSquaresEstimator, name="lsif"):
    """A sparse, non-negative sum of kernels fitted to the ratio by least squares."""

    def solve(self, H: Floats, h: Floats, ridge: float) -> Floats:
        # An L1 penalty does not bound a kernel that the source hardly reaches, and folds can miss it.
        unreached = (h > MAX_LONE_COEF * H.diagonal()) & (self.bandwidth is None)
        return minimise_non_negative(H, np.where(unreached, -1.0, h - ridge))

    def ridges(self) -> list[float]:
        # No entry of h passes 1, so an L1 penalty of 1 or more would leave no coefficient.
        return (RIDGES / 100).tolist() if self.ridge is None else [self.ridge]
