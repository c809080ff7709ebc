"""Fitted decision trees as plain arrays, which outlive any library's format and predict one row quickly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from steelyard.core.arrays import Floats, Ints, Matrix, row_blocks
from steelyard.core.compiled.splits import Splits
from steelyard.core.compiled.walks import loops_for
from steelyard.core.learners.base import Predictor, log_probabilities
from steelyard.core.learners.calibration import softmax
from steelyard.core.storable import storable


@storable("trees")
@dataclass(frozen=True)
class TreesPredictor(Predictor):
    """`base` plus the values of the leaves that a row reaches."""

    splits: Splits
    values: Floats
    """A row for each node."""
    first_output: Ints
    """For each tree, the first entry of `base` that its values are added to."""
    base: Floats
    meaning: Literal["value", "probabilities", "scores"]

    @classmethod
    def mean_of(cls, splits: Splits, values: Floats, n_classes: int) -> Self:
        trees = len(splits.roots)
        outputs, base = np.zeros(trees, np.uint32), np.zeros(values.shape[1])
        return cls(splits, values / trees, outputs, base, "probabilities" if n_classes else "value")

    def check_indices(self) -> None:
        self.splits.check_values(self.values, self.first_output, len(self.base))

    def totals(self, X: Matrix) -> Floats:
        rows = X.shape[0]
        totals = np.empty((rows, len(self.base)))
        totals[:] = self.base
        for block in row_blocks(rows, len(self.first_output)):
            leaves = self.splits.leaves(X if block.stop - block.start == rows else X[block])
            loops_for(0).add_leaves(leaves, self.values, self.first_output, totals[block])
        return totals

    def predict(self, X: Matrix) -> Floats:
        totals = self.totals(X)
        if self.meaning == "value":
            return totals[:, 0]
        return softmax(totals) if self.meaning == "scores" else totals

    def scores(self, X: Matrix) -> Floats:
        return self.totals(X) if self.meaning == "scores" else log_probabilities(self.predict(X))

    @classmethod
    def side_by_side(cls, members: Sequence[Self]) -> Callable[[Matrix], Floats]:
        kinds = {(m.meaning, m.values.shape[1], m.splits.zero_side is None) for m in members}
        if len(kinds) > 1:
            return super().side_by_side(members)
        outputs = len(members[0].base)
        joined = replace(
            members[0],
            splits=Splits.join([member.splits for member in members]),
            values=np.concatenate([member.values for member in members]),
            first_output=np.concatenate(
                [m.first_output + place * outputs for place, m in enumerate(members)]
            ),
            base=np.concatenate([member.base for member in members]),
        )
        if joined.meaning == "value":
            return joined.totals
        return lambda X: joined.scores(X).reshape(-1, len(members), outputs)
