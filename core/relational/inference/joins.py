"""Sparse tables of counts over variables, and the joins and sums that count a conjunction's groundings."""

from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from math import prod
from typing import NamedTuple

import numpy as np

from steelyard.core.arrays import Floats, Ints
from steelyard.core.errors import LimitError

MAX_ROWS = 4_000_000
_MAX_DENSE_CELLS = 1 << 17


class GroundingLimitError(LimitError):
    """A clause has more groundings than may be held at once."""

    def __init__(self, message: str = f"A join would have more than {MAX_ROWS:,} rows.") -> None:
        super().__init__(message, code="too_many_groundings")


class Factor(NamedTuple):
    """The assignments with a count above zero. No assignment appears twice."""

    columns: dict[int, Ints]
    """Each variable's value in each row."""
    sizes: dict[int, int]
    """How many values each variable can take."""
    counts: Floats

    @property
    def nbytes(self) -> int:
        return self.counts.nbytes * (1 + len(self.columns))

    def renamed(self, names: Mapping[int, int]) -> "Factor":
        columns = {names[variable]: column for variable, column in self.columns.items()}
        return Factor(columns, {names[variable]: size for variable, size in self.sizes.items()}, self.counts)

    def at(self, columns: Sequence[Ints]) -> Floats:
        """The count of each given assignment: one column for each of the variables 0, 1 and so on."""
        order = range(len(columns))
        own = _keys(self, order)
        wanted = _keys(Factor(dict(enumerate(columns)), self.sizes, self.counts), order)
        if (cells := prod(self.sizes.values())) <= max(_MAX_DENSE_CELLS, len(wanted)):
            table = np.zeros(cells)
            table[own] = self.counts
            return table.take(wanted)
        if not len(own):
            return np.zeros(len(wanted))
        ranks = own.argsort()
        found = ranks.take(own[ranks].searchsorted(wanted), mode="clip")
        return np.where(own[found] == wanted, self.counts[found], 0.0)


def _keys(factor: Factor, variables: Sequence[int]) -> Ints:
    """One number for each row's values of these variables."""
    if not variables:
        return np.zeros(len(factor.counts), np.int64)
    keys, span = factor.columns[variables[0]], factor.sizes[variables[0]]
    for variable in variables[1:]:
        if (span := span * factor.sizes[variable]) >= 2**63:
            raise GroundingLimitError("A join's variables have more than 2^63 combinations.")
        keys = keys * factor.sizes[variable] + factor.columns[variable]
    return keys


def join(left: Factor, right: Factor) -> Factor:
    shared = [variable for variable in left.columns if variable in right.columns]
    left_keys, right_keys = _keys(left, shared), _keys(right, shared)
    order = right_keys.argsort(kind="stable")
    right_keys = right_keys[order]
    first = right_keys.searchsorted(left_keys)
    matches = right_keys.searchsorted(left_keys, "right") - first
    ends = matches.cumsum()
    if (rows := int(ends[-1]) if len(ends) else 0) > MAX_ROWS:
        raise GroundingLimitError
    from_left = np.arange(len(matches)).repeat(matches)
    from_right = order[np.arange(rows) + (first - ends + matches)[from_left]]
    columns = {variable: column[from_left] for variable, column in left.columns.items()}
    columns |= {name: column[from_right] for name, column in right.columns.items() if name not in columns}
    return Factor(columns, left.sizes | right.sizes, left.counts[from_left] * right.counts[from_right])


def _sum_onto(factor: Factor, kept: list[int]) -> Factor:
    keys = _keys(factor, kept)
    order = keys.argsort()
    keys = keys[order]
    is_first = np.ones(len(keys), bool)
    is_first[1:] = keys[1:] != keys[:-1]
    starts = is_first.nonzero()[0]
    rows = order[starts]
    return Factor(
        {variable: factor.columns[variable][rows] for variable in kept},
        {variable: factor.sizes[variable] for variable in kept},
        np.add.reduceat(factor.counts[order], starts),
    )


def sum_product(factors: list[Factor], kept: Collection[int]) -> tuple[Factor, int]:
    """Multiply the factors and sum out all other variables, each early. Also gives the rows visited."""
    work = 0

    def width(variable: int) -> int:
        return len({other for factor in factors if variable in factor.columns for other in factor.columns})

    while spare := [variable for factor in factors for variable in factor.columns if variable not in kept]:
        variable = min(dict.fromkeys(spare), key=width)
        joined = reduce(join, [factor for factor in factors if variable in factor.columns])
        factors = [factor for factor in factors if variable not in factor.columns]
        work += len(joined.counts)
        needed = {other for factor in factors for other in factor.columns}.union(kept)
        factors.append(_sum_onto(joined, [other for other in joined.columns if other in needed]))
    result = reduce(join, factors)
    return result, work + len(result.counts)
