"""The default trainer: the best blend that can be had for the target, and what the source was worth."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from steelyard.core import progress
from steelyard.core.auto import priors
from steelyard.core.auto.clock import Clock
from steelyard.core.auto.ensemble import ScaledInput
from steelyard.core.auto.preparation import prepare
from steelyard.core.auto.verdict.estimate import target_ratio
from steelyard.core.auto.verdict.row_values import extremes, row_values
from steelyard.core.auto.with_labels import choose_with_labels
from steelyard.core.auto.without_labels import choose_without_labels
from steelyard.core.diagnostics.shift import Shift, diagnose
from steelyard.core.errors import Notice
from steelyard.core.features.text.budget import comparable
from steelyard.core.selection.metrics import MetricName, choose_metric
from steelyard.core.transfer.base import Outcome, Problem, Trainer
from steelyard.core.transfer.weighted import both_sides


class AutoTransfer(Trainer, name="auto"):
    """Blends source, target, pooled and corrected models, and says whether the source helped."""

    metric: Annotated[
        MetricName | None,
        Field(
            description="What to blend for and report. By default log_loss for classes, and otherwise mse."
        ),
    ] = None
    time_limit: Annotated[
        float | None, Field(gt=0, description="Seconds. Work that would not fit is left out, with a warning.")
    ] = None

    def check_combination(self) -> None:
        if self.task is not None:
            choose_metric(self.metric, self.task == "classification")

    def solve(self, problem: Problem) -> Outcome:
        clock = Clock(self.time_limit)
        metric = choose_metric(self.metric, bool(problem.n_classes))
        rng = np.random.default_rng(self.seed)
        prepared = prepare(problem, metric == "balanced_accuracy", rng)
        source, target = prepared.problem.source, prepared.problem.target
        if len(target):
            given_weight = problem.target.weight[prepared.target_rows]
            outcome = choose_with_labels(prepared.problem, given_weight, metric, clock, self.seed)
        else:
            shift = self._shift(problem, clock)
            ratio = target_ratio(problem, shift, rng)
            ratio = None if ratio is None else ratio[prepared.source_rows]
            beyond = shift.uncovered.share if shift else 0.0
            outcome = choose_without_labels(prepared.problem, ratio, beyond, metric, clock, self.seed)
        assert outcome.held_out is not None and outcome.source_held_out is not None
        places = prepared.target_rows if len(target) else prepared.source_rows
        values = np.zeros(len(problem.source))
        if len(target) and clock.allows("helpful and misleading rows", priors.ROW_VALUES_UNTIL):
            values[prepared.source_rows] = row_values(source, target.at_most(priors.VALUED_ON_ROWS, rng))

        transfer = outcome.details["transfer"] | extremes(values)
        judged = {entry["name"]: entry for entry in transfer["sources"]}
        # A source with no usable rows took no part, and is still listed.
        transfer["sources"] = [
            judged.get(name, {"name": name, "usefulness": None, "used": False})
            for name in problem.source_names
        ]
        notices = prepared.notices + outcome.notices
        if clock.skipped:
            message = f"To keep within the time limit, these were left out: {', '.join(clock.skipped)}."
            notices.append(Notice("time_limit", message))
        return replace(
            outcome,
            predictor=ScaledInput(outcome.predictor, prepared.scale),
            details={"transfer": transfer},
            notices=notices,
            held_out=replace(outcome.held_out, rows=places[outcome.held_out.rows]),
            source_held_out=replace(
                outcome.source_held_out, rows=prepared.source_rows[outcome.source_held_out.rows]
            ),
        )

    def _shift(self, problem: Problem, clock: Clock) -> Shift | None:
        """The job's analysis. Only a caller that brings none has one made here."""
        if problem.shift or not (
            problem.unlabelled.shape[0] and clock.allows("importance weights", priors.SHIFT_UNTIL)
        ):
            return problem.shift
        with progress.span(0, 0.2):
            return diagnose(*comparable(*both_sides(problem)), seed=self.seed)
