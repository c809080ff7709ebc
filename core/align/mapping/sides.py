"""Some rows of the source and of the target, as the evidence on which a mapping is inferred."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from steelyard.core.align.mapping.terms import TableMapping, as_words
from steelyard.core.arrays import Floats, Ints, subsample
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_floats
from steelyard.core.tables.typing.levels import GAP, Levels, count_values, fold

ROWS, LABELLED_ROWS = 2000, 500
CONTEXT_COLUMNS, CONTEXT_LEVELS = 60, 5
"""A column is known by its relations to so many others, and to a category's commonest values."""


@dataclass(frozen=True)
class Glimpse:
    columns: dict[str, Table]
    """Each is a table of that one column."""
    rows: Ints
    """Those that are looked at."""
    size: int
    _counts: dict[str, dict[str, int]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, columns: dict[str, Table], rows: int, label: str | None) -> Self:
        rng = np.random.default_rng(0)
        picked = subsample(np.arange(rows), ROWS, rng)
        if label is not None and label in columns and len(picked) < rows:
            labelled = np.flatnonzero(columns[label].data[label].is_valid().to_numpy())
            picked = np.union1d(picked, subsample(labelled, LABELLED_ROWS, rng))
        return cls(columns, picked, rows)

    def rewritten(self, mapping: TableMapping) -> Self:
        columns = {}
        for name, column in self.columns.items():
            if own := mapping.get(name):
                name, column = own.name or name, own.rewrite(column, name).select({own.name or name: name})
            columns[name] = column
        return type(self)(columns, self.rows, self.size)

    def has_values(self, name: str) -> bool:
        return bool(self.columns[name].data[name].take(self.rows).null_count < len(self.rows))

    def kind(self, name: str) -> str:
        kind = self.columns[name].types[name]
        return "category" if kind == "boolean" else kind

    def numbers(self, name: str) -> Floats:
        """With NaN for gaps, and for values so large or small that their ratios could overflow."""
        values = as_floats(self.columns[name].data[name].take(self.rows))
        return np.where((values == 0) | ((np.abs(values) > 1e-30) & (np.abs(values) < 1e30)), values, np.nan)

    def counts(self, name: str) -> dict[str, int]:
        """Of each value in all the rows, commonest first."""
        if name not in self._counts:
            self._counts[name] = count_values(as_words(self.columns[name], name))
        return self._counts[name]

    def indicators(self, name: str, values: list[str]) -> Floats:
        codes = Levels(values).codes(as_words(self.columns[name], name).take(self.rows))[:, None]
        return np.where(codes == GAP, np.nan, codes == np.arange(len(values)))


@dataclass(frozen=True)
class SharedNumbers:
    """The shared columns as numbers, with NaN for gaps."""

    owners: list[str]
    source: Floats
    target: Floats

    def without(self, *names: str | None) -> Self:
        kept = [at for at, owner in enumerate(self.owners) if owner not in names]
        if len(kept) == len(self.owners):
            return self
        return type(self)([self.owners[at] for at in kept], self.source[:, kept], self.target[:, kept])

    @cached_property
    def overlap(self) -> float:
        """Of standard ranks: how many times over the source's columns say the same thing."""
        squares = correlations(self.source, self.source)[0] ** 2
        return max(float(squares.sum() / max(np.trace(squares), 1e-9)), 1.0)


@dataclass(frozen=True)
class Sides:
    source: Glimpse
    target: Glimpse
    label: str | None
    found: dict[str, Any] = field(default_factory=dict, init=False)
    """What has been worked out from the context, and holds as long as that does."""

    def rewritten(self, mapping: TableMapping) -> Self:
        if not mapping:
            return self
        sides = type(self)(self.source.rewritten(mapping), self.target, self.label)
        if sides.shared == self.shared and mapping.keys().isdisjoint(self.shared[:CONTEXT_COLUMNS]):
            # A wide table is rewritten column by column, and most of them leave the context as it is.
            vars(sides).update(vars(self) | {"source": sides.source})
        return sides

    @cached_property
    def shared(self) -> list[str]:
        """With the label first."""
        names = [name for name in self.source.columns if name in self.target.columns]
        return sorted(names, key=lambda name: name != self.label)

    def kinds(self, name: str, other: str | None = None) -> set[str]:
        return {self.source.kind(name), self.target.kind(other or name)}

    def as_numbers(self, name: str, other: str | None = None) -> tuple[Floats, Floats]:
        """A source column and a target column: as they are, or as indicators of values that both have."""
        other, kinds = other or name, self.kinds(name, other)
        if kinds in ({"number"}, {"datetime"}):
            return self.source.numbers(name)[:, None], self.target.numbers(other)[:, None]
        if kinds != {"category"}:
            return np.zeros((len(self.source.rows), 0)), np.zeros((len(self.target.rows), 0))
        known = set(map(fold, self.target.counts(other)))
        values = [value for value in self.source.counts(name) if fold(value) in known]
        values = values[: 1 if len(values) == len(known) == 2 else CONTEXT_LEVELS]
        return self.source.indicators(name, values), self.target.indicators(other, values)

    @cached_property
    def context(self) -> SharedNumbers:
        blocks = {name: self.as_numbers(name) for name in self.shared[:CONTEXT_COLUMNS]}
        source, target = (
            np.hstack([np.zeros((len(side.rows), 0)), *(block[at] for block in blocks.values())])
            for at, side in enumerate((self.source, self.target))
        )
        return SharedNumbers([name for name, (own, _) in blocks.items() for _ in own.T], source, target)

    @cached_property
    def ranks(self) -> SharedNumbers:
        """Within each side, so that neither a column's units nor its shift matter."""
        context = self.context
        return SharedNumbers(context.owners, standard_ranks(context.source), standard_ranks(context.target))

    @cached_property
    def logarithms(self) -> SharedNumbers:
        context = self.context
        units = np.array([small_size(filled(column)) for column in context.source.T])
        return SharedNumbers(
            context.owners, np.arcsinh(context.source / units), np.arcsinh(context.target / units)
        )


def correlations(columns: Floats, context: Floats) -> tuple[Floats, Floats]:
    """Of standard ranks. And their sampling variances."""
    gaps = np.isnan(columns), np.isnan(context)
    rows = (~gaps[0]).T.astype(np.float32) @ ~gaps[1]
    sums = np.where(gaps[0], 0, columns).T @ np.where(gaps[1], 0, context)
    return sums / rows.clip(min=1), 1 / rows.clip(min=1e-3)


def small_size(values: Floats) -> float:
    sizes = np.abs(values[values != 0])
    return float(np.quantile(sizes, 0.1)) if len(sizes) else 1.0


def standard_ranks(values: Floats) -> Floats:
    """Each column's ranks at mean 0 and variance 1. Gaps, and a column that does not vary, are NaN."""
    ranks = np.full(values.shape, np.nan)
    for column, ranked in zip(values.T, ranks.T, strict=True):
        known = ~np.isnan(column)
        _, place, counts = np.unique(column[known], return_inverse=True, return_counts=True)
        if len(counts) > 1:
            middles = (counts.cumsum() - counts / 2)[place]
            ranked[known] = (middles - middles.mean()) / middles.std()
    return ranks


def filled(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def distance(first: Floats, second: Floats) -> float:
    """The largest gap between two samples' distribution functions, less what chance alone would give."""
    first, second = np.sort(first), np.sort(second)
    points = np.r_[first, second]
    points = points + 1e-9 * np.abs(points)  # So that a product's rounding does not part equal values.
    below = [own.searchsorted(points, "right") / len(own) for own in (first, second)]
    return float(max(np.abs(below[0] - below[1]).max() - np.sqrt(1 / len(first) + 1 / len(second)), 0))
