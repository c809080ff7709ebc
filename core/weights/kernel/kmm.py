"""Kernel mean matching: Huang, Gretton, Borgwardt, Schoelkopf and Smola, NIPS 2006.

The default solver adds a ridge toward equal weights, and works in a low-rank dual.
With Nystrom features f, the weights w(x) = clip(1 + v.f(x) + c, 0, B) minimise
|mean_source(w f) - mean_target(f)|^2 / 2 + ridge * mean_source((w - 1)^2) / 2 subject to mean_source(w) = 1.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.diagnostics.domains import NARROW, Domains, domain_folds, domain_shares, splits
from steelyard.core.diagnostics.held_out import beats_uniform, cautious_loss
from steelyard.core.errors import InputError, LimitError, Notice
from steelyard.core.kernels import (
    Nystrom,
    gaussian,
    gaussian_kernel,
    kernel_blocks,
    kernel_mean,
    median_distance,
    squared_distances,
)
from steelyard.core.learners.knn import Neighbours
from steelyard.core.method import Size
from steelyard.core.newton import Point, newton
from steelyard.core.progress import report
from steelyard.core.sample import Sample
from steelyard.core.selection.folds import out_of_fold
from steelyard.core.storable import storable
from steelyard.core.weights.base import Bandwidth, FittedRatio, Ratio, WeightEstimator, no_shift_found
from steelyard.core.weights.kernel.basis import KernelRatio, second_moment

MAX_EXACT_ROWS = 5_000
SEARCH_ROWS = 4_000
SEARCH_RANK = 96
SEARCH_FOLDS = 3
BANDWIDTHS = (0.25, 0.5, 1.0, 2.0)
"""In median distances."""
RIDGES = 10.0 ** np.arange(-2, 3.1, 0.5)
"""In units of 1/n + 1/m, the variance of the difference between the two means."""
HESSIAN_ROWS = 20_000
MAX_STEPS = 60
# Whitening magnifies the kernel's rounding error by the inverse root of the jitter.
JITTER = {"float32": 1e-5, "float64": 1e-9}
TOLERANCE = {"float32": 1e-7, "float64": 1e-13}
SAMPLED_TOLERANCE = 1e-5
"""About the mean squared change in the weights. A sampled Hessian gains digits slowly, at a pass each."""


@storable("nearest_row_ratio")
@dataclass(frozen=True)
class NearestRowRatio(Ratio):
    """The exact programme weighs only its own rows, so a new row takes the weight of the nearest."""

    rows: Matrix
    weights: Floats

    def __call__(self, X: Matrix, y: NDArray[Any] | None = None) -> Floats:
        return self.weights[Neighbours.of(self.rows).nearest(X, 1)[:, 0]]


class KMM(WeightEstimator, name="kmm"):
    """Kernel mean matching: weights that give the source the target's mean in a kernel's feature space."""

    solver: Annotated[
        Literal["low_rank", "exact"],
        Field(description="low_rank is regularised and takes any size; exact is the paper's programme."),
    ] = "low_rank"
    B: Annotated[float, Field(gt=0, le=1e9, description="The largest weight.")] = 1000.0
    eps: Annotated[
        float | None,
        Field(
            ge=0,
            description="How far the exact solver's mean weight may be from 1; 1 - 1/sqrt(n) if left out.",
        ),
    ] = None
    bandwidth: Bandwidth = None
    ridge: Annotated[
        float | None,
        Field(
            ge=1e-9, description="low_rank's pull toward equal weights. Chosen on held-out rows if left out."
        ),
    ] = None
    rank: Annotated[int, Field(ge=1, le=2048, description="How many kernel centres low_rank uses.")] = 256

    def check_combination(self) -> None:
        if self.eps is not None and 1 - self.eps > self.B:
            message = f"No weights of at most B = {self.B:g} have a mean within eps = {self.eps:g} of 1."
            raise InputError(f"{message} B must be at least 1 - eps.", code="invalid_params")
        if self.solver == "low_rank" and self.B <= 1:
            message = f"The low_rank solver keeps the mean weight at 1, so B must be above 1; got {self.B:g}."
            raise InputError(message, code="invalid_params")

    def check_size(self, size: Size) -> None:
        if self.solver != "exact":
            return
        if size.source_rows > MAX_EXACT_ROWS:
            raise LimitError(
                f"The exact solver takes up to {MAX_EXACT_ROWS:,} source rows; got {size.source_rows:,}. "
                "kmm with solver low_rank takes any number."
            )
        if 1 - self._eps(size.source_rows) > self.B:
            message = (
                f"B must be at least 1 - eps, here {1 - self._eps(size.source_rows):.3g}; got {self.B:g}."
            )
            raise InputError(message, code="invalid_params")

    def estimate(self, domains: Domains, rng: np.random.Generator) -> FittedRatio:
        rows = domains.some_rows(2 * self.rank + 400, rng)
        if self.solver == "exact":
            return self._exact(domains, self.bandwidth or median_distance(rows, rng))
        # Among many columns a kernel is a spike on its own row, so no source row may be a centre.
        candidates = domains.target if domains.width > NARROW else rows
        centres = candidates[rng.permutation(candidates.shape[0])[: self.rank]]
        if self.bandwidth and self.ridge:
            bandwidth, ridge = self.bandwidth, self.ridge
        elif chosen := self._search(domains, centres[:SEARCH_RANK], median_distance(rows, rng), rng):
            bandwidth, ridge = chosen
        else:
            return no_shift_found()
        ratio, values, converged = LowRankDual(domains, centres, bandwidth, self.B).solve(ridge, rng)
        details = {"bandwidth": bandwidth, "ridge": ridge, "rank": centres.shape[0]}
        unfinished = Notice("not_converged", "kmm stopped short of its optimum; a larger ridge converges.")
        return FittedRatio(ratio, details, values, notices=[] if converged else [unfinished])

    def _search(
        self, domains: Domains, centres: Matrix, median: float, rng: np.random.Generator
    ) -> tuple[float, float] | None:
        """The bandwidth and ridge of least held-out squared error, or None if equal weights do as well."""
        sample = domains.subsample(SEARCH_ROWS, rng)
        pooled = sample.pooled()
        fold = domain_folds(pooled, SEARCH_FOLDS, rng)
        bandwidths = [self.bandwidth] if self.bandwidth else [median * factor for factor in BANDWIDTHS]
        noise = sample.noise * SEARCH_FOLDS / (SEARCH_FOLDS - 1)
        ridges = np.array([self.ridge]) if self.ridge else RIDGES * noise
        ratios = held_out_ratios(pooled, fold, centres, bandwidths, ridges, self.B)
        loss = cautious_loss(ratios, pooled)
        width, strength = np.unravel_index(loss.argmin(), loss.shape)
        if not beats_uniform(ratios[width, strength], pooled):
            return None
        return bandwidths[width], self.ridge or float(RIDGES[strength] * domains.noise)

    def _exact(self, domains: Domains, bandwidth: float) -> FittedRatio:
        import clarabel

        source, prior, n = domains.source.astype(np.float64), domains.source_weight, domains.n
        gram = gaussian_kernel(source, source, bandwidth) * np.outer(prior, prior) + 1e-8 * np.eye(n)
        kappa = n * prior * kernel_mean(domains.target, source, bandwidth, domains.target_weight)
        # The constraints, as `rows @ w <= bounds`: 0 <= w <= B, and a mean within eps of 1.
        eps, each, mean = self._eps(n), sparse.eye_array(n), sparse.csr_array(prior[None] / n)
        rows = sparse.vstack([-each, each, mean, -mean], format="csc")
        bounds = np.r_[np.zeros(n), np.full(n, self.B), 1 + eps, eps - 1]
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.direct_solve_method = False, "faer"
        quadratic, cones = sparse.csc_array(np.triu(gram) / n), [clarabel.NonnegativeConeT(len(bounds))]
        found = clarabel.DefaultSolver(quadratic, -kappa / n, rows, bounds, cones, settings).solve()
        if str(found.status) not in ("Solved", "AlmostSolved"):
            message = f"kmm's exact programme ended with the status {found.status}. Use solver low_rank."
            raise InputError(message, code="not_solved")
        values = np.clip(found.x, 0, self.B)
        details = {"bandwidth": bandwidth, "eps": eps, "objective": n * found.obj_val}
        return FittedRatio(NearestRowRatio(source, values), details, values)

    def _eps(self, rows: int) -> float:
        return 1 - float(max(rows, 1) ** -0.5) if self.eps is None else self.eps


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
