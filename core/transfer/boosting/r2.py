"""TrAdaBoost.R2, from Pardoe and Stone (2010), "Boosting for regression transfer"."""

from functools import partial
from typing import Annotated

from pydantic import Field

from steelyard.core.transfer.base import Outcome, Problem
from steelyard.core.transfer.boosting.adaboost import ErrorShape
from steelyard.core.transfer.boosting.base import (
    WEIGHTS_KIND,
    Booster,
    StopEarly,
    TargetShare,
    pooled_with_share,
)
from steelyard.core.transfer.boosting.loop import boost, curve
from steelyard.core.transfer.boosting.published import Options, PublishedRule
from steelyard.core.transfer.boosting.validation import BoostingTrial, target_folds

LEAST_SHARE = 0.1
"""Of the weight, for the target at the start. With much less, the early rounds do not notice it."""


class TrAdaBoostR2(Booster, name="tradaboost_r2"):
    """TrAdaBoost for regression: a row's error is its residual as a share of the largest."""

    tasks = ("regression",)
    min_target_labels = 1

    loss: ErrorShape = "linear"
    target_share: TargetShare = None
    dynamic: Annotated[
        bool, Field(description="Let the source grow with the target's total, and fade only where wrong.")
    ] = False
    stop_early: StopEarly = None

    def solve(self, problem: Problem) -> Outcome:
        n, totals = len(problem.source), (problem.source.weight.sum(), problem.target.weight.sum())
        pooled = pooled_with_share(problem, self.target_share or max(totals[1] / sum(totals), LEAST_SHARE))
        make_rule = partial(PublishedRule, rounds=self.rounds, options=Options(self.dynamic, shape=self.loss))
        learner = self.base_learner(problem)
        stop_early = learner.is_linear if self.stop_early is None else self.stop_early
        trial = BoostingTrial(learner.prepare(pooled), pooled, n, make_rule)
        count, details = self.rounds, {}
        if stop_early and (folds := target_folds(problem.target, 5, self.seed)):
            errors = trial.errors(folds, self.rounds)
            count, details = int(errors.argmin()) + 1, {"squared_errors": errors.tolist()}
        rule = make_rule(pooled, n)
        rounds = boost(rule, trial.fitter.fit, count)
        predictor = rule.combine(rounds)
        return Outcome(
            predictor,
            rule.shares(rule.source),
            WEIGHTS_KIND,
            {"rounds": curve(rounds), **details},
            rule.notices,
        )
