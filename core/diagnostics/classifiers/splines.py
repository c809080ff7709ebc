"""The shapes from which the spline domain classifier is built: lines, products, curves and surfaces."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from scipy.special import ndtr, ndtri

from steelyard.core.arrays import Floats, Ints, Matrix, count_passed, dense, row_blocks
from steelyard.core.diagnostics.classifiers.logistic import LogRatio
from steelyard.core.storable import storable

KNOT_LEVELS = np.concatenate([[0], ndtr(np.linspace(-3, 3, 61)), [1]])


ALL = slice(None)
Chosen: TypeAlias = Ints | slice


class KnottedRows:
    """Dense rows, which remember where a column's values lie among its knots."""

    def __init__(self, X: Floats) -> None:
        self.X = X
        self._places: dict[tuple[int, int], tuple[Ints, Floats]] = {}

    def place(self, column: int, knots: Floats) -> tuple[Ints, Floats]:
        """Each value's last knot, and how far it is on the way to the next."""
        if (key := (column, id(knots))) not in self._places:
            values = np.ascontiguousarray(self.X[:, column])
            below = count_passed(values, knots[1:]).astype(np.intp)
            beyond = (values - knots.take(below)) / np.diff(knots, append=np.inf).take(below)
            self._places[key] = below, beyond.clip(0, 1).astype(np.float32)
        return self._places[key]


class Shapes(ABC):
    """A few features of dense rows."""

    def width(self, rows: KnottedRows) -> int:
        return int(self.design(KnottedRows(rows.X[:0])).shape[1])

    @abstractmethod
    def design(self, rows: KnottedRows, chosen: Chosen = ALL) -> Floats:
        """Rows by the chosen features."""

    @abstractmethod
    def combine(self, rows: KnottedRows, coef: Floats) -> Floats:
        """`design(rows) @ coef`, without the design."""

    @abstractmethod
    def gather(self, rows: KnottedRows, factors: Floats) -> Floats:
        """`factors @ design(rows)`, likewise."""


@storable("spline_lines")
@dataclass(frozen=True)
class Lines(Shapes):
    def design(self, rows: KnottedRows, chosen: Chosen = ALL) -> Floats:
        return rows.X[:, chosen]

    def combine(self, rows: KnottedRows, coef: Floats) -> Floats:
        return rows.X @ coef

    def gather(self, rows: KnottedRows, factors: Floats) -> Floats:
        return factors @ rows.X


@storable("spline_products")
@dataclass(frozen=True)
class Products(Shapes):
    left: Ints
    right: Ints

    def design(self, rows: KnottedRows, chosen: Chosen = ALL) -> Floats:
        return rows.X[:, self.left[chosen]] * rows.X[:, self.right[chosen]]

    def combine(self, rows: KnottedRows, coef: Floats) -> Floats:
        form = np.zeros((rows.X.shape[1], rows.X.shape[1]))
        np.add.at(form, (self.left, self.right), coef)
        combined: Floats = np.einsum("ij,ij->i", rows.X @ form, rows.X)
        return combined

    def gather(self, rows: KnottedRows, factors: Floats) -> Floats:
        return ((rows.X.T * factors) @ rows.X)[self.left, self.right]


@storable("spline_curves")
@dataclass(frozen=True)
class Curves(Shapes):
    """Functions of one column, straight between the knots and level beyond them."""

    column: int
    knots: Floats
    values: Floats
    """One row for each knot and one column for each function."""

    def design(self, rows: KnottedRows, chosen: Chosen = ALL) -> Floats:
        return self._between(rows, self.values[:, chosen].astype(np.float32))

    def combine(self, rows: KnottedRows, coef: Floats) -> Floats:
        return self._between(rows, (self.values @ coef)[:, None])[:, 0]

    def gather(self, rows: KnottedRows, factors: Floats) -> Floats:
        below, beyond = rows.place(self.column, self.knots)
        at, after = (np.bincount(below, part, len(self.knots)) for part in (factors, factors * beyond))
        return at @ self.values + after[:-1] @ np.diff(self.values, axis=0)

    def _between(self, rows: KnottedRows, values: Floats) -> Floats:
        below, beyond = rows.place(self.column, self.knots)
        found: Floats = np.diff(values, axis=0, append=values[-1:]).take(below, axis=0)
        found *= beyond[:, None]
        found += values.take(below, axis=0)
        return found


@storable("spline_surfaces")
@dataclass(frozen=True)
class Surfaces(Shapes):
    """Every product of one of `left` with one of `right`."""

    left: Curves
    right: Curves

    def design(self, rows: KnottedRows, chosen: Chosen = ALL) -> Floats:
        counts = self.left.values.shape[1], self.right.values.shape[1]
        left, right = np.indices(counts).reshape(2, -1)[:, chosen]
        return self.left.design(rows, left) * self.right.design(rows, right)

    def combine(self, rows: KnottedRows, coef: Floats) -> Floats:
        left, right = self.left.design(rows), self.right.design(rows)
        combined: Floats = np.einsum("ij,ij->i", left @ coef.reshape(left.shape[1], -1), right)
        return combined

    def gather(self, rows: KnottedRows, factors: Floats) -> Floats:
        sums: Floats = (self.left.design(rows).T * factors) @ self.right.design(rows)
        return sums.ravel()


class Offered:
    """The features of some shapes, side by side. They are worked out only as far as they are asked for."""

    def __init__(self, rows: KnottedRows, shapes: Sequence[Shapes]) -> None:
        self.rows, self._shapes = rows, shapes
        self._ends = np.cumsum([each.width(rows) for each in shapes])
        self.width, self.plainest = int(self._ends[-1]), np.arange(self._ends[0])
        """The plainest features are those of the first shapes."""

    def of(self, rows: Ints) -> "Offered":
        return Offered(KnottedRows(self.rows.X[rows]), self._shapes)

    def design(self, chosen: Ints) -> Floats:
        """Of features in rising order."""
        design = np.empty((len(self.rows.X), len(chosen)), np.float32)
        bounds, starts = np.r_[0, np.searchsorted(chosen, self._ends)], np.r_[0, self._ends]
        for shapes, start, first, last in zip(self._shapes, starts, bounds, bounds[1:], strict=False):
            if first < last:
                design[:, first:last] = shapes.design(self.rows, chosen[first:last] - start)
        return design

    def gather(self, factors: Floats) -> Floats:
        single = factors.astype(np.float32)
        return np.concatenate([shapes.gather(self.rows, single) for shapes in self._shapes], dtype=np.float64)


@storable("spline_log_ratio")
@dataclass(frozen=True)
class SplineLogRatio(LogRatio):
    columns: Ints
    """The columns that the shapes see."""
    parts: list[tuple[Shapes, Floats]]
    intercept: float

    def __call__(self, X: Matrix) -> Floats:
        total = np.full(X.shape[0], self.intercept)
        for rows in row_blocks(X.shape[0], max(len(self.columns), len(KNOT_LEVELS))):
            block = KnottedRows(
                dense(X[rows] if len(self.columns) == X.shape[1] else X[rows][:, self.columns])
            )
            for shapes, coef in self.parts:
                total[rows] += shapes.combine(block, coef)
        return total


@dataclass(frozen=True)
class Knots:
    """A column's knots, at its quantiles, and their normal scores, in which a skewed column is symmetric."""

    column: int
    knots: Floats
    scores: Floats

    @classmethod
    def from_sorted(cls, column: int, values: Floats) -> Self:
        knots = np.unique(values[np.rint(KNOT_LEVELS * (len(values) - 1)).astype(np.intp)])
        middle = (values.searchsorted(knots, "left") + values.searchsorted(knots, "right")) / 2
        return cls(column, knots.astype(np.float64), ndtri(middle / len(values)))

    @property
    def ranks(self) -> Floats:
        """From -1 to 1."""
        ranks: Floats = 2 * ndtr(self.scores) - 1
        return ranks

    def curves(self, *values: Floats) -> Curves:
        return Curves(self.column, self.knots, np.column_stack(values))

    def bumps(self, reach: float, count: int, width: float) -> Curves:
        return self.curves(
            np.exp(-(((self.scores[:, None] - np.linspace(-reach, reach, count)) / width) ** 2) / 2)
        )

    def steps(self) -> Curves:
        return self.curves(np.clip((self.scores[:, None] - np.linspace(-1.8, 1.8, 19)) / 0.2, -0.5, 0.5))

    def hinges(self) -> Curves:
        beyond = self.knots[:, None] - np.interp(np.linspace(-2.1, 2.1, 7), self.scores, self.knots)
        return self.curves(np.minimum(beyond, 0), np.maximum(beyond, 0))
