"""TrAdaBoost's rule as published (Dai et al. 2007), with its variants."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from steelyard.core.arrays import Floats, Matrix, mean_one
from steelyard.core.errors import Notice
from steelyard.core.learners.base import Fit, Predictor
from steelyard.core.sample import Sample
from steelyard.core.transfer.boosting.adaboost import ErrorShape, row_errors
from steelyard.core.transfer.boosting.ensembles import centred_mean, leads, reach, within_one
from steelyard.core.transfer.boosting.loop import (
    Judgement,
    Round,
    VotingRule,
    last_alone,
    source_rate,
    vote_for,
)

MAX_LOG_COST = 14.0
"""A cost of a million is a hard constraint already, and a larger one only stalls the solvers."""


@dataclass(frozen=True)
class Options:
    """The defaults are the paper's rule."""

    dynamic: bool = False
    """Al-Stouhi and Reddy (2011): the source grows with the target's total, and fades only where wrong."""
    soft_source_errors: bool = False
    balance_classes: bool = False
    raw_costs: bool = False
    average_scores: bool = False
    all_rounds_vote: bool = False
    shape: ErrorShape = "linear"


class PublishedRule(VotingRule):
    """Wrong source rows lose weight at a fixed rate, and wrong target rows gain it as in AdaBoost."""

    def __init__(
        self, sample: Sample, n_source: int, rounds: int, options: Options, probe: Matrix = None
    ) -> None:
        """`probe` holds the target rows on which averaged scores are scaled and centred."""
        super().__init__(sample, n_source)
        self.options, self.probe = options, probe
        self.rate = source_rate(n_source, rounds)
        self.notices: list[Notice] = []

    def costs(self) -> Floats:
        if self.options.raw_costs:
            return np.exp(np.minimum(self.log_weight, MAX_LOG_COST))
        return super().costs()

    def candidate_costs(self, costs: Floats) -> Floats:
        """The costs of one source's rows and the target's, as their learner is given them."""
        return costs if self.options.raw_costs or not costs.any() else mean_one(costs)

    def faults(self, target_scores: list[Floats]) -> list[tuple[float, float]]:
        """What ranks candidates: the error, and between equal errors the margin by which they are right."""
        y, shares = self.sample.y[self.target], self.shares(self.target)
        target = Sample(None, y, shares, self.sample.n_classes)
        return [
            (float(shares @ row_errors(target, scores)), -float(shares @ leads(scores)[np.arange(len(y)), y]))
            for scores in target_scores
        ]

    def update(self, fit: Fit) -> Judgement:
        sample, options = self.sample, self.options
        errors = row_errors(sample, fit.scores, options.shape)
        error = float(self.shares(self.target) @ errors[self.target])
        if options.soft_source_errors:
            lead = leads(fit.scores)
            own = within_one(lead, *reach(lead))[np.arange(len(sample)), sample.y]
            errors[self.source] = (1 - own[self.source]) / 2
        # A learner that fits its target rows is the normal case, and no reason to stop.
        vote = vote_for(error or 1 / (2 * max(len(sample) - self.n_source, 2)), sample.n_classes)
        before = self.log_total(self.target)
        if error:
            self.log_weight[self.target] += vote * errors[self.target]
        self.log_weight[self.source] -= self.rate * errors[self.source]
        if options.dynamic:
            self.log_weight[self.source] += self.log_total(self.target) - before
        if options.balance_classes:
            totals = np.bincount(sample.y, self.shares())
            self.log_weight -= np.log(np.where(totals > 0, totals * np.count_nonzero(totals), 1))[sample.y]
        return Judgement(error, vote, last=not sample.n_classes and not errors.any())

    def votes(self, rounds: list[Round]) -> Floats:
        if rounds[-1].last:
            return last_alone(rounds)
        window = self._window(rounds)
        votes = window * np.array([round_.vote for round_ in rounds])
        return votes if votes.any() else window

    def combine(self, rounds: list[Round]) -> Predictor:
        voters = list(compress(rounds, self._window(rounds)))
        if self.options.average_scores:
            return centred_mean([round_.predictor for round_ in voters], self.probe)
        if not any(round_.vote for round_ in voters):
            message = "No voting round beat chance on the target rows, so they vote equally. Try auto."
            self.notices.append(Notice("weak_learner", message))
        return super().combine(rounds)

    def _window(self, rounds: list[Round]) -> Floats:
        """1 for the rounds that vote, which in the paper are N/2, rounded up, to N."""
        window = np.ones(len(rounds))
        window[: 0 if self.options.all_rounds_vote else (len(rounds) - 1) // 2] = 0
        return window
