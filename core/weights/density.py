"""The ratio of two separately estimated densities: Shimodaira, J. Statistical Planning and Inference 2000."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Literal, TypeVar

import numpy as np
from pydantic import Field
from sklearn.covariance import ledoit_wolf_shrinkage

from steelyard.core.arrays import Floats, Matrix, row_blocks
from steelyard.core.diagnostics.classifiers.logistic import LogRatio
from steelyard.core.diagnostics.classifiers.stack import Member, Stack, StackedRatio, cross_fit, fit_shares
from steelyard.core.diagnostics.domains import Domains, domain_folds
from steelyard.core.diagnostics.held_out import shift_is_evident
from steelyard.core.errors import InputError, LimitError
from steelyard.core.kernels import distance_blocks, gaussian, squared_norms, total_variance
from steelyard.core.method import Size
from steelyard.core.sample import Sample
from steelyard.core.storable import storable
from steelyard.core.weights.base import FittedRatio, WeightEstimator, no_shift_found

FIT_ROWS = {"kde": 2_000, "gaussian": 100_000}
MAX_GAUSSIAN_WIDTH = 2_000
WIDENINGS = (1, 2, 4)
"""Scott's rule suits a density. A ratio of two is often better with wider kernels."""
ROUNDING = {"float32": 2e-6, "float64": 1e-14}
FOLDS = 3
MAX_POWER = 5.0

Smoothing = TypeVar("Smoothing")


@storable("kernel_density")
@dataclass(frozen=True)
class KernelDensity:
    rows: Matrix
    weight: Floats
    bandwidth: float
    leave_out: bool
    """Whether a row that is among `rows` loses one kernel, its own."""

    def logs(self, X: Matrix) -> Floats:
        logs = np.empty(X.shape[0])
        for rows, distances in distance_blocks(X, self.rows):
            total = np.full(len(distances), self.weight.sum())
            if self.leave_out and len(self.weight) > 1:
                own = np.flatnonzero(
                    distances.min(axis=1) <= ROUNDING[distances.dtype.name] * squared_norms(X[rows])
                )
                kernels = distances[own].argmin(axis=1)
                distances[own, kernels] = np.inf
                total[own] -= self.weight[kernels]
            nearest = distances.min(axis=1)
            distances -= nearest[:, None]
            mass = gaussian(distances, self.bandwidth) @ self.weight.astype(distances.dtype)
            logs[rows] = np.log(mass / total) - nearest / (2 * self.bandwidth**2)
        normalised: Floats = logs - X.shape[1] * np.log(np.sqrt(2 * np.pi) * self.bandwidth)
        return normalised


@storable("gaussian_density")
@dataclass(frozen=True)
class GaussianDensity:
    mean: Floats
    whitening: Floats
    log_peak: float

    def logs(self, X: Matrix) -> Floats:
        blocks = [squared_norms((X[rows] - self.mean) @ self.whitening) for rows in row_blocks(*X.shape)]
        return self.log_peak - np.concatenate([np.empty(0), *blocks]) / 2


@storable("two_densities")
@dataclass(frozen=True)
class TwoDensities(LogRatio):
    source: KernelDensity | GaussianDensity
    target: KernelDensity | GaussianDensity

    def __call__(self, X: Matrix) -> Floats:
        return self.target.logs(X) - self.source.logs(X)


class DensityRatio(WeightEstimator, name="density"):
    """The ratio of two kernel density estimates or two Gaussians: a baseline, for few columns."""

    model: Annotated[Literal["kde", "gaussian"], Field(description="How each density is estimated.")] = "kde"
    bandwidth: Annotated[
        Annotated[float, Field(ge=1e-6, le=1e6)] | Literal["scott", "likelihood"],
        Field(description="kde's kernel width in scaled units, or the rule that sets it."),
    ] = "scott"
    leave_out: Annotated[bool, Field(description="Keep a source row's own kernel out of its density.")] = True
    shrink: Annotated[
        bool, Field(description="Let held-out rows choose a power for the ratio, and widen scott's kernels.")
    ] = True

    def check_size(self, size: Size) -> None:
        if self.model == "gaussian" and size.sparse:
            raise InputError(
                "density's gaussian model needs dense rows. Use model kde, or auto.", code="dense_needed"
            )

    def estimate(self, domains: Domains, rng: np.random.Generator) -> FittedRatio:
        if self.model == "gaussian" and domains.width > MAX_GAUSSIAN_WIDTH:
            message = (
                f"The gaussian model takes up to {MAX_GAUSSIAN_WIDTH:,} features; got {domains.width:,}."
            )
            raise LimitError(f"{message} Use auto.")
        pooled = domains.subsample(FIT_ROWS[self.model], rng).pooled()
        bandwidth = self._bandwidth(pooled) if self.model == "kde" else None
        ratio = StackedRatio([], np.ones(1), 0.0, 0.0)
        if self.shrink:
            widths = (
                [bandwidth * by for by in WIDENINGS]
                if bandwidth and self.bandwidth == "scott"
                else [bandwidth]
            )
            members = {width: partial(_fit_densities, width, self.leave_out) for width in widths}
            if (chosen := choose_smoothing(members, pooled, rng)) is None:
                return no_shift_found()
            bandwidth, stack = chosen
            ratio = stack.capped(stack.ratio)
        ratio = replace(ratio, members=[_fit_densities(bandwidth, self.leave_out, pooled)])
        return FittedRatio(ratio, {"bandwidth": bandwidth, "power": float(ratio.shares[0])})

    def _bandwidth(self, pooled: Sample) -> float:
        """One width for both densities, so that they are smoothed alike."""
        if not isinstance(self.bandwidth, str):
            return self.bandwidth
        width = pooled.X.shape[1]
        scott = (np.sqrt(total_variance(pooled.X) / width) or 1.0) * np.bincount(pooled.y).min() ** (
            -1 / (width + 4)
        )
        if self.bandwidth == "scott":
            return float(scott)

        def likelihood(bandwidth: float) -> float:
            fits = (KernelDensity(side.X, side.weight, bandwidth, True) for side in _sides(pooled))
            return sum(float(fit.weight @ fit.logs(fit.rows)) for fit in fits)

        return float(max(scott * 2.0 ** np.arange(-2, 1.6, 0.5), key=likelihood))


def _sides(pooled: Sample) -> list[Sample]:
    return [pooled.take(np.flatnonzero(pooled.y == domain)) for domain in (0, 1)]


def _fit_densities(bandwidth: float | None, leave_out: bool, pooled: Sample) -> TwoDensities:
    if bandwidth is None:
        return TwoDensities(*(_fit_gaussian(side) for side in _sides(pooled)))
    source, target = _sides(pooled)
    return TwoDensities(
        KernelDensity(source.X, source.weight, bandwidth, leave_out),
        KernelDensity(target.X, target.weight, bandwidth, False),
    )


def _fit_gaussian(side: Sample) -> GaussianDensity:
    """The covariance is shrunk by Ledoit and Wolf's rule, which keeps it invertible."""
    mean = np.average(side.X, axis=0, weights=side.weight)
    rooted = (side.X - mean) * np.sqrt(side.weight / side.weight.mean())[:, None]
    shrinkage = ledoit_wolf_shrinkage(rooted, assume_centered=True) if len(side) > 1 else 1.0
    values, vectors = np.linalg.eigh(rooted.T @ rooted / len(side))
    values = np.maximum((1 - shrinkage) * values + shrinkage * values.mean(), 1e-6)
    return GaussianDensity(mean, vectors / np.sqrt(values), -float(np.log(2 * np.pi * values).sum()) / 2)


def choose_smoothing(
    members: Mapping[Smoothing, Member], pooled: Sample, rng: np.random.Generator
) -> tuple[Smoothing, Stack] | None:
    """The best on held-out rows, as a stack whose one share is the power. None for equal weights.

    Little smoothing leaves noise, which a power below 1 tames. Much smoothing flattens the ratio, which a
    power above 1 undoes.
    """
    fold, stacks = domain_folds(pooled, FOLDS, rng), {}
    for smoothing, fit in zip(members, cross_fit(members.values(), pooled, fold), strict=True):
        powered = fit_shares(fit.held_out[:, None], pooled, np.zeros(1), MAX_POWER)
        stacks[smoothing] = Stack(pooled, {"ratio": fit}, *powered)
    smoothing, best = max(stacks.items(), key=lambda pair: pair[1].gain)
    return (smoothing, best) if best.finds_shift or (best.shares.any() and shift_is_evident(pooled)) else None
