"""Weighted empirical risk minimisation (Shimodaira 2000)."""

from dataclasses import dataclass, field
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import Field, WithJsonSchema
from sklearn.base import clone

from steelyard.core import progress
from steelyard.core.arrays import Floats, as_weights, mean_one, stack_rows
from steelyard.core.diagnostics.support import count_rows
from steelyard.core.errors import InputError, Notice
from steelyard.core.features.matrix import Features
from steelyard.core.independence import effective_size, joined_units
from steelyard.core.method import Size, find_method
from steelyard.core.sample import Sample, pool
from steelyard.core.transfer.base import LearnerTrainer, Outcome, Problem, learner_for
from steelyard.core.weights.base import WeightEstimator

GIVEN = "given"
ROWS_PER_FEATURE = 50

WeightsParam: TypeAlias = Annotated[str | WeightEstimator, WithJsonSchema({"type": "string"})]
WeightsParams: TypeAlias = Annotated[
    dict[str, Any] | None, Field(description="The weights method's parameters.")
]


@dataclass(frozen=True)
class SourceWeights:
    values: Floats
    """Mean 1, and already multiplied by the rows' prior weights."""
    kind: str
    details: dict[str, Any] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)


def make_estimator(weights: WeightsParam, params: WeightsParams, seed: int) -> WeightEstimator | None:
    """A new estimator, or None for weights that are given."""
    if params and (isinstance(weights, WeightEstimator) or weights == GIVEN):
        raise InputError("weights_params applies only where weights names a method.", code="invalid_params")
    if isinstance(weights, WeightEstimator):
        estimator = clone(weights)
    elif weights == GIVEN:
        return None
    else:
        estimator = find_method("weights", weights).from_params({"seed": seed, **(params or {})})
    assert isinstance(estimator, WeightEstimator)
    return estimator


def check_estimator(estimator: WeightEstimator | None, size: Size) -> None:
    if estimator is not None:
        target_rows = size.labelled_target_rows + size.unlabelled_target_rows
        estimator.check_size(Size(size.source_rows, 0, target_rows, sparse=size.sparse))


def both_sides(problem: Problem) -> tuple[Features, Features]:
    """The source's rows, and all of the target's: the labelled ones and then the others."""
    source, target = problem.source, problem.target
    rows = problem.unlabelled.shape[0]
    others = as_weights(problem.unlabelled_weight if rows else None, "weights", rows)
    X, weight = stack_rows([target.X, problem.unlabelled]), np.r_[target.weight, others]
    n, units = len(source), [source.groups, target.groups, problem.unlabelled_units]
    codes = joined_units(list(zip(units, (n, len(target), rows), strict=True)))
    return (
        Features(source.X, problem.layout, source.weight, codes[:n]),
        Features(X, problem.layout, weight if (weight != 1).any() else None, codes[n:]),
    )


def weigh_source(problem: Problem, estimator: WeightEstimator | None) -> SourceWeights:
    """Estimate from all target rows, labelled or not. Where no weights can help, they stay as they were."""
    source = problem.source
    if estimator is None:
        return SourceWeights(source.weight, GIVEN)
    if estimator.needs_labels and not problem.n_classes:
        message = f"{estimator.name} weighs classes, and this is regression. Use auto weights."
        raise InputError(message, code="unsupported_task")
    sides = both_sides(problem)
    if not len(sides[1]):
        return SourceWeights(
            source.weight, "uniform", notices=count_rows(source.weight, np.ones(0)).notices()
        )
    estimator.fit(*sides, y_source=source.y if estimator.needs_labels else None, shift=problem.shift)
    details = {"method": estimator.name, **estimator.details_}
    return SourceWeights(estimator.weights_, estimator.weights_kind_, details, estimator.notices_)


def flatten_for_fitting(weights: SourceWeights, source: Sample) -> SourceWeights:
    """Raise the ratio to the largest power, up to 1, that leaves enough effective rows to fit a model.

    Even a true ratio fits worse than none when a few rows hold most of the weight. Weighted
    cross-validation cannot choose the power then, since it rests on those same few rows.
    """
    ratio = weights.values / np.maximum(source.weight, 1e-300)
    enough = min(ROWS_PER_FEATURE * source.X.shape[1], effective_size(source.weight) / 2)
    for power in np.linspace(1, 0, 21):
        values = mean_one(source.weight * ratio**power)
        if effective_size(values) >= enough:
            break
    details = weights.details | {
        "flatten": round(float(power), 2),
        "effective_sample_size": effective_size(values),
    }
    notices = [notice for notice in weights.notices if power == 1 or notice.code != "low_effective_sample"]
    return SourceWeights(values, weights.kind, details, notices)


class Weighted(LearnerTrainer, name="weighted"):
    """Weigh the source rows to resemble the target, and fit on them and any labelled target rows."""

    weights: Annotated[
        WeightsParam,
        Field(description="A weights method; a weights id; or `given`, for the rows' own weights."),
    ] = "auto"
    weights_params: WeightsParams = None

    @property
    def needs_shift(self) -> bool:
        return True

    def check_combination(self) -> None:
        super().check_combination()
        self._estimator()

    def check_size(self, size: Size) -> None:
        super().check_size(size)
        check_estimator(self._estimator(), size)

    def solve(self, problem: Problem) -> Outcome:
        with progress.span(0, 0.7):
            weights = weigh_source(problem, self._estimator())
        if self.weights == "auto" and not {"flatten", "clip", "clip_quantile"} & set(
            self.weights_params or ()
        ):
            weights = flatten_for_fitting(weights, problem.source)
        progress.report(0.7, "fitting")
        rows = pool([problem.source.with_weight(weights.values), problem.target])
        predictor = learner_for(problem, self.learner, self.seed).fit(rows)
        return Outcome(predictor, weights.values, weights.kind, {"weights": weights.details}, weights.notices)

    def _estimator(self) -> WeightEstimator | None:
        return make_estimator(self.weights, self.weights_params, self.seed)
