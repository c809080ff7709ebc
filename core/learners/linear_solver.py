"""Newton steps for a linear model with a ridge penalty, an unpenalised intercept and any convex loss.

Scores are laid out as outputs by rows, so that sums over a few classes run along long contiguous rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from steelyard.core.arrays import Floats, Matrix, dense, row_blocks
from steelyard.core.newton import Point, newton

NARROW = 300
"""Up to this many parameters, forming the Hessian costs less than conjugate gradients."""

SHORT_ROW = 64
"""Rows shorter than this are stored by column, where NumPy and BLAS find longer runs."""

LARGEST_ROUGH_VALUE = 100
DRAWS_PER_COLUMN = 200
MAX_STEPS = 200
MAX_CONJUGATE_STEPS = 250


class Design:
    """A float64 matrix with a last column of ones. Centring dense columns moves only the intercept."""

    def __init__(self, X: Matrix) -> None:
        self.rows, width = X.shape
        self.is_sparse = not is_narrow(X) and sparse.issparse(X)
        if self.is_sparse:
            self.centre = np.zeros(width)
            ones = sparse.csr_array(np.ones((self.rows, 1)))
            self.matrix = sparse.hstack([X, ones], format="csr", dtype=np.float64)
        else:
            X = dense(X)
            self.centre = X[:: 1 + self.rows // 1024].mean(axis=0, dtype=np.float64)
            self.matrix = np.empty((self.rows, width + 1), order="F" if width < SHORT_ROW else "C")
            for block in row_blocks(self.rows, width, 1 << 15):
                self.matrix[block, :width] = X[block] - self.centre
            self.matrix[:, width] = 1
        self.transposed = self.matrix.T
        self.width = width + 1
        self.penalised = np.append(np.ones(width), 0)

    def scores(self, theta: Floats) -> Floats:
        if self.is_sparse:
            return np.ascontiguousarray((self.matrix @ theta.T).T)
        scores: Floats = theta @ self.transposed
        return scores

    def gather(self, values: Floats) -> Floats:
        """The rows summed with each output's `values` as factors."""
        sums: Floats = (self.transposed @ values.T).T if self.is_sparse else values @ self.matrix
        return sums

    def rough_product(self, theta: Floats, bend: Callable[[Floats], Floats]) -> Floats:
        """`gather(bend(scores(theta)))`, of a dense design in float32, which is enough to choose a step."""
        if not self.is_rough:
            return self.gather(bend(self.scores(theta)))
        # Scaled, so that nothing overflows or turns denormal.
        size = np.abs(theta).max() or 1.0
        return size * (bend((theta / size).astype(np.float32) @ self._single.T) @ self._single)

    def rounded(self, values: Any) -> Any:
        """Factors for `rough_product`, if any. The least are dropped, since denormal numbers are slow."""
        if values is None or not self.is_rough:
            return values
        return (values * (values > 1e-12 * values.max())).astype(np.float32)

    @cached_property
    def is_rough(self) -> bool:
        """Columns of very different sizes need every digit."""
        return not self.is_sparse and max(self.matrix.max(), -self.matrix.min()) < LARGEST_ROUGH_VALUE

    @cached_property
    def _single(self) -> Floats:
        single: Floats = self.matrix.astype(np.float32)
        return single

    def gather_squares(self, values: Floats) -> Floats:
        """As `gather`, of the squared rows, and roughly."""
        sums: Floats = (self._squares @ self.rounded(values).T).T
        return sums

    @cached_property
    def _squares(self) -> Matrix:
        columns = self._single.T if self.is_rough else self.transposed
        return columns * columns

    def gram(self, weight: Floats) -> Floats:
        """X'WX of a dense design."""
        columns = self.transposed
        if 3 * np.count_nonzero(weight) < self.rows:
            used = np.flatnonzero(weight)
            columns, weight = columns[:, used], weight[used]
        root = np.sqrt(weight)
        total = np.zeros((self.width, self.width))
        for block in row_blocks(len(weight), self.width, 1 << 15):
            scaled = columns[:, block] * root[block]
            total += scaled @ scaled.T
        return total

    def rough_gram(self, weight: Floats) -> Floats:
        """X'WX to within some percent, from rows drawn by weight where that is safe and saves work."""
        if self._draws is None:
            return self.gram(weight)
        ends = np.cumsum(weight)
        drawn = self.transposed.take(np.searchsorted(ends, self._draws * ends[-1]), axis=1)
        total: Floats = drawn @ drawn.T * (ends[-1] / len(self._draws))
        return total

    @cached_property
    def _draws(self) -> Floats | None:
        """Points spread over 0 to 1, unless rows are few or a draw could miss a column's rare peaks."""
        count = DRAWS_PER_COLUMN * self.width
        if self.width > SHORT_ROW or self.rows < 4 * count:
            return None
        columns = self.transposed
        peaks = np.maximum(columns.max(axis=1), -columns.min(axis=1))
        if (peaks**2 * self.rows > 64 * np.einsum("ij,ij->i", columns, columns)).any():
            return None
        points: Floats = (np.arange(count) + np.random.default_rng(0).random(count)) / count
        return points

    def uncentred(self, theta: Floats) -> tuple[Floats, Floats]:
        """Coefficients (features by outputs) and intercepts for the caller's own columns."""
        return theta[:, :-1].T, theta[:, -1] - theta[:, :-1] @ self.centre


def is_narrow(X: Matrix) -> bool:
    """Whether to work on a dense copy and its Hessian."""
    rows, width = X.shape
    return bool(width < NARROW and (not sparse.issparse(X) or rows * width <= 12 * X.nnz + 100_000))


class Loss(ABC):
    """A weighted loss. `evaluate` leaves its derivatives at the given scores in the attributes."""

    slope: Floats
    curvature: Floats
    is_quadratic = False
    is_smooth = False
    coupling: Floats | None = None
    """A row's Hessian is diag(curvature) less the outer product of its column here with itself."""

    @abstractmethod
    def evaluate(self, scores: Floats) -> float: ...


def minimise(design: Design, loss: Loss, theta: Floats, scores: Floats, tolerance: float) -> Point:
    """Minimise loss + |coefficients|^2 / 2 from `theta` and its `scores`, and return both anew."""
    direct = not design.is_sparse and theta.size <= NARROW
    hessian: Floats | None = None
    value, trials = 0.0, 0

    def objective(theta: Floats, scores: Floats) -> float:
        nonlocal value, trials
        value, trials = (
            loss.evaluate(scores) + float(np.vdot(theta, theta * design.penalised)) / 2,
            trials + 1,
        )
        return value

    def direction(theta: Floats, _: Floats) -> tuple[Point, float]:
        nonlocal hessian, trials
        gradient = design.gather(loss.slope) + theta * design.penalised
        if not direct:
            step = _solve_iteratively(design, loss, gradient, tolerance * abs(value))
        elif hessian is not None and trials == 1:
            step, hessian = _solve_directly(hessian, gradient), None
        else:
            step = _solve_directly(hessian := _hessian(design, loss, gradient), gradient)
        promised, trials = -float(np.vdot(gradient, step)), 0
        # After a short, whole step a smooth loss's Hessian serves once more.
        if not (loss.is_smooth and promised < 0.05 * abs(value)):
            hessian = None
        return (step, design.scores(step)), promised

    steps = 1 if direct and loss.is_quadratic else MAX_STEPS
    return newton(objective, direction, (theta, scores), relative=tolerance, steps=steps)[0]


def _intercept_damping(loss: Loss, gradient: Floats) -> Floats:
    """Curvature for the intercepts, which the loss may leave with none. It vanishes at the optimum."""
    if loss.is_quadratic:
        return np.zeros(1)
    damping: Floats = 0.01 * np.abs(gradient[:, -1]) + 1e-10 * loss.curvature.sum() + 1e-100
    return damping


def _hessian(design: Design, loss: Loss, gradient: Floats) -> Floats:
    outputs, width = gradient.shape
    hessian = np.zeros((gradient.size, gradient.size))
    gram = design.rough_gram if loss.is_smooth and loss.coupling is None else design.gram
    for output in range(outputs):
        own = slice(output * width, (output + 1) * width)
        hessian[own, own] = gram(loss.curvature[output])
    if loss.coupling is not None:
        for block in row_blocks(design.rows, gradient.size, 1 << 16):
            scaled = (loss.coupling[:, None, block] * design.transposed[:, block]).reshape(gradient.size, -1)
            hessian -= scaled @ scaled.T
    ridge = np.ones_like(gradient)
    ridge[:, -1] = _intercept_damping(loss, gradient)
    # The relative term outweighs rounding when huge collinear columns dwarf the penalty.
    np.fill_diagonal(hessian, np.abs(hessian.diagonal()) * (1 + 1e-12) + ridge.ravel())
    return hessian


def _solve_directly(hessian: Floats, gradient: Floats) -> Floats:
    _, step, failed = lapack.dposv(hessian, -gradient.ravel())
    if failed:
        step = np.linalg.lstsq(hessian, -gradient.ravel())[0]
    return np.reshape(step, gradient.shape)


def _solve_iteratively(design: Design, loss: Loss, gradient: Floats, negligible: float) -> Floats:
    """Preconditioned conjugate gradients, cut short once they add little (Nash and Sofer 1990)."""
    ridge = np.ones_like(gradient)
    ridge[:, -1] = _intercept_damping(loss, gradient)
    own = loss.curvature if loss.coupling is None else np.abs(loss.curvature - loss.coupling**2)
    # On text the full diagonal overcorrects rare words, so it is mixed with the penalty's.
    diagonal = ridge + design.gather_squares(own) * (0.02 if design.is_sparse else 1)
    curvature, coupling = (design.rounded(part) for part in (loss.curvature, loss.coupling))

    def bent(change: Floats) -> Floats:
        result: Floats = curvature * change
        if coupling is not None:
            result -= coupling * np.einsum("ij,ij->j", coupling, change)
        return result

    step, residual = np.zeros_like(gradient), -gradient
    direction = residual / diagonal
    size, gained = float(np.vdot(residual, direction)), 0.0
    for count in range(1, MAX_CONJUGATE_STEPS + 1):
        product = design.rough_product(direction, bent) + ridge * direction
        bend = float(np.vdot(direction, product))
        if bend <= 0:
            break
        length = size / bend
        step += length * direction
        gained += length * size
        if count > 2 and count * length * size <= max(0.1 * gained, 0.1 * negligible):
            break
        residual -= length * product
        scaled = residual / diagonal
        size, previous = float(np.vdot(residual, scaled)), size
        direction = scaled + (size / previous) * direction
    return step
