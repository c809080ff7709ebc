"""Labelled rows as learners and trainers pass them around, and their split into folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from steelyard.core.arrays import Floats, Ints, Matrix, stack_rows, subsample


@dataclass(frozen=True)
class Sample:
    X: Matrix
    y: NDArray[Any]
    """Class indices from 0, or float64 values."""
    weight: Floats
    n_classes: int
    """0 for regression. A class may have no rows here."""
    groups: Ints | None = None
    """Rows with one code stay in one fold."""
    time: Floats | None = None
    """When each row happened, for a scheme that judges forward in time."""

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: NDArray[Any] | slice) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        time = None if self.time is None else self.time[rows]
        return replace(
            self, X=self.X[rows], y=self.y[rows], weight=self.weight[rows], groups=groups, time=time
        )

    def at_most(self, count: int, rng: np.random.Generator) -> Self:
        return self if len(self) <= count else self.take(subsample(np.arange(len(self)), count, rng))

    def weight_of(self, rows: Ints) -> Floats:
        """The weights, with 0 for every other row."""
        weight = np.zeros(len(self))
        weight[rows] = self.weight[rows]
        return weight

    def with_weight(self, weight: Floats) -> Self:
        return replace(self, weight=weight)

    def folds(self, count: int, rng: np.random.Generator) -> list[tuple[Ints, Ints]]:
        """Training and held-out rows of up to `count` folds; none where there is just one row or group."""
        strata = self.y if self.n_classes else np.zeros(len(self), int)
        fold = assign_folds(strata, count, rng, self.groups)
        used = np.unique(fold)
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in used if len(used) > 1]


def pool(samples: Sequence[Sample]) -> Sample:
    """The samples' rows, in order."""
    groups = [sample.groups for sample in samples if sample.groups is not None]
    times = [sample.time for sample in samples if sample.time is not None]
    return Sample(
        stack_rows([sample.X for sample in samples]),
        np.concatenate([sample.y for sample in samples]),
        np.concatenate([sample.weight for sample in samples]),
        samples[0].n_classes,
        np.concatenate(groups) if len(groups) == len(samples) else None,
        np.concatenate(times) if len(times) == len(samples) else None,
    )


def assign_folds(strata: Ints, count: int, rng: np.random.Generator, groups: Ints | None = None) -> Ints:
    """Each row's fold, dealt so that strata spread evenly and groups stay whole.

    Unlike scikit-learn's splitters this accepts strata smaller than `count`, the rule with few labels.
    """
    if groups is not None:
        _, first, group = np.unique(groups, return_index=True, return_inverse=True)
        return assign_folds(strata[first], count, rng)[group]
    shuffled = rng.permutation(len(strata))
    fold = np.empty(len(strata), np.intp)
    fold[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(strata)) % count
    return fold
