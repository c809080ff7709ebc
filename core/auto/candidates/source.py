"""The source's own models: with no labels each family, and with labels their blend, plain and corrected."""

from steelyard.core.auto.candidates.candidate import Candidate, Cost, Rows
from steelyard.core.auto.priors import corrections
from steelyard.core.auto.source.models import FAMILIES
from steelyard.core.learners.base import Predictor


def _family(name: str) -> Candidate:
    return Candidate(
        f"source_{name}",
        lambda rows, seed: rows.models.members[name],
        lambda rows, seed: 0.02 + rows.models.shares[name],
        Cost.FREE,
        lambda rows: name in rows.models.members and not rows.label_count,
    )


def _blend(rows: Rows, seed: int) -> Predictor:
    return rows.models.blend


CANDIDATES = [
    *map(_family, FAMILIES),
    Candidate("source_blend", _blend, 0.15, Cost.FREE),
    Candidate("source_corrected", _blend, 0.8, Cost.FREE, corrections=corrections),
]
