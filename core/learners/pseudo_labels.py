"""Guessed labels for unlabelled rows, with a set number in each class."""

from dataclasses import replace

import numpy as np

from steelyard.core.arrays import Floats, Ints, Matrix, stack_rows
from steelyard.core.sample import Sample


def with_unlabelled(sample: Sample, unlabelled: Matrix) -> Sample:
    """The sample followed by the unlabelled rows, which for now have no weight."""
    count = unlabelled.shape[0]
    return replace(
        sample,
        X=stack_rows([sample.X, unlabelled]),
        y=np.pad(sample.y, (0, count)),
        weight=np.pad(sample.weight, (0, count)),
        groups=None,
    )


def class_counts(shares: Floats, rows: int) -> Ints:
    """Whole numbers in these proportions that sum to `rows`. Given the rows, no class with a share gets 0."""
    edges = np.round(np.cumsum(shares) / shares.sum() * rows).astype(int)
    counts: Ints = np.diff(edges, prepend=0)
    for starved in np.flatnonzero((counts == 0) & (shares > 0)):
        if counts.max() > 1:
            counts[counts.argmax()] -= 1
            counts[starved] = 1
    return counts


def surest_rows(scores: Floats, counts: Ints) -> Ints:
    """Give each class its count of the rows where it leads the others most. Rows left over get -1."""
    labels = np.full(len(scores), -1)
    # Rare classes choose first, since a common one has more rows to choose from.
    for k in np.argsort(counts, kind="stable"):
        free = np.flatnonzero(labels < 0)
        lead = scores[free, k] - np.delete(scores[free], k, axis=1).max(axis=1)
        labels[free[np.argsort(-lead, kind="stable")[: counts[k]]]] = k
    return labels
