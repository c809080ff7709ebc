"""Unweighted samples that stand for weighted rows, for learners that take no weights: Zadrozny, ICML 2004."""

from collections.abc import Callable
from typing import Any

import numpy as np

from steelyard.core.arrays import Floats, Ints, as_row_values, as_weights

REDRAWS = 20


def rejection_sample(weights: Any, rng: np.random.Generator, classes: Any = None) -> Ints:
    """The rows kept, each with probability weight / max(weight). No class of `classes` vanishes."""
    checked = as_weights(weights, "weights", len(weights))
    chance = checked / checked.max()
    return _draw(lambda: np.flatnonzero(rng.random(len(chance)) < chance), checked, classes)


def importance_resample(weights: Any, rng: np.random.Generator, classes: Any = None) -> Ints:
    """As many rows as there are weights, drawn with replacement. No class of `classes` vanishes.

    `numpy.bincount` gives the draw counts. As groups in a later split, the rows keep copies together.
    """
    checked = as_weights(weights, "weights", len(weights))
    rows = len(checked)
    return _draw(lambda: np.sort(rng.choice(rows, rows, p=checked / checked.sum())), checked, classes)


def _draw(draw: Callable[[], Ints], weights: Floats, classes: Any) -> Ints:
    """Redraw while a class with any weight is missing; one too light to be drawn gets its heaviest row."""
    if classes is None:
        return draw()
    labels = as_row_values(classes, "classes", len(weights))
    wanted = np.unique(labels[weights > 0])
    for _ in range(REDRAWS):
        rows = draw()
        missing = np.setdiff1d(wanted, labels[rows])
        if not missing.size:
            return rows
    return np.sort(np.append(rows, [np.argmax(weights * (labels == label)) for label in missing]))
