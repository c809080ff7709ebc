"""The default trainer: the best blend that can be had for the target, and what the source was worth."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from steelyard.core import progress
from steelyard.core.auto.adapt.target import Target
from steelyard.core.auto.adapt.with_labels import adapt_with_labels
from steelyard.core.auto.adapt.without_labels import adapt_without_labels
from steelyard.core.auto.clock import Clock
from steelyard.core.auto.ensemble import ScaledInput
from steelyard.core.auto.forward.ahead import learn_ahead
from steelyard.core.auto.forward.horizon import Horizon
from steelyard.core.auto.sites.learning import learn_sites
from steelyard.core.auto.source.fitted import FittedSource, fit_source
from steelyard.core.diagnostics.shift import Shift, diagnose
from steelyard.core.features.text.budget import comparable
from steelyard.core.selection.metrics import MetricName, choose_metric
from steelyard.core.transfer.base import Outcome, Problem, Trainer
from steelyard.core.transfer.weighted import both_sides


class AutoTransfer(Trainer, name="auto"):
    """Blends source, target, pooled and corrected models, and says whether the source helped."""

    examines_labelling = follows_sites = follows_time = takes_new_columns = takes_partial_embeddings = True

    metric: Annotated[
        MetricName | None,
        Field(
            description="What to blend for and report. By default log_loss for classes, and otherwise mse."
        ),
    ] = None
    time_limit: Annotated[
        float | None, Field(gt=0, description="Seconds. Work that would not fit is left out, with a warning.")
    ] = None

    @property
    def needs_shift(self) -> bool:
        return not self.time_limit

    def check_combination(self) -> None:
        if self.task is not None:
            choose_metric(self.metric, 2 * (self.task == "classification"))

    def solve(self, problem: Problem) -> Outcome:
        clock, rng = Clock(self.time_limit), np.random.default_rng(self.seed)
        metric = choose_metric(self.metric, problem.n_classes)
        if problem.sites and (outcome := learn_sites(problem, metric, clock, self.seed)):
            return replace(outcome, notices=clock.notices())
        if horizon := Horizon.of(problem, metric, self.seed):
            outcome = learn_ahead(horizon, metric, clock, self.seed)
            return replace(outcome, notices=outcome.notices + clock.notices())
        with progress.span(0, 0.1):
            problem = replace(problem, shift=problem.shift or self._shift(problem, clock))
        with progress.span(0.1, 0.5):
            source = fit_source(problem, metric, clock, self.seed, rng)
        with progress.span(0.5, 1):
            outcome = adapt(source, problem, rng)
        return replace(outcome, notices=source.notices + outcome.notices + clock.notices())

    def _shift(self, problem: Problem, clock: Clock) -> Shift | None:
        """For a caller that brings no analysis. Only a target with no labels needs one."""
        is_needed = problem.unlabelled.shape[0] and not problem.target.weight.any()
        if is_needed and clock.allows("importance weights", until=0.7):
            return diagnose(*comparable(*both_sides(problem)), seed=self.seed)
        return None


def adapt(source: FittedSource, problem: Problem, rng: np.random.Generator) -> Outcome:
    """The second step. `problem` has the source that was fitted, and any target."""
    with progress.span(0, 0.3):
        target = Target(source, problem)
    with progress.span(0.3, 1):
        outcome = (adapt_with_labels if len(target.rows) else adapt_without_labels)(target, rng)
    predictor = ScaledInput(outcome.predictor, source.scale)
    of_source = ScaledInput(target.models.blend, source.scale)
    return replace(
        outcome, predictor=predictor, source_held_out=target.source_held_out(), source_predictor=of_source
    )
