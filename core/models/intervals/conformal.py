"""Prediction intervals and sets, sized by how far held-out rows fell from their predictions.

This is cross-conformal prediction (Vovk 2015) with weighted rows (Tibshirani et al. 2019). A row's miss is
its error over its difficulty or, for classes, the log loss of its true class. Each class has its own misses
(Vovk 2012), or a rare one would be left out of every set at little cost to the average.

The target's labels speak first, then the source's rows weighted for the target, then those rows unweighted.
Rows too few to speak still set the scale of the next.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.errors import InputError, Notice
from steelyard.core.learners.base import log_probabilities
from steelyard.core.models.intervals.difficulty import FEWEST_ROWS, Difficulty
from steelyard.core.sample import Sample
from steelyard.core.selection.intervals import effective_rows, mean_of
from steelyard.core.storable import storable

ENOUGH_LABELS = 19
"""The fewest that support 95%. With fewer, the next rows' misses stand in."""
SHORTEST_SIDE = 0.2
_ROUNDING = 1e-9
_UNLIKE = (
    "This interval rests on the labelled rows, which are unlike much of the target. "
    "It assumes that the model errs no more on the other rows."
)
_FURTHER = (
    "The target's labels are too few for so high a level, so this interval also rests on the source's rows. "
    "It assumes that the largest errors stand to the usual ones as they do there."
)


@dataclass(frozen=True)
class Judged:
    """Labelled rows, weighted to stand for the target, and outputs from fits that did not see them."""

    rows: Sample
    outputs: Floats
    is_like_target: bool = True
    """False where no weights can make them stand for all of it."""
    uncovered: float = 0.0
    """For source rows, the share of the target that lies outside them."""


@storable("coverage")
@dataclass(frozen=True)
class Coverage:
    misses: Floats
    """In order of size."""
    shares: Floats
    """The share of the rows that miss by no more than each of `misses`."""
    worth: float
    """How many independent, equally weighted rows they are worth."""
    difficulty: Difficulty | None
    above: float
    """The share of an interval that lies above the prediction, which is more where errors skew that way."""
    side: Literal["source", "target"] = "target"
    assumption: str | None = None
    further: "Coverage | None" = None
    """More rows, less like the target, for levels that these are too few to reach."""
    by_class: "Sequence[Coverage | None]" = ()
    """None for a class that no row has."""

    @classmethod
    def fit(cls, source: Judged, target: Judged | None, width: int, seed: int) -> "Coverage":
        """`width` is the count of the dense columns."""
        rng, difficulty, above = np.random.default_rng(seed), None, 0.5
        if not source.rows.n_classes:
            difficulty = Difficulty.fit(source.rows, source.outputs, width, rng)
            above = _share_above((source.rows.y - source.outputs) / _sizes(difficulty, source))
        tiers, labels = list[_Tier](), 0.0
        if target:
            difficulty = difficulty and difficulty.tempered(target.rows, target.outputs)
            own = _misses(target, _sizes(difficulty, target), above)
            tiers.append(_Tier("target", target.rows, own))
            labels = _worth(own, target.rows.weight, target.rows.groups)
        sizes = _sizes(difficulty, source)
        if difficulty and labels < ENOUGH_LABELS - _ROUNDING:
            sizes = Difficulty.held_out(source.rows, source.outputs, width, rng) ** difficulty.power
        # On real tables, errors wholly outside the source are about twice those within it.
        borrowed = _misses(source, sizes, above) * (1 + source.uncovered)
        unweighted = source.rows.with_weight(np.ones(len(borrowed)))
        tiers += [_Tier("source", rows, borrowed) for rows in (source.rows, unweighted)]

        whole = _joined([tier.coverage() for tier in tiers])
        by_class = [_of_class(tiers, index) for index in range(source.rows.n_classes)]
        whole = replace(whole, difficulty=difficulty, above=above, by_class=by_class)
        if target and whole.side == "target":
            return whole if target.is_like_target else replace(whole, assumption=_UNLIKE)
        stands = effective_rows(source.rows.weight) >= min(ENOUGH_LABELS, len(borrowed) / 2)
        return replace(whole, assumption=_assumption(labels, source.is_like_target and stands))

    def _checked_by(self, few: "Coverage") -> Self:
        """Stretched to the least that a few rows call for, or shrunk to the most that a few labels allow."""
        weight = np.diff(self.shares, prepend=0)
        mean = float(weight @ self.misses)
        if not mean:
            return self
        variation = float(weight @ (self.misses / mean - 1) ** 2) ** 0.5
        error = min(variation, 1.5) / few.worth**0.5
        # A scale that is itself uncertain must be wider to cover as often, as Student's t is.
        least = np.diff(few.shares, prepend=0) @ few.misses / mean * (1 + error**2)
        # A few heavy source rows are no reason to promise more than all of them do.
        most = least * math.exp(error) if few.side == "target" else np.inf
        factor = np.clip(1, least, most) if least else 1
        return self.times(float(factor))

    def times(self, factor: float) -> Self:
        return replace(self, misses=self.misses * factor, further=self.further and self.further.times(factor))

    @property
    def _own_level(self) -> float:
        """A new row is the worst of all one time in `worth` + 1, and nothing shows by how much."""
        return self.worth / (self.worth + 1)

    @property
    def highest_level(self) -> float:
        return self.further.highest_level if self.further else self._own_level

    def notes(self, level: float) -> list[Notice]:
        notes = [Notice(f"interval_from_{self.side}", self.assumption)] if self.assumption else []
        if self.side == "target" and level > self._own_level + _ROUNDING:
            notes.append(Notice("interval_from_source", _FURTHER))
        return notes

    def reach(self, level: float) -> float:
        """The miss that a new row stays within with this probability."""
        if level > (highest := self.highest_level) + _ROUNDING:
            needed, most = math.ceil(level / (1 - level) - 1e-6), math.floor(highest * 1e4 + 1e-6) / 1e4
            worth = int(highest / (1 - highest) + 1e-6)
            raise InputError(
                f"An interval of {level:g} needs {needed:,} held-out labels, and this model's are worth "
                f"{worth:,}. Ask for {most:g} or less, or train with more labels.",
                code="unsupported_interval",
            )
        if self.further and level > self._own_level + _ROUNDING:
            return max(float(self.misses[-1]), self.further.reach(level))
        place = np.searchsorted(self.shares, min(level / self._own_level, 1) - _ROUNDING)
        return float(self.misses[place])

    def bounds(self, X: Matrix, output: Floats, level: float) -> Floats:
        """Each row's lower and upper bound."""
        sizes = self.difficulty.of(X, output) if self.difficulty else np.ones(len(output))
        return output[:, None] + np.outer(self.reach(level) * sizes, [self.above - 1, self.above])

    def sets(self, X: Matrix, output: Floats, level: float) -> NDArray[np.bool_]:
        """Rows by classes. The likeliest class is always in, since an empty set would be of no use."""
        misses = -log_probabilities(output)
        reaches = self._class_reaches(level) + _ROUNDING
        inside: NDArray[np.bool_] = misses <= np.maximum(reaches, misses.min(axis=1, keepdims=True))
        return inside

    @cached_property
    def _class_reaches(self) -> Callable[[float], Floats]:
        @lru_cache(8)
        def reaches(level: float) -> Floats:
            usual = self.reach(level)
            return np.array(
                [own._reach_or(usual, level) if own else usual for own in self.by_class or [None]]
            )

        return reaches

    def _reach_or(self, usual: float, level: float) -> float:
        """A class too small for the level reaches as far as its worst row, or as all the classes together."""
        if level > self.highest_level + _ROUNDING:
            return max(usual, self.reach(self.highest_level))
        return self.reach(level)


def _misses(judged: Judged, sizes: Floats | int, above: float) -> Floats:
    rows, outputs = judged.rows, judged.outputs
    if rows.n_classes:
        misses: Floats = -log_probabilities(outputs.astype(np.float64))[np.arange(len(rows)), rows.y]
    else:
        misses = np.maximum((rows.y - outputs) / above, (outputs - rows.y) / (1 - above)) / sizes
    return misses


@dataclass(frozen=True)
class _Tier:
    side: Literal["source", "target"]
    rows: Sample
    misses: Floats

    def coverage(self, some: Ints | slice = slice(None)) -> Coverage:
        misses, weight, units = self.misses[some], self.rows.weight[some], self.rows.groups
        order, worth = np.argsort(misses), _worth(misses, weight, None if units is None else units[some])
        return Coverage(misses[order], weight[order].cumsum() / weight.sum(), worth, None, 0.5, self.side)


def _of_class(tiers: list[_Tier], index: int) -> Coverage | None:
    found = [tier.coverage(own) for tier in tiers if len(own := np.flatnonzero(tier.rows.y == index))]
    return _joined(found) if found else None


def _joined(tiers: list[Coverage]) -> Coverage:
    """Of rows that are less and less like the target."""
    first, *others = tiers
    if not others:
        return first
    rest = _joined(others)._checked_by(first)
    if first._own_level >= rest.highest_level - _ROUNDING:
        return first
    return replace(first, further=rest) if first.worth >= ENOUGH_LABELS - _ROUNDING else rest


def _sizes(difficulty: Difficulty | None, judged: Judged) -> Floats | int:
    return difficulty.of(judged.rows.X, judged.outputs) if difficulty else 1


def _share_above(errors: Floats) -> float:
    low, high = np.quantile(errors, [0.05, 0.95])
    if len(errors) < FEWEST_ROWS or low == high:
        return 0.5
    return float(np.clip(high / (high - low), SHORTEST_SIDE, 1 - SHORTEST_SIDE))


def _worth(misses: Floats, weight: Floats, units: Ints | None) -> float:
    """Between the count of units and that of rows, by how alike the misses within a unit are."""
    rows, fewest = effective_rows(weight), effective_rows(weight, units)
    ranks = mean_of(scipy.stats.rankdata(misses), weight)
    apart, together = ranks.standard_error(), ranks.standard_error(units)
    return float(np.clip(rows * (apart / together) ** 2, fewest, rows)) if together > _ROUNDING else fewest


def _assumption(labels: float, is_like_target: bool) -> str:
    few = f"The target's labels are worth only {labels:.0f} independent row(s)"
    rows = (
        "weighted to stand for the target" if is_like_target else "which cannot stand for all of the target"
    )
    also = "the source covers the target" if is_like_target else "the model errs no more in the target"
    few = few if labels else "The target has no labels"
    return (
        f"{few}, so this interval rests on the source's rows, {rows}. "
        f"It assumes that the same columns imply the same label in both, and that {also}."
    )
