"""The source, scaled and fitted once for any number of targets."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from steelyard.core.arrays import Ints, dense, mean_one, stack_rows
from steelyard.core.auto.clock import Clock
from steelyard.core.auto.source.models import SourceModels, fit_source_models, quick_boosted, usual_linear
from steelyard.core.auto.source.views import View, scaled
from steelyard.core.errors import Notice
from steelyard.core.features.layout import Layout
from steelyard.core.learners.base import Predictor, class_totals
from steelyard.core.learners.blend import Blend
from steelyard.core.sample import Sample
from steelyard.core.scaling import RobustScale
from steelyard.core.selection.metrics import MetricName
from steelyard.core.selection.schemes import Scheme, UnitFolds
from steelyard.core.transfer.base import Problem

NARROW_COLUMNS, NARROW_CELLS = 300, 50_000_000  # sparse rows within both limits are read as a table
ROWS_PER_SOURCE = 4000  # for the quick models, which need only tell the sources apart


@dataclass(frozen=True)
class FittedSource:
    problem: Problem
    """The usable source rows, as the models read them. It has no target."""
    rows: Ints
    """Their positions in the given source."""
    scale: RobustScale | None
    scheme: Scheme
    """Which source rows judge which."""
    metric: MetricName
    clock: Clock
    seed: int
    notices: list[Notice]
    _parts: dict[bytes, tuple[Problem, SourceModels]] = field(default_factory=dict)

    def part(self, usable: NDArray[np.bool_]) -> tuple[Problem, SourceModels]:
        """These rows and their models. Each set of rows is fitted once, whichever target or fold asks."""
        if not self.has_fitted(usable):
            own = self.problem.with_source(np.flatnonzero(usable))
            models = fit_source_models(own.source, own.layout, self.seed, self.clock, self.scheme)
            self._parts[usable.tobytes()] = own, models
        return self._parts[usable.tobytes()]

    def has_fitted(self, usable: NDArray[np.bool_]) -> bool:
        return usable.tobytes() in self._parts

    @cached_property
    def quick_models(self) -> list[Predictor]:
        """One of each source, if there are several, by which a target's labels choose among them."""
        count = len(self.problem.source_names)
        return [self._quick_model(index) for index in range(count) if count > 1]

    def _quick_model(self, index: int) -> Predictor:
        own, view = (
            self.problem.source.take(self.problem.source_ids == index),
            View.of_table(self.problem.layout),
        )
        own = own.at_most(ROWS_PER_SOURCE, np.random.default_rng(self.seed))
        models: list[Predictor] = [usual_linear(own.X).fit(own)]
        if self.clock.allows("boosted models of single sources", until=0.2):
            models.append(view.wrap(quick_boosted(own.n_classes, self.seed, depth=4).fit(view.sample(own))))
        return Blend(models, np.ones(len(models)))


def fit_source(
    problem: Problem, metric: MetricName, clock: Clock, seed: int, rng: np.random.Generator
) -> FittedSource:
    """The first step. Of the target it reads the columns, to scale them, and the units, but no label."""
    usable, notices = _usable_rows(problem.source, problem.target.take(problem.target.weight > 0))
    rows, scale = np.flatnonzero(usable), _fit_scale(problem, rng)
    kept, layout = problem.with_source(rows), problem.layout
    source = as_models_read(kept.source, scale, metric)
    if scale is not None:
        layout = replace(layout if layout.dense_width else Layout.of_array(source.X), is_scaled=True)
    nobody = source.take(slice(0))
    alone = Problem(source, nobody, nobody.X, kept.source_ids, kept.source_names, kept.classes, layout)
    fitted = FittedSource(alone, rows, scale, UnitFolds(), metric, clock, seed, notices)
    # Of several sources a target may trust only some, so those wait until it asks.
    if len(alone.source_names) == 1:
        fitted.part(np.ones(len(rows), bool))
    return fitted


def as_models_read(sample: Sample, scale: RobustScale | None, metric: MetricName) -> Sample:
    weight = (
        sample.weight / class_totals(sample)[sample.y] if metric == "balanced_accuracy" else sample.weight
    )
    return replace(sample, X=scaled(sample.X, scale), weight=mean_one(weight) if len(sample) else weight)


def _usable_rows(source: Sample, target: Sample) -> tuple[NDArray[np.bool_], list[Notice]]:
    """Leaving shared units out lets the source's models be fitted once. `Target` sees to any that stay."""
    usable = source.weight > 0
    if source.groups is None or target.groups is None:
        return usable, []
    shared = usable & np.isin(source.groups, target.groups)
    if not shared.any():
        return usable, []
    message = f"{shared.sum():,} source rows share a group or key with a labelled target row"
    if shared.sum() <= usable.sum() / 2:
        usable, message = usable & ~shared, f"{message}. They were left out, to keep scores fair."
    elif np.ptp(target.groups):
        message += ". To keep scores fair, each fold's source models were fitted without its own."
    else:
        message += ", too many to leave out."
    return usable, [Notice("shared_groups", message)]


def _fit_scale(problem: Problem, rng: np.random.Generator) -> RobustScale | None:
    """None where the encoder has scaled the numbers, and for wide sparse rows."""
    layout = problem.layout
    parts = [X for X in (problem.source.X, problem.target.X, problem.unlabelled) if X.shape[0]]
    cells = layout.width * sum(X.shape[0] for X in parts)
    is_narrow = not layout.dense_width and layout.width <= NARROW_COLUMNS and cells <= NARROW_CELLS
    if not is_narrow and (layout.is_scaled or layout.dense_width < layout.width):
        return None
    # As many draws from each part, so that a small target is not taken for the source's outliers.
    draws = [X[np.resize(rng.permutation(X.shape[0]), min(2000, 20 * X.shape[0]))] for X in parts]
    return RobustScale.fit(dense(stack_rows(draws)))
