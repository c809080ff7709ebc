"""Logistic and ridge regression."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.learners.base import Fit, Fitter, Learner, Predictor, class_totals, label_scale
from steelyard.core.learners.calibration import ABSENT, prediction_of
from steelyard.core.learners.linear_solver import Design, Loss, minimise
from steelyard.core.sample import Sample
from steelyard.core.storable import storable

MANY_OUTPUTS, AXES_ROWS = 10, range(200, 1500)  # fewer rows are cheap anyway, and axes cost their cube
_NO_CLASSES = np.zeros(0, int)


@storable("linear")
@dataclass(frozen=True)
class LinearPredictor(Predictor):
    coef: Floats
    """Features by classes, whose softmax is the probabilities; a vector for regression."""
    intercept: Floats

    def scores(self, X: Matrix) -> Floats:
        coef = self.coef
        if X.shape[0] == 1 and not isinstance(X, np.ndarray):
            # For one row SciPy's dispatch costs several times the product.
            X, coef = X.data[None], coef.take(X.indices, axis=0)
        scores: Floats = X @ coef + self.intercept
        return scores

    def predict(self, X: Matrix) -> Floats:
        return prediction_of(self.scores(X))

    def rescaled(self, slope: float, offset: Floats | float = 0.0) -> Self:
        return type(self)(self.coef * slope, np.asarray(self.intercept * slope + offset))

    @classmethod
    def side_by_side(cls, members: Sequence[Self]) -> Callable[[Matrix], Floats]:
        joined = cls(
            np.column_stack([member.coef for member in members]),
            np.hstack([member.intercept for member in members]),
        )
        shape = (-1, len(members), *members[0].coef.shape[1:])
        return lambda X: joined.scores(X).reshape(shape)


@dataclass(frozen=True)
class Linear(Learner):
    """Minimises C * (weighted log loss, or half the weighted squared error) + |coef|^2 / 2."""

    is_linear = True

    C: float = 1.0
    tolerance: float = 1e-6
    """The last Newton step promises less than this share of the objective."""
    near: LinearPredictor | None = field(default=None, compare=False, repr=False)
    """A classifier from which to start the search. Any further columns start at 0."""

    def fit(self, sample: Sample) -> LinearPredictor:
        return linear_predictor(self.prepare(sample).fit(sample.weight))

    def prepare(self, sample: Sample) -> Fitter:
        return _LinearFitter(sample, self)


def linear_predictor(fit: Fit) -> LinearPredictor:
    assert isinstance(fit.predictor, LinearPredictor)
    return fit.predictor


def class_fit(
    coef: Floats, intercept: Floats, scores: Floats, present: Ints, n_classes: int, dual: Floats | None = None
) -> Fit:
    """Spread a solver's outputs over all the classes. Of two present, the first has no output: it is 0."""
    solved = present[len(present) - len(intercept) :]
    all_coef, all_intercepts = np.zeros((len(coef), n_classes)), np.full(n_classes, ABSENT)
    all_intercepts[present] = 0
    all_scores = np.repeat(all_intercepts[:, None], scores.shape[1], axis=1)
    all_coef[:, solved], all_intercepts[solved], all_scores[solved] = coef, intercept, scores
    return Fit(LinearPredictor(all_coef, all_intercepts), all_scores.T, dual)


def value_fit(
    coef: Floats, intercept: float, scores: Floats, scale: tuple[float, float], dual: Floats | None = None
) -> Fit:
    """Return a solver's output to the labels' own scale."""
    centre, spread = scale
    predictor = LinearPredictor(coef, np.asarray(intercept)).rescaled(spread, centre)
    return Fit(predictor, scores * spread + centre, dual)


def _principal_axes(sample: Sample) -> Floats | None:
    """The directions that the rows span, if they are fewer than the columns and many classes repay them.

    The penalty is the same along any axes, and along these the solver needs fewer and shorter steps.
    """
    X = sample.X
    is_wide = isinstance(X, np.ndarray) and len(X) in AXES_ROWS and len(X) < X.shape[1]
    if sample.n_classes < MANY_OUTPUTS or not is_wide:
        return None
    X = X.astype(np.float64)
    strengths, mixes = np.linalg.eigh(X @ X.T)
    kept = strengths > 1e-10 * strengths[-1]
    axes: Floats = X.T @ (mixes[:, kept] / np.sqrt(strengths[kept]))
    return axes


class _LinearFitter(Fitter):
    def __init__(self, sample: Sample, learner: Linear) -> None:
        super().__init__(sample)
        self.learner = learner
        self.axes = _principal_axes(sample)
        self.design = Design(sample.X if self.axes is None else sample.X @ self.axes)
        self.last: dict[bytes, tuple[Floats, Floats]] = {}

    def _fit(self, sample: Sample) -> Fit:
        cost = self.learner.C * sample.weight
        if not sample.n_classes:
            centre, spread = label_scale(sample)
            coef, intercept, scores = self._solve(_Squared((sample.y - centre) / spread, cost), np.zeros(1))
            return value_fit(coef[:, 0], intercept[0], scores[0], (centre, spread))
        totals = class_totals(sample)
        present = np.flatnonzero(totals)
        prior = np.log(totals[present])
        if len(present) == 1:
            coef, intercept, scores = (
                np.zeros((sample.X.shape[1], 0)),
                np.zeros(0),
                np.zeros((0, len(sample))),
            )
        elif len(present) == 2:
            loss = _Logistic(sample.y == present[1], cost)
            coef, intercept, scores = self._solve(loss, prior[1:] - prior[0], present)
        else:
            index = np.minimum(np.searchsorted(present, sample.y), len(present) - 1)
            coef, intercept, scores = self._solve(_Softmax(index, cost), prior - prior.mean(), present)
        return class_fit(coef, intercept, scores, present, sample.n_classes)

    def _solve(
        self, loss: Loss, intercept: Floats, present: Ints = _NO_CLASSES
    ) -> tuple[Floats, Floats, Floats]:
        theta, scores = self.last.get(present.tobytes()) or self._start(intercept, present)
        theta, scores = minimise(self.design, loss, theta, scores, self.learner.tolerance)
        self.last = {present.tobytes(): (theta, scores)}
        coef, intercept = self.design.uncentred(theta)
        return coef if self.axes is None else self.axes @ coef, intercept, scores

    def _start(self, intercept: Floats, present: Ints) -> tuple[Floats, Floats]:
        theta, near = np.zeros((len(intercept), self.design.width)), self.learner.near
        theta[:, -1] = intercept
        if near is None or not len(present):
            return theta, np.repeat(intercept[:, None], self.design.rows, axis=1)
        given = np.vstack([near.coef, near.intercept]).T[present]
        # A class that it never saw starts as a rare one.
        is_seen = given[:, -1] > ABSENT / 2
        given[~is_seen, -1] = given[is_seen, -1].min(initial=0) + intercept.min()
        given = given[1:] - given[:1] if len(present) == 2 else given
        known = len(near.coef)
        if self.axes is None:
            theta[:, :known] = given[:, :-1]
        else:
            theta[:, :-1] = given[:, :-1] @ self.axes[:known]
        theta[:, -1] = given[:, -1] + theta[:, :-1] @ self.design.centre
        return theta, self.design.scores(theta)


class _Squared(Loss):
    is_quadratic = True

    def __init__(self, y: Floats, cost: Floats) -> None:
        self.y, self.curvature = y, cost[None]

    def evaluate(self, scores: Floats) -> float:
        residual = scores - self.y
        self.slope = self.curvature * residual
        return float(np.vdot(self.slope, residual)) / 2


class _Logistic(Loss):
    is_smooth = True

    def __init__(self, positive: Floats, cost: Floats) -> None:
        self.against = 1.0 - 2.0 * positive
        self.cost, self.signed_cost = cost, cost * self.against

    def evaluate(self, scores: Floats) -> float:
        error = scores * self.against
        # Beyond 40 the loss is a straight line to within rounding; far below, exp turns slow and denormal.
        odds = np.clip(error, -200.0, 40.0)
        np.exp(odds, out=odds)
        total = 1 + odds
        # In place: on many rows a fresh array costs as much as the arithmetic.
        losses = np.maximum(np.log(total), error, out=error)
        wrong = np.divide(odds, total, out=odds)
        self.slope, self.curvature = self.signed_cost * wrong, np.divide(wrong, total, out=total)
        self.curvature *= self.cost
        return float(np.vdot(self.cost, losses))


class _Softmax(Loss):
    is_smooth = True

    def __init__(self, y: Ints, cost: Floats) -> None:
        self.own = y * len(y) + np.arange(len(y))
        self.cost, self.root_cost = cost, np.sqrt(cost)

    def evaluate(self, scores: Floats) -> float:
        shifted = scores - scores.max(axis=0)
        probabilities = np.exp(np.maximum(shifted, -200.0))
        total = probabilities.sum(axis=0)
        probabilities /= total
        self.curvature, self.coupling = probabilities * self.cost, probabilities * self.root_cost
        self.slope = self.curvature.copy()
        self.slope.ravel()[self.own] -= self.cost
        return float(self.cost @ (np.log(total) - shifted.take(self.own)))
