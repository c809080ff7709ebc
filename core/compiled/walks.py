"""Walks down trees. Loading the compiled loops takes longer than a small file's walks, so arrays go first."""

import sys
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from steelyard.core.arrays import Floats, Ints

WORTH_LOADING = 10_000_000
"""So many walks, of one row down one tree, take arrays about as long as numba takes to load."""
WALKS_PER_CALL = 500
"""What a call costs, however few its rows."""
HAS_NUMBA = find_spec("numba") is not None
"""The scoring install leaves it out."""

LARGEST = np.finfo(np.float64).max
"""A leaf's threshold is infinite, and no value may reach it."""

_walked = 0


class Loops(NamedTuple):
    """`compiled` describes them. Both kinds give the same results."""

    find_leaves: Callable[..., None]
    add_leaves: Callable[..., None]


def is_worth_loading(walks: int) -> bool:
    """Whether to use compiled loops for work that costs as much as so many walks."""
    global _walked
    _walked += walks + WALKS_PER_CALL
    return (_walked > WORTH_LOADING and HAS_NUMBA) or "steelyard.core.compiled.loops" in sys.modules


def loops_for(walks: int) -> Loops:
    return compiled_loops() if is_worth_loading(walks) else ARRAY_LOOPS


@cache
def compiled_loops() -> Loops:
    from steelyard.core.compiled import loops as compiled

    return Loops(compiled.find_leaves, compiled.add_leaves)


def _find_leaves(
    X: Floats,
    feature: Ints,
    threshold: Floats,
    left: Ints,
    zero_side: Ints | None,
    roots: Ints,
    depths: Ints,
    leaves: Ints,
) -> None:
    nodes, starts = roots[:, None], np.arange(len(X)) * X.shape[1]
    for _ in range(depths.max(initial=0)):
        values = X.take(starts + feature.take(nodes))
        right = np.minimum(values, LARGEST) >= threshold.take(nodes)
        if zero_side is not None:
            right = np.where(values == 0, zero_side.take(nodes), right)
        nodes = left.take(nodes) + right
    leaves[:] = nodes


def _add_leaves(leaves: Ints, values: Floats, first_output: Ints, totals: Floats) -> None:
    firsts = first_output[:, None] + np.arange(len(totals)) * totals.shape[1]
    for output, own in enumerate(values.T):
        np.add.at(totals.reshape(-1), (firsts + output).ravel(), own.take(leaves).ravel())


ARRAY_LOOPS = Loops(_find_leaves, _add_leaves)
