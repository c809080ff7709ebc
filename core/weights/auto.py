"""The default weights: a stack (Wolpert 1992) of linear, spline and boosted domain classifiers."""

from dataclasses import replace

import numpy as np

from steelyard.core.domains import Domains, domain_folds
from steelyard.core.weights.base import Estimate, WeightEstimator, no_shift_found
from steelyard.core.weights.link import fit_bend
from steelyard.core.weights.members import all_members
from steelyard.core.weights.stack import fit_stack

FIT_CELLS = 800_000
FOLDS = 5
COSTS = {"linear": 2.0, "boosted": 8.0}
"""In nats. The splines include the lines, and a share that trees win by luck adds all of their noise."""
MAX_OPTIMISM = 0.05
"""How much lower, in log-odds, a member may score the source rows that it was fitted on."""


class AutoWeights(WeightEstimator, name="auto"):
    """Linear, spline and boosted domain classifiers, combined on held-out rows."""

    def estimate(self, domains: Domains, rng: np.random.Generator) -> Estimate:
        source_rows, target_rows = domains.pick(domains.rows_within(FIT_CELLS), rng)
        sample = domains.take(source_rows, target_rows)
        pooled = sample.pooled()
        stack = fit_stack(all_members(pooled, self.seed), pooled, domain_folds(pooled, FOLDS, rng), COSTS)
        if not stack.finds_shift:
            return no_shift_found(stack.details())
        logs = stack.ratio.log_ratio(domains.source)
        # The mean of the folds' models is more precise than any one, unless they remember their own rows.
        for fit, share in zip(stack.fits.values(), stack.shares, strict=True):
            optimism = fit.held_out[: sample.n] - fit.model(sample.source) if share else np.zeros(1)
            if optimism.mean() > MAX_OPTIMISM:
                logs[source_rows] += share * optimism
        ratio = stack.capped(replace(stack.ratio, bend=fit_bend(stack.held_out, pooled)))
        return Estimate(ratio, stack.details(), ratio.from_logs(logs))
