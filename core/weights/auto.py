"""The default weights: a stack (Wolpert 1992) of linear, spline and boosted domain classifiers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steelyard.core.arrays import Floats, Matrix
from steelyard.core.diagnostics.classifiers.members import FOLDS, fit_default_stack
from steelyard.core.diagnostics.classifiers.stack import Stack
from steelyard.core.diagnostics.domains import Domains
from steelyard.core.diagnostics.marginals import Marginals
from steelyard.core.diagnostics.shift import LEVEL, Shift
from steelyard.core.storable import storable
from steelyard.core.weights.base import FittedRatio, Ratio, WeightEstimator, no_shift_found

FIT_CELLS = 1_000_000
MAX_OPTIMISM = 0.05
"""How much lower, in log-odds, a member may score the source rows that it was fitted on."""


@storable("flattened_ratio")
@dataclass(frozen=True)
class FlattenedRatio(Ratio):
    inner: Ratio
    power: float
    divisor: float

    def __call__(self, X: Matrix, y: NDArray[Any] | None = None) -> Floats:
        return self.inner(X) ** self.power / self.divisor


class AutoWeights(WeightEstimator, name="auto"):
    """Linear, spline and boosted domain classifiers, combined on held-out rows."""

    def estimate_after(self, shift: Shift, domains: Domains, rng: np.random.Generator) -> FittedRatio:
        is_same = shift.source_rows == domains.n and (self.scale or shift.scale is None)
        return self.estimate(domains, rng, shift.stack if shift.saw_all_rows and is_same else None)

    def estimate(self, domains: Domains, rng: np.random.Generator, stack: Stack | None = None) -> FittedRatio:
        source_rows, target_rows = domains.pick(domains.rows_within(FIT_CELLS), rng)
        sample = domains.take(source_rows, target_rows)
        stack = stack or fit_default_stack(sample, FOLDS, self.seed, rng)
        if not stack.finds_shift:
            return no_shift_found(stack.details())
        logs = stack.ratio.log_ratio(domains.source)
        # The mean of the folds' models is more precise than any one, unless they remember their own rows.
        for fit, share in zip(stack.fits.values(), stack.shares, strict=True):
            optimism = fit.held_out[: sample.n] - fit.model(sample.source) if share else np.zeros(1)
            if optimism.mean() > MAX_OPTIMISM:
                logs[source_rows] += share * optimism
        ratio = stack.bent()
        values = ratio.from_logs(logs)
        power = safe_power(values[source_rows], sample)
        if power == 1:
            return FittedRatio(ratio, stack.details(), values)
        if power == 0:
            return no_shift_found(stack.details())
        mean = float(np.average(values**power, weights=domains.source_weight))
        details = stack.details() | {"power": power}
        return FittedRatio(FlattenedRatio(ratio, power, mean), details, values**power / mean)


def safe_power(ratio: Floats, sample: Domains) -> float:
    """1, unless the ratio widens the largest gap between the domains. Then the power that narrows it most.

    Among thousands of columns even a true ratio can rest on so few rows that it matches none of them.
    """
    marginals = Marginals(sample)

    def largest_gap(power: float) -> float:
        return float(marginals.gaps(sample.source_weight * ratio**power).max())

    # Unweighted samples of one population pass this gap with probability `LEVEL` at most.
    by_chance = np.sqrt(np.log(2 * sample.width / LEVEL) / 2 * sample.noise)
    if largest_gap(1) <= max(largest_gap(0), by_chance):
        return 1.0
    return min((tenths / 10 for tenths in range(10)), key=largest_gap)
