"""Raking (Deming and Stephan 1940), which with means is entropy balancing (Hainmueller 2012).

Its weights are the nearest to the prior ones, in relative entropy, under which some columns have given means.
They are the prior weights times clip(exp(c + v.x), lower, upper). Newton's method finds c and v in the dual,
whose gradient is what is left of the gap between the means.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import sparse

from steelyard.core.arrays import Floats, Matrix, as_weights, dense, row_blocks
from steelyard.core.diagnostics.domains import Domains
from steelyard.core.errors import InputError, LimitError, Notice
from steelyard.core.features.layout import Layout
from steelyard.core.features.matrix import Features
from steelyard.core.independence import distinct_rows, effective_size
from steelyard.core.newton import Point, newton
from steelyard.core.storable import storable
from steelyard.core.tables.names import listed
from steelyard.core.threads import threads_for
from steelyard.core.weights.base import FittedRatio, Ratio, WeightEstimator

MAX_WIDTH = 3_500
MET = 1e-7
"""In standard deviations."""
SLACKS = (1e-3, 1e-2, 0.1, 1.0, 10.0)
KEPT_SHARE = 0.1
"""Of the effective sample. Means that cannot be met are approached only as far as this allows."""
MAX_STEPS = 100
LARGEST_RATIO = 1e12
DENSE_WIDTH = 100
"""Up to here, a dense product is quicker than a sparse one."""


class Rake(WeightEstimator, name="rake"):
    """The weights nearest to the prior ones that give the source the target's shares and means exactly."""

    meets_margins = True

    min_weight: Annotated[
        float, Field(ge=0, lt=1, description="No row weighs less than this multiple of its prior weight.")
    ] = 0.0
    max_weight: Annotated[
        float | None, Field(gt=1, description="No row weighs more than this multiple of its prior weight.")
    ] = None

    def estimate(self, domains: Domains, rng: np.random.Generator) -> FittedRatio:
        """A target's rows are only a sample, so means that cannot be met are approached, not refused."""
        balance = self._balance(domains)
        ratio, values = balance.solve()
        size = effective_size(domains.source_weight)
        # The more columns there are for each row, the more of their gaps is noise.
        least = (domains.width / size) ** 2
        for slack in () if balance.is_settled else SLACKS:
            ratio, values = balance.solve(max(slack, least))
            if effective_size(values * domains.source_weight) >= KEPT_SHARE * size:
                break
        gaps = balance.gaps()
        missed = _missed(gaps, domains.layout)
        message = (
            f"No weights{self._bounds()} give the source all of the target's shares and means. "
            f"These miss most in {listed(missed)}, by {gaps.max():.2g} standard deviations."
        )
        notices = [Notice("margins_not_met", message, missed)] if missed else []
        return FittedRatio(ratio, {"largest_miss": float(gaps.max())}, values, notices=notices)

    def fit_means(self, X_source: Features, means: Floats, rounding: Floats | None = None) -> Self:
        self.check_params()
        prior = as_weights(X_source.weight, "sample_weight", len(X_source))
        domains = Domains(X_source.X, means[None], prior, np.ones(1), X_source.layout)
        with threads_for(X_source.X):
            balance = self._balance(domains)
            given = balance.goal.copy()
            notices = self._reconciled(balance, rounding, domains.layout)
            ratio, values = balance.solve()
            if (miss := float(balance.gaps().max())) > MET:
                # With a little slack, the gaps stay in just those margins that conflict.
                balance.solve(1e-5)
                missed = _missed(balance.gaps(), domains.layout)
                message = (
                    f"No weights{self._bounds()} on these rows can meet the margins of {listed(missed)}."
                )
                raise InputError(
                    f"{message} Merge rare values, or leave a margin out.", code="margins_not_met"
                )
            details = {"largest_miss": miss, "rounding": float(np.abs(balance.goal - given).max())}
            fitted = FittedRatio(ratio, details, notices=notices)
            return self._keep(fitted, values, X_source, domains, None)

    def _reconciled(self, balance: "Balance", rounding: Floats | None, layout: Layout) -> list[Notice]:
        """Margins that share a factor must agree on it, which their rounded figures seldom do exactly."""
        if rounding is None:
            return []
        change = balance.least_change(rounding)
        if not (names := _missed(np.abs(change) / balance.spread, layout)):
            return []
        if (np.abs(change) > rounding * (1 + 1e-6)).any():
            message = (
                f"These rows tie together the margins of {listed(names)}. Those contradict one another by "
                "more than their rounding, so correct the figures, or leave a margin out."
            )
            raise InputError(message, code="margins_not_met")
        balance.goal += change
        message = (
            f"The margins of {listed(names)} disagree by no more than their rounding. "
            f"They were met to within {np.abs(change).max():.1g} of each share."
        )
        return [Notice("margins_rounded", message, names)]

    def _balance(self, domains: Domains) -> "Balance":
        if domains.width > MAX_WIDTH:
            widest = max(domains.layout.columns.items(), key=lambda pair: len(pair[1]))[0]
            message = f"rake matches at most {MAX_WIDTH:,} shares and means; got {domains.width:,}."
            raise LimitError(f"{message} Leave out {widest!r}, or use auto.")
        goal = domains.target_weight @ domains.target / domains.m
        return Balance(domains.source, domains.source_weight, goal, self.min_weight, self.max_weight)

    def _bounds(self) -> str:
        return " within min_weight and max_weight" if self.min_weight or self.max_weight else ""


def _missed(gaps: Floats, layout: Layout) -> list[str]:
    """The raw columns with most of what is left of the gap, largest first."""
    order = np.argsort(-gaps, kind="stable")
    owners = layout.owners[order[gaps[order] > max(MET, 0.2 * gaps.max())]]
    return [layout.names[owner] for owner in dict.fromkeys(owners.tolist())][:10]


@storable("raked_ratio")
@dataclass(frozen=True)
class RakedRatio(Ratio):
    coef: Floats
    intercept: float
    lower: float
    upper: float

    def of_logs(self, logs: Floats) -> Floats:
        return np.maximum(np.exp(np.minimum(logs, np.log(self.upper))), self.lower)

    def __call__(self, X: Matrix, y: NDArray[Any] | None = None) -> Floats:
        return self.of_logs(X @ self.coef + self.intercept)


class Balance:
    """One problem. It is solved in uncorrelated directions, since the shares of a category sum to 1."""

    def __init__(self, X: Matrix, prior: Floats, goal: Floats, lower: float, upper: float | None) -> None:
        # Equal rows get one ratio, and a table of categories has few that differ.
        distinct, self.copy_of = distinct_rows(X)
        X, prior = X[distinct], np.bincount(self.copy_of, prior).astype(np.float64)
        # A large offset would drown the variances in rounding error.
        self.origin = np.zeros(X.shape[1]) if sparse.issparse(X) else np.median(X[:101], axis=0).astype(float)
        self.X = X.astype(np.float64, copy=False) if sparse.issparse(X) else X - self.origin
        self.share, self.goal = prior / prior.sum(), goal - self.origin
        self.bounds = RakedRatio(np.zeros(0), 0.0, lower, upper or LARGEST_RATIO)
        moments = self._moments(self.share)
        mean, squares = moments[-1, :-1], moments.diagonal()[:-1]
        varies = squares - mean**2 > 1e-12 * squares
        self.spread = np.sqrt(np.where(varies, squares - mean**2, 1))
        unit = varies / self.spread
        values, vectors = np.linalg.eigh((moments[:-1, :-1] - np.outer(mean, mean)) * np.outer(unit, unit))
        real = values > 1e-10
        slopes = unit[:, None] * vectors[:, real] / np.sqrt(values[real])
        self.basis = np.block([[slopes, np.zeros((len(mean), 1))], [-mean @ slopes, 1]])
        """From the unknowns to v and c."""
        self.penalty = np.append(1 / values[real], 0)
        self.mean, self.ties = mean, unit[:, None] * vectors[:, ~real]
        """The combinations of columns that have one value in every row, and so under any weights."""

    def least_change(self, leeway: Floats) -> Floats:
        """Of the goal, so that it keeps the rows' ties. Each mean moves in proportion to its `leeway`."""
        root = np.sqrt(leeway)
        moves = np.linalg.lstsq(self.ties.T * root, self.ties.T @ (self.mean - self.goal), rcond=1e-9)[0]
        change: Floats = root * moves
        return change

    def solve(self, slack: float = 0.0) -> tuple[RakedRatio, Floats]:
        """The ratio and its values. With `slack`, a gap costs its square over twice that, and may stay."""
        wanted, penalty = np.append(self.goal, 1) @ self.basis, slack * self.penalty
        # No weights have more relative entropy than this, so a dual that passes it has no solution.
        hopeless = -np.inf if slack else np.log(self.share[self.share > 0].min()) - 1

        def objective(theta: Floats, logs: Floats) -> float:
            self.ratio = self.bounds.of_logs(logs)
            self.is_free = (self.ratio > self.bounds.lower) & (logs < np.log(self.bounds.upper))
            conjugate = self.ratio * (1 + logs - np.log(self.ratio + 1e-300))
            self.value = float(self.share @ conjugate - wanted @ theta + penalty @ theta**2 / 2)
            return self.value

        def direction(theta: Floats, logs: Floats) -> tuple[Point, float]:
            weight = self.share * self.ratio
            gradient = np.append(weight @ self.X, weight.sum()) @ self.basis - wanted + penalty * theta
            self.is_settled = bool(np.abs(gradient).max() < 1e-5)
            hessian = self.basis.T @ self._moments(weight * self.is_free) @ self.basis
            # The damping allows for directions in which every row is at a bound, and fades near the solution.
            damping = 0.01 * min(float(gradient @ gradient), 1) + 1e-14
            step = np.linalg.solve(hessian + np.diag(penalty + damping), -gradient) * (self.value > hopeless)
            coef = self.basis @ step
            return (step, self.X @ coef[:-1] + coef[-1]), float(-gradient @ step)

        start = np.zeros(len(wanted)), np.zeros(len(self.share))
        (theta, _), _ = newton(objective, direction, start, absolute=1e-13, steps=MAX_STEPS)
        coef = self.basis @ theta
        intercept = float(coef[-1] - self.origin @ coef[:-1])
        return RakedRatio(coef[:-1], intercept, self.bounds.lower, self.bounds.upper), self.ratio[
            self.copy_of
        ]

    def gaps(self) -> Floats:
        """How far the last solution leaves each column from its goal, in standard deviations."""
        weight = self.share * self.ratio
        gaps: Floats = np.abs(weight @ self.X / max(weight.sum(), 1e-300) - self.goal) / self.spread
        return gaps

    def _moments(self, weight: Floats) -> Floats:
        """The weighted sums of products of the columns, and last of a constant one."""
        if sparse.issparse(self.X) and self.X.shape[1] > DENSE_WIDTH:
            products = dense(self.X.T @ (self.X * weight[:, None]))
        else:
            blocks = (dense(self.X[rows]) * np.sqrt(weight[rows, None]) for rows in row_blocks(*self.X.shape))
            products = sum(block.T @ block for block in blocks)  # type: ignore[assignment]
        sums = weight @ self.X
        return np.block([[products, sums[:, None]], [sums, weight.sum()]])
