"""Cross-validation of boosted regression on the target's rows, for every number of rounds at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steelyard.core import progress
from steelyard.core.arrays import Floats, Ints
from steelyard.core.learners.base import Fit, Fitter
from steelyard.core.sample import Sample
from steelyard.core.transfer.boosting.ensembles import weighted_median
from steelyard.core.transfer.boosting.loop import VotingRule, boost


def target_folds(target: Sample, count: int, seed: int) -> list[Ints]:
    """The held-out rows of each fold; none if fewer than two rows or groups have weight."""
    counted = np.flatnonzero(target.weight)
    return [counted[rows] for _, rows in target.take(counted).folds(count, np.random.default_rng(seed))]


@dataclass(frozen=True)
class Trial:
    """Prepared rows, their first weights and the rule by which they are boosted."""

    fitter: Fitter
    sample: Sample
    n_source: int
    make_rule: Callable[[Sample, int], VotingRule]

    def errors(self, folds: list[Ints], rounds: int) -> Floats:
        """The mean squared error after 1 to `rounds` rounds. The source is always among the training rows."""
        sample, n = self.sample, self.n_source
        totals = np.zeros(rounds)
        for fold in folds:
            rows, weight = fold + n, sample.weight.copy()
            weight[rows] = 0
            weight[n:] *= sample.weight[n:].sum() / weight[n:].sum()
            totals += (self._predictions(weight, rows, rounds) - sample.y[rows]) ** 2 @ sample.weight[rows]
        totals /= sample.weight[n:].sum()
        return totals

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
