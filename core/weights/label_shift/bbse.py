"""Black box shift estimation: Lipton, Wang and Smola, ICML 2018."""

from typing import Any

import numpy as np

from steelyard.core.arrays import Floats
from steelyard.core.errors import Notice
from steelyard.core.weights.label_shift.base import LabelShiftEstimator, Posteriors


class BBSE(LabelShiftEstimator, name="bbse"):
    """Label shift: class weights from a classifier's confusion matrix and its predictions on the target."""

    def class_ratios(self, posteriors: Posteriors) -> tuple[Floats, dict[str, Any], list[Notice]]:
        labelled, priors = posteriors.labelled, posteriors.priors
        count = len(priors)
        # Predicting as if classes were equally common keeps a rare one from never being predicted.
        source, target = ((rows / priors).argmax(axis=1) for rows in (posteriors.source, posteriors.target))
        joint = np.bincount(source * count + labelled.y, labelled.weight, count**2).reshape(count, count)
        joint = joint / joint.sum()
        details = {"smallest_singular_value": _smallest_singular_value(joint)}
        # Below the sampling noise of its columns, the matrix cannot be told from a singular one.
        noise = 1 / np.sqrt(posteriors.sizes[0] * np.median(priors))
        if _smallest_singular_value(joint / priors) < min(1.5 * noise, 0.2):
            message = "The features hardly tell some classes apart, so all weights are equal."
            notice = Notice("singular_confusion", f"{message} Try em, or another learner.")
            return np.ones(count), details, [notice]
        predicted = np.bincount(target, posteriors.target_weight, count) / posteriors.target_weight.sum()
        return invert_confusion(joint, predicted), details, []


def invert_confusion(joint: Floats, predicted: Floats) -> Floats:
    """Class ratios from the source's frequencies of (predicted, true) and the target's predicted shares."""
    ratios: Floats = np.maximum(np.linalg.solve(joint, predicted), 0)
    return ratios / float(joint.sum(axis=0) @ ratios)


def _smallest_singular_value(matrix: Floats) -> float:
    return float(np.linalg.svd(matrix, compute_uv=False)[-1])
