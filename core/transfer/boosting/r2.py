"""TrAdaBoost.R2, from Pardoe and Stone (2010), "Boosting for regression transfer"."""

from typing import Annotated

from pydantic import Field

from steelyard.core.transfer.base import Outcome, Problem
from steelyard.core.transfer.boosting.adaboost import ErrorShape
from steelyard.core.transfer.boosting.base import WEIGHTS_KIND, Booster, TargetShare, pooled_with_share
from steelyard.core.transfer.boosting.loop import boost, curve
from steelyard.core.transfer.boosting.published import Options, PublishedRule


class TrAdaBoostR2(Booster, name="tradaboost_r2"):
    """TrAdaBoost for regression: a row's error is its residual as a share of the largest."""

    tasks = ("regression",)
    min_target_labels = 1

    loss: ErrorShape = "linear"
    target_share: TargetShare = None
    dynamic: Annotated[
        bool, Field(description="Let the source grow with the target's total, and fade only where wrong.")
    ] = False

    def solve(self, problem: Problem) -> Outcome:
        pooled = pooled_with_share(problem, self.target_share)
        rule = PublishedRule(pooled, len(problem.source), self.rounds, Options(self.dynamic, shape=self.loss))
        rounds = boost(rule, self.base_learner(problem).prepare(pooled).fit, self.rounds)
        predictor = rule.combine(rounds)
        return Outcome(
            predictor, rule.shares(rule.source), WEIGHTS_KIND, {"rounds": curve(rounds)}, rule.notices
        )
