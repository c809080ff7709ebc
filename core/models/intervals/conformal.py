"""Prediction intervals and sets, sized by how far held-out rows fell from their predictions.

This is cross-conformal prediction (Vovk 2015) with weighted rows (Tibshirani et al. 2019). A row's miss is
its error over its difficulty or, for classes, the log loss of its true class.
"""

import math
from dataclasses import dataclass, replace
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
"""The fewest that support 95%. With fewer, the source's misses stand in."""
SHORTEST_SIDE = 0.2
_ROUNDING = 1e-9
_UNLIKE = (
    "This interval rests on the labelled rows, which are unlike much of the target. "
    "It assumes that the model errs no more on the other rows."
)


@dataclass(frozen=True)
class Judged:
    """Labelled rows, weighted to stand for the target, and outputs from fits that did not see them."""

    rows: Sample
    outputs: Floats
    is_like_target: bool = True
    """False where no weights can make them stand for all of it."""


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

    @classmethod
    def fit(cls, source: Judged, target: Judged | None, width: int, seed: int) -> Self:
        """`width` is the count of the dense columns."""
        rng, difficulty, above = np.random.default_rng(seed), None, 0.5
        if not source.rows.n_classes:
            difficulty = Difficulty.fit(source.rows, source.outputs, width, rng)
            above = _share_above((source.rows.y - source.outputs) / _sizes(difficulty, source))
        own = None
        if target:
            if difficulty:
                difficulty = difficulty.tempered(target.rows, target.outputs)
            own = cls._of(target, _sizes(difficulty, target), difficulty, above)
            if own.worth >= ENOUGH_LABELS - _ROUNDING:
                return own if target.is_like_target else replace(own, assumption=_UNLIKE)
        sizes: Floats | int = 1
        if difficulty:
            sizes = Difficulty.held_out(source.rows, source.outputs, width, rng) ** difficulty.power
        borrowed = cls._of(source, sizes, difficulty, above)
        assumption = _assumption(own.worth if own else 0, source.is_like_target)
        return replace(borrowed._checked_by(own) if own else borrowed, side="source", assumption=assumption)

    @classmethod
    def _of(cls, judged: Judged, sizes: Floats | int, difficulty: Difficulty | None, above: float) -> Self:
        rows, outputs = judged.rows, judged.outputs
        if rows.n_classes:
            misses = -log_probabilities(outputs.astype(np.float64))[np.arange(len(rows)), rows.y]
        else:
            misses = np.maximum((rows.y - outputs) / above, (outputs - rows.y) / (1 - above)) / sizes
        order = np.argsort(misses)
        shares = rows.weight[order].cumsum() / rows.weight.sum()
        return cls(misses[order], shares, _worth(misses, rows.weight, rows.groups), difficulty, above)

    def _checked_by(self, few: "Coverage") -> Self:
        """Stretched to the least that a few labels call for, or shrunk to the most that they allow."""
        weight = np.diff(self.shares, prepend=0)
        mean = float(weight @ self.misses)
        if not mean:
            return self
        variation = float(weight @ (self.misses / mean - 1) ** 2) ** 0.5
        error = min(variation, 1.5) / few.worth**0.5
        # A scale that is itself uncertain must be wider to cover as often, as Student's t is.
        least = np.diff(few.shares, prepend=0) @ few.misses / mean * (1 + error**2)
        factor = np.clip(1, least, least * math.exp(error)) if least else 1
        return replace(self, misses=self.misses * factor)

    @property
    def highest_level(self) -> float:
        """A new row is the worst of all one time in `worth` + 1, and nothing shows by how much."""
        return self.worth / (self.worth + 1)

    @property
    def notes(self) -> list[Notice]:
        return [Notice(f"interval_from_{self.side}", self.assumption)] if self.assumption else []

    def reach(self, level: float) -> float:
        """The miss that a new row stays within with this probability."""
        if level > self.highest_level + _ROUNDING:
            needed, most = (
                math.ceil(level / (1 - level) - 1e-6),
                math.floor(self.highest_level * 1e4 + 1e-6) / 1e4,
            )
            raise InputError(
                f"An interval of {level:g} needs {needed:,} held-out labels, and those of this model's "
                f"{self.side} are worth {int(self.worth + _ROUNDING):,}. Ask for {most:g} or less, or train "
                "with more labels.",
                code="unsupported_interval",
            )
        place = np.searchsorted(self.shares, min(level / self.highest_level, 1) - _ROUNDING)
        return float(self.misses[place])

    def bounds(self, X: Matrix, output: Floats, level: float) -> Floats:
        """Each row's lower and upper bound."""
        sizes = self.difficulty.of(X, output) if self.difficulty else np.ones(len(output))
        return output[:, None] + np.outer(self.reach(level) * sizes, [self.above - 1, self.above])

    def sets(self, output: Floats, level: float) -> NDArray[np.bool_]:
        """Rows by classes. The likeliest class is always in, since an empty set would be of no use."""
        misses = -log_probabilities(output)
        inside: NDArray[np.bool_] = misses <= np.maximum(
            self.reach(level) + _ROUNDING, misses.min(axis=1, keepdims=True)
        )
        return inside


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
