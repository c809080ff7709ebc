"""Whole numbers that are names, such as postal or product codes, as against quantities such as ages."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import special

from steelyard.core.align.aligned import AlignedTables, Labels
from steelyard.core.align.code_shape import FEWEST_CODES, ROWS_TO_A_CODE, look_like_codes
from steelyard.core.align.label import MAX_CLASSES
from steelyard.core.arrays import Floats, Ints, subsample
from steelyard.core.errors import InputError, Notice
from steelyard.core.screen.label_evidence import label_scores, means_by_code
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_floats
from steelyard.core.tables.typing.field import Field

LEAST_EXPLAINED = 0.05
"""The share of the label's variance that must be at stake before evenly filled numbers count as codes."""
TREND = 0.3
"""If the order explains this share of how the label differs between values, they have one."""
BY_CHANCE = 1e-3
MOST_ROWS, MOST_COLUMNS = 100_000, 10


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
    is_code = look_like_codes(values[rows])
    if y is not None and (known := ~np.isnan(y[rows])).any():
        is_code = _labels_say(
            is_code, codes[known], label_scores(y[rows][known], for_classes), in_target[known]
        )
    if not is_code:
        return field, []
    message = (
        f"Took the whole numbers of {name!r} as codes with no order. If they are quantities, upload them "
        f"with `types={name}:number`."
    )
    return replace(field, type="category"), [Notice("numbers_as_codes", message, [name])]


def check_quantity(tables: AlignedTables, labels: Labels) -> None:
    """Ask for the task if a label that was taken for a quantity has no order in the other columns."""
    label, y = labels.label, np.concatenate([labels.source, labels.target])
    rows = subsample(np.flatnonzero(~np.isnan(y)), MOST_ROWS, np.random.default_rng(0))
    distinct, codes = np.unique(y[rows], return_inverse=True)
    if label.classes or (distinct % 1).any() or len(distinct) > min(MAX_CLASSES, len(rows) / ROWS_TO_A_CODE):
        return
    in_target = rows >= len(labels.source)
    names = [name for name in tables.names if name not in tables.with_roles()]
    numbers = [
        name
        for name in names
        if all(part.has(name) and part.stored[part.own_names[name]].type == "number" for part in tables.parts)
    ]
    scores = []
    for name in numbers[:MOST_COLUMNS]:
        values = np.concatenate([as_floats(part.column(name).data[name]) for part in tables.parts])[rows]
        # A column that repeats may be the same for all of a patient's rows, as the label then is too.
        if len(np.unique(values)) > 3 * len(distinct):
            scores.append(label_scores(np.nan_to_num(values), for_classes=False))
    if scores and _labels_say(False, codes, np.hstack(scores), in_target):
        raise InputError(
            f"The label {label.name!r} holds {len(distinct)} whole numbers, but rows with neighbouring ones "
            'are no more alike than others, as with classes. Set `task` to "classification" or "regression".',
            code="ambiguous_task",
        )


def _labels_say(look_like: bool, codes: Ints, scores: Floats, in_target: NDArray[np.bool_]) -> bool:
    """Codes differ as much from their neighbours as from any others; a quantity's neighbours are alike."""
    means, counts = means_by_code(codes, scores)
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
    if look_like or not at_stake:
        return look_like
    # Shops numbered 1 to 50 have about as many rows each, where a quantity thins out towards its ends.
    are_dealt_out = np.quantile(counts, 0.1) > counts.mean() / 2
    if are_dealt_out:
        return not _target_differs(codes, scores, in_target)
    return _target_agrees(codes, scores, in_target)


def _target_agrees(codes: Ints, scores: Floats, in_target: NDArray[np.bool_]) -> bool:
    """Whether the jumps from value to value recur in the target, as those of a few patients would not."""
    size = codes.max() + 1
    (ours, our_rows), (theirs, their_rows) = (
        means_by_code(codes[s], scores[s], size) for s in (~in_target, in_target)
    )
    if (shared := (our_rows > 0) & (their_rows > 0)).sum() < FEWEST_CODES:
        return False
    # Disjoint pairs of neighbours, so that the jumps are independent.
    products = (np.diff(ours[shared], axis=0) * np.diff(theirs[shared], axis=0)).sum(axis=1)[::2]
    return bool(products.sum() > 2.5 * np.sqrt(products @ products))


def _target_differs(codes: Ints, scores: Floats, in_target: NDArray[np.bool_]) -> bool:
    """Whether the target has the labels to show that the source's jumps do not recur in it."""
    means, counts = means_by_code(codes[~in_target], scores[~in_target], codes.max() + 1)
    theirs, their_rows = means_by_code(codes[in_target], scores[in_target], len(counts))
    if (shared := (counts > 0) & (their_rows > 0)).sum() < FEWEST_CODES:
        return False
    expected, found = (one[shared] - one[shared].mean(axis=0) for one in (means, theirs))
    return bool((expected * found).sum() < np.square(expected).sum() / 3)
