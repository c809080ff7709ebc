"""A target that lists a population's cells with their counts, as a census table does."""

import numpy as np
from scipy import sparse

from steelyard.core.align.row_order import fixed_shuffle
from steelyard.core.arrays import Floats, Ints, Matrix, subsample
from steelyard.core.independence import row_hashes

MAX_ROWS = 10_000
"""A larger population is written out in this many rows."""
MIN_COVERED = 1 / 3
"""Of the source's rows. A sample that held so many of their combinations would hold some of them twice."""
MAX_VALUES = 150
"""In one column of a table of cells: single years of age, but no measurement."""


def are_cells(source: Matrix, target: Matrix) -> bool:
    """Whether the target has each combination of a few values once, and the source's rows fall in those."""
    cells = row_hashes(target.astype(np.float32))
    if len(np.unique(cells)) < len(cells):
        return False
    rows = subsample(source, MAX_ROWS, np.random.default_rng(0))
    if np.isin(row_hashes(rows.astype(np.float32)), cells).mean() < MIN_COVERED:
        return False
    columns = sparse.csc_array(target)
    return all(
        len(np.unique(values)) <= MAX_VALUES for values in np.split(columns.data, columns.indptr[1:-1])
    )


def as_rows(counts: Floats) -> tuple[Ints, Floats]:
    """The cell of each row of the population, and the weights that make the cells' shares exact.

    Counts that are not whole are shares, or are in thousands, and so stand for a large population.
    The rows come in the order in which a job would have taken them, had it been given them.
    """
    size = MAX_ROWS if (counts % 1).any() else min(counts.sum(), MAX_ROWS)
    copies = np.ceil(counts * (size / counts.sum()) - 1e-9).astype(np.intp)
    in_order = np.argsort(fixed_shuffle(len(counts)))
    cells = np.repeat(in_order, copies[in_order])[fixed_shuffle(copies.sum())]
    return cells, counts[cells] / copies[cells]
