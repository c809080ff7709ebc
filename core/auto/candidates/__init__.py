"""The registry of candidates. Those of one cost run in this order."""

from steelyard.core.auto.candidates import (
    new_columns,
    pooled,
    recentred,
    self_trained,
    source,
    source_embedded,
    target,
)
from steelyard.core.auto.candidates.candidate import Candidate

CANDIDATES: list[Candidate] = [
    *source.CANDIDATES,
    *target.CANDIDATES,  # before their likes with the source, so that no time limit starves the rival
    *new_columns.CANDIDATES,
    *source_embedded.CANDIDATES,
    *pooled.CANDIDATES,
    *self_trained.CANDIDATES,
    *recentred.CANDIDATES,
]
