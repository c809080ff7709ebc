"""The one test of whether two samples differ in a column. It weighs rows, and counts units.

Each sample is summed up apart, so that a model can keep its target's side and no rows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse, special

from steelyard.core.arrays import Floats, Ints, Matrix, as_weights, dense, subsample
from steelyard.core.diagnostics.scores import ColumnScores, Facet
from steelyard.core.independence import effective_size
from steelyard.core.storable import storable

SHARES = np.array([0.45, 0.45, 0.1, 0.3])
"""How the facets that a column has divide its chance of a false alarm."""
TOGETHER = 0.7
"""The part of a facet's share that goes to the sum of its scores' gaps. The rest goes to each alone."""
MOST_TRIALS = 9
"""A score that varies less than so many coin flips' mean does so by rare jumps, whose tail is long."""
PAIRED_UNITS, HANDFUL = 300, 10


@storable("tally")
@dataclass(frozen=True)
class Tally:
    moments: Matrix
    """Three sparse rows: each score's mean, its variance, and the variance of its mean."""
    overlaps: Floats
    """For each facet of each column, how many of its scores move as one, as the words of a topic do."""
    rows: float
    units: float
    """How many equally weighted rows and units the sample is worth."""
    least: float
    """What it is worth to a score that follows its heaviest unit."""
    evenness: float = 1.0
    """`rows` over the number of rows."""

    @classmethod
    def of(cls, scores: ColumnScores, weight: Floats | None = None, units: Ints | None = None) -> Self:
        mass = share = as_weights(weight, "weight", len(scores)) / len(scores)
        mean, square = scores.sums(share)
        if units is not None:
            unit = np.unique(units, return_inverse=True)[1]
            mass = np.bincount(unit, share).astype(float)
            means = sparse.csr_array((share / mass[unit].clip(1e-300), (unit, np.arange(len(unit)))))
            scores = ColumnScores.of(means @ scores.matrix(), scores.owners, scores.facets)
        two, three, (first, second) = (mass**2).sum(), (mass**3).sum(), scores.sums(mass**2)
        noise = (second - 2 * mean * first + two * mean**2) * two / max(two - 2 * three + two**2, 1e-15)
        moments = np.array([mean, *np.where(square - mean**2 > 1e-9, [square - mean**2, noise.clip(0)], 0)])
        overlaps = _overlaps(scores, mass, moments)
        rows = effective_size(share)
        return cls(sparse.csr_array(moments), overlaps, rows, 1 / two, 1 / mass.max(), rows / len(share))

    def sizes(self, variance: Floats, noise: Floats, groups: Ints, other: Self) -> Floats:
        """How many independent rows each mean is worth (Rao and Scott 1981), less if few units tell it."""
        usual = np.bincount(groups, variance) / np.bincount(groups, noise).clip(1e-30)
        own = np.where(variance > 0, variance / noise.clip(1e-30), np.inf)
        sizes = np.minimum(own, usual[groups]) * (self.units - 1) / (self.units + 5)
        # A handful of rows may lack the heavy ones, which the other sample shows to exist.
        if_as_uneven = max(self.rows / self.evenness * other.evenness, 1)
        most = if_as_uneven if if_as_uneven < HANDFUL else np.inf
        capped: Floats = np.minimum(sizes.clip(self.least, self.rows), most)
        return capped


def p_values(one: Tally, other: Tally, scores: ColumnScores) -> Floats:
    """For each column, the chance that two samples of one population differ as much."""
    a, b = one.moments.toarray(), other.moments.toarray()
    live = a[1] + b[1] + (a[0] - b[0]) ** 2 > 1e-9
    a, b, groups = a[:, live], b[:, live], scores.groups[live]
    n, m = one.sizes(a[1], a[2], groups, other), other.sizes(b[1], b[2], groups, one)
    part, gap, count = n / (n + m), a[0] - b[0], len(SHARES) * scores.columns
    mean = (b[0] + part * gap).clip(1e-12, 1 - 1e-12)
    variance = part * a[1] + (1 - part) * b[1] + part * (1 - part) * gap**2

    # Each score alone, as the binomial with its mean and variance, which allows for a rare value's skew.
    trials = (n + m) * np.clip(mean * (1 - mean) / variance, 1, MOST_TRIALS)
    tests = np.bincount(groups, minlength=count)
    alone = np.bincount(
        groups, 1 / _likelihood_ratio(mean, gap, part, trials).clip(1e-100), count
    ) / tests.clip(1)

    # All together: Pearson's sum, less what each unit adds by itself, by its first three cumulants.
    excess = (1 - mean) * (gap**2 - a[2] - b[2]) / (variance * (1 / n + 1 / m))
    held = np.maximum(mean * (n + m), 1)
    freedom = (1 - mean) * (1 - 1 / held)
    skew = freedom * (8 + 4 * (1 - 2 * part) ** 2 / (part * (1 - part) * held))
    excess, freedom, skew = (np.bincount(groups, each, count) for each in (excess, freedom, skew))
    shared = freedom * (np.maximum(one.overlaps, other.overlaps) - 1)
    second, third = 2 * (freedom + shared) + 1e-9, skew + 8 * shared * (1 + shared**0.5) + 1e-9
    degrees = 8 * second**3 / third**2
    summed = special.chdtrc(degrees, np.maximum(degrees + 4 * excess * second / third, 0))

    # The p-values' harmonic mean (Wilson 2019) loses nothing where tests say the same.
    can_sum = (tests > 2) & (freedom > 1) & (min(one.units, other.units) > 2)
    inverse = np.where(can_sum, TOGETHER / summed.clip(1e-100) + (1 - TOGETHER) * alone, alone)
    present, inverse = (each.reshape(-1, len(SHARES)) @ SHARES for each in (tests > 0, inverse))
    return np.asarray((present + 1e-9) / (inverse + 1e-9))


def _likelihood_ratio(mean: Floats, gap: Floats, part: Floats, trials: Floats) -> Floats:
    """The G-test of a two-by-two table, with Yates's correction. It keeps near Fisher's exact test."""
    moved = np.sign(gap) * np.maximum(np.abs(gap) * part * (1 - part) - 0.5 / trials, 0)
    expected = np.array([part * mean, (1 - part) * (1 - mean), part * (1 - mean), (1 - part) * mean])
    seen = (expected + np.outer([1, 1, -1, -1], moved)).clip(0)
    return np.asarray(special.chdtrc(1, 2 * trials * special.kl_div(seen, expected).sum(axis=0).clip(0)))


def _overlaps(scores: ColumnScores, mass: Floats, moments: Floats) -> Floats:
    """From how alike pairs of units are (Chen and Qin 2010). It is 1 where a unit has just one score."""
    some = subsample(np.arange(len(mass)), PAIRED_UNITS, np.random.default_rng(0))
    X, groups, (mean, _, noise) = sparse.csc_array(scores.take(some).matrix()), scores.groups, moments
    filled = np.diff(X.indptr) * (noise > 0)
    overlaps = np.ones(scores.columns * len(Facet))
    for group in np.flatnonzero(np.bincount(groups, filled) > len(some)):
        own = np.flatnonzero((groups == group) & (filled > 0))
        pulls = mass[some, None] * (dense(X[:, own]) - mean[own]) / noise[own] ** 0.5
        alike, squares = (pulls @ pulls.T)[~np.eye(len(some), dtype=bool)], pulls**2
        apart = (squares.sum(axis=0) ** 2).sum() - (squares**2).sum()
        overlaps[group] = max(1, len(alike) * alike.var() / apart) if apart > 1e-12 else 1
    return overlaps
