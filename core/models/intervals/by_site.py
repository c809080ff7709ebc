"""Intervals and sets for a model of sites: sized for each site, and wider for one that had no labels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.errors import Notice
from steelyard.core.features.encoders.sites import site_codes
from steelyard.core.models.intervals.conformal import Coverage, Judged
from steelyard.core.models.intervals.difficulty import Difficulty
from steelyard.core.storable import storable

LEAST_WIDER, UNTESTED = 1.05, 2.0  # a new site's intervals beside a typical one's; where none could be tried
USUAL_LEVEL = 0.7  # an interval then reaches about one typical error each way
SPREAD_ROWS = 20_000  # to learn from


@storable("site_coverage")
@dataclass(frozen=True)
class SiteCoverage:
    column: int
    known: Coverage
    new: Coverage
    sizes: Floats
    """For each site's code, a factor on the widths."""

    @classmethod
    def fit(
        cls, known: Judged, new: Judged | None, labels: Ints, width: int, seed: int, *, is_timed: bool
    ) -> Self:
        """`known` rows were held out of their sites, and `new` ones with them. `labels` go by code."""
        rows = known.rows
        sizes: Floats = np.ones(len(labels))
        if not rows.n_classes:
            sites, errors = site_codes(rows.X, width - 1), rows.y - known.outputs
            sizes, apart = _sizes(sites, np.abs(errors), labels, rows.groups is None and not is_timed)
            known = replace(known, rows=replace(rows, y=known.outputs + errors / apart))
        some = slice(None, None, 1 + len(rows) // SPREAD_ROWS)
        known = Judged(replace(known.rows, groups=None).take(some), known.outputs[some])
        own = replace(Coverage.fit(known, None, width - 1, seed), assumption=None)
        if new is None:
            return cls(width - 1, own, own.times(UNTESTED), sizes)
        # A few sites would support no high level, so the rows count, and the misses are stretched instead.
        count = len(np.unique(site_codes(new.rows.X, width - 1)))
        others = Coverage.fit(Judged(replace(new.rows, groups=None), new.outputs), None, width - 1, seed)
        return cls(width - 1, own, replace(others, assumption=None).times(1 + 1.5 / count), sizes)

    @property
    def highest_level(self) -> float:
        return self.known.highest_level

    @property
    def difficulty(self) -> Difficulty | None:
        return self.known.difficulty

    def reach(self, level: float) -> float:
        return self.known.reach(level)

    def notes(self, level: float) -> list[Notice]:
        return []

    def bounds(self, X: Matrix, output: Floats, level: float) -> Floats:
        sites, middle = site_codes(X, self.column), output[:, None]
        sides = (self.known.bounds(X, output, level) - middle) * self.sizes[sites, None]
        if (is_new := sites == 0).any():
            own = self.new.bounds(X[is_new], output[is_new], self._for_new(level)) - middle[is_new]
            sides[is_new] = np.maximum(np.abs(own), LEAST_WIDER * np.abs(sides[is_new])) * [-1, 1]
        return middle + sides

    def wider_if_new(self, X: Matrix, output: Floats) -> Floats:
        """How many times as wide each row's interval is for its site having had no labels."""
        wider: Floats = np.ones(len(output))
        if (is_new := site_codes(X, self.column) == 0).any():
            X, output, level = X[is_new], output[is_new], min(USUAL_LEVEL, self.highest_level)
            own, usual = (np.ptp(each.bounds(X, output, level), axis=1) for each in (self, self.known))
            wider[is_new] = np.divide(own, usual, out=np.ones(len(own)), where=usual > 0)
        return wider

    def sets(self, X: Matrix, output: Floats, level: float) -> NDArray[np.bool_]:
        inside = self.known.sets(X, output, level)
        if (is_new := site_codes(X, self.column) == 0).any():
            inside[is_new] |= self.new.sets(X, output[is_new], self._for_new(level))
        return inside

    def _for_new(self, level: float) -> float:
        return min(level, self.new.highest_level)


def _sizes(sites: Ints, errors: Floats, labels: Ints, are_apart: bool) -> tuple[Floats, Floats]:
    """Each site's size of error; and for each row the same, learnt without that row.

    A site is like others with as many labels, until its own errors show as much as sites are seen to differ.
    Errors that go together, in a unit or in time, would pass for such a difference, so they show nothing.
    """
    if not (usual := errors.mean()):
        return np.ones(len(labels)), np.ones(len(errors))
    errors, scarcity = (
        errors.clip(max=float(np.quantile(errors, 0.99)) or np.inf) / usual,
        1 / np.sqrt(labels + 1.0),
    )
    own = scarcity[sites] - scarcity[sites].mean()
    slope = max(own @ errors / (own @ own + 1), 0)
    expected = np.maximum(errors.mean() + slope * (scarcity - scarcity[sites].mean()), errors.mean() / 2)
    expected[0] = errors.mean()
    ratios, counts = errors / expected[sites], np.bincount(sites, minlength=len(labels))
    totals = np.bincount(sites, ratios, len(labels))
    means = totals[sites] / counts[sites]
    within = np.square(ratios - means).sum() / max(len(sites) - np.count_nonzero(counts), 1)
    between = max(means.var() - within * np.count_nonzero(counts) / len(sites), 0)
    prior = max(within / (between + 1e-9), 3) if are_apart else 1e9
    apart = expected[sites] * (totals[sites] - ratios + prior) / (counts[sites] - 1 + prior)
    return expected * (totals + prior) / (counts + prior), apart
