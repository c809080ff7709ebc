"""The problem as `auto` works on it: scaled, and without rows that would mislead its validation."""

from dataclasses import dataclass, replace

import numpy as np

from steelyard.core.arrays import Ints, dense, mean_one, stack_rows
from steelyard.core.auto import priors
from steelyard.core.auto.ensemble import scaled
from steelyard.core.errors import Notice
from steelyard.core.features.layout import Layout
from steelyard.core.learners.base import class_totals
from steelyard.core.sample import Sample
from steelyard.core.scaling import RobustScale
from steelyard.core.transfer.base import Problem


@dataclass(frozen=True)
class Prepared:
    problem: Problem
    scale: RobustScale | None
    source_rows: Ints
    """The position, in the given source, of each row that is left."""
    target_rows: Ints
    notices: list[Notice]


def prepare(problem: Problem, balance_classes: bool, rng: np.random.Generator) -> Prepared:
    target_rows = np.flatnonzero(problem.target.weight)
    target = problem.target.take(target_rows)
    usable, notices = _usable_source_rows(problem.source, target)
    scale = _fit_scale(problem, rng)

    def ready(sample: Sample) -> Sample:
        weight = sample.weight / class_totals(sample)[sample.y] if balance_classes else sample.weight
        return replace(sample, X=scaled(sample.X, scale), weight=mean_one(weight) if len(sample) else weight)

    kept, unlabelled = problem.with_source(np.flatnonzero(usable)), scaled(problem.unlabelled, scale)
    source, layout = ready(kept.source), problem.layout
    if scale is not None:
        layout = replace(layout if layout.dense_width else Layout.of_array(source.X), is_scaled=True)
    times = {name: (own[target_rows], others) for name, (own, others) in problem.times.items()}
    made = replace(kept, source=source, target=ready(target), unlabelled=unlabelled, layout=layout)
    return Prepared(
        replace(made, shift=None, times=times), scale, np.flatnonzero(usable), target_rows, notices
    )


def _usable_source_rows(source: Sample, target: Sample) -> tuple[np.typing.NDArray[np.bool_], list[Notice]]:
    """Leaving shared units out lets the source's models be fitted once. `Sources` sees to any that stay."""
    usable = source.weight > 0
    if source.groups is None or target.groups is None:
        return usable, []
    shared = usable & np.isin(source.groups, target.groups)
    if not shared.any():
        return usable, []
    message = f"{shared.sum():,} source rows share a group or key with a labelled target row"
    if shared.sum() <= usable.sum() / 2:
        return usable & ~shared, [
            Notice("shared_groups", f"{message}. They were left out, to keep scores fair.")
        ]
    if np.ptp(target.groups):
        message += ". To keep scores fair, each fold's source models were fitted without its own."
    else:
        message += ", too many to leave out."
    return usable, [Notice("shared_groups", message)]


def _fit_scale(problem: Problem, rng: np.random.Generator) -> RobustScale | None:
    """None where the encoder has scaled the numbers, and for wide sparse rows."""
    layout, parts = (
        problem.layout,
        [X for X in (problem.source.X, problem.target.X, problem.unlabelled) if X.shape[0]],
    )
    cells = layout.width * sum(X.shape[0] for X in parts)
    is_narrow = (
        not layout.dense_width and layout.width <= priors.NARROW_COLUMNS and cells <= priors.NARROW_CELLS
    )
    if not is_narrow and (layout.is_scaled or layout.dense_width < layout.width):
        return None
    # As many draws from each part, so that a small target is not taken for the source's outliers.
    draws = [X[np.resize(rng.permutation(X.shape[0]), min(2000, 20 * X.shape[0]))] for X in parts]
    return RobustScale.fit(dense(stack_rows(draws)))
