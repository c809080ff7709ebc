"""The nodes of fitted trees as plain arrays, and the leaves that rows reach."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from steelyard.core.arrays import Floats, Ints, Matrix, row_blocks
from steelyard.core.compiled.walks import loops_for
from steelyard.core.storable import storable


@storable("splits")
@dataclass(frozen=True)
class Splits:
    """The nodes of some trees. A row at or above the threshold goes to the node after `left`."""

    feature: Ints
    threshold: Floats
    """Infinite at a leaf."""
    left: Ints
    """A leaf's is the leaf itself."""
    zero_side: Ints | None
    """In trees grown on sparse rows a 0 has a way of its own at each node: 0 for left, 1 for right."""
    roots: Ints
    depths: Ints

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        starts = np.cumsum([0, *(len(part.left) for part in parts[:-1])], dtype=np.uint32)
        sides = [part.zero_side for part in parts if part.zero_side is not None]
        return cls(
            np.concatenate([part.feature for part in parts]),
            np.concatenate([part.threshold for part in parts]),
            np.concatenate([part.left + start for part, start in zip(parts, starts, strict=True)]),
            np.concatenate(sides) if sides else None,
            np.concatenate([part.roots + start for part, start in zip(parts, starts, strict=True)]),
            np.concatenate([part.depths for part in parts]),
        )

    def check_indices(self) -> None:
        nodes, trees, leaf = len(self.left), len(self.roots), self.threshold == np.inf
        sides = np.zeros(nodes, np.uint8) if self.zero_side is None else self.zero_side
        if not (
            self.feature.shape == self.threshold.shape == self.left.shape == sides.shape == (nodes,)
            and self.roots.shape == self.depths.shape == (trees,)
            and _all_below(self.feature, 2**31)
            and _all_below(self.roots, nodes)
            and _all_below(self.depths, nodes)
            and _all_below(sides, 2)
            and _all_below(self.left, nodes - (~leaf | (sides == 1)))
        ):
            raise ValueError("A tree leads outside its nodes.")

    def check_values(self, values: Floats, first_output: Ints, outputs: int) -> None:
        """That each tree can add its leaves' values to so many totals."""
        if not (
            values.ndim == 2
            and len(values) == len(self.left)
            and first_output.shape == self.roots.shape
            and _all_below(first_output, outputs - values.shape[1] + 1)
        ):
            raise ValueError("A tree's values do not fit its nodes.")

    @cached_property
    def _width(self) -> int:
        return int(self.feature.max(initial=0)) + 1

    @cached_property
    def _used(self) -> tuple[Ints, Ints]:
        """The columns that some node reads, and each node's place among them."""
        columns, places = np.unique(self.feature, return_inverse=True)
        return columns, places.astype(np.uint32)

    def leaves(self, X: Matrix) -> Ints:
        """The leaf that each row reaches, trees by rows."""
        if X.shape[1] < self._width:
            raise ValueError("A tree reads a column that the rows lack.")
        find_leaves = loops_for(len(self.roots) * X.shape[0]).find_leaves
        leaves = np.empty((len(self.roots), X.shape[0]), np.uint32)
        rest = self.threshold, self.left, self.zero_side, self.roots, self.depths
        if isinstance(X, np.ndarray):
            # Any other type, order or a read-only array would have numba compile the loop anew.
            X = X.astype(np.float64, order="C", copy=not X.flags.writeable)
            find_leaves(X, self.feature, *rest, leaves)
            return leaves
        columns, places = self._used
        if X.shape[0] == 1:
            # For one row SciPy's column selection costs more than all the rest.
            row = np.bincount(X.indices, X.data, X.shape[1])
            find_leaves(row.take(columns).astype(np.float64)[None], places, *rest, leaves)
            return leaves
        X = X[:, columns].astype(np.float64)
        for block in row_blocks(X.shape[0], len(columns)):
            found = np.empty_like(leaves[:, block])
            find_leaves(X[block].toarray(), places, *rest, found)
            leaves[:, block] = found
        return leaves


def _all_below(indices: Ints, limit: int | Ints) -> bool:
    return indices.dtype.kind in "biu" and bool(((indices >= 0) & (indices < limit)).all())
