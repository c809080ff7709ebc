"""Dai, Yang, Xue and Yu (2007), "Boosting for transfer learning"."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from steelyard.core.arrays import subsample
from steelyard.core.errors import InputError
from steelyard.core.kernels import total_variance
from steelyard.core.learners.base import Learner
from steelyard.core.learners.estimator import Estimator
from steelyard.core.learners.linear import Linear
from steelyard.core.learners.linear_solver import is_narrow
from steelyard.core.transfer.base import Outcome, Problem, has_text
from steelyard.core.transfer.boosting.adaptive import AdaptiveRule, fading
from steelyard.core.transfer.boosting.base import (
    WEIGHTS_KIND,
    Booster,
    TargetShare,
    boost_seen_classes,
    pooled_with_share,
)
from steelyard.core.transfer.boosting.loop import Round, boost, curve
from steelyard.core.transfer.boosting.published import Options, PublishedRule
from steelyard.core.transfer.shares import target_shares
from steelyard.core.transfer.unseen import unseen_notices

DEPARTURES = ("soft_source_errors", "balance_classes", "raw_costs", "average_scores")
"""Where the authors' code differs from their paper."""

PROBE_ROWS = 2000
"""Unlabelled rows enough to place a threshold within a point or two of the class shares."""


class TrAdaBoost(Booster, name="tradaboost"):
    """Boosting in which source rows that mislead lose weight, and hard target rows gain it."""

    tasks = ("classification",)
    min_target_labels = 1

    variant: Annotated[
        Literal["adaptive", "paper", "dynamic", "authors"],
        Field(
            description="adaptive judges models on held-out rows. paper is the published rule, dynamic adds "
            "Al-Stouhi and Reddy's correction, and authors turns on the four departures of the released code."
        ),
    ] = "adaptive"
    target_share: TargetShare = None
    soft_source_errors: Annotated[
        bool | None, Field(description="A departure: a source row's error falls gradually with its margin.")
    ] = None
    balance_classes: Annotated[
        bool | None, Field(description="A departure: give the classes equal weight after each round.")
    ] = None
    raw_costs: Annotated[
        bool | None, Field(description="A departure: never rescale the weights that the learner gets.")
    ] = None
    average_scores: Annotated[
        bool | None,
        Field(description="A departure: average scores centred on the target. It presumes balanced classes."),
    ] = None

    def check_combination(self) -> None:
        super().check_combination()
        given = [name for name in DEPARTURES if getattr(self, name) is not None]
        if given and self.variant == "adaptive":
            message = f"{given[0]} needs the variant paper, dynamic or authors; got adaptive."
            raise InputError(message, code="invalid_params")

    def solve(self, problem: Problem) -> Outcome:
        if self.variant == "adaptive":
            return boost_seen_classes(problem, self.base_learner(problem), self._solve_adaptively)
        probe = problem.unlabelled if problem.unlabelled.shape[0] else problem.target.X
        rule = PublishedRule(
            pooled_with_share(problem, self.target_share),
            len(problem.source),
            self.rounds,
            self.options(),
            subsample(probe, 4 * PROBE_ROWS, np.random.default_rng(self.seed)),
        )
        rounds, details = self.run(problem, rule, self.base_learner(problem))
        predictor = rule.combine(rounds)
        notices = rule.notices + unseen_notices(
            problem, "This variant will seldom predict it; adaptive does."
        )
        return Outcome(predictor, rule.shares(rule.source), WEIGHTS_KIND, details, notices)

    def options(self) -> Options:
        given = {name: getattr(self, name) for name in DEPARTURES}
        chosen = {
            name: self.variant == "authors" if value is None else value for name, value in given.items()
        }
        return replace(Options(dynamic=self.variant == "dynamic"), **chosen)  # type: ignore[arg-type]

    def run(
        self, problem: Problem, rule: AdaptiveRule | PublishedRule, learner: Learner
    ) -> tuple[list[Round], dict[str, Any]]:
        """The rounds, and what the report says of them."""
        rounds = boost(rule, learner.prepare(rule.sample).fit, self.rounds)
        return rounds, {"rounds": curve(rounds)}

    def _solve_adaptively(self, problem: Problem) -> Outcome:
        learner, rng = self.base_learner(problem), np.random.default_rng(self.seed)
        if self.learner == "linear":
            # The blend of rounds hides any one fit's last digits, and the next round goes on from it.
            learner = Linear(tolerance=0.03 if is_narrow(problem.source.X) else 0.003)
        pooled, wide = problem.pooled(), problem.is_sparse and learner.is_linear
        source_total, target_total = float(problem.source.weight.sum()), float(problem.target.weight.sum())
        first = self.target_share and target_total * (1 - self.target_share) / self.target_share
        rule = AdaptiveRule(
            pooled,
            len(problem.source),
            fading(source_total, target_total, self.rounds, wide=wide, first=first),
            unlabelled=subsample(problem.unlabelled, PROBE_ROWS, rng),
            class_shares=target_shares(problem.source, problem.target),
            # SVMlight's default cost. Long sparse rows are fitted under almost any, which undoes the fading.
            cost_unit=1 / max(total_variance(pooled.X), 1.0) if wide else 1.0,
            thin=learner.is_local or (isinstance(learner, Estimator) and not has_text(problem)),
            erratic=learner.is_erratic,
            rng=rng,
        )
        rounds, details = self.run(problem, rule, learner)
        predictor = rule.combine(rounds)
        return Outcome(predictor, rule.source_weights(), WEIGHTS_KIND, {**details, "cycles": rule.cycles})
