"""Categorical columns, each depending on the class and on one other column (Chow and Liu 1968)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import xlogy

from steelyard.core.arrays import Floats, Ints
from steelyard.core.transfer.shares import adapt_shares, as_shares

MAX_LINKED_LEVELS = 64
"""A column with more levels has too few rows in each to show a dependence."""
LIFT_SMOOTHING = 0.05


@dataclass(frozen=True)
class Coded:
    """One domain's labelled rows, with every column as codes from 0."""

    codes: Ints
    y: Ints
    levels: Ints
    n_classes: int

    def counts(self, column: int, parent: int | None) -> Floats:
        """Rows by class, parent's level and column's level."""
        shape = self.n_classes, 1 if parent is None else self.levels[parent], self.levels[column]
        above = 0 if parent is None else self.codes[:, parent]
        cells = (self.y * shape[1] + above) * shape[2] + self.codes[:, column]
        return np.bincount(cells, minlength=np.prod(shape)).reshape(shape).astype(np.float64)

    def dependence(self, column: int, parent: int) -> float:
        """Mutual information given the class, less what chance alone would show."""
        joint = self.counts(column, parent)
        margins = [joint.sum(axis=1), joint.sum(axis=2)]
        both, first, second, neither = (
            xlogy(counts, counts).sum() for counts in (joint, *margins, joint.sum(axis=(1, 2)))
        )
        freedom = np.prod([np.maximum((margin > 0).sum(axis=1) - 1, 0) for margin in margins], axis=0).sum()
        return max(0.0, float(both + neither - first - second - freedom / 2)) / max(len(self.y), 1)


def choose_parents(source: Coded, target: Coded, given: int) -> dict[int, int | None]:
    """A parent for each column after the first `given`, in an order in which they can be drawn.

    This is Prim's maximum spanning tree, grown from the given columns.
    """
    waiting = dict.fromkeys(range(given, len(source.levels)), (0.0, -1))
    parents: dict[int, int | None] = {}
    placed = list(range(given))
    while waiting:
        for parent in placed:
            for column, best in waiting.items():
                if max(source.levels[[column, parent]]) <= MAX_LINKED_LEVELS:
                    strength = source.dependence(column, parent) + target.dependence(column, parent)
                    waiting[column] = (strength, parent) if strength > best[0] else best
        column = max(waiting, key=lambda column: waiting[column][0])
        parent = waiting.pop(column)[1]
        parents[column] = None if parent < 0 else parent
        placed = [column]
    return parents


@dataclass(frozen=True)
class Conditional:
    parent: int | None
    shares: Floats
    """By class, parent's level and level."""

    @classmethod
    def fit(
        cls, source: Floats, target: Floats, overall: Floats, parent: int | None, strength: float | None
    ) -> Self:
        """From `Coded.counts` of each domain, and each level's count in all target rows, labelled or not.

        The shares are adapted overall, then by class, then by parent. Each step starts from the last one's
        result, times the source's lift for the finer group, so a group with no target rows still moves.
        """
        coarse = source.sum(axis=(0, 1), keepdims=True)
        shares = adapt_shares(as_shares(coarse), overall[None, None], strength)
        for axes in [(1,)] if parent is None else [(1,), ()]:
            found = source.sum(axis=axes, keepdims=True)
            expected = as_shares(coarse) * found.sum(axis=-1, keepdims=True)
            prior = as_shares(shares * (found + LIFT_SMOOTHING) / (expected + LIFT_SMOOTHING))
            shares, coarse = adapt_shares(prior, target.sum(axis=axes, keepdims=True), strength), found
        return cls(parent, shares)

    def sample(self, codes: Ints, y: Ints, rng: np.random.Generator) -> Ints:
        group = y * self.shares.shape[1] + (0 if self.parent is None else codes[:, self.parent])
        levels = self.shares.shape[2]
        # Group g's cumulative shares run from g to g + 1, so one search draws for every row.
        ladder = self.shares.cumsum()
        found = ladder.searchsorted(group + rng.random(len(y)), "right") - group * levels
        drawn: Ints = np.clip(found, 0, levels - 1)
        return drawn
