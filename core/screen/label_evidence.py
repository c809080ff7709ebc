"""What the labels say of a column whose values could be a trait of its rows, or only file them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy
from scipy import special

from steelyard.core.arrays import Floats, Ints
from steelyard.core.tables.typing.cells import as_floats

BY_CHANCE = 1e-3
FEWEST_JUDGES = 20
MOST_CLASSES = 10


def label_scores(y: Floats, for_classes: bool) -> Floats:
    """Ranks, or an indicator for each of the commonest classes."""
    if not for_classes:
        return np.asarray(scipy.stats.rankdata(y)[:, None] / len(y))
    return np.asarray(y[:, None] == np.argsort(-np.bincount(y.astype(int)))[:MOST_CLASSES], float)


def means_by_code(codes: Ints, scores: Floats, size: int = 0) -> tuple[Floats, Ints]:
    counts = np.bincount(codes, minlength=size)
    sums = np.column_stack([np.bincount(codes, column, size) for column in scores.T])
    return sums / counts.clip(min=1)[:, None], counts


@dataclass(frozen=True)
class LabelEvidence:
    y: Floats
    """The sources' labels and then the target's, with NaN for gaps."""
    for_classes: bool

    def follow_order(self, sources: Sequence[pa.ChunkedArray], *, by_value: bool = False) -> bool | None:
        """Whether they rise, fall or bend along the numbers of a source. None if no source can tell.

        Each source speaks alone, since files differ in their labels for many reasons. `by_value` counts
        the rows of one value as one, as a patient's are.
        """
        chances = []
        for column, y in zip(sources, np.split(self.y, np.cumsum(list(map(len, sources)))), strict=False):
            values = as_floats(column)
            if (known := ~np.isnan(y + values)).sum() < FEWEST_JUDGES:
                continue
            values, scores = values[known], label_scores(y[known], self.for_classes)
            if by_value:
                values, codes = np.unique(values, return_inverse=True)
                scores = means_by_code(codes, scores)[0]
            if len(values) >= FEWEST_JUDGES and np.ptp(values):
                places = scipy.stats.rankdata(values) / len(values)
                basis = np.vander(places, min(3, len(np.unique(places))))
                chances.append(_chance(scores, basis @ np.linalg.lstsq(basis, scores)[0], basis.shape[1]))
        return min(chances) * len(chances) < BY_CHANCE if chances else None

    def differ_by(self, target: pa.ChunkedArray) -> bool:
        """Whether the target's labels differ between the values of its category."""
        y = self.y[len(self.y) - len(target) :]
        known = ~np.isnan(y) & np.asarray(target.is_valid())
        words = target.filter(known)
        if not 1 < len(levels := pc.unique(words)) <= len(words) / 2:
            return False
        codes, scores = pc.index_in(words, levels).to_numpy(), label_scores(y[known], self.for_classes)
        return _chance(scores, means_by_code(codes, scores)[0][codes], len(levels)) < BY_CHANCE


def _chance(scores: Floats, fitted: Floats, terms: int) -> float:
    """That a least-squares fit of so many terms, the mean among them, explains as much of any score."""
    explained = np.square(fitted - scores.mean(axis=0)).sum(axis=0) / (terms - 1)
    noise = np.square(scores - fitted).sum(axis=0) / (len(scores) - terms) + 1e-12
    tests = max(scores.shape[1] - 1, 1)
    return float(special.fdtrc(terms - 1, len(scores) - terms, (explained / noise).max()) * tests)
