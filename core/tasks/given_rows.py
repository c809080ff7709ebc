"""The source's rows as the user gave them, beside those that were trained on once copies were left out."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from steelyard.core.arrays import Ints, mean_one
from steelyard.core.models.weights import Weights
from steelyard.core.screen.units import kept_rows


@dataclass(frozen=True)
class GivenRows:
    index: pa.Table
    counted_as: Ints
    """The row that stands for each one. A place past the source's end is a target row's."""

    @property
    def kept(self) -> Ints:
        return kept_rows(self.counted_as)

    def spread(self, weights: Weights) -> Weights:
        """For every row. A copy weighs as its original does, or 0 if that is in the target."""
        if len(kept := self.kept) == len(self.counted_as):
            return weights
        places = pa.array(kept.searchsorted(self.counted_as), mask=~np.isin(self.counted_as, kept))
        taken = weights.values.take(places)
        values = taken["weight"].fill_null(0).to_numpy()
        columns = {name: self.index[name] for name in self.index.column_names}
        columns["weight"] = mean_one(values) if values.any() else values
        return replace(weights, values=pa.table({name: taken[name] for name in taken.column_names} | columns))
