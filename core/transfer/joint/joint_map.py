"""Bickel et al. (2007), "Discriminative learning for differing training and test distributions"."""

from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import special

from steelyard.core import progress
from steelyard.core.arrays import Floats, stack_rows
from steelyard.core.diagnostics.domains import Domains
from steelyard.core.diagnostics.support import Uncovered, count_rows, find_uncovered
from steelyard.core.learners.base import Fit, label_scale
from steelyard.core.learners.linear import Linear, linear_predictor
from steelyard.core.learners.linear_solver import Design, Loss, minimise
from steelyard.core.learners.tails import Tails
from steelyard.core.sample import Sample
from steelyard.core.transfer.base import Outcome, Problem, Trainer
from steelyard.core.transfer.joint.tuning import Choice, grid, tune
from steelyard.core.transfer.weighted import both_sides

MAX_PASSES = 200
TOLERANCE = 1e-7
TUNING_ROWS = 20_000


class JointMAP(Trainer, name="joint_map"):
    """A linear model and the weights that correct its covariate shift, fitted as one."""

    model_variance: Annotated[
        float | None,
        Field(
            ge=1e-6, le=1e6, description="Of the model's prior. Left out, weighted cross-validation chooses."
        ),
    ] = None
    ratio_variance: Annotated[
        float | None,
        Field(
            ge=1e-6, le=1e6, description="Of the domain classifier's prior. Left out, held-out rows choose."
        ),
    ] = None

    def solve(self, problem: Problem) -> Outcome:
        tails = Tails.of(problem.layout, rows := problem.pooled())
        n, rows = len(problem.source), tails.sample(rows)
        domains = domain_sample(problem)
        uncovered = problem.shift.uncovered if problem.shift else _find_uncovered(problem, domains, self.seed)
        notices = uncovered.notices()
        if uncovered.too_few or uncovered.is_most:
            model = Linear(self.model_variance or 1.0).fit(rows)
            return Outcome(tails.wrap(model), rows.weight[:n], "uniform", {}, notices)

        with progress.span(0, 0.4):
            for_ratio = _tune_variance(domains, self.ratio_variance, [1.0, 0.1, 0.01, 0.001], self.seed)
        ratio = _Ratio(domains, n, for_ratio.setting["variance"])
        weight = np.r_[ratio.improve(np.zeros(n)) * problem.source.weight, problem.target.weight]
        with progress.span(0.4, 0.7):
            for_model = _tune_variance(
                rows.with_weight(weight), self.model_variance, [1.0, 0.1, 10.0], self.seed
            )
        variance = for_model.setting["variance"]

        # The objective is convex in each half, so solving them in turn lowers it at every step.
        fitter, objective = Linear(variance).prepare(rows), list[float]()
        unit = 1.0 if rows.n_classes else label_scale(rows)[1]
        while True:
            fit = fitter.fit(weight)
            losses = _losses(fit, rows, unit)
            penalty = float(np.square(linear_predictor(fit).coef / unit).sum()) / (2 * variance)
            objective.append(float(weight @ losses) + penalty + ratio.own_loss())
            settled = len(objective) > 1 and objective[-2] - objective[-1] <= TOLERANCE * objective[-1]
            if settled or len(objective) == MAX_PASSES:
                break
            weight = np.r_[ratio.improve(losses[:n]) * problem.source.weight, problem.target.weight]
        details = {
            "model_variance": variance,
            "ratio_variance": ratio.variance,
            "objective": objective,
            "tuning": {"model_variance": for_model.trials, "ratio_variance": for_ratio.trials},
        }
        return Outcome(tails.wrap(fit.predictor), weight[:n], "joint_ratio", details, notices)


def domain_sample(problem: Problem) -> Sample:
    """Every row, in class 0 if it is the source's and 1 if it is the target's."""
    source, target = both_sides(problem)
    y = np.repeat([0, 1], [len(source), len(target)])
    weight = np.r_[source.weight, np.ones(len(target)) if target.weight is None else target.weight]
    return Sample(stack_rows([source.X, target.X]), y, weight, 2, np.r_[source.units, target.units])


def _find_uncovered(problem: Problem, domains: Sample, seed: int) -> Uncovered:
    if (counted := count_rows(domains.weight * (1 - domains.y), domains.weight * domains.y)).too_few:
        return counted
    sides = Domains.check(*both_sides(problem))
    return find_uncovered(sides.scaled(sides.fit_scale()), np.random.default_rng(seed))


def _tune_variance(rows: Sample, given: float | None, variances: list[float], seed: int) -> Choice:
    if len(rows) > TUNING_ROWS and given is None:
        # The sampled rows stand for all, so that the prior counts for as little as it will in the end.
        sampled = rows.take(np.random.default_rng(seed).permutation(len(rows))[:TUNING_ROWS])
        rows = sampled.with_weight(sampled.weight * len(rows) / TUNING_ROWS)
    fitter = Linear(tolerance=1e-4).prepare(rows)
    settings = grid(variance=(given, variances))
    return tune(rows, settings, lambda setting, weight: fitter.fit(weight * setting["variance"]).scores, seed)


def _losses(fit: Fit, rows: Sample, unit: float) -> Floats:
    """Each row's negative log-likelihood; in regression, for normal errors whose spread is `unit`."""
    losses: Floats = (
        -special.log_softmax(fit.scores, axis=1)[np.arange(len(rows)), rows.y]
        if rows.n_classes
        else np.square((fit.scores - rows.y) / unit) / 2
    )
    return losses


class DomainLoss(Loss):
    """The domains' log loss and the weighted task loss, as functions of the log-odds of a target row."""

    def __init__(self, domains: Sample, task_cost: Floats, variance: float) -> None:
        self.is_target, self.cost, self.task_cost = domains.y, variance * domains.weight, variance * task_cost

    def evaluate(self, scores: Floats) -> float:
        task = self.task_cost * np.exp(np.minimum(scores, 50))
        chance = special.expit(scores)
        self.slope = self.cost * (chance - self.is_target) + task
        self.curvature = self.cost * chance * (1 - chance) + task
        return float(task.sum() - np.vdot(self.cost, special.log_expit(scores * (2 * self.is_target - 1))))


class _Ratio:
    """The domain classifier, whose odds times n / m weigh the source rows."""

    def __init__(self, domains: Sample, n: int, variance: float) -> None:
        self.domains, self.n, self.variance = domains, n, variance
        self.design = Design(domains.X)
        self.factor = domains.weight[:n].sum() / domains.weight[n:].sum()
        self.theta: Floats = np.zeros((1, self.design.width))
        self.scores: Floats = np.zeros((1, len(domains)))

    def improve(self, task_losses: Floats) -> Floats:
        """The best weights for a model with these losses on the source rows."""
        task_cost = self.factor * self.domains.weight * np.pad(task_losses, (0, len(self.domains) - self.n))
        loss = DomainLoss(self.domains, task_cost, self.variance)
        self.theta, self.scores = minimise(self.design, loss, self.theta, self.scores, TOLERANCE)
        weights: Floats = self.factor * np.exp(self.scores[0, : self.n])
        return weights

    def own_loss(self) -> float:
        """The domains' log loss and the classifier's penalty."""
        loss = DomainLoss(self.domains, np.zeros(len(self.domains)), 1.0).evaluate(self.scores)
        return loss + float(np.square(self.theta[0, :-1]).sum()) / (2 * self.variance)
