"""Kernel mean matching with a ridge toward equal weights, solved in a low-rank dual.

With Nystrom features f, the weights w(x) = clip(1 + v.f(x) + c, 0, B) minimise
|mean_source(w f) - mean_target(f)|^2 / 2 + ridge * mean_source((w - 1)^2) / 2 subject to mean_source(w) = 1.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.diagnostics.domains import Domains, domain_shares, splits
from steelyard.core.kernels import (
    Nystrom,
    gaussian,
    gaussian_kernel,
    kernel_blocks,
    kernel_mean,
    squared_distances,
)
from steelyard.core.newton import Point, newton
from steelyard.core.progress import report
from steelyard.core.sample import Sample
from steelyard.core.selection.folds import out_of_fold
from steelyard.core.weights.kernel.basis import KernelRatio, second_moment

HESSIAN_ROWS = 20_000
MAX_STEPS = 60
# Whitening magnifies the kernel's rounding error by the inverse root of the jitter.
JITTER = {"float32": 1e-5, "float64": 1e-9}
TOLERANCE = {"float32": 1e-7, "float64": 1e-13}
SAMPLED_TOLERANCE = 1e-5
"""About the mean squared change in the weights. A sampled Hessian gains digits slowly, at a pass each."""


def _nystrom(centres: Matrix, bandwidth: float) -> Nystrom:
    exact = centres.astype(np.float64)
    return Nystrom(gaussian_kernel(exact, exact, bandwidth), JITTER[centres.dtype.name])


def held_out_ratios(
    pooled: Sample, fold: Ints, centres: Matrix, bandwidths: Iterable[float], ridges: Floats, upper: float
) -> Floats:
    """Each row's ratio from the other folds, by bandwidth and ridge."""
    distances, (source, target) = squared_distances(pooled.X, centres), domain_shares(pooled)
    paths = []
    for bandwidth in bandwidths:
        kernel = gaussian(distances, bandwidth)
        features = _nystrom(centres, bandwidth).features(kernel - source.astype(kernel.dtype) @ kernel)
        shares = np.array([source, target], kernel.dtype)
        predict = partial(_ridge_path, features, shares, second_moment(features, shares[0]), ridges)
        path = out_of_fold(splits(fold), predict, np.zeros((len(pooled), len(ridges)))).T.clip(0, upper)
        paths.append(path / np.maximum(path @ source, 1e-12)[:, None])
    return np.array(paths)


def _ridge_path(
    features: Floats, shares: Floats, square: Floats, ridges: Floats, kept: Ints, held_out: Ints
) -> Floats:
    """The bounds are applied only after solving, which makes the whole ridge path one eigenproblem."""
    rows, own = features[held_out], shares[:, held_out]
    mass = 1 - own.sum(axis=1, dtype=np.float64)
    source, target = (shares @ features - own @ rows) / mass[:, None]
    covariance = (square - second_moment(rows, own[0])) / mass[0] - np.outer(source, source)
    values, vectors = np.linalg.eigh(covariance)
    slopes = ((target - source) @ vectors / (np.maximum(values, 0) + ridges[:, None])) @ vectors.T
    path: Floats = rows @ slopes.T.astype(rows.dtype) + (1 - slopes @ source)
    return path


@dataclass
class LowRankDual:
    """The dual objective of theta = (v, c). Gradients use every row, Hessians a sample."""

    domains: Domains
    centres: Matrix
    bandwidth: float
    upper: float

    def solve(self, ridge: float, rng: np.random.Generator) -> tuple[KernelRatio, Floats, bool]:
        """Semi-smooth Newton: the ratio, its values on the source, and whether it converged."""
        domains, centres, bandwidth = self.domains, self.centres, self.bandwidth
        self.share, self.steps = domains.source_weight / domains.n, count()
        self.nystrom = _nystrom(centres, bandwidth)
        self.target_mean = kernel_mean(domains.target, centres, bandwidth, domains.target_weight)
        self.penalty = np.append(np.full(centres.shape[0], ridge), 0.0)
        self.sampled = domains.pick(HESSIAN_ROWS, rng)[0]
        kernel = gaussian_kernel(domains.source[self.sampled], centres, bandwidth)
        self.features = np.ones((len(kernel), len(self.penalty)), kernel.dtype)
        centred = kernel - self.target_mean.astype(kernel.dtype)
        self.features[:, :-1] = self.nystrom.features(centred)
        self.inside, self.gram = np.zeros(len(kernel), bool), np.zeros((len(self.penalty),) * 2)
        self.cached = [(slice(None), kernel.astype(np.float64))] if len(kernel) == domains.n else None
        tolerance = TOLERANCE[centres.dtype.name] if domains.n <= HESSIAN_ROWS else SAMPLED_TOLERANCE
        start = (np.zeros(len(self.penalty)),)
        (theta,), converged = newton(
            self.objective, self.direction, start, absolute=tolerance, relative=tolerance, steps=MAX_STEPS
        )
        return self.ratio(theta), np.clip(self.free, 0, self.upper), converged

    def ratio(self, theta: Floats) -> KernelRatio:
        coef = self.nystrom.coefficients(theta[:-1])
        offset = float(1 + theta[-1] - coef @ self.target_mean)
        return KernelRatio(self.centres, self.bandwidth, coef, offset, self.upper)

    def objective(self, theta: Floats) -> float:
        """Leaves behind the gradient, and in `free` the weights before clipping."""
        ratio = self.ratio(theta)
        free, matched = np.empty(len(self.share)), np.zeros(len(ratio.coef))
        for rows, block in self.cached or kernel_blocks(self.domains.source, self.centres, self.bandwidth):
            block = block.astype(np.float64, copy=False)
            free[rows] = block @ ratio.coef + ratio.offset
            matched += (self.share[rows] * np.clip(free[rows], 0, self.upper)) @ block
        weights = np.clip(free, 0, self.upper)
        mass = self.share @ weights
        value = self.share @ (weights * (free - weights / 2)) - theta[-1] + self.penalty @ theta**2 / 2
        gradient = np.append(self.nystrom.features(matched - mass * self.target_mean), mass - 1)
        self.gradient, self.free = gradient + self.penalty * theta, free
        return float(value)

    def direction(self, theta: Floats) -> tuple[Point, float]:
        report(1 - 0.7 ** next(self.steps), "matching kernel means")
        share, sampled = self.share[self.sampled], self.free[self.sampled]
        inside = (sampled > 0) & (sampled < self.upper)
        # Few rows reach or leave a bound in one step, so only those are added and taken away.
        for sign, rows in ((1, inside & ~self.inside), (-1, self.inside & ~inside)):
            self.gram += sign * second_moment(
                self.features, (rows * share / share.sum()).astype(self.features.dtype)
            )
        self.inside = inside
        # The floor keeps the matrix invertible when every row is at a bound.
        step = -np.linalg.solve(self.gram + np.diag(np.maximum(self.penalty, 1e-10)), self.gradient)
        return (step,), abs(float(self.gradient @ step))
