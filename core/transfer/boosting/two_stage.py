"""Two-stage TrAdaBoost.R2, from Pardoe and Stone (2010), "Boosting for regression transfer"."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import optimize

from steelyard.core import progress
from steelyard.core.arrays import Floats
from steelyard.core.errors import InputError
from steelyard.core.learners.base import Learner
from steelyard.core.selection.folds import Fold
from steelyard.core.transfer.base import Outcome, Problem
from steelyard.core.transfer.boosting.adaboost import AdaBoostRule, ErrorShape, row_errors
from steelyard.core.transfer.boosting.base import WEIGHTS_KIND, Booster, Rounds, StopEarly
from steelyard.core.transfer.boosting.loop import boost, curve
from steelyard.core.transfer.boosting.r2 import BoostingTrial, target_folds

SHORT_TRIAL = 3


class TwoStageTrAdaBoostR2(Booster, name="two_stage_tradaboost_r2"):
    """Fades the source in stages, boosts on the target within each, and keeps the best stage."""

    tasks = ("regression",)
    min_target_labels = 2

    rounds: Rounds = 10
    stages: Annotated[int, Field(ge=2, le=100, description="Steps from pooling to the target alone.")] = 10
    folds: Annotated[int, Field(ge=2, le=20, description="Folds of target rows that score each stage.")] = 5
    validation_rounds: Annotated[
        Rounds, Field(description="Rounds of the models that score each stage. The paper uses all of them.")
    ] = 1
    stop_early: StopEarly = None
    loss: ErrorShape = "linear"

    def solve(self, problem: Problem) -> Outcome:
        folds = target_folds(problem.target, self.folds, self.seed)
        if not folds:
            message = f"{self.name} needs weighted target rows from at least 2 groups. Use tradaboost_r2."
            raise InputError(message, code="target_labels_needed")
        learner = self.base_learner(problem)
        stop_early = learner.is_linear if self.stop_early is None else self.stop_early
        trial_rounds = min(self.validation_rounds, self.rounds)
        stages = self._stages(problem, learner)
        errors = []
        for index, stage in enumerate(stages):
            progress.report(index / (self.stages + 1), "validating stages")
            errors.append(float(stage.errors(folds, trial_rounds)[-1]))
        best = int(np.argmin(errors))
        stage = stages[best]
        count = self._best_length(stage, folds) if stop_early else self.rounds
        rule = stage.make_rule(stage.sample, stage.n_source)
        with progress.span(self.stages / (self.stages + 1), 1):
            rounds = boost(rule, stage.fitter.fit, count)
        shares = [float(s.sample.weight[s.n_source :].sum() / s.sample.weight.sum()) for s in stages]
        details = {
            "rounds": curve(rounds),
            "stage": best,
            "stages": [{"target_share": s, "squared_error": e} for s, e in zip(shares, errors, strict=True)],
        }
        weights = stage.sample.weight[: stage.n_source] if stage.n_source else np.zeros(len(problem.source))
        return Outcome(rule.combine(rounds), weights, WEIGHTS_KIND, details)

    def _stages(self, problem: Problem, learner: Learner) -> list[BoostingTrial]:
        """The last has the target's rows alone."""
        sample, n = problem.pooled(), len(problem.source)
        make_rule = partial(AdaBoostRule, shape=self.loss, frozen_source=True)
        stages = [BoostingTrial(learner.prepare(sample), sample, n, make_rule)]
        for share in np.linspace(sample.weight[n:].sum() / sample.weight.sum(), 1, self.stages)[1:-1]:
            weight = make_rule(sample, n).costs()
            errors = row_errors(sample, stages[0].fitter.fit(weight).scores, self.loss)
            source = shrunk(weight[:n], errors[:n], weight[n:].sum() * (1 - share) / share)
            sample = sample.with_weight(np.concatenate([source, weight[n:]]))
            stages.append(replace(stages[0], sample=sample))
        return [*stages, BoostingTrial(learner.prepare(problem.target), problem.target, 0, make_rule)]

    def _best_length(self, stage: BoostingTrial, folds: list[Fold]) -> int:
        # Where boosting does harm it mostly does so from the second round on, which a short trial shows.
        best = int(stage.errors(folds, min(SHORT_TRIAL, self.rounds)).argmin()) + 1
        return best if best == 1 else int(stage.errors(folds, self.rounds).argmin()) + 1


def shrunk(weight: Floats, errors: Floats, total: float) -> Floats:
    """The weights times b^error, for the b in (0, 1] that brings their sum down to `total`.

    Where rows without error alone exceed that, all are scaled alike to finish.
    """

    def excess(rate: float) -> float:
        return float(np.log(weight @ np.exp(-rate * errors) / total))

    # Any steeper, and every weight could underflow.
    steepest = 300 / max(errors[weight > 0].min(), 1e-6)
    low, rate = 0.0, 8.0
    while rate < steepest and excess(rate) > 0:
        low, rate = rate, min(8 * rate, steepest)
    if excess(rate) < 0:
        rate = optimize.brentq(excess, low, rate, xtol=1e-9) if excess(low) > 0 else low
    lowered: Floats = weight * np.exp(-rate * errors)
    lowered *= total / lowered.sum()
    return lowered
