"""Estimates with each row's influence on them (the delta method), and every interval that is drawn from that.

An interval takes one pass over the rows, needs no resampling, and can be paired between two models.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import linalg, special

from steelyard.core.arrays import Floats, Ints

Shape = Literal["even", "skewed", "loss", "one_minus_loss", "share"]


@dataclass(frozen=True)
class Estimate:
    value: float
    influence: Floats
    """Each row's part in the sampling error. The parts sum to 0."""
    most_rows: float = np.inf
    """A share is no surer than one of this many rows, however well the few rows of a rare class agree."""

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.influence - other.influence)

    def standard_error(self, groups: Ints | None = None) -> float:
        parts = by_group(self.influence, groups)
        return float(linalg.norm(parts, check_finite=False) * (len(parts) / max(len(parts) - 1, 1)) ** 0.5)

    def interval(
        self, shape: Shape, weight: Floats, groups: Ints | None = None, confidence: float = 0.95
    ) -> tuple[float, float]:
        """Student's interval, bent to the estimate's shape. The weights set its degrees of freedom."""
        rows, value, error = effective_rows(weight, groups), self.value, self.standard_error(groups)
        t = float(special.stdtrit(max(rows - 1, 1), (1 + confidence) / 2))
        if shape == "share":
            # Wilson's interval, which keeps a width when every row is right.
            n = min(value * (1 - value) / error**2 if error > 1e-12 else rows, self.most_rows)
            centre, half = n * value + t**2 / 2, t * max(n * value * (1 - value) + t**2 / 4, 0) ** 0.5
            return max((centre - half) / (n + t**2), 0.0), min((centre + half) / (n + t**2), 1.0)
        if shape in ("loss", "one_minus_loss"):
            # Symmetric in the logarithm of the loss.
            loss = value if shape == "loss" else 1 - value
            factor = float(np.exp(min(t * error / loss, 30))) if loss > 0 else 1.0
            return (
                (loss / factor, loss * factor) if shape == "loss" else (1 - loss * factor, 1 - loss / factor)
            )
        skew = np.sum((by_group(self.influence, groups) / error) ** 3) if shape == "skewed" and error else 0
        return skewed_interval(value, error, t, float(skew))


def skewed_interval(value: float, error: float, t: float, skew: float) -> tuple[float, float]:
    """Hall's (1992) transformation. Where a few rows make most of a gap, an even interval sits too low."""
    ends = np.array([t, -t]) - skew / 6
    root = np.cbrt(1 + skew * ends)
    low, high = value - error * 3 * ends / (root**2 + root + 1)
    return float(low), float(high)


def mean_of(values: Floats, weight: Floats) -> Estimate:
    share = weight / weight.sum()
    mean = float(share @ values)
    return Estimate(mean, share * (values - mean))


def share_of(hits: Floats, weight: Floats) -> Estimate:
    """The rows of the rarer side may all happen to be light, which must not narrow the interval."""
    return replace(mean_of(hits, weight), most_rows=effective_rows(weight))


def effective_rows(weight: Floats, groups: Ints | None = None) -> float:
    """How many independent, equally weighted rows these are worth."""
    totals = by_group(weight, groups)
    return float(totals.sum() ** 2 / (totals @ totals))


def by_group(values: Floats, groups: Ints | None) -> Floats:
    if groups is None:
        return values
    return np.bincount(np.unique(groups, return_inverse=True)[1], values).astype(np.float64)
