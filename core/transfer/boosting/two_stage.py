"""Two-stage TrAdaBoost.R2, from Pardoe and Stone (2010), "Boosting for regression transfer"."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import optimize

from steelyard.core import progress
from steelyard.core.arrays import Floats, Ints
from steelyard.core.errors import InputError
from steelyard.core.learners.base import Fit, Fitter
from steelyard.core.sample import Sample
from steelyard.core.transfer.base import Outcome, Problem
from steelyard.core.transfer.boosting.adaboost import AdaBoostRule, ErrorShape, row_errors
from steelyard.core.transfer.boosting.base import WEIGHTS_KIND, Booster, Rounds
from steelyard.core.transfer.boosting.ensembles import weighted_median
from steelyard.core.transfer.boosting.loop import boost, curve


@dataclass(frozen=True)
class Stage:
    fitter: Fitter
    sample: Sample
    n_source: int
    """0 in the last stage, whose sample is the target alone."""


class TwoStageTrAdaBoostR2(Booster, name="two_stage_tradaboost_r2"):
    """Fades the source in stages, boosts on the target within each, and keeps the best stage."""

    tasks = ("regression",)
    min_target_labels = 2

    rounds: Rounds = 10
    stages: Annotated[int, Field(ge=2, le=100, description="Steps from pooled rows to the target alone.")] = (
        10
    )
    folds: Annotated[int, Field(ge=2, le=20, description="Folds of target rows that score each stage.")] = 5
    validation_rounds: Annotated[
        Rounds,
        Field(description="Rounds of the models that score each stage. The paper uses all of `rounds`."),
    ] = 1
    loss: ErrorShape = "linear"

    def solve(self, problem: Problem) -> Outcome:
        target = problem.target
        counted = np.flatnonzero(target.weight)
        folds = [
            counted[rows]
            for _, rows in target.take(counted).folds(self.folds, np.random.default_rng(self.seed))
        ]
        if not folds:
            message = f"{self.name} needs weighted target rows from at least 2 groups. Use tradaboost_r2."
            raise InputError(message, code="target_labels_needed")
        stages = self._stages(problem)
        errors = []
        for index, stage in enumerate(stages):
            progress.report(index / self.stages, "validating stages")
            with progress.listen(lambda fraction, doing: None):
                errors.append(self._validate(stage, folds))
        best = int(np.argmin(errors))
        stage = stages[best]
        rule = AdaBoostRule(stage.sample, stage.n_source, self.loss, frozen_source=True)
        with progress.span(1, 1):
            rounds = boost(rule, stage.fitter.fit, self.rounds)
        shares = [float(s.sample.weight[s.n_source :].sum() / s.sample.weight.sum()) for s in stages]
        details = {
            "rounds": curve(rounds),
            "stage": best,
            "stages": [{"target_share": s, "squared_error": e} for s, e in zip(shares, errors, strict=True)],
        }
        weights = stage.sample.weight[: stage.n_source] if stage.n_source else np.zeros(len(problem.source))
        return Outcome(rule.combine(rounds), weights, WEIGHTS_KIND, details)

    def _stages(self, problem: Problem) -> list[Stage]:
        learner, sample, n = self.base_learner(problem), problem.pooled(), len(problem.source)
        fitter = learner.prepare(sample)
        stages = [Stage(fitter, sample, n)]
        for share in np.linspace(sample.weight[n:].sum() / sample.weight.sum(), 1, self.stages)[1:-1]:
            weight = sample.weight * (len(sample) / sample.weight.sum())
            errors = row_errors(sample, fitter.fit(weight).scores, self.loss)
            weight[:n] = shrunk(weight[:n], errors[:n], weight[n:].sum() * (1 - share) / share)
            sample = sample.with_weight(weight)
            stages.append(Stage(fitter, sample, n))
        return [*stages, Stage(learner.prepare(problem.target), problem.target, 0)]

    def _validate(self, stage: Stage, folds: Sequence[Ints]) -> float:
        """The mean squared error on target rows, each predicted by boosting without its fold."""
        sample, n = stage.sample, stage.n_source
        total = 0.0
        for fold in folds:
            rows, weight = fold + n, sample.weight.copy()
            weight[rows] = 0
            weight[n:] *= sample.weight[n:].sum() / weight[n:].sum()
            residuals = self._predict_unweighted(stage, weight, rows) - sample.y[rows]
            total += sample.weight[rows] @ residuals**2
        return float(total / sample.weight[n:].sum())

    def _predict_unweighted(self, stage: Stage, weight: Floats, rows: Ints) -> Floats:
        # Every fit scores all the prepared rows, so the ensemble need never be built.
        outputs = []

        def propose(costs: Floats) -> Fit:
            fit = stage.fitter.fit(costs)
            outputs.append(fit.scores[rows])
            return fit

        rule = AdaBoostRule(stage.sample.with_weight(weight), stage.n_source, self.loss, frozen_source=True)
        rounds = boost(rule, propose, self.validation_rounds)
        if len(rounds) == 1 or rounds[-1].error == 0:
            return outputs[-1]
        return weighted_median(np.column_stack(outputs), np.array([round_.vote for round_ in rounds]))


def shrunk(weight: Floats, errors: Floats, total: float) -> Floats:
    """The weights times b^error, for the b in (0, 1] that brings their sum down to `total`.

    Where rows without error alone exceed that, all are scaled alike to finish.
    """

    def excess(rate: float) -> float:
        return float(weight @ np.exp(-rate * errors)) - total

    # Scaled by the least error, so that whatever the errors some weight survives.
    steepest = 500 / max(errors[weight > 0].min(), 1e-6)
    rate = steepest if excess(steepest) > 0 else optimize.brentq(excess, 0, steepest) if excess(0) > 0 else 0
    lowered: Floats = weight * np.exp(-rate * errors)
    lowered *= total / lowered.sum()
    return lowered
