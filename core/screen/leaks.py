"""Columns that are filled in only once the label is known, and so give it away."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from steelyard.core.arrays import Floats, Ints, subsample
from steelyard.core.tables.typing.cells import as_floats

FEWEST_UNLABELLED = 10
STUCK, MOSTLY_STUCK = 0.99, 0.8
"""Shares of the unlabelled rows that have one value. The lower suffices for a column that gives the label
away, if the labelled target rows differ from them or the value is a gap."""
BY_CHANCE = 1e-4
GIVES_AWAY = 0.8
"""The share of the label's variance. A real trait that the whole target has in common explains less."""
MAX_STATES = 5
BINS, JUDGED_ROWS = 30, 20_000


def is_leak(columns: list[pa.ChunkedArray], y_source: Floats, y_target: Floats, *, for_classes: bool) -> bool:
    """Whether a column varies with the label, yet not among the rows that are still to be predicted.

    `columns` are the sources' and then the target's. An unlabelled row has NaN for its label.
    """
    n, unknown = len(y_source), np.isnan(y_target)
    if unknown.sum() < FEWEST_UNLABELLED or pa.types.is_nested(columns[-1].type):
        return False
    first = columns[-1].take(np.flatnonzero(unknown)[:200])
    has_states = pa.types.is_string(first.type) and len(pc.unique(first)) <= min(MAX_STATES, len(first) / 3)
    if not has_states and pc.max(pc.value_counts(first).field("counts")).as_py() < len(first) / 2:
        return False
    values, y = as_numbers(columns), np.concatenate([y_source, y_target])
    if has_states:
        # Words such as pending and open, which no labelled row has, say as little as a gap.
        values[~np.isin(values, values[~np.isnan(y)])] = np.inf
    seen, counts = np.unique(values[n:][unknown], return_counts=True)
    if (share := counts.max() / unknown.sum()) < MOSTLY_STUCK:
        return False
    stuck = seen[counts.argmax()]
    varies = values != stuck
    in_source, labelled = float(varies[:n].mean()), varies[n:][~unknown]
    rows = subsample(np.flatnonzero(~np.isnan(y)), JUDGED_ROWS, np.random.default_rng(0))
    gives_away = explained(values[rows], y[rows], for_classes) >= GIVES_AWAY
    if (
        scipy.stats.hypergeom.sf(labelled.sum() - 1, len(unknown), varies[n:].sum(), len(labelled))
        < BY_CHANCE
    ):
        # Rows may also have been picked for labelling by this column, and then it is a trait.
        was_picked = labelled.all() and in_source < 0.9 and np.isfinite(stuck)
        return bool(gives_away or (share >= STUCK and not was_picked))
    # The labelled rows are too few to tell, unless they too lack values that they should have had.
    is_stuck_throughout = (1 - in_source) ** len(labelled) < 0.01 and not labelled.any()
    is_chance = scipy.stats.binom.cdf(varies[n:][unknown].sum(), unknown.sum(), in_source) > BY_CHANCE
    return bool(gives_away and (share >= STUCK or np.isinf(stuck)) and not (is_chance or is_stuck_throughout))


def rests_as_long(columns: list[pa.ChunkedArray], y: Floats, time: Floats) -> bool:
    """Whether the labelled rows too have long spells of the value that most rows to predict have.

    A holiday flag has, and a column that is filled in with the label has not.
    """
    known, unknown = ~np.isnan(y + time), np.isnan(y) & ~np.isnan(time)
    unknown[: len(y) - len(columns[-1])] = False
    if not (known.any() and unknown.any()) or pa.types.is_nested(columns[-1].type):
        return False
    values = as_numbers(columns)
    seen, counts = np.unique(values[unknown], return_counts=True)
    rests = values[known] == seen[counts.argmax()]
    if not rests.any():
        return False
    # A spell is as long as its own times reach, so a pause in the rows is none.
    breaks, calm = np.unique(time[known][~rests]), np.setdiff1d(time[known][rests], time[known][~rests])
    spells = np.split(calm, np.flatnonzero(np.diff(breaks.searchsorted(calm))) + 1) if len(calm) else []
    return any(2 * np.ptp(spell) >= np.ptp(time[unknown]) for spell in spells)


def as_numbers(columns: list[pa.ChunkedArray]) -> Floats:
    """With infinity for gaps, so that they equal one another. Words are numbered."""
    if pa.types.is_primitive(columns[0].type):
        values = np.concatenate([as_floats(column) for column in columns])
    else:
        whole = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
        values = as_floats(pc.index_in(whole, pc.unique(whole).drop_null()))
    return np.where(np.isnan(values), np.inf, values)


def explained(values: Floats, y: Floats, for_classes: bool) -> float:
    """The share of the labels' variance that lies between the column's bins, less what chance gives."""
    distinct = np.unique(values)
    if len(distinct) > BINS:
        distinct = np.unique(np.quantile(values, np.linspace(0, 1, BINS), method="nearest"))
    # A value at an edge, such as a common 0, gets a bin to itself.
    bins: Ints = np.unique(
        distinct.searchsorted(values) + distinct.searchsorted(values, "right"), return_inverse=True
    )[1]
    sizes = np.bincount(bins)
    if for_classes:
        labels = y.astype(np.intp)
        cells = np.bincount(bins * (labels.max() + 1) + labels, minlength=len(sizes) * (labels.max() + 1))
        within = len(y) - (np.square(cells.reshape(len(sizes), -1)).sum(axis=1) / sizes).sum()
        total = len(y) - np.square(np.bincount(labels)).sum() / len(y)
    else:
        ranks = scipy.stats.rankdata(y)
        within = np.square(ranks - (np.bincount(bins, ranks) / sizes)[bins]).sum()
        total = ranks.var() * len(y)
    return (
        float(1 - within / total * (len(y) - 1) / (len(y) - len(sizes)))
        if total and len(y) > len(sizes)
        else 0.0
    )
