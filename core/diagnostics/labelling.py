"""Are the labelled rows a random sample of the target? A test along its columns, its dates and a score."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from steelyard.core.arrays import Floats, Ints
from steelyard.core.diagnostics.scores import QuantileBins
from steelyard.core.diagnostics.two_sample import Tally, p_values

Family = Literal["column", "time", "score"]
LEVELS: dict[Family, float] = {"column": 0.005, "time": 0.003, "score": 0.004}
"""The chance of a false alarm from each family of directions."""
CLUMPED = 1.25
"""Labels come by unit if their counts in the units vary so many times as much as by chance."""
WIDE_GAP = 0.25
"""The share of the other rows, between two neighbouring labelled values, that makes a gap."""


@dataclass(frozen=True)
class Direction:
    name: str
    """Of its raw column; empty for a score."""
    family: Family
    values: Floats
    """Of the labelled rows, and then of the others. NaN where a row has none."""


def surprises(directions: list[Direction], labelled: int, units: Ints | None) -> Floats:
    """For each direction, its p-value over its share of its family's level. Below 1, the labels differ."""
    values, rng = np.array([each.values for each in directions], np.float64), np.random.default_rng(0)
    # Gaps are filled at random, since a date may be missing only because the label is.
    for own, gaps in zip(values, np.isnan(values), strict=True):
        is_one_sided = gaps[:labelled].all() or gaps[labelled:].all()
        own[:] = 0 if is_one_sided else np.where(gaps, rng.choice(own[~gaps], len(own)), own)
    scores = QuantileBins.fit(values).scores(values, np.arange(len(values)))
    units = units if units is not None and _labelled_by_unit(units, labelled) else None
    first, rest = (
        Tally.of(scores.take(rows), None, None if units is None else units[rows])
        for rows in (slice(labelled), slice(labelled, None))
    )
    families = [each.family for each in directions]
    return p_values(first, rest, scores) * [families.count(each) / LEVELS[each] for each in families]


def _labelled_by_unit(units: Ints, labelled: int) -> bool:
    """Labels that are spread over the units as chance spreads them are as good as independent."""
    contrast = (np.arange(len(units)) < labelled) - labelled / len(units)
    by_unit = np.bincount(np.unique(units, return_inverse=True)[1], contrast)
    return bool(by_unit @ by_unit > CLUMPED * contrast @ contrast)


def beyond_labelled(values: Floats, labelled: int) -> NDArray[np.bool_]:
    """For each of the other rows, whether it is in a tail, or a wide gap, that the labelled rows leave."""
    known, others = np.sort(values[:labelled]), values[labelled:]
    gap = np.searchsorted(known, others)
    gap[known[np.minimum(gap, labelled - 1)] == others] = labelled + 1
    sizes = np.bincount(gap, minlength=labelled + 2)[: labelled + 1]
    # Labels at both extremes leave the middle bare.
    widest = int(sizes.argmax()) if sizes.max() > WIDE_GAP * len(others) else 0
    return np.isin(gap, [0, widest, labelled])
