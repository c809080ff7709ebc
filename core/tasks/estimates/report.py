"""The `estimates` of a train report."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from steelyard.core.align.aligned import AlignedTables, Labels
from steelyard.core.align.label import Label
from steelyard.core.arrays import Floats, Ints
from steelyard.core.errors import InputError
from steelyard.core.models.reports import LabelEstimate, Value
from steelyard.core.tables.names import require_names
from steelyard.core.tables.segments import Segments
from steelyard.core.tasks.estimates.estimator import Division, MeanEstimator
from steelyard.core.tasks.estimates.population import Models, Population
from steelyard.core.transfer.base import Problem, Trainer

FEWEST_ROWS = 5
"""The mean of fewer would tell of single rows, and the model's file holds the report."""
MOST_ESTIMATES = 20_000
"""For one column. Past it, the smallest segments are pooled."""
POOLED = "(other)"
Figures: TypeAlias = list[list[list[float]]]
"""For each segment and each class, the value and its interval's ends."""


@dataclass(frozen=True)
class TargetRows:
    """Read while the job still has its columns. In a job of one table, they are all its rows."""

    is_known: NDArray[np.bool_]
    weight: Floats | None
    """As typed. A problem has its labelled rows' on a scale of their own."""
    stands: Floats
    """How many rows of the table each stands for."""
    segments: list[Segments]
    """The sites come first."""

    @classmethod
    def of(cls, tables: AlignedTables, labels: Labels, names: list[str]) -> Self:
        parts = tables.parts if tables.is_one_table else [tables.target]
        y = np.r_[labels.source, labels.target] if tables.is_one_table else labels.target
        names = segment_names(tables, names)
        segments = [Segments.of(name, [part.column(name) for part in parts]) for name in names]
        of_source, weight = tables.prior_weights()
        if tables.is_one_table and weight is not None:
            weight = np.r_[of_source, weight]
        return cls(~np.isnan(y), weight, np.concatenate([part.sampling_weights for part in parts]), segments)


def segment_names(tables: AlignedTables, given: list[str]) -> list[str]:
    names = list(dict.fromkeys([*filter(None, [tables.site_column]), *tables.find(given)]))
    require_names(names, tables.target.own_names, tables.target.title)
    if tables.label in names:
        raise InputError(f"The label {tables.label!r} cannot be one of `segments`.", code="invalid_segments")
    return names


def estimates(method: Trainer, problem: Problem, label: Label, rows: TargetRows) -> list[LabelEstimate]:
    """The whole target's come first."""
    spelled = [str(one).lower() if isinstance(one, bool) else one for one in label.classes]
    names = [f"{label.name}={one}" for one in spelled] or [label.name]
    pooled = [_pooled(each, MOST_ESTIMATES // len(names)) for each in rows.segments]
    models = Models.of(method, problem, int(rows.is_known.sum()))
    found = means_of(problem, models, rows, [codes for codes, _ in pooled], method.seed)
    whole: tuple[Ints, list[dict[str, Value] | None]] = np.zeros(len(rows.stands), int), [None]
    return [
        entry
        for (codes, segments), means in zip([whole, *pooled], found, strict=True)
        for entry in _entries(names, segments, codes, rows, means)
    ]


def means_of(
    problem: Problem, models: Models, rows: TargetRows, codes: list[Ints], seed: int
) -> list[Figures]:
    """For the whole target, and then for each way of dividing it."""
    known = rows.is_known
    labelled = problem.target if known.sum() == len(problem.target) else problem.pooled()
    if rows.weight is not None:
        labelled = labelled.with_weight(rows.weight[known])
    population = Population.of(problem, labelled, models, [each[~known] for each in codes], seed)
    divisions = [
        Division(population, each[known], each[~known][population.places], each.max() + 1) for each in codes
    ]
    stands = np.r_[rows.stands[known], rows.stands[~known][population.places] * population.thinning]
    found = []
    for place in range(problem.n_classes) if problem.n_classes else [None]:
        estimator = MeanEstimator(population, place, stands, divisions[0] if problem.sites else None)
        found.append([estimator.of_whole(), *map(estimator.of_segments, divisions)])
    return [_adding_up(*np.array(each).swapaxes(0, 1)) for each in zip(*found, strict=True)]


def _adding_up(value: Floats, low: Floats, high: Floats) -> Figures:
    """Each class's share is estimated alone, but they must sum to 1."""
    if len(value) > 1:
        value = value / value.sum(axis=0).clip(min=1e-12)
    figures: Figures = np.transpose([value, np.minimum(low, value), np.maximum(high, value)]).tolist()
    return figures


def _pooled(segments: Segments, most: int) -> tuple[Ints, list[dict[str, Value] | None]]:
    """If the small segments are too few rows even together, the next smallest joins them."""
    sizes = np.bincount(segments.codes)
    order = np.argsort(-sizes, kind="stable")
    kept = min(int(np.count_nonzero(sizes >= FEWEST_ROWS)), most)
    if kept and 0 < sizes[order[kept:]].sum() < FEWEST_ROWS:
        kept -= 1
    values = [segments.values[at] for at in order[:kept]] + [POOLED] * (kept < len(sizes))
    return np.minimum(np.argsort(order), kept)[segments.codes], [{segments.column: value} for value in values]


def _entries(
    names: list[str], segments: list[dict[str, Value] | None], codes: Ints, rows: TargetRows, means: Figures
) -> list[LabelEstimate]:
    sizes, labels = (
        np.bincount(codes, each).round().astype(int).tolist() for each in (rows.stands, rows.is_known)
    )
    found: list[LabelEstimate] = []
    for segment, size, known, own in zip(segments, sizes, labels, means, strict=True):
        for name, (value, low, high) in zip(names, own, strict=True):
            is_shown = size >= FEWEST_ROWS
            found.append(
                {
                    "name": name,
                    "segment": segment,
                    "rows": size,
                    "labels": known,
                    "value": value if is_shown else None,
                    "interval": [low, high] if is_shown and low <= high else None,
                }
            )
    return found
