"""New labelled target rows: a Gaussian copula and a tree of categories, with the source as their prior."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.special import ndtr
from sklearn.utils.validation import check_is_fitted

from steelyard.core import progress
from steelyard.core.arrays import Floats, Ints, as_row_values
from steelyard.core.errors import InputError, LimitError
from steelyard.core.generation.categories import Coded, Conditional, choose_parents
from steelyard.core.generation.numbers import Marginal, class_gaussians, normal_scores
from steelyard.core.labels import Task, encode_labels
from steelyard.core.method import Method
from steelyard.core.transfer.shares import adapt_shares, as_shares

MAX_COLUMNS = 500
MAX_CLASSES = 100
MAX_CELLS = 50_000_000
SOURCE_ROWS = 50_000
"""A prior worth some hundreds of rows gains nothing from being fitted on more than this."""
MEAN_ROWS = 10
COVARIANCE_ROWS = 40
"""What the source's means are worth in target rows, and its covariances beyond one row per column."""


class Generator(Method):
    kind = "generate"


class TableGenerator(Generator, name="copula"):
    """New labelled target rows, from a model fitted on the source and adapted to the target's rows."""

    rows: Annotated[int, Field(ge=1, le=1_000_000, description="How many rows to generate.")] = 500
    prior_rows: Annotated[
        float | None,
        Field(ge=0, description="How many target rows the source is worth. Left out, the data decide."),
    ] = None
    shrinkage: Annotated[
        float, Field(ge=0, le=1, description="How far the source's covariances shrink to their diagonal.")
    ] = 0.0
    task: Annotated[Task | None, Field(description="Inferred from the labels when left out.")] = None

    def check_shape(self, columns: int, classes: int) -> None:
        for count, limit, what in (
            (columns, MAX_COLUMNS, "columns"),
            (classes, MAX_CLASSES, "classes"),
            (self.rows * columns, MAX_CELLS, "generated cells"),
        ):
            if count > limit:
                raise LimitError(f"Table generation takes at most {limit:,} {what}, and this has {count:,}.")

    def fit(
        self,
        X_source: Any,
        y_source: Any,
        X_target: Any,
        y_target: Any,
        *,
        X_unlabelled: Any = None,
        categorical: Sequence[int] = (),
    ) -> Self:
        """`categorical` lists the columns whose numbers are only codes. NaN is a gap, in any column."""
        self.check_params()
        source = _as_columns(X_source, "X_source")
        if not len(source):
            raise InputError("X_source has no rows.")
        width = source.shape[1]
        target, unlabelled = (
            source[:0] if X is None else _as_columns(X, name, width)
            for name, X in (("X_target", X_target), ("X_unlabelled", X_unlabelled))
        )
        if not set(categorical) <= set(range(width)):
            raise InputError(f"categorical must list columns from 0 to {width - 1}; got {categorical}.")
        labels = as_row_values(y_source, "y_source", len(source))
        if len(target):
            labels = np.concatenate([labels, as_row_values(y_target, "y_target", len(target))])
        self.classes_, y = encode_labels(labels, self.task)
        self.check_shape(width, len(self.classes_))

        rng = np.random.default_rng(self.seed)
        kept = rng.permutation(len(source))[:SOURCE_ROWS]
        table, y = np.vstack([source[kept], target, unlabelled]), np.r_[y[kept], y[len(source) :]]
        gappy = np.flatnonzero(np.isnan(table).any(axis=0))
        if not len(self.classes_):
            # A quantity is one more numeric column, in a single class.
            table = np.column_stack([table, np.r_[y, np.full(len(unlabelled), np.nan)]])
            y = np.zeros(len(y), int)
        self.width_ = table.shape[1]
        self.categorical_ = sorted({*categorical, *np.flatnonzero(np.isnan(table).all(axis=0)).tolist()})
        self.numeric_ = [j for j in range(self.width_) if j not in self.categorical_]
        self.gappy_ = [int(j) for j in gappy if j in self.numeric_]

        n, n_classes = len(kept), max(len(self.classes_), 1)
        prior, counts = (np.bincount(side, minlength=n_classes).astype(float) for side in (y[:n], y[n:]))
        self.class_shares_ = adapt_shares(as_shares(prior), counts, self.prior_rows)
        progress.report(0.1, "fitting the numbers")
        bins = self._fit_numbers(table[:, self.numeric_], y, n, rng)
        progress.report(0.5, "fitting the categories")
        self._fit_categories([*table[:, self.categorical_].T, *np.isnan(table[:, self.gappy_]).T], bins, y, n)
        return self

    def sample(self) -> tuple[Floats, NDArray[Any]]:
        """`rows` new rows and their labels. Every value is one that its column held."""
        check_is_fitted(self)
        rng = np.random.default_rng([self.seed, 1])
        y = rng.choice(len(self.class_shares_), self.rows, p=self.class_shares_)
        scores = np.empty((self.rows, len(self.numeric_)))
        for k, gaussian in enumerate(self.gaussians_):
            scores[y == k] = gaussian.sample(int((y == k).sum()), rng)

        table = np.empty((self.rows, self.width_), order="F")
        codes = np.empty((self.rows, len(self.numeric_) + len(self.levels_)), int, order="F")
        means = np.array([gaussian.mean for gaussian in self.gaussians_])
        spreads = np.array([gaussian.spread for gaussian in self.gaussians_])
        for j, (column, marginal) in enumerate(zip(self.numeric_, self.marginals_, strict=True)):
            # Through the classes' mixture, not one normal, so that the column comes out as it was fitted.
            grid = np.linspace(scores[:, j].min(), scores[:, j].max(), 4096)
            levels = ndtr((grid[:, None] - means[:, j]) / spreads[:, j]) @ self.class_shares_
            table[:, column] = marginal.values(np.interp(scores[:, j], grid, levels))
            codes[:, j] = marginal.bins(table[:, column])
        for j, conditional in self.conditionals_.items():
            codes[:, j] = conditional.sample(codes, y, rng)
        drawn = codes[:, len(self.numeric_) :].T
        for column, values, code in zip(self.categorical_ + self.gappy_, self.levels_, drawn, strict=True):
            is_gap_flag = values.dtype == bool
            table[:, column] = (
                np.where(values[code], np.nan, table[:, column]) if is_gap_flag else values[code]
            )
        return (table, self.classes_[y]) if len(self.classes_) else (table[:, :-1], table[:, -1])

    def _fit_numbers(self, table: Floats, y: Ints, n: int, rng: np.random.Generator) -> list[Ints]:
        """The table holds `n` source rows, labelled target rows, then the rest. Returns labelled bins."""
        self.marginals_ = [Marginal.fit(column[:n], column[n:], self.prior_rows) for column in table.T]
        scores, bins = np.empty((len(y), table.shape[1])), []
        for j, marginal in enumerate(self.marginals_):
            source, target = (
                _fill_gaps(table[side, j], y[side], marginal, rng) for side in (slice(n), slice(n, len(y)))
            )
            # Each domain is scored against itself: the source then tells how columns and classes go
            # together, and a column that has moved as a whole does not disturb that.
            scores[:n, j] = normal_scores(source, np.sort(source), rng)
            scores[n:, j] = normal_scores(target, marginal.knots, rng)
            bins.append(marginal.bins(np.r_[source, target]))
        worth = (MEAN_ROWS, COVARIANCE_ROWS + table.shape[1])
        mean_rows, covariance_rows = worth if self.prior_rows is None else (self.prior_rows, self.prior_rows)
        self.gaussians_ = [
            prior.adapted(scores[n:][y[n:] == k], mean_rows if k in y[:n] else 0, covariance_rows)
            for k, prior in enumerate(
                class_gaussians(scores[:n], y[:n], len(self.class_shares_), self.shrinkage)
            )
        ]
        return bins

    def _fit_categories(self, columns: list[NDArray[Any]], bins: list[Ints], y: Ints, n: int) -> None:
        coded = [np.unique(column, return_inverse=True) for column in columns]
        self.levels_ = [values for values, _ in coded]
        codes = np.array([*bins, *(code[: len(y)] for _, code in coded)]).T
        bin_counts = [int(marginal.bins(np.array([np.inf]))[0]) + 1 for marginal in self.marginals_]
        levels = np.array([*bin_counts, *map(len, self.levels_)])
        source, target = (
            Coded(codes[side], y[side], levels, len(self.class_shares_))
            for side in (slice(n), slice(n, None))
        )
        self.conditionals_ = {
            j: Conditional.fit(
                source.counts(j, parent),
                target.counts(j, parent),
                np.bincount(coded[j - len(bins)][1][n:], minlength=levels[j]).astype(float),
                parent,
                self.prior_rows,
            )
            for j, parent in choose_parents(source, target, len(bins)).items()
        }


def _as_columns(X: Any, name: str, width: int | None = None) -> Floats:
    try:
        table = np.asarray(X, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a dense array of numbers: {error}") from error
    if table.ndim != 2 or not table.shape[1] or width not in (None, table.shape[1]) or np.isinf(table).any():
        raise InputError(
            f"{name} must be rows of {width or 'some'} finite columns; its shape is {table.shape}."
        )
    return table


def _fill_gaps(values: Floats, y: Ints, marginal: Marginal, rng: np.random.Generator) -> Floats:
    """Fill each gap with a value of its class. Where gaps fall is modelled apart, as a category."""
    filled, gaps = values.copy(), np.isnan(values)
    for k in np.unique(y[gaps]):
        donors, takers = values[~gaps & (y == k)], gaps & (y == k)
        filled[takers] = rng.choice(donors if len(donors) else marginal.knots, takers.sum())
    return filled
