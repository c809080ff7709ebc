"""The two samples that estimators and diagnostics compare: checked, scaled, and split into folds."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steelyard.core.arrays import (
    Floats,
    Ints,
    Matrix,
    as_weights,
    dense,
    mean_one,
    row_blocks,
    stack_rows,
    subsample,
)
from steelyard.core.diagnostics.cells import are_cells, as_rows
from steelyard.core.features.layout import Kind, Layout
from steelyard.core.features.matrix import Features
from steelyard.core.independence import effective_size, first_copies, joined_units, unit_effect
from steelyard.core.sample import Sample
from steelyard.core.scaling import RobustScale
from steelyard.core.selection.folds import Fold, assign_folds

SCALE_ROWS = 10_000
NARROW = 256
"""Up to this many columns, methods that cost the square of the width see them all."""
SHIFTED_COLUMNS, FULL_COLUMNS = 80, 20
MIN_UNITS = 10
"""Fewer units, such as three hospitals, are not a sample of a domain. They are the domain."""
UNIT_EFFECT_ROWS = 20_000
MAX_COPIES_IN_ONE_FOLD = 10
"""Commoner rows are cells of a discrete table, whose ratio only their own copies can teach."""


@dataclass(frozen=True)
class Domains:
    """Two matrices of one width, both sparse or both dense, with prior row weights of mean 1."""

    source: Matrix
    target: Matrix
    source_weight: Floats
    target_weight: Floats
    layout: Layout
    labels: NDArray[Any] | None = None
    """The source's labels, for the methods that need them."""
    source_units: Ints | None = None
    """Rows with one code are one piece of evidence, in source and target alike."""
    target_units: Ints | None = None

    @classmethod
    def check(
        cls, X_source: Any, X_target: Any, sample_weight: Any = None, target_weight: Any = None
    ) -> Self:
        """From arrays, frames or `Features`. A target of cells with counts is written out as rows."""
        source = Features.of(X_source, "X_source")
        target = Features.of(X_target, "X_target", beside=source)
        prior = as_weights(
            source.weight if sample_weight is None else sample_weight, "sample_weight", len(source)
        )
        counts = target.weight if target_weight is None else target_weight
        weight = as_weights(counts, "target_weight", len(target))
        if counts is not None and are_cells(source.X, target.X):
            cells, weight = as_rows(np.asarray(counts, np.float64))
            target, weight = Features(target.X[cells], target.layout), mean_one(weight)
        return cls(source.X, target.X, prior, weight, source.layout, None, *_sampled_units(source, target))

    @property
    def n(self) -> int:
        return len(self.source_weight)

    @property
    def m(self) -> int:
        return len(self.target_weight)

    @property
    def width(self) -> int:
        return int(self.source.shape[1])

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.source))

    @cached_property
    def unit_effects(self) -> tuple[float, float]:
        """For the source and the target, how many rows it takes to say as much as one independent row."""
        if self.source_units is None or self.target_units is None:
            return 1.0, 1.0
        columns = telling_columns(self._stacked(self.source_weight, self.target_weight))

        def effect(X: Matrix, weight: Floats, units: Ints) -> float:
            # Whole units, since leaving some of a unit's rows out would hide how alike they are.
            rows = np.flatnonzero(weight)
            if len(rows) > UNIT_EFFECT_ROWS:
                order = np.random.default_rng(0).permutation(units.max() + 1)[units[rows]]
                rows = rows[order <= np.sort(order)[max(UNIT_EFFECT_ROWS, len(rows) // 10)]]
            return unit_effect(X[rows][:, columns], weight[rows], units[rows])

        return (
            effect(self.source, self.source_weight, self.source_units),
            effect(self.target, self.target_weight, self.target_units),
        )

    @property
    def sizes(self) -> tuple[float, float]:
        """How many independent rows of equal weight the source is worth, and the target."""
        source, target = self.unit_effects
        return effective_size(self.source_weight) / source, effective_size(self.target_weight) / target

    @property
    def noise(self) -> float:
        """The variance of the difference between the domains' means, for a column of variance 1."""
        return sum(1 / size for size in self.sizes)

    def thinned(self, rng: np.random.Generator) -> Self:
        """As many rows of each unit as it is worth, for tests that take rows to be independent."""
        if self.source_units is None or self.target_units is None:
            return self
        source, target = map(partial(_thin, rng), (self.source_units, self.target_units), self.unit_effects)
        return replace(self.take(source, target), source_units=None, target_units=None)

    def fit_scale(self) -> RobustScale | None:
        """A scale for the pooled rows, unless they have one. Sparse columns are never standardised."""
        if self.is_sparse or self.layout.is_scaled:
            return None
        return RobustScale.fit(self.some_rows(SCALE_ROWS, np.random.default_rng(0)))

    def scaled(self, scale: RobustScale | None) -> Self:
        if scale is None:
            return self
        scaled = replace(self, source=apply_scale(self.source, scale), target=apply_scale(self.target, scale))
        # Scaling turns any column of two values into an indicator.
        kinds = Layout.of_array(scaled.some_rows(SCALE_ROWS, np.random.default_rng(0))).kinds
        return replace(scaled, layout=replace(self.layout, kinds=kinds, is_scaled=True))

    def some_rows(self, at_most: int, rng: np.random.Generator) -> Matrix:
        """Pooled rows, up to half of `at_most` from each domain."""
        return stack_rows([subsample(X, at_most // 2, rng) for X in (self.source, self.target)])

    def take(self, source_rows: NDArray[Any], target_rows: NDArray[Any]) -> Self:
        source_weight, target_weight = self.source_weight[source_rows], self.target_weight[target_rows]
        return type(self)(
            self.source[source_rows],
            self.target[target_rows],
            source_weight / source_weight.mean(),
            target_weight / target_weight.mean(),
            self.layout,
            None if self.labels is None else self.labels[source_rows],
            None if self.source_units is None else self.source_units[source_rows],
            None if self.target_units is None else self.target_units[target_rows],
        )

    def rows_within(self, cells: int) -> int:
        """How many rows of each domain a step may read whose cost grows with the stored values."""
        per_row = self.source.nnz // self.n if self.is_sparse else self.width
        return max(cells // max(per_row, 20), 2_000)

    def pick(self, at_most: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Up to `at_most` random rows of each domain, in order, leaving out those that weigh nothing."""
        return (
            subsample(np.flatnonzero(self.source_weight), at_most, rng),
            subsample(np.flatnonzero(self.target_weight), at_most, rng),
        )

    def subsample(self, at_most: int, rng: np.random.Generator) -> Self:
        return self.take(*self.pick(at_most, rng))

    def categories(self) -> Ints:
        """For each column, a code that the indicators of one category share, or -1."""
        is_indicator, owners = self.layout.kinds == Kind.INDICATOR, self.layout.owners.copy()
        if len(self.layout.names) == self.width:
            # A bare array does not say, so runs of indicators of which no row has two are taken for one.
            taken, first = np.ones(self.n, bool), 0
            for column in np.flatnonzero(is_indicator).tolist():
                present = dense(self.source[:, [column]])[:, 0] > 0
                first, taken = (column, present) if (taken & present).any() else (first, taken | present)
                owners[column] = first
        return np.where(is_indicator, owners, -1)

    def pooled(self) -> Sample:
        """Source rows as class 0, then target rows as class 1, each domain weighing its effective size."""
        source, target = self.sizes
        return self._stacked(self.source_weight * source / self.n, self.target_weight * target / self.m)

    def _stacked(self, *weights: Floats) -> Sample:
        domain = np.repeat([0, 1], [self.n, self.m])
        units = None if self.source_units is None else np.r_[self.source_units, self.target_units]
        return Sample(stack_rows([self.source, self.target]), domain, np.concatenate(weights), 2, units)


def _sampled_units(*sides: Features) -> tuple[Ints, Ints] | tuple[None, None]:
    """Codes from 0 for the rows of both sides, or None where the rows can be taken as independent."""
    if all(side.units is None for side in sides):
        return None, None
    codes = joined_units([(side.units, len(side)) for side in sides])
    source, target = np.split(codes, [len(sides[0])])
    is_sample = min(len(np.unique(source)), len(np.unique(target))) >= MIN_UNITS
    return (source, target) if is_sample and codes.max() + 1 < len(codes) else (None, None)


def _thin(rng: np.random.Generator, units: Ints, effect: float) -> Ints:
    order = np.lexsort((rng.random(len(units)), units))
    place = np.arange(len(units)) - units[order].searchsorted(units[order])
    return np.sort(order[place < np.maximum(np.rint(np.bincount(units)[units[order]] / effect), 1)])


def apply_scale(X: Matrix, scale: RobustScale | None) -> Matrix:
    """Scale in float64, so that a large offset loses nothing, and keep the result in float32."""
    if scale is None:
        return X
    scaled = np.empty(X.shape, np.float32)
    for rows in row_blocks(*X.shape):
        scaled[rows] = scale.apply(X[rows])
    return scaled


def domain_sizes(pooled: Sample) -> Floats:
    """`Domains.sizes`, from the pooled rows."""
    return np.bincount(pooled.y, pooled.weight, 2).astype(np.float64)


def domain_shares(pooled: Sample) -> tuple[Floats, Floats]:
    """Vectors over the pooled rows that average over the source, and over the target."""
    source, target = pooled.weight * (1 - pooled.y), pooled.weight * pooled.y
    return source / source.sum(), target / target.sum()


def mean_gaps(X: Matrix, pooled: Sample) -> Floats:
    """Each column's squared difference between the domains' means, over its variance."""
    source, target = domain_shares(pooled)
    both = (source + target) / 2
    gaps: Floats = ((target - source) @ X) ** 2 / np.maximum(both @ (X * X) - (both @ X) ** 2, 1e-12)
    return gaps


def telling_columns(pooled: Sample) -> Ints:
    """Every column of a narrow matrix. Of a wide one, those that shift most and those that are fullest."""
    X = pooled.X
    if X.shape[1] <= NARROW:
        return np.arange(X.shape[1])
    gap = np.maximum(mean_gaps(X, pooled), mean_gaps(X * X, pooled))
    fullest = np.argsort(-(X != 0).sum(axis=0), kind="stable")[:FULL_COLUMNS]
    return np.union1d(np.argsort(-gap, kind="stable")[:SHIFTED_COLUMNS], fullest)


def domain_folds(pooled: Sample, count: int, rng: np.random.Generator) -> Ints:
    """Each pooled row's fold. A unit's rows share one, as copies do, so that no model scores what it saw."""
    alone = np.arange(len(pooled))
    copies = first_copies(pooled.X)
    groups = np.where(np.bincount(copies)[copies] <= MAX_COPIES_IN_ONE_FOLD, copies, alone)
    if pooled.groups is not None:
        groups = np.where(np.bincount(pooled.groups)[pooled.groups] > 1, len(pooled) + pooled.groups, groups)
    count = min(count, int(np.bincount(pooled.y).min()))
    fold = assign_folds(pooled.y, count, rng, groups)
    complete = len(np.unique(2 * fold + pooled.y)) == 2 * count
    # A handful of distinct rows cannot put both domains in every fold and stay together.
    return fold if complete else assign_folds(pooled.y, count, rng)


def splits(fold: Ints) -> list[Fold]:
    """With a single fold, the rows are scored by the model that saw them."""
    held_out = [fold == index for index in range(fold.max() + 1)]
    return [(np.flatnonzero(rows if rows.all() else ~rows), np.flatnonzero(rows)) for rows in held_out]
