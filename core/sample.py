"""Labelled rows as learners and trainers pass them around."""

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
