"""Cross-validation of boosted regression on the target's rows, for every number of rounds at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steelyard.core import progress
from steelyard.core.arrays import Floats, Ints
from steelyard.core.learners.base import Fit, Fitter
from steelyard.core.sample import Sample
from steelyard.core.selection.folds import Fold, fold_outputs
from steelyard.core.transfer.boosting.ensembles import weighted_median
from steelyard.core.transfer.boosting.loop import VotingRule, boost


def target_folds(target: Sample, count: int, seed: int) -> list[Fold]:
    """None if fewer than two rows or groups have weight."""
    counted = np.flatnonzero(target.weight)
    folds = target.take(counted).folds(count, np.random.default_rng(seed))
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

        totals = [weight[n + rows] @ errors for rows, errors in fold_outputs(folds, squared_errors)]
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
