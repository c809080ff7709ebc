"""The label's level over time, apart from what the other columns say, and its trend.

The level is a Gaussian process (Rasmussen and Williams 2006): spells that pass, a random walk that stays,
and a straight line. Their sizes are averaged over, by how well they explain the past. So a forecast returns
to the usual level where departures have always passed, and stays put where they have not.
"""

from dataclasses import dataclass

import numpy as np

from steelyard.core.arrays import Floats, Matrix, dense
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.calibration import prediction_of
from steelyard.core.storable import storable

BINS, CROWDING = 40, 1.5  # of the past; the power by which they crowd toward its end
SPELLS = 1 / 100, 1 / 16, 1 / 3  # their lengths, as shares of the past
DRAWS, SIZES = 128, (-2.5, 0.6)  # of the parts' variances, in powers of ten of the level's own
TREND_HALF_LIFE = 0.1  # as a share of the past


@storable("level")
@dataclass(frozen=True)
class Level(Predictor):
    """Scores that run straight from knot to knot of the elapsed time, and are flat beyond them."""

    knots: Floats
    values: Floats
    """With a column for each class, if there are classes."""

    def scores(self, X: Matrix) -> Floats:
        time = dense(X[:, :1])[:, 0]
        if self.values.ndim == 1:
            return np.interp(time, self.knots, self.values)
        return np.column_stack([np.interp(time, self.knots, own) for own in self.values.T])

    def predict(self, X: Matrix) -> Floats:
        return prediction_of(self.scores(X))


@storable("summed")
@dataclass(frozen=True)
class Summed(Predictor):
    parts: list[Predictor]

    def scores(self, X: Matrix) -> Floats:
        return sum((part.scores(X) for part in self.parts[1:]), self.parts[0].scores(X))

    def predict(self, X: Matrix) -> Floats:
        return prediction_of(self.scores(X))


def fit_level(time: Floats, misses: Floats, weight: Floats, reach: float) -> Level:
    """Of what a model that knows no time has missed, up to the time `reach`. The trend is not carried on."""
    start, span = time.min(), np.ptp(time)
    age = np.maximum(1 - (time - start) / span, 0)
    bins = np.unique(np.minimum(age ** (1 / CROWDING) * BINS, BINS - 1).astype(int), return_inverse=True)[1]
    totals = np.bincount(bins, weight)
    at, means = (np.bincount(bins, weight * each) / totals for each in (1 - age, misses))
    usual, rows = totals @ means / totals.sum(), totals**2 / np.bincount(bins, weight**2)
    variance = totals @ (means - usual) ** 2 / totals.sum()
    ahead = 1 + max((reach - start) / span - 1, 1e-3) * np.linspace(0, 1, 13) ** 2
    knots = np.unique(np.r_[at, ahead].round(6))
    if not variance > 0:
        return Level(start + span * knots[[0, -1]], np.full(2, usual))
    noise = np.average((misses - means[bins]) ** 2, weights=weight) * len(time) / max(len(time) - len(at), 1)
    sizes = 10 ** np.random.default_rng(0).uniform(*SIZES, (DRAWS, len(SPELLS) + 3))
    # The last size is of shocks that a bin's rows share. The constant leaves the usual level free.
    covariance = np.tensordot(sizes[:, :-1], _kernels(at, at), 1) + 100
    own = np.arange(len(at))
    covariance[:, own, own] += (noise / variance + 0.3 * rows.mean() * sizes[:, -1:]) / rows
    seen = (means - usual) / variance**0.5
    duals = np.linalg.solve(covariance, seen[None, :, None])[..., 0]
    evidence = -(duals @ seen + np.linalg.slogdet(covariance)[1]) / 2
    duals *= (belief := np.exp(evidence - evidence.max()))[:, None] / belief.sum()
    level = np.einsum("pkb,pb->k", _kernels(knots, at), sizes[:, :-1].T @ duals) + 100 * duals.sum()
    return Level(start + span * knots, usual + variance**0.5 * level)


def fit_trend(time: Floats, misses: Floats, weight: Floats, reach: float) -> Level:
    """The recent slope of the same misses, from the last row until the time `reach`."""
    last, span = time.max(), np.ptp(time)
    weight = weight * 0.5 ** ((last - time) / (TREND_HALF_LIFE * span))
    centred = time - np.average(time, weights=weight)
    slope = (weight * centred) @ misses / (weight @ centred**2 or 1)
    return Level(np.array([last, reach]), np.array([0, slope * (reach - last)]))


def _kernels(times: Floats, at: Floats) -> Floats:
    """One for each part. The walk and the line stop where the past does."""
    apart, held = np.abs(times[:, None] - at), np.minimum(times, 1)[:, None]
    spells = [np.exp(-apart / length) for length in SPELLS]
    return np.array([*spells, -1.5 * np.abs(held - at), 12 * (held - 0.5) * (at - 0.5)])
