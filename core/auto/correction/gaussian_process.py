"""One Gaussian process on a few rows: its fit, its evidence, and its held-out predictions without refitting.

Rasmussen and Williams 2006, chapters 2, 3 and 5. For classes the posterior is Laplace's approximation, and
rows are held out of that approximation as in Vehtari et al., JMLR 2016.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special
from scipy.linalg import lapack

from steelyard.core.arrays import Floats, Ints
from steelyard.core.auto.priors import NOISE_PRIOR_ROWS
from steelyard.core.newton import Point, newton


@dataclass(frozen=True)
class Posterior:
    dual: Floats
    """The fit at new rows is their prior mean plus their covariances times this."""
    evidence: float
    """The log marginal likelihood, up to a constant."""
    held_out: Floats
    """Each row's latent value, fitted without its block."""
    log_score: Floats
    """Each row's log predictive density, likewise."""


def fit_values(
    covariance: Floats, mean: Floats, y: Floats, weight: Floats, blocks: list[Ints], noise: float
) -> Posterior:
    """Regression. `covariance` is in units of the noise variance, which is integrated out around `noise`.

    `blocks` lists the sets of rows that are held out together; every other row is held out alone.
    """
    inverse, log_det = _invert(covariance, 1 / weight)
    dual = inverse @ (y - mean)
    miss, variance = _held_out(inverse, dual, blocks)
    rows, total = len(y) + NOISE_PRIOR_ROWS, dual @ (y - mean) + NOISE_PRIOR_ROWS * noise
    others = np.maximum(total - miss**2 / variance, NOISE_PRIOR_ROWS * noise)
    log_score = ((rows - 1) * np.log(others) - rows * np.log(others + miss**2 / variance)) / 2
    evidence = -(log_det + rows * np.log(total)) / 2
    return Posterior(dual, float(evidence), y - miss, log_score - np.log(variance) / 2)


def fit_odds(covariance: Floats, mean: Floats, y: Floats, weight: Floats, blocks: list[Ints]) -> Posterior:
    """Logistic classification of `y`, 0 or 1, about the prior log-odds `mean`."""
    sign = 2 * y - 1

    def objective(dual: Floats, shift: Floats) -> float:
        return float(dual @ shift / 2 - weight @ special.log_expit(sign * (mean + shift)))

    def curvature(p: Floats) -> Floats:
        return weight * np.maximum(p * (1 - p), 1e-8)

    def direction(dual: Floats, shift: Floats) -> tuple[Point, float]:
        p = special.expit(mean + shift)
        noise, slope = 1 / curvature(p), weight * (y - p)
        step = lapack.dpotrs(_factor(covariance, noise), shift + slope * noise, lower=1)[0] - dual
        move = covariance @ step
        return (step, move), float((slope - dual) @ move)

    (dual, shift), _ = newton(objective, direction, (np.zeros(len(y)),) * 2, absolute=2e-2)
    noise = 1 / curvature(special.expit(mean + shift))
    inverse, log_det = _invert(covariance, noise)
    miss, variance = _held_out(inverse, dual, blocks)
    held_out = mean + shift + dual * noise - miss
    moderated = held_out / np.sqrt(1 + np.pi / 8 * np.maximum(variance - noise, 0))
    evidence = -objective(dual, shift) - (log_det - np.log(noise).sum()) / 2
    return Posterior(dual, float(evidence), held_out, weight * special.log_expit(sign * moderated))


def _factor(covariance: Floats, noise: Floats) -> Floats:
    total = covariance.copy()
    total.flat[:: len(noise) + 1] += noise
    factor: Floats = linalg.cholesky(total.T, lower=True, overwrite_a=True, check_finite=False)
    return factor


def _invert(covariance: Floats, noise: Floats) -> tuple[Floats, float]:
    factor = _factor(covariance, noise)
    lower = lapack.dpotri(factor, lower=1)[0]
    return lower + lower.T - np.diag(lower.diagonal()), 2 * float(np.log(factor.diagonal()).sum())


def _held_out(inverse: Floats, dual: Floats, blocks: list[Ints]) -> tuple[Floats, Floats]:
    """By how much each row's observation is missed from outside its block, and the variance of that miss."""
    variance = 1 / inverse.diagonal()
    miss = dual * variance
    for rows in blocks:
        spread = np.linalg.inv(inverse[np.ix_(rows, rows)])
        miss[rows], variance[rows] = spread @ dual[rows], spread.diagonal()
    return miss, variance
