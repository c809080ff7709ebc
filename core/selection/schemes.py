"""Which rows judge which. Whatever is scored asks a scheme for its folds, and knows no units or time."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from steelyard.core.arrays import Ints
from steelyard.core.sample import Sample
from steelyard.core.selection.folds import Fold, assign_folds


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
class ForwardFolds:
    """Each stretch of the rows' `time` is judged by a fit on the rows before it."""

    spells: int = 0
    """Where errors drift, the number of stretches that count as units, so that no neighbour judges a row."""
    cuts: tuple[float, ...] = (0.4, 0.7)
    """The quantiles of time at which the judged stretches begin."""
    fewest_rows: int = 4
    """To fit on."""
    inner: Scheme = UnitFolds()

    def folds(self, rows: Sample, count: int, rng: np.random.Generator) -> list[Fold]:
        """A unit that spans a cut is left out of the fit, unless most do, as shops that report every day."""
        time, units, folds = rows.time, rows.groups, list[Fold]()
        assert time is not None
        cuts = np.unique(np.quantile(time, self.cuts, method="higher"))
        for start, end in zip(cuts, [*cuts[1:], np.inf], strict=True):
            kept, held_out = np.flatnonzero(time < start), np.flatnonzero((time >= start) & (time < end))
            if units is not None and (apart := ~np.isin(units[kept], units[held_out])).sum() >= len(kept) / 2:
                kept = kept[apart]
            if len(kept) >= self.fewest_rows:
                folds.append((kept, held_out))
        return folds[-count:]

    def units(self, rows: Sample) -> Ints | None:
        if not self.spells:
            return rows.groups
        own = np.arange(len(rows)) if rows.groups is None else np.unique(rows.groups, return_inverse=True)[1]
        order = np.argsort(np.argsort(np.bincount(own, rows.time) / np.bincount(own), kind="stable"))
        spells: Ints = (order * self.spells // len(order))[own]
        return spells
