"""A served model's predictions for rows that it was not fitted on. Every score and interval reads these."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from steelyard.core.arrays import Floats, Ints
from steelyard.core.sample import Sample

Side = Literal["source", "target", "both"]


@dataclass(frozen=True)
class HeldOut:
    side: Side
    rows: Ints
    """Each row's position among the problem's source rows, its labelled target rows, or both pooled."""
    labels: NDArray[Any]
    """Class indices, or values."""
    weights: Floats
    """Under these the rows stand for the whole target, as far as any weights can make them."""
    units: Ints | None
    outputs: Floats
    source_outputs: Floats | None = None
    """For target rows, the output of the source's own model."""
    target_outputs: Floats | None = None
    """Likewise, that of the best model without the source."""
    speaks_for_target: bool = False
    """False where much of the target is unlike these rows, so that its errors may be larger."""
    widening: float = 1.0
    """The factor on these rows' misses that prediction intervals allow for."""

    @classmethod
    def of(cls, side: Side, rows: Ints, sample: Sample, outputs: Floats) -> Self:
        return cls(side, rows, sample.y, sample.weight, sample.groups, outputs)

    @property
    def judges(self) -> Sample:
        """The rows without their columns, as a score takes them."""
        n_classes = self.outputs.shape[1] if self.outputs.ndim > 1 else 0
        return Sample(np.zeros((len(self.rows), 0)), self.labels, self.weights, n_classes, self.units)
