"""What KLIEP and the least-squares methods share: a ratio that is a sum of kernels on target rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import linalg, optimize

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.diagnostics.domains import Domains, domain_folds, domain_shares, splits
from steelyard.core.diagnostics.held_out import beats_uniform
from steelyard.core.errors import Notice
from steelyard.core.kernels import gaussian, kernel_product, median_distance, squared_distances
from steelyard.core.progress import report
from steelyard.core.sample import Sample
from steelyard.core.selection.folds import out_of_fold
from steelyard.core.storable import storable
from steelyard.core.weights.base import Bandwidth, FittedRatio, Ratio, WeightEstimator, no_shift_found

BANDWIDTHS = 2.0 ** np.arange(-3, 3)
"""In median distances. The two half steps beside the best are tried next."""
SEARCH_ROWS = 5_000
FOLDS = 5

FoldFit = Callable[[Floats, Floats, NDArray[np.bool_]], Floats]
"""Columns of coefficients, from each domain's averaging vector and the centres that may be used."""


@storable("kernel_ratio")
@dataclass(frozen=True)
class KernelRatio(Ratio):
    """A sum of Gaussian kernels and a constant, clipped to [0, upper]."""

    centres: Matrix
    bandwidth: float
    coef: Floats
    offset: float = 0.0
    upper: float | None = None

    def __call__(self, X: Matrix, y: NDArray[Any] | None = None) -> Floats:
        values = kernel_product(X, self.centres, self.bandwidth, self.coef) + self.offset
        clipped: Floats = np.clip(values, 0, self.upper)
        return clipped


@dataclass(frozen=True)
class SearchRows:
    """The rows on which parameters are chosen."""

    pooled: Sample
    fold: Ints
    centre_rows: Ints

    def held_out_ratios(self, basis: Floats, fit: FoldFit, count: int = 1) -> Floats:
        """Each row's `count` ratios from fits that left it out, as that many rows."""

        def predict(kept: Ints, held_out: Ints) -> Floats:
            is_kept = self.fold != self.fold[held_out[0]]
            source, target = (share * is_kept / share[kept].sum() for share in domain_shares(self.pooled))
            # A centre that is a held-out row would make the narrowest kernel win.
            centres = is_kept[self.centre_rows]
            return basis[held_out] @ fit(source, target, centres) if centres.any() else np.zeros(1)

        return out_of_fold(splits(self.fold), predict, np.zeros((len(basis), count))).T


@dataclass(frozen=True)
class Trial:
    loss: float
    ridge: float
    ratio: Floats
    """Each pooled row's value from a fit that left it out."""


class BasisEstimator(WeightEstimator, ABC):
    bandwidth: Bandwidth = None
    centres: Annotated[int, Field(ge=1, le=1000, description="How many target rows are kernel centres.")] = (
        100
    )

    @abstractmethod
    def trials(self, basis: Floats, search: SearchRows) -> Iterator[Trial]:
        """Validate each ridge, given the pooled rows' kernel values at one bandwidth."""

    @abstractmethod
    def coefficients(
        self, domains: Domains, centres: Matrix, bandwidth: float, ridge: float, rng: np.random.Generator
    ) -> tuple[Floats, list[Notice]]: ...

    def ridges(self) -> list[float]:
        """Those to choose from."""
        return [0.0]

    def estimate(self, domains: Domains, rng: np.random.Generator) -> FittedRatio:
        sample = domains.subsample(SEARCH_ROWS, rng)
        pooled = sample.pooled()
        centre_rows = sample.n + rng.permutation(sample.m)[: self.centres]
        centres = pooled.X[centre_rows]
        bandwidth, ridge, details = self.bandwidth, self.ridges()[0], {}
        if bandwidth is None or len(self.ridges()) > 1:
            bandwidth, best = self._search(
                SearchRows(pooled, domain_folds(pooled, FOLDS, rng), centre_rows), rng
            )
            if not beats_uniform(best.ratio, pooled):
                return no_shift_found()
            ridge, details = best.ridge, self.describe(best, pooled)
        coef, notices = self.coefficients(domains, centres, bandwidth, ridge, rng)
        details |= {"bandwidth": bandwidth, "centres": len(coef)}
        details |= {"ridge": ridge} if hasattr(self, "ridge") else {}
        return FittedRatio(KernelRatio(centres, bandwidth, coef), details, None, self.ratio_kind(), notices)

    @abstractmethod
    def describe(self, best: Trial, pooled: Sample) -> dict[str, Any]:
        """The method's own held-out estimate of the divergence between the domains."""

    def ratio_kind(self) -> str:
        return "density_ratio"

    def _search(self, search: SearchRows, rng: np.random.Generator) -> tuple[float, Trial]:
        X = search.pooled.X
        distances = squared_distances(X, X[search.centre_rows])
        best: dict[float, Trial] = {}

        def choose(*bandwidths: float) -> float:
            for bandwidth in bandwidths:
                report(0.08 * len(best), "choosing the bandwidth")
                trials = self.trials(gaussian(distances, bandwidth), search)
                best[bandwidth] = min(trials, key=lambda trial: trial.loss)
            return min(best, key=lambda bandwidth: best[bandwidth].loss)

        if self.bandwidth:
            return choose(self.bandwidth), best[self.bandwidth]
        coarse = choose(*(median_distance(X, rng) * BANDWIDTHS).tolist())
        fine = choose(coarse / 2**0.5, coarse * 2**0.5)
        return fine, best[fine]


def second_moment(basis: Floats, share: Floats) -> Floats:
    rooted = basis[share > 0] * np.sqrt(share[share > 0, None])
    return rooted.T @ rooted


def minimise_non_negative(hessian: Floats, linear: Floats) -> Floats:
    """The a >= 0 that minimises a'Ha/2 - linear.a, found exactly as a non-negative least squares."""
    unit = np.sqrt(np.maximum(hessian.diagonal(), 1e-12 * hessian.diagonal().max() + 1e-100))
    root = linalg.cholesky(hessian / np.outer(unit, unit) + 1e-11 * np.eye(len(unit)), check_finite=False)
    goal = linalg.solve_triangular(root, linear / unit, trans="T", check_finite=False)
    solution: Floats = optimize.nnls(root, goal, maxiter=100 * len(unit))[0] / unit
    return solution
