"""Each raw column's effect on a prediction: its Shapley value, against a background of typical rows.

The row is compared with each background row in turn, by predicting mixtures of the two. With few columns
every mixture is tried, which is exact. Otherwise the columns are swapped in one by one, in an order and in
its reverse (Mitchell et al., JMLR 2022), which is exact as long as no three columns act together.
Each background row has its own orders, whose errors cancel far sooner than those of shared orders would.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from steelyard.core.arrays import Floats, Ints, Matrix, dense, row_blocks
from steelyard.core.features.layout import Layout
from steelyard.core.learners.base import Predictor

MIXTURES = 2500
"""About how many predictions one row's reasons may take."""
MAX_COLUMNS = 2000
EXACT_COLUMNS, EXACT_MIXTURES = 8, 3000
BALANCED_COLUMNS, SPARE_ORDERS = 40, 200

Plan: TypeAlias = tuple[NDArray[np.bool_], Matrix]
"""The columns that each mixture takes from the row, background row by background row, and the matrix that
turns the mixtures' outputs into effects."""


@dataclass(frozen=True)
class Reasons:
    names: list[str]
    columns: Ints
    """For each row, the places in `names` of its largest effects."""
    effects: Floats
    base: Floats

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        arrays = zip(*((part.columns, part.effects, part.base) for part in parts), strict=True)
        columns, effects, base = map(np.concatenate, arrays)
        return cls(parts[0].names, columns, effects, base)

    def as_lists(self) -> list[list[dict[str, Any]]]:
        return [
            [{"column": self.names[at], "effect": effect} for at, effect in zip(*row, strict=True)]
            for row in zip(self.columns.tolist(), self.effects.tolist(), strict=True)
        ]


@dataclass(frozen=True)
class Explainer:
    predictor: Predictor
    layout: Layout
    background: Matrix

    def explain(self, X: Matrix, output: Floats, classes: Ints | None, count: int) -> Reasons:
        """The `count` largest effects on each row's `output`: its value, or its chance of `classes`."""
        rows, names = X.shape[0], self.layout.names
        columns = np.empty((rows, min(count, len(names))), np.intp)
        effects, base = np.empty(columns.shape), np.empty(rows)
        for row in range(rows):
            at = ... if classes is None else (..., int(classes[row]))
            found = self._effects(X[row : row + 1], output[row][at], at)
            columns[row] = np.argsort(-np.abs(found), kind="stable")[: columns.shape[1]]
            effects[row], base[row] = found[columns[row]], self._usual[at].mean()
        return Reasons(names, columns, effects, base)

    def _effects(self, row: Matrix, own: float, at: Any) -> Floats:
        # A column in which two rows agree changes nothing, so many of their mixtures are the same.
        differs = self._differs(row)
        is_small = differs.shape[1] <= EXACT_COLUMNS and (2 ** differs.sum(axis=1)).sum() <= EXACT_MIXTURES
        taken, shares = self._exact if is_small else self._sampled
        partners = np.arange(len(taken)) // (len(taken) // len(differs))
        taken = taken & differs[partners]
        sizes = taken.sum(axis=1)
        values = np.where(sizes == 0, self._usual[at][partners], own)
        mixed = np.flatnonzero((sizes > 0) & (sizes < differs.sum(axis=1)[partners]))
        keys = np.packbits(taken[mixed], axis=1).astype(np.uint64) @ self._factors[1:]
        keys += partners[mixed].astype(np.uint64) * self._factors[0]
        _, first, same = np.unique(keys, return_index=True, return_inverse=True)
        distinct, outputs = mixed[first], np.empty(len(first))
        stored = self.background.shape[1] if isinstance(row, np.ndarray) else row.nnz + len(self.layout.names)
        for block in row_blocks(len(distinct), stored):
            which = distinct[block]
            rows = self.background[partners[which]]
            outputs[block] = self.predictor.predict(mixture(row, rows, taken[which], self.layout.owners))[at]
        values[mixed] = outputs[same]
        effects: Floats = shares @ values
        return effects

    def _differs(self, row: Matrix) -> NDArray[np.bool_]:
        """Background rows by raw columns."""
        count = self.background.shape[0]
        rows, columns = (self.background != row[np.zeros(count, int)]).nonzero()
        differs = np.zeros((count, len(self.layout.names)), bool)
        differs[rows, self.layout.owners[columns]] = True
        return differs

    @cached_property
    def _usual(self) -> Floats:
        return self.predictor.predict(self.background).astype(np.float64)

    @cached_property
    def _factors(self) -> NDArray[np.uint64]:
        """For a hash of a mixture: of its background row, and of each byte of its columns."""
        return np.random.default_rng(0).integers(
            2**64, size=1 - -len(self.layout.names) // 8, dtype=np.uint64
        )

    @cached_property
    def _exact(self) -> Plan:
        return _all_subsets(self.background.shape[0], len(self.layout.names))

    @cached_property
    def _sampled(self) -> Plan:
        """The same for every row, so that a row's reasons do not depend on the rest of its batch."""
        return _chains(self.background.shape[0], len(self.layout.names))


def mixture(row: Matrix, others: Matrix, taken: NDArray[np.bool_], owners: Ints) -> Matrix:
    """`others`, with the raw columns `taken` from `row`, which may also be as many rows as they are."""
    if not sparse.issparse(others):
        return np.where(taken[:, owners], dense(row), others)

    def part(X: Matrix, is_kept: NDArray[np.bool_]) -> Matrix:
        kept = is_kept[np.repeat(np.arange(X.shape[0]), np.diff(X.indptr)), owners[X.indices]]
        return sparse.csr_array((X.data * kept, X.indices, X.indptr), X.shape)

    return part(row[np.arange(len(taken)) % row.shape[0]], taken) + part(others, ~taken)


def _all_subsets(count: int, width: int) -> Plan:
    taken = (np.arange(2**width)[:, None] >> np.arange(width) & 1).astype(bool)
    others = taken.sum(axis=1, keepdims=True) - taken
    shares = np.where(taken, 1, -1) / (width * special.comb(width - 1, others))
    return np.tile(taken, (count, 1)), np.tile(shares.T, count) / count


def _chains(count: int, width: int) -> Plan:
    pairs = max(1, round(MIXTURES / (2 * count * (width - 1))))
    turns = _orders(count * pairs, width)
    turns = np.stack([turns, width - 1 - turns], axis=1).reshape(-1, width)
    taken = (turns[:, None, :] < np.arange(width + 1)[:, None]).reshape(-1, width)
    before = (turns + (width + 1) * np.arange(len(turns))[:, None]).ravel()
    places = np.tile(np.arange(width), 2 * len(turns)), np.r_[before + 1, before]
    return taken, sparse.csr_array((np.repeat([1, -1], len(before)) / len(turns), places))


def _orders(count: int, width: int) -> Ints:
    """Each column's turn, in each of `count` orders.

    An order and its reverse misjudge three columns that act together, by which of them is in the middle. So
    each order is the one, of many drawn, that shares the fewest middles with those just before it.
    """
    drawn = count + (SPARE_ORDERS if width <= BALANCED_COLUMNS else 0)
    turns = np.random.default_rng(0).permuted(np.tile(np.arange(width), (drawn, 1)), axis=1)
    if width > BALANCED_COLUMNS:
        return turns
    # Whole numbers throughout, so that every machine chooses the same orders.
    sides = np.sign(turns.T[:, :, None] - turns).astype(np.float32)
    overlaps = np.asarray(sum((side @ side.T) ** 2 for side in sides), np.int64)
    chosen, recent = [], np.zeros(drawn, np.int64)
    for _ in range(count):
        chosen.append(int(recent.argmin()))
        recent = recent * 9 // 10 + 100 * overlaps[chosen[-1]]
    return turns[chosen]
