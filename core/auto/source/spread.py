"""How a regression's errors grow with the value predicted, as those of prices and counts do.

A correction then moves large values by more than small ones, and is swayed less by their noise. That is
what a log link would do, but it needs no choice of link and keeps the prediction a mean.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from steelyard.core.arrays import Floats
from steelyard.core.storable import storable

ROWS_PER_BIN, MOST_BINS = 40, 6
SPREAD_POWER = 0.25  # 1/2 would take the errors' growth in the source at its word, and did worse


@storable("error_spread")
@dataclass(frozen=True)
class Spread:
    values: Floats
    sizes: Floats

    @classmethod
    def of(cls, predicted: Floats, squared_errors: Floats) -> Self:
        count = int(np.clip(len(predicted) // ROWS_PER_BIN, 1, MOST_BINS))
        bins = np.array_split(np.argsort(predicted, kind="stable"), count)
        values, errors = (
            np.array([each[rows].mean() for rows in bins]) for each in (predicted, squared_errors)
        )
        # The floor keeps a part of the source that is predicted perfectly from being taken as certain.
        return cls(values, np.maximum(errors / (errors.mean() or 1), 0.01) ** SPREAD_POWER)

    def at(self, predicted: Floats) -> Floats:
        return np.interp(predicted, self.values, self.sizes)

    def around(self, predicted: Floats) -> Self:
        """Scaled to be about 1 on rows with these predictions."""
        return type(self)(self.values, self.sizes / np.exp(np.log(self.at(predicted)).mean()))
