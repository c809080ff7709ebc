"""Weight learning: a logistic regression without intercept on the clauses' columns, equal rows merged.

The objective is concave and has few variables, so Newton's method from the last weights takes a few steps.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from steelyard.core.arrays import Floats, Ints
from steelyard.core.newton import Point, newton
from steelyard.core.relational.language.logic import Clause
from steelyard.core.relational.learning.likelihood import Likelihood

SEARCH_TOLERANCE = 1e-6
FINAL_TOLERANCE = 1e-13
_MAX_STEPS = 100


@dataclass(frozen=True)
class ClauseWeights:
    """A set of clauses with their weights."""

    likelihood: Likelihood
    clauses: tuple[Clause, ...]
    weights: Floats
    groups: Ints
    """The merged row of each of the likelihood's rows."""
    design: Floats
    """Clauses by merged rows."""
    masses: Floats
    objective: float = -np.inf
    """The weighted pseudo-log-likelihood less the Gaussian prior's term, once the weights are learnt."""

    @classmethod
    def learn(
        cls, likelihood: Likelihood, clauses: Iterable[Clause], tolerance: float = SEARCH_TOLERANCE
    ) -> "ClauseWeights":
        groups, mass = np.zeros(len(likelihood.masses), np.int64), np.array([likelihood.masses.sum()])
        fit = cls(likelihood, (), np.zeros(0), groups, np.zeros((0, 1)), mass)
        for clause in clauses:
            fit = fit._split(clause)
        return fit.relearnt(tolerance)

    def adding(self, clause: Clause) -> "ClauseWeights":
        return self._split(clause).relearnt()

    def dropping(self, clause: Clause) -> "ClauseWeights":
        index = self.clauses.index(clause)
        clauses = self.clauses[:index] + self.clauses[index + 1 :]
        weights, design = np.delete(self.weights, index), np.delete(self.design, index, axis=0)
        return replace(self, clauses=clauses, weights=weights, design=design).relearnt()

    def weight(self, clause: Clause) -> float:
        return float(self.weights[self.clauses.index(clause)])

    def losses(self) -> dict[str, float]:
        """Each predicate's mean of -ln P(atom's value | all others). The WPLL is minus their sum."""
        losses = self.likelihood.shares * np.logaddexp(0, -(self.weights @ self.design))[self.groups]
        return {name: float(losses[rows].sum()) for name, rows in self.likelihood.spans.items()}

    def _split(self, clause: Clause) -> "ClauseWeights":
        """Add the clause at weight 0, parting the merged rows on which it differs."""
        rows, values = self.likelihood.column(clause)
        low = int(values.min(initial=0))
        span = int(values.max(initial=0)) - low + 1
        keys = self.groups * span - low
        keys[rows] += values.astype(np.int64)
        if (cells := len(self.masses) * span) <= 4 * len(keys):
            present = np.zeros(cells, bool)
            present[keys] = True
            distinct, groups = present.nonzero()[0], (present.cumsum() - 1)[keys]
        else:
            distinct, groups = np.unique(keys, return_inverse=True)
        parents, codes = np.divmod(distinct, span)
        design = np.vstack([self.design.take(parents, axis=1), codes + low])
        masses = np.bincount(groups, self.likelihood.masses, len(distinct)).astype(float, copy=False)
        return ClauseWeights(
            self.likelihood, (*self.clauses, clause), np.append(self.weights, 0), groups, design, masses
        )

    def _loss(self, weights: Floats, margins: Floats) -> float:
        losses = np.log1p(np.exp(-np.abs(margins))) - np.minimum(margins, 0)
        return float(self.masses @ losses + self.likelihood.precision * (weights @ weights) / 2)

    def _hessian(self, curvatures: Floats) -> Floats:
        scaled = self.design * np.sqrt(curvatures)
        hessian: Floats = scaled @ scaled.T
        # The relative part keeps it invertible when clauses with huge counts say the same thing.
        hessian.flat[:: len(hessian) + 1] = hessian.diagonal() * (1 + 1e-12) + self.likelihood.precision
        return hessian

    def relearnt(
        self, tolerance: float = SEARCH_TOLERANCE, held: Mapping[Clause, float] | None = None
    ) -> "ClauseWeights":
        """Learn the weights again, all but those `held` at given values."""
        weights, fixed = self.weights.copy(), [self.clauses.index(clause) for clause in held or ()]
        weights[fixed] = list((held or {}).values())
        free = np.ones(len(weights), bool)
        free[fixed] = False
        if self._loss(weights, weights @ self.design) > np.log(2) * self.masses.sum():
            # Dropping one of two clauses that cancel leaves a start that is worse than none.
            weights[free] = 0

        def direction(weights: Floats, margins: Floats) -> tuple[Point, float]:
            wrong = expit(-margins)
            pull = self.masses * wrong
            ascent = (self.design @ pull - self.likelihood.precision * weights) * free
            hessian = self._hessian(pull * (1 - wrong))
            if fixed:
                hessian = np.where(np.outer(free, free), hessian, np.eye(len(free)))
            step = np.linalg.solve(hessian, ascent)
            return (step, step @ self.design), float(ascent @ step)

        start = weights, weights @ self.design
        best = newton(self._loss, direction, start, absolute=tolerance, steps=_MAX_STEPS)[0]
        return replace(self, weights=best[0], objective=-self._loss(*best))

    @cached_property
    def _local(self) -> tuple[Floats, Floats, Floats]:
        wrong = expit(-(self.weights @ self.design))
        pulls = self.likelihood.masses * wrong[self.groups]
        inverse = np.linalg.inv(self._hessian(self.masses * wrong * (1 - wrong)))
        return pulls, pulls * (1 - wrong[self.groups]), inverse

    def estimated_gain(self, clause: Clause) -> float:
        """About how much `adding` the clause would raise the objective, at a fraction of the cost."""
        pulls, curvatures, inverse = self._local
        rows, values = self.likelihood.column(clause)
        weighted = curvatures[rows] * values
        slope, curvature = abs(float(pulls[rows] @ values)), float(weighted @ values)
        overlap = self.design @ np.bincount(self.groups[rows], weighted, len(self.masses))
        unexplained = max(curvature - float(overlap @ inverse @ overlap), 0) + self.likelihood.precision
        # A parabola promises far too much for rare atoms, whose curvature grows as the weight moves. This
        # is the gain when it grows exponentially, at the rate of the column's typical value.
        rate = max(1.0, curvature / (float(np.abs(weighted).sum()) or 1.0))
        reach = rate * slope / unexplained
        return float(unexplained / rate**2 * ((1 + reach) * np.log1p(reach) - reach))
