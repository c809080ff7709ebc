"""The domains compared one feature at a time: gaps between distributions, and KL divergence."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import block_diag
from scipy.special import rel_entr

from steelyard.core.arrays import Floats, dense, stack_rows
from steelyard.core.diagnostics.domains import Domains
from steelyard.core.diagnostics.scores import ColumnScores, Facet, QuantileBins
from steelyard.core.diagnostics.two_sample import Tally, p_values
from steelyard.core.features.layout import Kind

MOSTLY_FILLED = 0.5
"""A column of a bare sparse matrix is a quantity if it has values in more than this share of its rows."""


def kl_divergence(counts: Floats, other: Floats) -> float:
    """KL(P || Q) in nats, where P and Q are the two vectors of totals, plus 1, normalised."""
    p, q = np.asarray(counts) + 1.0, np.asarray(other) + 1.0
    return float(rel_entr(p / p.sum(), q / q.sum()).sum())


class Marginals:
    """Quantities are cut into bins on the pooled rows. Indicators and terms are either present or not."""

    def __init__(self, domains: Domains) -> None:
        self.domains = domains
        pooled = stack_rows([domains.source, domains.target])
        is_quantity = np.isin(domains.layout.kinds, (Kind.NUMBER, Kind.EMBEDDING))
        if domains.is_sparse and not domains.layout.is_scaled:
            is_quantity |= (pooled != 0).sum(axis=0) > MOSTLY_FILLED * pooled.shape[0]
        ordered, counted = np.flatnonzero(is_quantity), np.flatnonzero(~is_quantity)
        quantities = np.ascontiguousarray(dense(pooled[:, ordered]).T)
        self.amounts = abs(sparse.csr_array(pooled[:, counted]))
        binned = QuantileBins.fit(quantities).scores(quantities, ordered)
        self.scores = binned.followed_by(ColumnScores.of(self.amounts > 0, counted))

    def gaps(self, weights: Floats) -> Floats:
        """For each feature, the largest gap between the target's and the weighted source's distribution."""
        target = self.domains.target_weight
        contrast = np.append(weights / weights.sum(), -target / target.sum())
        return self.scores.gaps(self.scores.sums(contrast, (1,))[0])

    def moved(self, level: float) -> NDArray[np.bool_]:
        """For each feature, whether its column differs. With no shift, any does with probability `level`."""
        domains, owners = self.domains, self.domains.layout.owners
        scores = replace(self.scores, owners=owners[self.scores.owners])
        source = Tally.of(scores.take(slice(domains.n)), domains.source_weight, domains.source_units)
        target = Tally.of(scores.take(slice(domains.n, None)), domains.target_weight, domains.target_units)
        return p_values(source, target, scores)[owners] < level / scores.columns

    def divergences(self) -> dict[str, float]:
        domains = self.domains
        sides = block_diag(domains.source_weight, domains.target_weight)
        bins = np.vstack([self.scores.sums(side, (1,)) for side in sides])[:, self.scores.facets == Facet.BIN]
        source, target = np.hstack([dense(sides @ self.amounts), bins[:, bins.any(axis=0)]])
        return {
            "source_to_target": kl_divergence(source, target),
            "target_to_source": kl_divergence(target, source),
        }
