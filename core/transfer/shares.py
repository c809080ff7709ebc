"""The target's shares of classes or categories, from few counts and the source's shares."""

import numpy as np
from scipy.special import gammaln, softmax

from steelyard.core.arrays import Floats
from steelyard.core.learners.base import class_totals
from steelyard.core.sample import Sample

STRENGTHS = 2 * 4.0 ** np.arange(6)
"""How many target rows the source's shares may be worth; beforehand each is as likely."""


def source_trust(prior: Floats, counts: Floats, strength: float | None = None) -> Floats:
    """The weight of `prior` against `counts`, strength / (strength + total), for each distribution.

    Distributions lie along the last axis. Without a `strength`, it is averaged over `STRENGTHS` by their
    Dirichlet-multinomial evidence: a source that predicts the counts is trusted, and one that fails is not.
    """
    totals = counts.sum(axis=-1, keepdims=True)
    if strength is not None:
        return np.where(totals > 0, strength / np.maximum(strength + totals, 1e-300), 1.0)
    seen = counts > 0
    shares, found = np.maximum(prior[seen], 1e-6), counts[seen]
    evidence = [
        (gammaln(k * shares + found) - gammaln(k * shares)).sum() - (gammaln(k + totals) - gammaln(k)).sum()
        for k in STRENGTHS
    ]
    trust: Floats = (STRENGTHS / (STRENGTHS + totals[..., None])) @ softmax(evidence)
    return trust


def adapt_shares(prior: Floats, counts: Floats, strength: float | None = None) -> Floats:
    """The posterior mean, (strength x prior + counts) / (strength + total)."""
    trust = source_trust(prior, counts, strength)
    return trust * prior + (1 - trust) * as_shares(counts)


def as_shares(counts: Floats) -> Floats:
    """Counts divided by their total along the last axis; zeros stay zeros."""
    totals = counts.sum(axis=-1, keepdims=True)
    shares: Floats = counts / np.maximum(totals, 1e-300)
    return shares


def target_shares(source: Sample, target: Sample) -> Floats:
    """Each class's share of the target. Forty labels alone would miss it by eight points."""
    return adapt_shares(as_shares(class_totals(source)), class_totals(target))
