"""What each column of a matrix is: the raw column that it came from, and its kind."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from steelyard.core.arrays import Ints, Matrix


class Kind(IntEnum):
    NUMBER = 0
    INDICATOR = 1
    """0 or 1. The indicators of one raw column exclude one another."""
    TERM = 2
    EMBEDDING = 3
    SITE = 4


@dataclass(frozen=True)
class Layout:
    names: list[str]
    """The raw columns."""
    owners: Ints
    """For each matrix column, its raw column's place in `names`."""
    kinds: Ints
    dense_width: int
    """The matrix starts with this many dense columns. If any follow, the whole is stored as sparse.

    They share one matrix so that a stored model takes a single argument.
    """
    is_scaled: bool
    """Whether the numbers are already centred and scaled, so that no method does it again."""
    new: range = range(0)
    """The matrix columns that only the target has. The source's rows hold zeros there."""

    @classmethod
    def of_array(cls, X: Matrix, names: list[str] | None = None) -> Self:
        """Plain defaults: each column stands alone, and is a term if the matrix is sparse."""
        width = X.shape[1]
        names = names or [f"column {index}" for index in range(width)]
        if sparse.issparse(X):
            return cls(names, np.arange(width), np.full(width, Kind.TERM), 0, is_scaled=False)
        some = X[:: 1 + len(X) // 10_000]
        kinds = np.where(((some == 0) | (some == 1)).all(axis=0), Kind.INDICATOR, Kind.NUMBER)
        return cls(names, np.arange(width), kinds, width, is_scaled=False)

    @property
    def width(self) -> int:
        return len(self.owners)

    @property
    def new_dense(self) -> Ints:
        """They are the last of the dense columns."""
        return np.arange(self.new.start, min(self.new.stop, self.dense_width))

    @cached_property
    def columns(self) -> dict[str, Ints]:
        """The matrix columns of each raw column that has any."""
        ends = np.bincount(self.owners, minlength=len(self.names)).cumsum()
        parts = np.split(np.argsort(self.owners, kind="stable"), ends[:-1])
        return {name: part for name, part in zip(self.names, parts, strict=True) if len(part)}

    def of_kind(self, *kinds: Kind) -> Ints:
        return np.flatnonzero(np.isin(self.kinds, kinds))
