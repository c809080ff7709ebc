"""AdaBoost: M1 (Freund and Schapire 1996), SAMME (Zhu et al. 2009) and R2 (Drucker 1997)."""

from typing import Annotated, Literal, TypeAlias

import numpy as np
from pydantic import Field

from steelyard.core.arrays import Floats
from steelyard.core.errors import Notice
from steelyard.core.learners.base import Fit
from steelyard.core.sample import Sample
from steelyard.core.transfer.base import Outcome, Problem
from steelyard.core.transfer.boosting.base import WEIGHTS_KIND, Booster
from steelyard.core.transfer.boosting.loop import (
    Judgement,
    Round,
    VotingRule,
    boost,
    curve,
    last_alone,
    mistakes,
    vote_for,
)

ErrorShape: TypeAlias = Annotated[
    Literal["linear", "square", "exponential"],
    Field(description="How a residual, as a share of the largest, becomes a row's error in regression."),
]


def row_errors(sample: Sample, scores: Floats, shape: ErrorShape = "linear") -> Floats:
    """Each row's error, from 0 to 1. Rows of weight 0 have no say in the largest residual."""
    if sample.n_classes:
        return mistakes(scores, sample.y)
    residuals: Floats = np.abs(scores - sample.y) * (sample.weight > 0)
    largest = residuals.max()
    if largest <= 1e-13 * np.abs(scores).max():
        return np.zeros(len(sample))
    residuals /= largest
    return residuals if shape == "linear" else residuals**2 if shape == "square" else -np.expm1(-residuals)


class AdaBoostRule(VotingRule):
    """Wrong rows gain weight. With `frozen_source` only the target's rows do, within the target's total."""

    def __init__(
        self, sample: Sample, n_source: int = 0, shape: ErrorShape = "linear", *, frozen_source: bool = False
    ) -> None:
        super().__init__(sample, n_source)
        self.shape = shape
        self.moving = self.target if frozen_source else slice(None)

    def update(self, fit: Fit) -> Judgement:
        errors = row_errors(self.sample, fit.scores, self.shape)
        error = float(self.shares() @ errors)
        if error == 0:
            return Judgement(error, np.inf, last=True)
        vote = vote_for(error, self.sample.n_classes)
        before = self.log_total(self.moving)
        self.log_weight[self.moving] += vote * errors[self.moving]
        self.log_weight[self.moving] += before - self.log_total(self.moving)
        return Judgement(error, vote, last=vote == 0)

    def votes(self, rounds: list[Round]) -> Floats:
        if len(rounds) == 1 or rounds[-1].error == 0:
            return last_alone(rounds)
        return np.array([round_.vote for round_ in rounds])


class AdaBoost(Booster, name="adaboost"):
    """AdaBoost on the source and the labelled target rows together, which treats both alike."""

    loss: ErrorShape = "linear"

    def solve(self, problem: Problem) -> Outcome:
        pooled = problem.pooled()
        rule = AdaBoostRule(pooled, len(problem.source), self.loss)
        rounds = boost(rule, self.base_learner(problem).prepare(pooled).fit, self.rounds)
        notices = []
        if rounds[0].vote == 0:
            message = "The first model was no better than chance, so it stands alone. Try another learner."
            notices.append(Notice("weak_learner", message))
        weights = rule.shares()[rule.source]
        return Outcome(rule.combine(rounds), weights, WEIGHTS_KIND, {"rounds": curve(rounds)}, notices)
