"""A guess at part of a mapping, and how strong the evidence for it must be."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from steelyard.core.align.mapping.terms import ColumnMapping
from steelyard.core.arrays import Floats

CLEAR, LIKELY = 1.0, -1.5
"""The log-odds from which a guess is applied, and from which it is suggested."""


@dataclass(frozen=True)
class Guess:
    column: str
    change: ColumnMapping
    evidence: float
    """In log-odds."""


def best_pairs(evidence: Floats) -> Iterator[tuple[int, int, float]]:
    """The likeliest one-to-one match of rows to columns, with each pair's lead over any match without it."""
    gain = (evidence - LIKELY).clip(min=0)

    def best(gains: Floats) -> tuple[float, list[tuple[int, int]]]:
        rows, columns = scipy.optimize.linear_sum_assignment(gains, maximize=True)
        return gains[rows, columns].sum(), list(zip(rows.tolist(), columns.tolist(), strict=True))

    total, pairs = best(gain)
    for row, column in pairs:
        if not gain[row, column]:
            continue
        lead = gain[row, column]
        if np.count_nonzero(gain[row]) + np.count_nonzero(gain[:, column]) > 2:
            without = gain.copy()
            without[row, column] = 0
            lead = total - best(without)[0]
        yield row, column, float(lead)
