"""Which rows judge which. Whatever is scored asks a scheme for its folds, and knows no units or time."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from steelyard.core.arrays import Floats, Ints
from steelyard.core.features.encoders.sites import site_codes
from steelyard.core.sample import Sample
from steelyard.core.selection.folds import Fold, assign_folds

FURTHEST_LEAD, SHORTEST_PAST = 0.5, 0.25  # of a stretch and of its fit, as shares of the labelled time
FEWEST_PAST, FEWEST_JUDGED = 10, 20  # rows
STRAYS = 0.02  # of the rows to predict, at either end of their time
SPELLS = 10  # stretches of time that count as units, since neighbours in time err together


class Scheme(Protocol):
    def folds(self, rows: Sample, count: int, rng: np.random.Generator) -> list[Fold]:
        """At most `count`, and none where the rows cannot be split. Some rows may never be held out."""

    def units(self, rows: Sample) -> Ints | None:
        """A code for each set of rows that err together, and so count as one in a standard error."""

    @property
    def inner(self) -> "Scheme":
        """For the choices made inside a fold. If it is another scheme, each fold makes them all anew."""


@dataclass(frozen=True)
class UnitFolds:
    """Random folds that spread the classes evenly and keep each unit whole. A row with none is its own."""

    def folds(self, rows: Sample, count: int, rng: np.random.Generator) -> list[Fold]:
        fold = assign_folds(
            rows.y if rows.n_classes else np.zeros(len(rows), int), count, rng, self.units(rows)
        )
        used = np.unique(fold)
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in used if len(used) > 1]

    def units(self, rows: Sample) -> Ints | None:
        return rows.groups

    @property
    def inner(self) -> Self:
        return self


class RowFolds(UnitFolds):
    """Random folds, row by row: for rows that are all of one unit."""

    def units(self, rows: Sample) -> None:
        return None


@dataclass(frozen=True)
class SiteFolds(UnitFolds):
    """Each fold has a part of every site. Rows of no site are never held out."""

    column: int

    def folds(self, rows: Sample, count: int, rng: np.random.Generator) -> list[Fold]:
        sites, units = site_codes(rows.X, self.column), rows.groups
        if units is not None:
            # A site that is all one unit could otherwise not judge its own fit.
            _, first, own = np.unique(sites, return_index=True, return_inverse=True)
            others = np.bincount(sites, units != units[first][own])
            units = np.where(others[sites] > 0, units, -1 - np.arange(len(rows)))
        fold = np.where(sites > 0, assign_folds(sites, count, rng, units), -1)
        used = np.unique(fold[sites > 0])
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in used if len(used) > 1]


@dataclass(frozen=True)
class LeadFolds:
    """Each stretch lies as far ahead of its fit as the rows to predict do. Stretches may overlap.

    This is evaluation on a rolling origin (Tashman 2000).
    """

    near: float
    far: float
    """The least and the most time from the last label to a row to predict."""
    new_units: bool = False
    """Whether those rows are of units that have no label yet."""
    inner: Scheme = UnitFolds()

    @classmethod
    def of(cls, labelled: Floats, ahead: Floats, new_units: bool = False) -> Self:
        """From the times of the labelled rows and of those to predict."""
        near, far = np.quantile(ahead, [STRAYS, 1 - STRAYS / 2]).tolist()
        last = float(labelled.max(where=labelled <= near, initial=labelled.min()))
        return cls(near - last, far - last, new_units)

    def untested(self, time: Floats) -> float:
        """How many times as far ahead the rows to predict lie as stretches of these times can."""
        return max(self.far / (self._leads(time)[1] or 1), 1.0)

    def folds(self, rows: Sample, count: int, rng: np.random.Generator) -> list[Fold]:
        """The latest comes first. It is cut short, so that it can judge a fit on nearly all the rows."""
        assert rows.time is not None
        time, times, folds = rows.time, np.unique(rows.time), dict[float, Fold]()
        if len(times) < 3:
            return []
        (near, far), span = self._leads(time), float(np.ptp(times))
        # Months differ in length.
        slack = np.median(np.diff(times)) / 4
        step = min(max(far - near, span / 8), ((1 - SHORTEST_PAST) * span - far) / max(count - 2, 1))
        for back in [(near + far) / 2, *(far + step * np.arange(count - 1))]:
            cut = times[max(times.searchsorted(times[-1] - back + slack, "right") - 1, 1)]
            kept = np.flatnonzero(time <= cut)
            is_held = (time > cut) & (time >= cut + near - slack) & (time <= cut + far + slack)
            if not is_held.any():
                # The rows come in seasons, with nothing between.
                is_held = (time > cut) & (time <= time.min(where=time > cut, initial=np.inf) + far - near)
            if self.new_units and rows.groups is not None:
                is_new = is_held & ~np.isin(rows.groups, rows.groups[kept])
                is_held = is_new if is_new.any() else is_held
            if is_held.any() and len(kept) >= FEWEST_PAST:
                folds[cut] = kept, np.flatnonzero(is_held)
        return list(folds.values())

    def units(self, rows: Sample) -> Ints:
        """Spells of time."""
        assert rows.time is not None
        cuts = np.quantile(rows.time, np.arange(1, SPELLS) / SPELLS, method="higher")
        return cuts.searchsorted(rows.time, "right")

    def _leads(self, time: Floats) -> tuple[float, float]:
        """Far enough apart to hold some rows, and no further ahead than the past can test."""
        order = np.sort(time)
        width = max(self.far - self.near, order[-1] - order[-min(FEWEST_JUDGED, len(order) // 5 + 1)])
        far = min(self.near + width, FURTHEST_LEAD * float(np.ptp(time)))
        return max(far - width, 0), far
