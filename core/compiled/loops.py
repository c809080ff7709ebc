"""The loops that arrays cannot express. Importing this module imports numba, so do it only on use."""

from functools import partial

import numpy as np

from steelyard.core.arrays import Floats, Ints
from steelyard.core.compiled.jit import compiled

_compiled = partial(compiled, fastmath={"reassoc", "contract"})


@_compiled
def descend(
    data: Floats,
    indices: Ints | None,
    indptr: Ints,
    norms: Floats,
    goal: Floats,
    low: Floats,
    high: Floats,
    dual: Floats,
    theta: Floats,
    stiffness: float,
    tolerance: float,
    max_epochs: int,
) -> None:
    """Improve `dual` and `theta` in place until no row's optimality condition is off by `tolerance`.

    The rows are CSR, or dense without `indices`. Each ends with the intercept's 1, which is skipped.
    """
    rows = len(goal)
    order = np.arange(rows)
    active, slack, random = rows, np.inf, 1
    imbalance = 0.0
    for row in range(rows):
        imbalance += dual[row]
    visits, headroom = 0, np.inf
    while visits < max_epochs * rows:
        random = _shuffle(order, active, random)
        complete, worst, position = active == rows, 0.0, 0
        visits += active + 1
        while position < active:
            row = order[position]
            start, end = indptr[row], indptr[row + 1] - 1
            values = data[start:end]
            pull = goal[row] - theta[-1] - stiffness * imbalance
            if indices is None:
                for k in range(len(values)):
                    pull -= values[k] * theta[k]
            else:
                columns = indices[start:end]
                for k in range(len(values)):
                    pull -= values[k] * theta[columns[k]]
            if dual[row] >= high[row] if pull > 0 else dual[row] <= low[row]:
                if abs(pull) > slack or low[row] == high[row]:
                    # Pressed firmly against a bound: set aside until the final check.
                    if low[row] < high[row]:
                        headroom = min(headroom, abs(pull))
                    active -= 1
                    order[position], order[active] = order[active], order[position]
                else:
                    position += 1
                continue
            position += 1
            curvature = norms[row] + stiffness
            moved = min(max(dual[row] + pull / curvature, low[row]), high[row])
            step = moved - dual[row]
            worst = max(worst, abs(pull))
            dual[row] = moved
            imbalance += step
            if indices is None:
                for k in range(len(values)):
                    theta[k] += step * values[k]
            else:
                for k in range(len(values)):
                    theta[columns[k]] += step * values[k]
        theta[-1] += stiffness * imbalance
        slack = max(worst, abs(stiffness * imbalance))
        if slack <= tolerance and complete:
            break
        # The intercept must not wander past rows that were set aside, with none left to stop it.
        headroom -= abs(stiffness * imbalance) if worst < 0.5 * slack else 0.0
        if slack <= tolerance or headroom < 0:
            active, headroom = rows, np.inf


@_compiled
def _shuffle(order: Ints, count: int, random: int) -> int:
    """Shuffle the first `count` in place, and return the generator's new state."""
    for position in range(count - 1):
        random = random * 48271 % 2147483647
        other = position + (random * (count - position) >> 31)
        order[position], order[other] = order[other], order[position]
    return random


@_compiled
def find_leaves(
    X: Floats,
    feature: Ints,
    threshold: Floats,
    left: Ints,
    zero_side: Ints | None,
    roots: Ints,
    depths: Ints,
    leaves: Ints,
) -> None:
    """Fill `leaves`, trees by rows. A right child follows its left one, and a leaf leads to itself."""
    rows = len(X)
    for start in range(0, rows, 64):
        block = X[start : start + 64]
        for tree in range(len(roots)):
            nodes = leaves[tree, start : start + 64]
            for row in range(len(nodes)):
                nodes[row] = roots[tree]
            # A level at a time, so that the rows' memory reads overlap and no branch is guessed.
            for _ in range(depths[tree]):
                for row in range(len(nodes)):
                    node = nodes[row]
                    value = block[row, feature[node]]
                    # Unlike a comparison, this keeps an infinite value at its leaf.
                    right = np.uint32(value - threshold[node] >= 0)
                    if zero_side is not None:
                        right = np.uint32(zero_side[node]) if value == 0 else right
                    nodes[row] = left[node] + right


@_compiled
def add_leaves(leaves: Ints, values: Floats, first_output: Ints, totals: Floats) -> None:
    """Add each leaf's values to its row's totals, from the tree's first output on."""
    for tree in range(len(leaves)):
        for output in range(values.shape[1]):
            column = first_output[tree] + np.uint32(output)
            for row in range(len(totals)):
                totals[row, column] += values[leaves[tree, row], output]
