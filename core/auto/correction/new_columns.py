"""Corrections that are functions of the columns which only the target has.

The source's model already holds whatever the shared columns say of them. What is left of a new column once
they have predicted it needs no labels to find, and adds to that model without undoing any of it.
"""

from dataclasses import replace

import numpy as np

from steelyard.core.arrays import Floats, Matrix, dense
from steelyard.core.auto.priors import CLASS_AMPLITUDE, Hypothesis, KernelName
from steelyard.core.auto.source.spaces import Space, standardised
from steelyard.core.features.layout import Layout

RIDGE = 0.5  # rows' worth of penalty for each shared column, in predicting the new ones


def new_spaces(typical: Matrix, layout: Layout, shared: Space) -> dict[str, Space]:
    """The new columns alone, what is left of them, and the new columns beside those that `shared` reads."""
    if not len(new := layout.new_dense):
        return {}
    rows = dense(typical[:, : layout.dense_width]).astype(np.float64)
    alone = standardised(rows, new, None, np.ones(len(new)))
    is_old = (shared.columns < new[0]) & (shared.topics is None)
    if not is_old.any():
        return {"new": alone, "new_linear": alone}
    columns = np.r_[shared.columns[is_old], new]
    both = standardised(rows, columns, None, np.r_[shared.stretch[is_old] / 2, alone.stretch])
    turn = _unpredicted(rows[:, columns], len(new))
    left = standardised(rows[:, columns] @ turn, np.arange(len(new)), None, np.ones(len(new)))
    spaces = {"new": alone, "left": replace(left, columns=columns, turn=turn), "all": both}
    return spaces | {f"{name}_linear": space for name, space in spaces.items()}


def _unpredicted(rows: Floats, count: int) -> Floats:
    """The matrix that takes rows to their last `count` columns, less a line's guess from the others."""
    old, new = np.split(rows - rows.mean(axis=0), [-count], axis=1)
    gram = old.T @ old
    gram += RIDGE * len(gram) * np.diag(gram.diagonal() / len(rows) + 1e-3)
    return np.vstack([-np.linalg.solve(gram, old.T @ new), np.eye(count)])


def new_hypotheses(for_classes: bool) -> list[Hypothesis]:
    """From columns that add a little to the source's model, to columns that leave it nothing to say."""
    kinds: list[tuple[KernelName, float]] = [
        ("left", 1),
        ("left_linear", 1),
        ("new", 0.7),
        ("new_linear", 0.7),
    ]
    kinds += [("all", 0.5), ("all_linear", 0.5)]
    sizes = (0.15, 0.8, 4, 25) if for_classes else (0.15, 0.8, 4, 25, 500)
    return [
        Hypothesis(
            0.04, trust, size, 0.2 * size, 0.1 + 0.05 * size, name, size * CLASS_AMPLITUDE**for_classes
        )
        for size in sizes
        for name, trust in kinds
    ]
