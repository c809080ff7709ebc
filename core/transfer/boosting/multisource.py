"""Yao and Doretto (2010), "Boosting for transfer learning with multiple sources"."""

from dataclasses import replace
from typing import Any

import numpy as np

from steelyard.core.arrays import Floats
from steelyard.core.learners.base import Fit, Learner
from steelyard.core.transfer.base import Problem
from steelyard.core.transfer.boosting.adaptive import AdaptiveRule
from steelyard.core.transfer.boosting.loop import Round, boost, curve
from steelyard.core.transfer.boosting.published import Options, PublishedRule
from steelyard.core.transfer.boosting.tradaboost import TrAdaBoost


class MultiSourceTrAdaBoost(TrAdaBoost, name="multisource_tradaboost"):
    """TrAdaBoost that fits each source with the target in every round, and keeps the best of those models."""

    def options(self) -> Options:
        return replace(super().options(), all_rounds_vote=True)

    def run(
        self, problem: Problem, rule: AdaptiveRule | PublishedRule, learner: Learner
    ) -> tuple[list[Round], dict[str, Any]]:
        self.check_sources(problem)
        pooled, n = rule.sample, len(problem.source)
        sources = np.unique(problem.source_ids)
        parts = [np.r_[np.flatnonzero(problem.source_ids == source), n : len(pooled)] for source in sources]
        fitters = [learner.prepare(pooled.take(rows)) for rows in parts]
        wins = np.zeros(len(problem.source_names), int)

        def propose(costs: Floats) -> Fit:
            fits = [f.fit(rule.candidate_costs(costs[rows])) for f, rows in zip(fitters, parts, strict=True)]
            faults = rule.faults([fit.scores[n - len(pooled) :] for fit in fits])
            best = faults.index(min(faults))
            wins[sources[best]] += 1
            # The winner judges the rows of every source, not only those that it was fitted on.
            winner = fits[best].predictor
            return Fit(winner, winner.scores(pooled.X))

        rounds = boost(rule, propose, self.rounds)
        table = [
            {"source": name, "wins": won}
            for name, won in zip(problem.source_names, wins.tolist(), strict=True)
        ]
        return rounds, {"rounds": curve(rounds), "sources": table}
