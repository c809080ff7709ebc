"""A population's mean, as the mean of what a model expects plus the weighted mean of its held-out errors.

This is the regression estimator of surveys, and with a trained model it is prediction-powered inference.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from steelyard.core.arrays import Floats, Ints
from steelyard.core.independence import effective_size, joined_units
from steelyard.core.selection.intervals import Estimate, by_group, effective_rows, mean_of, skewed_interval

CONFIDENCE, NORMAL = 0.95, 1.96
LEVELS = (np.arange(400) + 0.5) / 400
FEWEST_FOR_SKEW = 10
"""Degrees of freedom. The skew of fewer units is mostly chance."""


@dataclass(frozen=True)
class WeightedValues:
    values: Floats
    weight: Floats
    units: Ints | None = None
    """Rows with one code were sampled together, as a cluster."""


class PopulationMean(NamedTuple):
    value: float
    interval: tuple[float, float]


class PriorMean(NamedTuple):
    """What was expected before these outcomes were seen: the middle and the scale of a Cauchy prior."""

    value: float
    scale: float


def population_mean(
    y: Floats,
    errors: WeightedValues,
    expected: WeightedValues,
    doubt: float = 0.0,
    guess: PriorMean | None = None,
) -> PopulationMean:
    """With a 95% interval. `errors` are of the rows whose outcome `y` is known, in two units or more.

    `expected` is for the population's rows, or is one value if the population is known and not sampled.
    `doubt` is a further standard error, for what neither sample can show.
    A `guess` narrows the interval where the sample agrees with it, and yields where it plainly does not.
    """
    sides = [errors, expected]
    means = [mean_of(side.values, side.weight) for side in sides]
    value = float(np.clip(means[0].value + means[1].value, y.min(), y.max()))
    parts, freedom = _sampling_error(sides, means, doubt)
    if ((y == 0) | (y == 1)).all():
        # The few rows of a rare answer may all happen to be light, which must not narrow its interval.
        if_even = np.average((errors.values - means[0].value) ** 2, weights=errors.weight)
        variance = float(max(parts @ parts, if_even / effective_size(errors.weight)))
        if guess and guess.scale:
            return _with_guess(
                _share_quantiles(value, variance * (_student(freedom) / NORMAL) ** 2, LEVELS), guess
            )
        rows = value * (1 - value) / variance if 0 < value < 1 and variance else freedom + 1
        return PopulationMean(value, _korn_graubard(value, rows, freedom))
    error = float(np.linalg.norm(parts))
    if guess and guess.scale:
        return _with_guess(value + error * special.stdtrit(freedom, LEVELS), guess)
    shows_skew = error and len(expected.values) > 1 and freedom >= FEWEST_FOR_SKEW
    skew = float(np.sum((parts / error) ** 3)) if shows_skew else 0
    return PopulationMean(value, skewed_interval(value, error, _student(freedom), skew))


def even_intervals(value: Floats, error: Floats, *, is_share: bool) -> tuple[Floats, Floats]:
    """For means whose standard errors are known."""
    if not is_share:
        return value - NORMAL * error, value + NORMAL * error
    low, high = (_share_quantiles(value, error**2, (1 + side * CONFIDENCE) / 2) for side in (-1, 1))
    return np.minimum(low, value), np.maximum(high, value)


def _share_quantiles(share: Floats | float, variance: Floats | float, levels: Floats | float) -> Floats:
    """Jeffreys's, for as many rows as the share is worth. Nearness to 0 or 1 does not make them few."""
    variance = np.maximum(variance, 1e-12)
    nearer = np.maximum(np.minimum(share, 1 - share), np.minimum(np.sqrt(variance), 0.5))
    rows = nearer * (1 - nearer) / variance
    quantiles: Floats = special.betaincinv(share * rows + 0.5, (1 - share) * rows + 0.5, levels)
    return quantiles


def _with_guess(quantiles: Floats, guess: PriorMean) -> PopulationMean:
    """The posterior's median and interval, from the sample's own `quantiles` at `LEVELS`."""
    chance = 1 / (1 + ((quantiles - guess.value) / guess.scale) ** 2)
    below, tail = (chance.cumsum() - chance / 2) / chance.sum(), (1 - CONFIDENCE) / 2
    value, low, high = np.interp([0.5, tail, 1 - tail], below, quantiles).tolist()
    return PopulationMean(value, (low, high))


def _sampling_error(sides: list[WeightedValues], means: list[Estimate], doubt: float) -> tuple[Floats, float]:
    """Each unit's part in the error, and Satterthwaite's degrees of freedom for the two samples together."""
    influences, variances, freedoms = [], [], []
    for side, mean in zip(sides, means, strict=True):
        # A heavy unit draws the mean to itself, which hides part of its error (Bell and McCaffrey 2002).
        share = side.weight / side.weight.sum()
        leverage = share if side.units is None else np.bincount(side.units, share)[side.units]
        influences.append(mean.influence / np.sqrt(np.maximum(1 - leverage, 1e-9)))
        variances.append(np.square(by_group(influences[-1], side.units)).sum())
        freedoms.append(max(effective_rows(side.weight, side.units) - 1, 1))
    is_coded = any(side.units is not None for side in sides)
    units = joined_units([(side.units, len(side.weight)) for side in sides]) if is_coded else None
    parts = np.r_[by_group(np.concatenate(influences), units), doubt]
    if not (total := sum(variances)):
        return parts, freedoms[0]
    return parts, float(1 / (np.square(np.array(variances) / total) / freedoms).sum())


def _korn_graubard(share: float, rows: float, freedom: float) -> tuple[float, float]:
    """Clopper and Pearson's interval for as many rows as the share is worth (Korn and Graubard 1998)."""
    rows *= min(_student(max(rows - 1, 1)) / _student(freedom), 1) ** 2
    hits, tail = share * rows, (1 - CONFIDENCE) / 2
    low = special.betaincinv(hits, rows - hits + 1, tail) if share > 0 else 0
    high = special.betaincinv(hits + 1, rows - hits, 1 - tail) if share < 1 else 1
    return float(low), float(high)


def _student(freedom: float) -> float:
    return float(special.stdtrit(freedom, (1 + CONFIDENCE) / 2))
