"""Density ratios from a classifier of the domain: Bickel, Brueckner and Scheffer, ICML 2007.

The selection-bias mode follows Zadrozny, ICML 2004.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import optimize, special

from steelyard.core.arrays import Floats, Matrix
from steelyard.core.diagnostics.classifiers.logistic import LogRatio, fit_logistic, prior_log_odds
from steelyard.core.diagnostics.classifiers.members import fit_learner, linear_members
from steelyard.core.diagnostics.classifiers.stack import Member, cross_fit, fit_stack
from steelyard.core.diagnostics.domains import Domains, domain_folds
from steelyard.core.errors import InputError
from steelyard.core.learners.base import Learner
from steelyard.core.learners.linear import Linear
from steelyard.core.learners.registry import LearnerParam, check_learner, make_learner
from steelyard.core.method import Size
from steelyard.core.sample import Sample
from steelyard.core.storable import storable
from steelyard.core.weights.base import FittedRatio, Ratio, WeightEstimator, no_shift_found

FIT_CELLS = 4_000_000
ISOTONIC_ROWS = 1_000


@storable("calibrated_log_ratio")
@dataclass(frozen=True)
class CalibratedLogRatio(LogRatio):
    inner: LogRatio
    scores: Floats
    logs: Floats

    def __call__(self, X: Matrix) -> Floats:
        return np.interp(self.inner(X), self.scores, self.logs)


@storable("selection_ratio")
@dataclass(frozen=True)
class SelectionRatio(Ratio):
    """P(selected) / P(selected | x): the ratio of both samples together to the source."""

    inner: Ratio
    selected: float

    def of(self, ratio: Floats) -> Floats:
        return self.selected + (1 - self.selected) * ratio

    def __call__(self, X: Matrix, y: NDArray[Any] | None = None) -> Floats:
        return self.of(self.inner(X))


class DomainClassifier(WeightEstimator, name="classifier"):
    """The odds of a cross-fitted classifier that tells target rows from source rows."""

    learner: LearnerParam = "linear"
    C: Annotated[
        float | None,
        Field(
            gt=0,
            le=1e12,
            description="The linear learner's inverse penalty. Chosen from the data if left out.",
        ),
    ] = None
    folds: Annotated[int, Field(ge=1, le=20, description="Folds of cross-fitting; 1 turns it off.")] = 5
    mode: Annotated[
        Literal["ratio", "selection"],
        Field(description="ratio aims at the target, and selection at source and target together."),
    ] = "ratio"

    def check_combination(self) -> None:
        if self.C is not None and self.learner != "linear":
            raise InputError(f"C is for the learner linear; got {self.learner}.", code="invalid_params")
        if self.learner == "tsvm":
            raise InputError(
                "Every row's domain is known, so tsvm has no use here. Use svm.", code="invalid_params"
            )

    def check_size(self, size: Size) -> None:
        check_learner(
            self.learner,
            replace(size, labelled_target_rows=size.labelled_target_rows + size.unlabelled_target_rows),
        )

    def estimate(self, domains: Domains, rng: np.random.Generator) -> FittedRatio:
        source_rows, target_rows = domains.pick(domains.rows_within(FIT_CELLS), rng)
        pooled = domains.take(source_rows, target_rows).pooled()
        stack = fit_stack(self._members(pooled), pooled, domain_folds(pooled, self.folds, rng))
        if self.C is not None:
            stack = replace(stack, shares=np.ones(1), intercept=0.0)
        elif not stack.finds_shift:
            return no_shift_found(stack.details())
        ratio = stack.capped(stack.ratio) if self.C is None else stack.ratio
        logs = ratio.log_ratio(domains.source)
        logs[source_rows] = stack.held_out[: len(source_rows)]
        values = ratio.from_logs(logs)
        if self.mode == "ratio":
            return FittedRatio(ratio, stack.details(), values)
        selection = SelectionRatio(ratio, domains.n / (domains.n + domains.m))
        return FittedRatio(selection, stack.details(), selection.of(values), "inverse_selection_probability")

    def _members(self, pooled: Sample) -> dict[str, Member]:
        if self.learner != "linear":
            name = self.learner if isinstance(self.learner, str) else type(self.learner).__name__
            return {name: partial(_fit_calibrated, make_learner(self.learner, self.seed), self.seed)}
        if self.C is None:
            return linear_members(pooled)
        return {"linear": partial(fit_learner, Linear(C=self.C, tolerance=1e-12))}


def _fit_calibrated(learner: Learner, seed: int, pooled: Sample) -> LogRatio:
    """Calibrate on folds within the training rows: by a sigmoid, or isotonically when there are enough."""
    fold = domain_folds(pooled, 3, np.random.default_rng(seed))
    [inner] = cross_fit([partial(fit_learner, learner)], pooled, fold)
    scores, base = inner.held_out, prior_log_odds(pooled)
    if np.bincount(pooled.y).min() < ISOTONIC_ROWS:
        (slope, intercept), _ = fit_logistic(scores[:, None], pooled, np.ones(1), np.array([0, base]))
        ends = np.array([scores.min(), scores.max()])
        return CalibratedLogRatio(inner.model, ends, max(slope, 0) * ends + intercept - base)
    # Bins with half a row of each domain added, because a bare isotonic fit ends in odds of 0 and infinity.
    cuts = np.quantile(scores, np.linspace(0, 1, int(len(scores) ** (1 / 3)) + 1)[1:-1])
    bins = np.unique(cuts.searchsorted(scores), return_inverse=True)[1]
    total = np.bincount(bins, pooled.weight)
    chance = optimize.isotonic_regression(
        (np.bincount(bins, pooled.weight * pooled.y) + 0.5) / (total + 1), weights=total
    ).x
    return CalibratedLogRatio(
        inner.model, np.bincount(bins, pooled.weight * scores) / total, special.logit(chance) - base
    )
