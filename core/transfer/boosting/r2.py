"""TrAdaBoost.R2, from Pardoe and Stone (2010), "Boosting for regression transfer".

Both it and the two-stage method cross-validate on the target's rows, for every number of rounds at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from steelyard.core import progress
from steelyard.core.arrays import Floats, Ints
from steelyard.core.learners.base import Fit, Fitter
from steelyard.core.sample import Sample
from steelyard.core.selection.folds import Fold
from steelyard.core.selection.schemes import UnitFolds
from steelyard.core.transfer.base import Outcome, Problem
from steelyard.core.transfer.boosting.adaboost import ErrorShape
from steelyard.core.transfer.boosting.base import (
    WEIGHTS_KIND,
    Booster,
    StopEarly,
    TargetShare,
    pooled_with_share,
)
from steelyard.core.transfer.boosting.ensembles import weighted_median
from steelyard.core.transfer.boosting.loop import VotingRule, boost, curve
from steelyard.core.transfer.boosting.published import Options, PublishedRule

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


def target_folds(target: Sample, count: int, seed: int) -> list[Fold]:
    """None if fewer than two rows or groups have weight."""
    counted = np.flatnonzero(target.weight)
    folds = UnitFolds().folds(target.take(counted), count, np.random.default_rng(seed))
    return [(counted[kept], counted[held_out]) for kept, held_out in folds]


@dataclass(frozen=True)
class BoostingTrial:
    """Prepared rows, their first weights and the rule by which they are boosted."""

    fitter: Fitter
    sample: Sample
    n_source: int
    make_rule: Callable[[Sample, int], VotingRule]

    def errors(self, folds: list[Fold], rounds: int) -> Floats:
        """The mean squared error after 1 to `rounds` rounds. The source is always among the training rows."""
        n, y, weight = self.n_source, self.sample.y, self.sample.weight

        def squared_errors(kept: Ints, held_out: Ints) -> Floats:
            fold = weight.copy()
            fold[n + held_out] = 0
            fold[n:] *= weight[n:].sum() / weight[n + kept].sum()
            errors: Floats = (self._predictions(fold, n + held_out, rounds) - y[n + held_out]) ** 2
            return errors.T

        totals = [weight[n + rows] @ squared_errors(kept, rows) for kept, rows in folds]
        means: Floats = np.sum(totals, axis=0) / weight[n:].sum()
        return means

    def _predictions(self, weight: Floats, rows: Ints, count: int) -> Floats:
        # Every fit scores all the prepared rows, so no ensemble need be built.
        outputs = []

        def propose(costs: Floats) -> Fit:
            fit = self.fitter.fit(costs)
            outputs.append(fit.scores[rows])
            return fit

        rule = self.make_rule(self.sample.with_weight(weight), self.n_source)
        if count == 1:
            return propose(rule.costs()).scores[None, rows]
        with progress.listen(lambda fraction, stage: None):
            rounds = boost(rule, propose, count)
        values = np.column_stack(outputs)
        votes = [rule.votes(rounds[:length]) for length in range(1, count + 1)]
        return np.array([weighted_median(values[:, : len(vote)], vote) for vote in votes])
