"""Judging candidate ratios on rows that they were not fitted on."""

import numpy as np
from scipy.stats import rankdata

from steelyard.core.arrays import Floats
from steelyard.core.domains import domain_shares, effective_size
from steelyard.core.sample import Sample

CLEAR_SEPARATION = 3.0
"""In standard errors. It is high because the best of many candidates is the one tested."""


def squared_loss(ratios: Floats, pooled: Sample, alpha: float = 0.0) -> Floats:
    """Half the squared error of each row of `ratios` against the `alpha`-relative ratio, less a constant."""
    source, target = domain_shares(pooled)
    loss: Floats = np.square(ratios) @ ((1 - alpha) * source + alpha * target) / 2 - ratios @ target
    return loss


def domain_auc(scores: Floats, pooled: Sample) -> float:
    """The chance that a target row scores above a source row, ties counting half."""
    rank = rankdata(scores, method="dense").astype(np.intp)
    source, target = (np.bincount(rank, shares) for shares in domain_shares(pooled))
    return float(target @ (np.cumsum(source) - source / 2))


def separation(scores: Floats, pooled: Sample) -> float:
    """By how many standard errors the scores' AUC is above one half."""
    variance = sum(1 / effective_size(shares) for shares in domain_shares(pooled)) / 12
    return float((domain_auc(scores, pooled) - 0.5) / np.sqrt(variance))


def beats_uniform(ratio: Floats, pooled: Sample) -> bool:
    """Whether a held-out ratio is clearly higher on target rows than on source rows."""
    return separation(ratio, pooled) > CLEAR_SEPARATION
