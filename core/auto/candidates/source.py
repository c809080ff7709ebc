"""The source's own models: each family, their blend, and the blend corrected on the target's labels."""

from steelyard.core.auto import priors
from steelyard.core.auto.candidates.candidate import Candidate, Cost, Rows
from steelyard.core.auto.source.models import FAMILIES
from steelyard.core.learners.base import Predictor


def _family(name: str) -> Candidate:
    def prior(rows: Rows, seed: int) -> float:
        floor, factor = priors.SOURCE_FAMILY if rows.label_count else priors.SOURCE_FAMILY_WITHOUT_LABELS
        return floor + factor * rows.models.shares[name]

    def fit(rows: Rows, seed: int) -> Predictor:
        return rows.models.members[name]

    return Candidate(f"source_{name}", fit, prior, Cost.FREE, lambda rows: name in rows.models.members)


def _blend(rows: Rows, seed: int) -> Predictor:
    return rows.models.blend


CANDIDATES = [
    *map(_family, FAMILIES),
    Candidate("source_blend", _blend, priors.SOURCE_BLEND, Cost.FREE),
    Candidate("source_corrected", _blend, priors.SOURCE_CORRECTED, Cost.FREE, corrections=priors.corrections),
]
