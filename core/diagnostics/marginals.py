"""The domains compared one feature at a time: gaps between distributions, and KL divergence."""

import numpy as np
from scipy import sparse
from scipy.special import rel_entr

from steelyard.core.arrays import Floats, Ints, count_passed, dense, stack_rows
from steelyard.core.diagnostics.domains import Domains
from steelyard.core.features.layout import Kind

BINS = 20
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
        self.quantities = np.flatnonzero(is_quantity)
        self.counted = np.setdiff1d(np.arange(domains.width), self.quantities)
        self.amounts = abs(sparse.csr_array(pooled[:, self.counted]))
        self.bins = [_bin(column) for column in np.ascontiguousarray(dense(pooled[:, self.quantities]).T)]

    def gaps(self, weights: Floats) -> Floats:
        """For each feature, the largest gap between the target's and the weighted source's distribution."""
        target = self.domains.target_weight
        contrast = np.append(weights / weights.sum(), -target / target.sum())
        gaps = np.empty(self.domains.width)
        gaps[self.counted] = np.abs(contrast @ (self.amounts > 0))
        gaps[self.quantities] = [np.abs(np.bincount(bins, contrast).cumsum()).max() for bins in self.bins]
        return gaps

    def chance_gap(self, level: float) -> float:
        """A gap that no feature passes, but with probability `level`, when there is no shift."""
        return float(np.sqrt(np.log(2 * self.domains.width / level) / 2 * self.domains.noise))

    def divergences(self) -> dict[str, float]:
        n, m = self.domains.n, self.domains.m
        source = self._totals(np.append(self.domains.source_weight, np.zeros(m)))
        target = self._totals(np.append(np.zeros(n), self.domains.target_weight))
        return {
            "source_to_target": kl_divergence(source, target),
            "target_to_source": kl_divergence(target, source),
        }

    def _totals(self, weight: Floats) -> Floats:
        return np.concatenate([weight @ self.amounts, *(np.bincount(bins, weight) for bins in self.bins)])


def _bin(values: Floats) -> Ints:
    # Cutting on both sides of a tied value keeps it apart from its neighbours.
    quantiles = np.sort(values)[np.arange(1, BINS) * len(values) // BINS]
    cuts, repeats = np.unique(quantiles, return_counts=True)
    return count_passed(values, np.union1d(np.nextafter(cuts, np.inf), cuts[repeats > 1]))
