"""Whole numbers that are names, such as postal or product codes, as against quantities such as ages."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import scipy
from numpy.typing import NDArray
from scipy import special

from steelyard.core.align.code_shape import FEWEST_CODES, ROWS_TO_A_CODE, look_like_codes
from steelyard.core.arrays import Floats, Ints, subsample
from steelyard.core.errors import Notice
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_floats
from steelyard.core.tables.typing.field import Field

LEAST_EXPLAINED = 0.05
"""The share of the label's variance that must be at stake before evenly filled numbers count as codes."""
TREND = 0.3
"""If the order explains this share of how the label differs between values, they have one."""
BY_CHANCE = 1e-3
MOST_ROWS, MOST_CLASSES = 100_000, 10


def as_codes(
    field: Field, tables: Sequence[Table], y: Floats | None, for_classes: bool
) -> tuple[Field, list[Notice]]:
    """A field of numbers as a category if they are codes. `y` has the tables' labels, with NaN for gaps."""
    name = field.name
    if any(name in table.imposed or pa.types.is_floating(table.data[name].type) for table in tables):
        return field, []
    values = np.concatenate([as_floats(field.cells(table)) for table in tables])
    rows = subsample(np.flatnonzero(~np.isnan(values)), MOST_ROWS, np.random.default_rng(0))
    in_target = rows >= len(values) - tables[-1].rows
    distinct, codes = np.unique(values[rows], return_inverse=True)
    if (distinct % 1).any() or len(distinct) < FEWEST_CODES or len(rows) < ROWS_TO_A_CODE * len(distinct):
        return field, []
    # Values that recur only because each patient has several rows are new in the target.
    if 2 * np.isin(codes[in_target], codes[~in_target]).sum() <= in_target.sum():
        return field, []
    is_code = look_like_codes(name, values[rows])
    if y is not None and (known := ~np.isnan(y[rows])).any():
        is_code = _labels_say(is_code, codes[known], _scores(y[rows][known], for_classes), in_target[known])
    if not is_code:
        return field, []
    message = (
        f"Took the whole numbers of {name!r} as codes with no order. If they are quantities, upload them "
        f"with `types={name}:number`."
    )
    return replace(field, type="category"), [Notice("numbers_as_codes", message, [name])]


def _scores(y: Floats, for_classes: bool) -> Floats:
    """Ranks, or an indicator for each of the commonest classes."""
    if not for_classes:
        return np.asarray(scipy.stats.rankdata(y)[:, None] / len(y))
    return np.asarray(y[:, None] == np.argsort(-np.bincount(y.astype(int)))[:MOST_CLASSES], float)


def _labels_say(look_like: bool, codes: Ints, scores: Floats, in_target: NDArray[np.bool_]) -> bool:
    """Codes differ as much from their neighbours as from any others; a quantity's neighbours are alike."""
    means, counts = _means(codes, scores)
    within = ((scores - means[codes]) ** 2).sum()
    means, counts = means[counts > 0], counts[counts > 0]
    levels, rows = len(counts), len(codes)
    if levels < FEWEST_CODES or rows < 2 * levels:
        return look_like
    noise = within / (rows - levels) + 1e-12
    spread = counts @ ((means - scores.mean(axis=0)) ** 2).sum(axis=1) / (levels - 1)
    if special.fdtrc(levels - 1, rows - levels, spread / noise) > BY_CHANCE:
        return look_like
    ranks = np.arange(levels) - (levels - 1) / 2
    centred = means - means.mean(axis=0)
    if ((ranks @ centred) ** 2).sum() / (ranks @ ranks) > max(TREND, 8 / levels) * (centred**2).sum():
        return False
    # Both are estimates of the variance between values, less what noise adds.
    overall = (spread - noise) * levels / rows
    pair_noise = 1 / counts[1:] + 1 / counts[:-1]
    steps = (np.diff(means, axis=0) ** 2).sum(axis=1) - noise * pair_noise
    between_neighbours = np.average(steps, weights=1 / pair_noise) / 2
    if between_neighbours < overall / (4 if look_like else 2):
        return False
    at_stake = between_neighbours > LEAST_EXPLAINED * scores.var(axis=0).sum()
    return look_like or bool(at_stake and _target_agrees(codes, scores, in_target))


def _target_agrees(codes: Ints, scores: Floats, in_target: NDArray[np.bool_]) -> bool:
    """Whether the jumps from value to value recur in the target, as those of a few patients would not."""
    size = codes.max() + 1
    (ours, our_rows), (theirs, their_rows) = (
        _means(codes[s], scores[s], size) for s in (~in_target, in_target)
    )
    if (shared := (our_rows > 0) & (their_rows > 0)).sum() < FEWEST_CODES:
        return False
    # Disjoint pairs of neighbours, so that the jumps are independent.
    products = (np.diff(ours[shared], axis=0) * np.diff(theirs[shared], axis=0)).sum(axis=1)[::2]
    return bool(products.sum() > 2.5 * np.sqrt(products @ products))


def _means(codes: Ints, scores: Floats, size: int = 0) -> tuple[Floats, Ints]:
    counts = np.bincount(codes, minlength=size)
    sums = np.column_stack([np.bincount(codes, column, size) for column in scores.T])
    return sums / counts.clip(min=1)[:, None], counts
