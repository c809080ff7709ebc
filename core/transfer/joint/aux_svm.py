"""The two-cost SVM of Wu and Dietterich (2004), as Dai et al. (2007) use it."""

from typing import Annotated, TypeAlias

import numpy as np
from pydantic import Field

from steelyard.core.arrays import Floats
from steelyard.core.learners.base import Fit
from steelyard.core.learners.linear import linear_predictor
from steelyard.core.learners.svm.linear import USUAL_SLOPE, Svm
from steelyard.core.transfer.base import Outcome, Problem, Trainer
from steelyard.core.transfer.joint.tuning import (
    TUNED,
    Choice,
    Setting,
    grid,
    options,
    tune,
    unseen_class_notices,
)

SourceCost: TypeAlias = Annotated[
    float | None, Field(ge=0, le=1e6, description="The cost of a source row's slack." + TUNED)
]


class AuxSVM(Trainer, name="aux_svm"):
    """A linear SVM in which mistakes on source rows cost less than mistakes on target rows."""

    min_target_labels = 1

    target_cost: Annotated[float, Field(gt=0, le=1e6, description="The cost of a target row's slack.")] = 4.0
    source_cost: SourceCost = None

    def solve(self, problem: Problem) -> Outcome:
        choice, fit = fit_two_costs(
            problem, self.target_cost, self.source_cost, self.target_cost / 4, self.seed
        )
        assert fit.dual is not None
        source_cost = choice.setting["source_cost"]
        return Outcome(
            linear_predictor(fit).rescaled(choice.slope),
            support(fit.dual[: len(problem.source)], source_cost),
            "dual_coefficient",
            {**choice.details, "cost_ratio": source_cost / self.target_cost},
            unseen_class_notices(problem),
        )


def support(dual: Floats, cost: float) -> Floats:
    """Each row's dual coefficient as a share of `cost`; with a problem per class, its largest."""
    shares: Floats = dual.reshape(len(dual), -1).max(axis=1) / (cost or 1.0)
    return shares


def source_costs(problem: Problem, usual: float, target_cost: float) -> list[float]:
    """The usual cost, then smaller ones that pass the point where the two domains' totals are equal."""
    balanced = min(target_cost * len(problem.target) / len(problem.source), usual / 4)
    return options(problem, [usual], [float(np.sqrt(usual * balanced)), balanced, balanced / 8, 0.0])


def fit_two_costs(
    problem: Problem, target_cost: float, source_cost: float | None, usual: float, seed: int
) -> tuple[Choice, Fit]:
    """The SVM on source and target rows, with the source's cost tuned unless it is given."""
    fitter = Svm(seed=seed).prepare(problem.pooled())

    def fit(setting: Setting, target_weight: Floats) -> Fit:
        return fitter.fit(np.r_[setting["source_cost"] * problem.source.weight, target_cost * target_weight])

    choice = tune(
        problem.target,
        grid(source_cost=(source_cost, source_costs(problem, usual, target_cost))),
        lambda setting, weight: fit(setting, weight).scores[len(problem.source) :],
        seed,
        usual_slope=USUAL_SLOPE,
    )
    return choice, fit(choice.setting, problem.target.weight)
