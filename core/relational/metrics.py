"""How well probabilities of ground atoms match the truth."""

from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score

from steelyard.core.arrays import Floats

CLIP = 1e-4
METRICS = ("average_precision", "conditional_log_likelihood")


def log_likelihoods(truth: np.ndarray, probabilities: Floats) -> Floats:
    logs: Floats = np.log(np.where(truth, probabilities, 1 - probabilities).clip(CLIP, 1 - CLIP))
    return logs


def score_atoms(truth: np.ndarray, probabilities: Floats) -> dict[str, Any]:
    """Average precision is None without a true atom, and the likelihood without any atom."""
    return {
        "atoms": len(truth),
        "true_atoms": int(truth.sum()),
        "average_precision": float(average_precision_score(truth, probabilities)) if truth.any() else None,
        "conditional_log_likelihood": float(log_likelihoods(truth, probabilities).mean())
        if len(truth)
        else None,
    }


def mean_scores(scores: list[dict[str, Any]]) -> dict[str, float | None]:
    """Each metric's mean over the predicates for which it is defined."""
    defined = {name: [score[name] for score in scores if score[name] is not None] for name in METRICS}
    return {name: float(np.mean(values)) if values else None for name, values in defined.items()}
