"""A model as a list of simple steps on one row of numbers, which a compiled loop can run in one call.

The row's slots hold the input, a 1, and whatever the steps write. While a program is written, each value is
a sum of slots times factors. So linear work costs no step until something that is not linear needs it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, Matrix, stack_rows
from steelyard.core.compiled.splits import Splits
from steelyard.core.compiled.steps import Step
from steelyard.core.threads import MAX_THREADS, in_blocks

Values: TypeAlias = Matrix
"""Sparse factors: a row for each value and a column for each slot."""

ROWS_PER_TASK = 512
MANY_VALUES = 8
"""From so many, sums that share their slots are quicker as a matrix."""
_NONE = np.empty(0, np.intp)


class CannotFuse(Exception):
    """The model has a part that no step can do, or needs too many slots."""


class Program(NamedTuple):
    steps: Ints
    """For each: its `Step`, the slots that it writes, its `places` and its `numbers`, as starts and ends."""
    places: Ints
    numbers: Floats

    def run(self, X: Matrix) -> Floats:
        """The slots that the last step writes, for each row. The rows are dense or CSR."""
        from steelyard.core.compiled.program_loop import run

        def run_on(rows: Matrix) -> Floats:
            # Any other type, order or a read-only array would have numba compile the loop anew.
            if isinstance(rows, np.ndarray):
                cells = np.array(rows, np.float64, order="C").reshape(-1), _NONE, _NONE
            else:
                cells = (
                    rows.data.astype(np.float64),
                    rows.indices.astype(np.intp),
                    rows.indptr.astype(np.intp),
                )
            output: Floats = run(*rows.shape, *cells, *self)
            return output

        if (count := X.shape[0]) < 2 * ROWS_PER_TASK:
            return run_on(X)
        return in_blocks(run_on, X, max(ROWS_PER_TASK, -(-count // MAX_THREADS)))


class Writer:
    def __init__(self, width: int) -> None:
        self._room, self._used = 16 * width + (1 << 16), width + 1
        self._steps: list[tuple[int, ...]] = []
        self._places: list[Any] = []
        self._numbers: list[Any] = []
        self.inputs, self.one = self._slots(0, width), self._slots(width, 1)

    def finish(self, values: Values) -> Program:
        self.held(values)
        return Program(np.array(self._steps), np.concatenate(self._places), np.concatenate(self._numbers))

    def constant(self, numbers: ArrayLike) -> Values:
        return linear(self.one, np.reshape(numbers, (1, -1)))

    def held(self, values: Values) -> Values:
        """The values in new slots of their own, so that they are worked out once."""
        values = sparse.csr_array(values, copy=True)
        values.eliminate_zeros()
        count, read = values.shape[0], np.unique(values.indices)
        if count >= MANY_VALUES and 4 * values.nnz > count * len(read):
            return self._write(Step.PRODUCT, count, [read], [values[:, read].toarray().T])
        return self._write(Step.SUMS, count, [values.indptr, values.indices], [values.data])

    def apply(self, step: Step, values: Values, *numbers: ArrayLike) -> Values:
        """One of the steps that work in place. Each of `numbers` is one for all the values, or one each."""
        count = values.shape[0]
        self.held(values)
        self._used -= count
        return self._write(step, count, [], [np.broadcast_to(each, count) for each in numbers])

    def times(self, values: Values, factor: Values) -> Values:
        """`factor` is one value."""
        return self.apply(Step.TIMES, stack_rows([factor, values]))[1:]

    def squares(self, values: Values, factors: Floats) -> Values:
        """The sum of their squares times the factors."""
        return self._write(
            Step.SQUARES, 1, [self._places_of(values)], [np.broadcast_to(factors, values.shape[0])]
        )

    def trees(
        self, columns: Values, splits: Splits, leaves: Floats, first_output: Ints, count: int
    ) -> Values:
        """`count` sums of the leaves that the row reaches."""
        splits.check_values(leaves, first_output, count)
        feature, sizes = self._places_of(columns)[splits.feature], [len(splits.roots), len(splits.left)]
        places = [sizes, splits.roots, splits.depths, first_output, feature, splits.left]
        return self._write(Step.TREES, count, places, [splits.threshold, leaves])

    def looked_up(self, code: Values, values: Values, table: Floats) -> Values:
        """`values @ table[code]`. A code beyond the table takes its last row."""
        places = [self._places_of(code), self._places_of(values)]
        return self._write(Step.LOOKUP, table.shape[2], places, [table.swapaxes(1, 2)])

    def _places_of(self, values: Values) -> Ints:
        """A slot for each value."""
        is_bare = (np.diff(values.indptr) == 1).all() and (values.data == 1).all()
        places: Ints = (values if is_bare else self.held(values)).indices
        return places

    def _write(self, step: Step, count: int, places: Sequence[Any], numbers: Sequence[Any]) -> Values:
        first, self._used = self._used, self._used + count
        if self._used > self._room:
            raise CannotFuse
        bounds = [first, self._used]
        for pool, parts, form in ((self._places, places, np.uint32), (self._numbers, numbers, np.float64)):
            start = sum(map(len, pool))
            pool.append(np.concatenate([[], *map(np.ravel, parts)]).astype(form))
            bounds += [start, start + len(pool[-1])]
        self._steps.append((step, *bounds))
        return self._slots(first, count)

    def _slots(self, first: int, count: int) -> Values:
        entries = np.ones(count), np.arange(first, first + count), np.arange(count + 1)
        return sparse.csr_array(entries, (count, self._room))


def linear(values: Values, coef: Matrix) -> Values:
    """`values @ coef`, as for one row of them."""
    return sparse.csr_array(coef.T if coef.ndim > 1 else coef[None], dtype=np.float64) @ values


def scaled(values: Values, factors: ArrayLike) -> Values:
    """Each value times its own factor."""
    each = np.repeat(np.broadcast_to(factors, values.shape[0]), np.diff(values.indptr))
    return sparse.csr_array((values.data * each, values.indices, values.indptr), values.shape)
