"""Liao, Xue and Carin (2005), "Logistic regression with an auxiliary data source"."""

from functools import cache
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import optimize, special

from steelyard.core.arrays import Floats
from steelyard.core.learners.base import Fit, class_totals
from steelyard.core.learners.linear import class_fit, linear_predictor
from steelyard.core.learners.linear_solver import Design, Loss, minimise
from steelyard.core.transfer.base import Outcome, Problem, Trainer
from steelyard.core.transfer.joint.tuning import TUNED, Setting, grid, options, tune, unseen_class_notices

TOP_LEVEL = 30.0
"""A source row lifted to this margin has no pull left."""


class MigratoryLogit(Trainer, name="migratory_logit"):
    """Logistic regression in which the source rows that fit worst are excused, within a budget."""

    tasks = ("classification",)
    min_target_labels = 1

    budget: Annotated[
        float | None,
        Field(ge=0, le=1e6, description="The source rows' mean offset: larger means less influence." + TUNED),
    ] = None
    ridge: Annotated[float, Field(ge=1e-6, le=1e6, description="The penalty on the coefficients.")] = 1.0

    def solve(self, problem: Problem) -> Outcome:
        n, rows = len(problem.source), problem.pooled()
        design = Design(rows.X)
        present = np.flatnonzero(class_totals(rows))
        solved = present if len(present) > 2 else present[1:]
        solvers = [
            _Binary(design, 2.0 * (rows.y == k) - 1, problem.source.weight, self.ridge) for k in solved
        ]

        def fit(setting: Setting, target_weight: Floats, tolerance: float = 1e-4) -> Fit:
            for solver in solvers:
                solver.solve(setting["budget"], target_weight, tolerance)
            theta = np.reshape([solver.theta for solver in solvers], (-1, design.width))
            return class_fit(*design.uncentred(theta), design.scores(theta), present, rows.n_classes)

        choice = tune(
            problem.target,
            grid(budget=(self.budget, options(problem, [0.0, 0.1], [0.3, 1.0, 3.0, 6.0]))),
            lambda setting, weight: fit(setting, weight).scores[n:],
            self.seed,
            usual_slope=1.0,
        )
        predictor = linear_predictor(fit(choice.setting, problem.target.weight, 1e-8))
        # With a problem for each class, a row is judged in its own class's.
        margins, offsets = np.zeros(n), np.zeros(n)
        for k, solver in zip(solved, solvers, strict=True):
            own = (problem.source.y == k) | (len(solvers) == 1)
            margins[own] = solver.margins[own]
            offsets[own] = water_fill(solver.margins, problem.source.weight, choice.setting["budget"])[own]
        kept = np.exp(special.log_expit(-margins - offsets) - special.log_expit(-margins))
        return Outcome(
            predictor.rescaled(choice.slope),
            kept * problem.source.weight,
            "influence",
            {**choice.details, "slope": choice.slope, "excused_share": float((offsets > 0).mean())},
            unseen_class_notices(problem),
            row_values={"mismatch": offsets},
        )


def water_fill(margins: Floats, weight: Floats, budget: float) -> Floats:
    """The best offsets with this weighted mean: they lift the lowest margins to one level."""
    order = np.argsort(margins)
    order = order[weight[order] > 0]
    levels = (budget * weight.sum() + np.cumsum((weight * margins)[order])) / np.cumsum(weight[order])
    offsets: Floats = np.maximum(levels.min() - margins, 0) * (budget > 0)
    return offsets


class _LiftedLoss(Loss):
    """The log loss with the offsets solved for: below a row's `floor` it goes on as a straight line."""

    def __init__(self, sign: Floats, cost: Floats, floor: Floats) -> None:
        self.sign, self.cost, self.floor = sign, cost, floor

    def evaluate(self, scores: Floats) -> float:
        margin = scores * self.sign
        lifted = np.maximum(margin, self.floor)
        log_right = special.log_expit(lifted)
        wrong = -np.expm1(log_right)
        pull = self.cost * wrong
        self.slope, self.curvature = -self.sign * pull, pull * (1 - wrong) * (margin >= self.floor)
        return float(np.vdot(pull, lifted - margin) - np.vdot(self.cost, log_right))


class _Binary:
    """One two-class problem, solved through the budget's multiplier.

    For a given water level the problem is smooth and Newton's method solves it; the offsets spent rise
    with the level, so a root search finds the level that spends the budget. The paper's alternation
    between offsets and coefficients reaches the same optimum in hundreds of steps.
    """

    def __init__(self, design: Design, sign: Floats, source_weight: Floats, ridge: float) -> None:
        self.design, self.sign, self.source_weight, self.ridge = design, sign, source_weight, ridge
        self.theta: Floats = np.zeros((1, design.width))
        self.scores: Floats = np.zeros((1, design.rows))
        self.level = 0.0

    @property
    def margins(self) -> Floats:
        margins: Floats = (self.sign * self.scores[0])[: len(self.source_weight)]
        return margins

    def solve(self, budget: float, target_weight: Floats, tolerance: float) -> None:
        cost = np.r_[self.source_weight, target_weight] / self.ridge
        is_source = np.arange(len(cost)) < len(self.source_weight)

        @cache
        def excess(level: float) -> float:
            loss = _LiftedLoss(self.sign, cost, np.where(is_source, level, -np.inf))
            self.theta, self.scores = minimise(self.design, loss, self.theta, self.scores, tolerance)
            spent = np.average(np.maximum(level - self.margins, 0), weights=self.source_weight)
            over = float(spent) / budget - 1 if budget else 0.0
            return over if abs(over) > tolerance**0.5 else 0.0

        if not budget:
            excess(-np.inf)
            return
        near = far = self.level
        step = -0.1 * np.sign(excess(near))
        while excess(near) * excess(far) > 0 and (far < TOP_LEVEL or step < 0):
            near, far, step = far, min(far + step, TOP_LEVEL), 3 * step
        crossed = excess(near) * excess(far) < 0
        self.level = optimize.brentq(excess, near, far, xtol=tolerance) if crossed else far
