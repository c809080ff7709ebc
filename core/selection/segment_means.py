"""A model's mean error in each segment, where small ones borrow from the others (Fay and Herriot 1979)."""

from typing import NamedTuple

import numpy as np

from steelyard.core.arrays import Floats, Ints
from steelyard.core.selection.means import WeightedValues

USUAL_GAP = 0.2
"""How far a segment's mean error tends to lie from the whole's, in standard deviations of a row's error."""
GAPS = USUAL_GAP * np.tan(np.pi / 2 * (np.arange(40) + 0.5) / 40)
"""The quantiles of a half-Cauchy prior. A few segments cannot settle the gap, so it is averaged over."""
POOLED_ROWS = 4
"""A segment's own spread of errors is mixed with so many rows of everyone's."""


class Departures(NamedTuple):
    """For each segment, of its mean error from the whole's."""

    value: Floats
    variance: Floats
    borrowed: Floats
    """The share of its estimate that rests on the whole's."""
    noise: Floats
    """The variance of one row's error."""


def effective_counts(codes: Ints, count: int, weight: Floats, units: Ints | None) -> Floats:
    """How many independent, equally weighted rows each segment is worth."""
    if units is not None:
        _, first, cell = np.unique(
            units.astype(np.int64) * count + codes, return_index=True, return_inverse=True
        )
        codes, weight = codes[first], sums(cell, weight)
    return ratio(sums(codes, weight, count) ** 2, sums(codes, weight**2, count))


def sums(codes: Ints, values: Floats, count: int = 0) -> Floats:
    return np.bincount(codes, values, count).astype(np.float64)


def ratio(above: Floats, below: Floats) -> Floats:
    """0 where there is nothing to divide by."""
    shares: Floats = np.divide(above, below, out=np.zeros(len(above)), where=below > 0)
    return shares


def departures(
    errors: WeightedValues, codes: Ints, rows: Floats, noise: float, predicted_gap: float
) -> Departures:
    """`errors` are measured from the whole's, and each segment has so many effective `rows` of them.

    A model that was fitted to these labels has already taken up part of each segment's luck, which hides its
    error from them. So the variance also allows for `predicted_gap`, from the spread of their predictions.
    """
    count = len(rows)
    if not noise:
        return Departures(*np.zeros((4, count)))
    totals = sums(codes, errors.weight, count)
    own = ratio(sums(codes, errors.weight * errors.values, count), totals)
    spread = ratio(sums(codes, errors.weight * (errors.values - own[codes]) ** 2, count), totals)
    noises = (POOLED_ROWS * noise + rows * spread) / (POOLED_ROWS + np.maximum(rows - 1, 0))
    precision, gaps = rows / noises, GAPS[:, None] ** 2 * noise
    borrowed = 1 / (1 + gaps * precision)
    fit = (np.log(borrowed) - own**2 * precision * borrowed).sum(axis=1) / 2
    chance = np.exp(fit - fit.max()) / np.exp(fit - fit.max()).sum()
    values = (1 - borrowed) * own
    value = chance @ values
    variance = chance @ (1 / (1 / (gaps + predicted_gap) + precision) + (values - value) ** 2)
    return Departures(value, variance, chance @ borrowed, noises)
