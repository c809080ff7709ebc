"""Two solvers of one problem, which covers the hinge loss and the absolute error.

    minimise |w|^2 / 2 + sum_i max(low_i r_i, high_i r_i),   r_i = goal_i - w.x_i - b,   low <= 0 <= high

Its dual has one variable per row, between `low` and `high`; they sum to 0, and w = X' dual.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from steelyard.core.arrays import Floats, Matrix
from steelyard.core.learners.linear_solver import Design, Loss, is_narrow, minimise

MAX_EPOCHS = 1000
MAX_MULTIPLIER_STEPS = 100


@dataclass(frozen=True)
class Solution:
    theta: Floats
    """The coefficients and then the intercept, for the solver's design."""
    scores: Floats
    dual: Floats
    cost: Floats


class HingeSolver(ABC):
    def __init__(self, X: Matrix, tolerance: float) -> None:
        self.design, self.tolerance = Design(X), tolerance

    def solve(self, goal: Floats, low: Floats, high: Floats, start: Solution | None) -> Solution:
        cost = np.maximum(high, -low)
        theta: Floats
        scores: Floats
        if start is None:
            theta, scores, dual = np.zeros(self.design.width), np.zeros(len(goal)), np.zeros(len(goal))
        else:
            # A row at its bound will most likely stay there, wherever the bound has moved.
            at_bound = np.abs(start.dual) >= start.cost
            dual = np.clip(np.where(at_bound, np.sign(start.dual) * cost, start.dual), low, high)
            theta, scores = start.theta, start.scores
        return self._improve(goal, low, high, Solution(theta, scores, dual, cost))

    @abstractmethod
    def _improve(self, goal: Floats, low: Floats, high: Floats, start: Solution) -> Solution: ...


def hinge_solver(X: Matrix, tolerance: float) -> HingeSolver:
    return _Multipliers(X, tolerance) if is_narrow(X) else _CoordinateDescent(X, tolerance)


class _Multipliers(HingeSolver):
    """The method of multipliers with Newton steps (Yan and Li 2020).

    With few columns many rows crowd the margin, where coordinate descent crawls.
    """

    def _improve(self, goal: Floats, low: Floats, high: Floats, start: Solution) -> Solution:
        theta, scores, dual = start.theta[None], start.scores[None], start.dual
        width = 0.3 if dual.any() else 1.0
        for _ in range(MAX_MULTIPLIER_STEPS):
            loss = _Rounded(goal, low, high, dual, start.cost / width)
            theta, scores = minimise(self.design, loss, theta, scores, self.tolerance**2 / 10)
            dual = -loss.slope[0]
            residual = goal - scores[0]
            primal = np.maximum(low * residual, high * residual).sum()
            gap = primal - dual @ residual
            if gap <= self.tolerance**2 * 10 * (primal + theta[0, :-1] @ theta[0, :-1] / 2):
                break
            width = max(width * 0.3, 1e-4)
        return Solution(theta[0], scores[0], dual, start.cost)


class _Rounded(Loss):
    """The loss with its corner rounded off, so as to leave the optimum in place once `dual` is right."""

    def __init__(self, goal: Floats, low: Floats, high: Floats, dual: Floats, stiffness: Floats) -> None:
        self.goal, self.low, self.high, self.dual, self.stiffness = goal, low, high, dual, stiffness
        self.half_compliance = 0.5 / np.maximum(stiffness, 1e-300)

    def evaluate(self, scores: Floats) -> float:
        residual = self.goal - scores
        free = self.dual + self.stiffness * residual
        dual = np.minimum(np.maximum(free, self.low), self.high)
        self.slope, self.curvature = -dual, self.stiffness * (free == dual)
        moved = dual - self.dual
        return float(np.vdot(dual, residual) - np.vdot(moved, moved * self.half_compliance))


class _CoordinateDescent(HingeSolver):
    """Dual coordinate descent (Hsieh et al. 2008), with the intercept as the multiplier of sum(dual) = 0."""

    def __init__(self, X: Matrix, tolerance: float) -> None:
        super().__init__(X, tolerance)
        matrix = self.design.matrix
        if self.design.is_sparse:
            matrix.sum_duplicates()
            # Unsigned indices spare the compiled loop a check for negative ones.
            self.rows = matrix.data, matrix.indices.astype(np.uint32), matrix.indptr.astype(np.int64)
            self.norms = np.add.reduceat(matrix.data**2, matrix.indptr[:-1]) - 1
        else:
            self.rows = matrix.ravel(), None, np.arange(len(matrix) + 1) * self.design.width
            self.norms = np.einsum("ij,ij->i", matrix, matrix) - 1

    def _improve(self, goal: Floats, low: Floats, high: Floats, start: Solution) -> Solution:
        from steelyard.core.compiled.loops import descend

        dual = start.dual.copy()
        theta = self.design.gather(dual[None])[0].copy()
        theta[-1] = start.theta[-1]
        # Stiff enough that the lighter side's costs can move the intercept across the margin.
        stiffness = max(0.05 * float(self.norms.mean()), 1 / min(high.sum(), -low.sum()))
        descend(*self.rows, self.norms, goal, low, high, dual, theta, stiffness, self.tolerance, MAX_EPOCHS)
        return Solution(theta, self.design.scores(theta[None])[0], dual, start.cost)
