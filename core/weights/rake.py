"""Raking (Deming and Stephan 1940), which with means is entropy balancing (Hainmueller 2012)."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from steelyard.core.arrays import Floats, as_weights
from steelyard.core.diagnostics.domains import Domains
from steelyard.core.errors import InputError, LimitError, Notice
from steelyard.core.features.layout import Layout
from steelyard.core.features.matrix import Features
from steelyard.core.independence import effective_size
from steelyard.core.tables.names import listed
from steelyard.core.threads import threads_for
from steelyard.core.weights.base import FittedRatio, WeightEstimator
from steelyard.core.weights.rake_solver import Balance

MAX_WIDTH = 3_500
MET = 1e-7
"""In standard deviations."""
SLACKS = (1e-3, 1e-2, 0.1, 1.0, 10.0)
KEPT_SHARE = 0.1
"""Of the effective sample. Means that cannot be met are approached only as far as this allows."""


class Rake(WeightEstimator, name="rake"):
    """The weights nearest to the prior ones that give the source the target's shares and means exactly."""

    takes_raw_values = True

    min_weight: Annotated[
        float, Field(ge=0, lt=1, description="No row weighs less than this multiple of its prior weight.")
    ] = 0.0
    max_weight: Annotated[
        float | None, Field(gt=1, description="No row weighs more than this multiple of its prior weight.")
    ] = None

    def estimate(self, domains: Domains, rng: np.random.Generator) -> FittedRatio:
        """A target's rows are only a sample, so means that cannot be met are approached, not refused."""
        balance = self._balance(domains)
        ratio, values = balance.solve()
        size = effective_size(domains.source_weight)
        # The more columns there are for each row, the more of their gaps is noise.
        least = (domains.width / size) ** 2
        for slack in () if balance.is_settled else SLACKS:
            ratio, values = balance.solve(max(slack, least))
            if effective_size(values * domains.source_weight) >= KEPT_SHARE * size:
                break
        gaps = balance.gaps()
        missed = _missed(gaps, domains.layout)
        message = (
            f"No weights{self._bounds()} give the source all of the target's shares and means. "
            f"These miss most in {listed(missed)}, by {gaps.max():.2g} standard deviations."
        )
        notices = [Notice("margins_not_met", message, missed)] if missed else []
        return FittedRatio(ratio, {"largest_miss": float(gaps.max())}, values, notices=notices)

    def fit_means(self, X_source: Features, means: Floats) -> Self:
        """`fit`, for a population that is known only by its mean in each column."""
        self.check_params()
        prior = as_weights(X_source.weight, "sample_weight", len(X_source))
        domains = Domains(X_source.X, means[None], prior, np.ones(1), X_source.layout)
        with threads_for(X_source.X):
            balance = self._balance(domains)
            ratio, values = balance.solve()
            if (miss := float(balance.gaps().max())) > MET:
                # With a little slack, the gaps stay in just those margins that conflict.
                balance.solve(1e-5)
                missed = _missed(balance.gaps(), domains.layout)
                message = (
                    f"No weights{self._bounds()} on these rows can meet the margins of {listed(missed)}."
                )
                raise InputError(
                    f"{message} Merge rare values, or leave a margin out.", code="margins_not_met"
                )
            return self._keep(FittedRatio(ratio, {"largest_miss": miss}), values, X_source, domains, None)

    def _balance(self, domains: Domains) -> Balance:
        if domains.width > MAX_WIDTH:
            widest = max(domains.layout.columns.items(), key=lambda pair: len(pair[1]))[0]
            message = f"rake matches at most {MAX_WIDTH:,} shares and means; got {domains.width:,}."
            raise LimitError(f"{message} Leave out {widest!r}, or use auto.")
        goal = domains.target_weight @ domains.target / domains.m
        return Balance(domains.source, domains.source_weight, goal, self.min_weight, self.max_weight)

    def _bounds(self) -> str:
        return " within min_weight and max_weight" if self.min_weight or self.max_weight else ""


def _missed(gaps: Floats, layout: Layout) -> list[str]:
    """The raw columns with most of what is left of the gap, largest first."""
    order = np.argsort(-gaps, kind="stable")
    owners = layout.owners[order[gaps[order] > max(MET, 0.2 * gaps.max())]]
    return [layout.names[owner] for owner in dict.fromkeys(owners.tolist())][:10]
