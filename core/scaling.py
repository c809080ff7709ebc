"""Scaling of dense columns so that neither their units nor one wild value matter."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from steelyard.core.arrays import Floats
from steelyard.core.storable import storable

LINEAR_RANGE = 4.0
"""Values within this many spreads of the centre are only shifted and scaled."""


@storable("robust_scale")
@dataclass(frozen=True)
class RobustScale:
    centre: Floats
    spread: Floats

    @classmethod
    def fit(cls, X: Floats) -> Self:
        """Learn from the columns of `X`, ignoring NaN. A sample of a large table is enough."""
        pairs = np.array([_centre_and_spread(column[~np.isnan(column)]) for column in X.T]).reshape(-1, 2)
        return cls(pairs[:, 0].copy(), pairs[:, 1].copy())

    def apply(self, X: Floats) -> Floats:
        """Scale, keeping NaN. Far tails keep their order, but no finite value passes 11."""
        scaled: Floats = (X - self.centre) / self.spread
        far = np.abs(scaled) > LINEAR_RANGE
        if np.count_nonzero(far):  # For one row, several times as fast as `any`.
            tail = scaled[far]
            scaled[far] = np.copysign(LINEAR_RANGE + np.log1p(np.log1p(np.abs(tail) - LINEAR_RANGE)), tail)
        return scaled


def unsqueezed(scaled: Floats) -> Floats:
    """Scaled values with their tails as they were, in spreads from the centre."""
    # Anything past 9 was over 1e60 spreads out, and would overflow.
    beyond = np.minimum(np.maximum(np.float64(np.abs(scaled)), LINEAR_RANGE), 9) - LINEAR_RANGE
    within = np.minimum(np.maximum(scaled, -LINEAR_RANGE), LINEAR_RANGE)
    restored: Floats = np.copysign(np.expm1(np.expm1(beyond)), scaled) + within
    return restored


def _centre_and_spread(column: Floats) -> tuple[float, float]:
    if column.size == 0:
        return 0.0, 1.0
    values = np.sort(column.astype(np.float64))
    low, high = values[0], values[-1]
    if ((values == low) | (values == high)).all():
        # Indicators become 0 and 1: standardising would let a rare category dominate every distance.
        return low, (high - low) or 1.0
    trimmed = -(-values.size // 100) if values.size > 4 else 0
    tamed = np.clip(values, values[trimmed], values[-1 - trimmed])
    if tamed[0] < tamed[-1]:
        return float(tamed.mean()), float(tamed.std())
    return tamed[0], float(np.median(np.abs(values[values != tamed[0]] - tamed[0])))


def restored(squeezed: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The values, and what the squeeze took from them. Like `unsqueezed`, it is also compiled."""
    values = unsqueezed(squeezed)
    is_believed = (low <= values) & (values <= high)
    return values * is_believed, (values - squeezed) * is_believed
