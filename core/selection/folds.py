"""Dealing rows into folds, and the loop over them."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np

from steelyard.core.arrays import Floats, Ints

Fold: TypeAlias = tuple[Ints, Ints]
"""The rows to fit on, and the rows held out."""
Predict: TypeAlias = Callable[[Ints, Ints], Floats]
"""Fits on a fold's first rows, and gives an entry on the first axis for each of its held-out rows."""


def assign_folds(strata: Ints, count: int, rng: np.random.Generator, groups: Ints | None = None) -> Ints:
    """Each row's fold, dealt so that strata spread evenly and groups stay whole.

    Unlike scikit-learn's splitters this accepts strata smaller than `count`, the rule with few labels.
    """
    if groups is not None:
        _, first, group = np.unique(groups, return_index=True, return_inverse=True)
        return assign_folds(strata[first], count, rng)[group]
    shuffled = rng.permutation(len(strata))
    fold = np.empty(len(strata), np.intp)
    fold[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(strata)) % count
    return fold


def out_of_fold(folds: Iterable[Fold], predict: Predict, fill: Floats) -> Floats:
    """`fill`, with each held-out row's entry replaced by its output from a fit that did not see it."""
    outputs = np.array(fill, np.float64)
    for kept, held_out in folds:
        outputs[held_out] = predict(kept, held_out)
    return outputs
