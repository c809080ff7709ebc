"""Logistic regression of the domain on a few features, with a Gaussian prior on each coefficient."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import expit

from steelyard.core.arrays import Floats, Matrix, row_blocks
from steelyard.core.newton import Point, newton
from steelyard.core.sample import Sample


class LogRatio(ABC):
    """A fitted log density ratio, as a `@storable` dataclass."""

    @abstractmethod
    def __call__(self, X: Matrix) -> Floats: ...


def prior_log_odds(pooled: Sample) -> float:
    """ln(m/n), by which a domain classifier's log-odds exceed the log density ratio."""
    return float(np.log((pooled.weight @ pooled.y) / (pooled.weight @ (1 - pooled.y))))


def log_loss(log_odds: Floats, pooled: Sample) -> float:
    """Summed over the rows, in nats."""
    softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
    return float(pooled.weight @ (softplus - pooled.y * log_odds))


def residual_and_curvature(log_odds: Floats, pooled: Sample) -> tuple[Floats, Floats]:
    chance = expit(log_odds)
    return pooled.weight * (pooled.y - chance), pooled.weight * np.maximum(chance * (1 - chance), 1e-6)


def fit_logistic(
    features: Floats, pooled: Sample, variance: Floats, start: Floats, offset: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """Newton from `start`: the coefficients, with a free intercept last, and the rows' log-odds."""
    # Once centred, single precision is enough, and takes half the time.
    centre = features[:: 1 + len(pooled) // 1024].mean(axis=0)
    design = np.ones((len(pooled), len(start)), np.float32)
    np.subtract(features, centre, out=design[:, :-1])
    precision = np.append(1 / variance, 1e-9)

    def scores(coef: Floats) -> Floats:
        return np.asarray(design @ coef.astype(np.float32), np.float64)

    def objective(coef: Floats, log_odds: Floats) -> float:
        return log_loss(log_odds, pooled) + float(precision @ coef**2) / 2

    def direction(coef: Floats, log_odds: Floats) -> tuple[Point, float]:
        residual, curvature = residual_and_curvature(log_odds, pooled)
        descent, hessian = -precision * coef, np.diag(precision)
        for rows in row_blocks(*design.shape, 1 << 18):
            rooted = design[rows] * np.sqrt(curvature[rows, None], dtype=np.float32)
            hessian += rooted.T @ rooted
            descent += residual[rows].astype(np.float32) @ design[rows]
        hessian.flat[:: len(coef) + 1] *= 1 + 1e-6  # This outweighs the rounding, where features are alike.
        step = np.linalg.solve(hessian, descent)
        return (step, scores(step)), float(descent @ step)

    # Convergence is quadratic, so what is left after so small a gain is far smaller still.
    start = np.append(start[:-1], start[-1] + start[:-1] @ centre)
    (coef, log_odds), _ = newton(objective, direction, (start, scores(start) + offset), absolute=0.1)
    return np.append(coef[:-1], coef[-1] - coef[:-1] @ centre), log_odds
