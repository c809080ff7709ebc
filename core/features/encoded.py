"""A job's tables as `Features`, with the little of the tables that its report still needs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from steelyard.core import progress
from steelyard.core.align.where import Part
from steelyard.core.arrays import Floats, Ints, Matrix, stack_rows, stack_sparse, subsample
from steelyard.core.errors import InputError
from steelyard.core.features.encoder import Encoder
from steelyard.core.features.encoders.sites import Sites
from steelyard.core.features.layout import Layout
from steelyard.core.features.matrix import Features
from steelyard.core.features.text.budget import EmbeddingBudget, embed_texts
from steelyard.core.features.text.embedding import Embedding, left_out_rows
from steelyard.core.screen.review import Review
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.field import Field

SAMPLED_CELLS, PROBED_ROWS = 1_000_000, 64


@dataclass(frozen=True)
class Side:
    features: Features
    sample: Table
    """Some of the rows, in the table's own units."""
    sampled: Ints

    @classmethod
    def encode(cls, tables: list[Table], encoder: Encoder, prior: Floats | None, units: Ints | None) -> Self:
        table = tables[0] if len(tables) == 1 else _stacked(tables, encoder.fields)
        at_most = max(1000, SAMPLED_CELLS // max(len(table.types), 1))
        rows = subsample(np.arange(table.rows), at_most, np.random.default_rng(0))
        features = Features(encoder.transform(table), encoder.layout, prior, units)
        return cls(features, table if len(rows) == table.rows else table.take(rows), rows)

    @property
    def complete(self) -> Features:
        """The rows that are encoded as a stored model would encode them."""
        left_out = left_out_rows(self.features.X, self.features.layout)
        return self.features.take(~left_out) if left_out.any() else self.features

    def followed_by(self, other: Self) -> Self:
        """The two sides of one table as a whole again, sampled at one rate."""
        sides, first, second = (self, other), self.features, other.features
        rate = min(len(side.sampled) / len(side.features) for side in sides)
        rng, starts = np.random.default_rng(0), (0, len(first))
        kept = [subsample(np.arange(len(s.sampled)), round(rate * len(s.features)), rng) for s in sides]
        data = concatenated([side.sample.take(rows).data for side, rows in zip(sides, kept, strict=True)])
        sampled = [start + side.sampled[rows] for start, side, rows in zip(starts, sides, kept, strict=True)]
        weight = None if first.weight is None else np.r_[first.weight, second.weight]
        units = None if first.units is None else np.r_[first.units, second.units]
        features = replace(first, X=stack_rows([first.X, second.X]), weight=weight, units=units)
        return type(self)(features, Table(data, self.sample.types), np.concatenate(sampled))

    def probe(self) -> tuple[Table, Matrix]:
        """A few rows, raw and encoded, on which to try what is about to be stored."""
        rows = np.flatnonzero(~left_out_rows(self.features.X, self.features.layout)[self.sampled])
        rows = rows[:: 1 + len(rows) // PROBED_ROWS]
        return self.sample.take(rows), self.features.X[self.sampled[rows]]


@dataclass(frozen=True)
class Encoded:
    encoder: Encoder
    source: Side
    target: Side
    index: pa.Table
    """`dataset` and `row_id` of each source row."""
    target_times: dict[str, Floats]

    @classmethod
    def of(cls, review: Review, effort: EmbeddingBudget | None) -> Self:
        """Without an `effort` no text is embedded.

        The tables' columns are let go afterwards, which leaves their memory to the method.
        """
        aligned, fields, units = review.tables, review.fields, review.evidence.units
        progress.report(0.03, "encoding")
        tables = [part_table(part, fields) for part in aligned.parts]
        plain = Encoder.fit(tables, fields, review.time, Sites.of(review.sites) if review.sites else None)
        prose = [
            table.select({field.name: field.name for field in fields if field.is_prose}) for table in tables
        ]
        with progress.span(0.03, 0.08):
            embeddings, notices = embed_texts(prose, effort) if effort else ([], [])
        aligned.notices += notices
        encoder = replace(plain, blocks=[*plain.blocks, *embeddings])
        if not encoder.layout.width:
            message = "No feature is left: the columns are empty, or their texts have no recurring words."
            raise InputError(message, code="no_features")
        priors = aligned.prior_weights()
        sides = (None, None) if units is None else np.split(units, [aligned.source_rows])
        source = Side.encode(tables[:-1], encoder, priors[0], sides[0])
        target = Side.encode(tables[-1:], encoder, priors[1], sides[1])
        stored = replace(plain, blocks=[*plain.blocks, *(replace(each, known=None) for each in embeddings)])
        encoded = cls(stored, source, target, aligned.source_index(), review.target_times())
        del tables, prose, encoder, embeddings
        for part in aligned.parts:
            part.forget()
        pa.default_memory_pool().release_unused()
        return encoded

    def timeless(self) -> tuple[Features, Features]:
        """The source and the target without the calendar, since the passing of time is no shift."""
        source, target = self.source.features, self.target.features
        if (calendar := self.encoder.calendar) is None:
            return source, target
        own, first = source.layout, len(calendar.terms)
        layout = Layout(
            own.names[1:], own.owners[first:] - 1, own.kinds[first:], own.dense_width - first, True
        )
        return replace(source, X=source.X[:, first:], layout=layout), replace(
            target, X=target.X[:, first:], layout=layout
        )

    def without_embeddings(self) -> Self:
        encoder = replace(
            self.encoder, blocks=[b for b in self.encoder.blocks if not isinstance(b, Embedding)]
        )
        layout = encoder.layout
        source, target = (
            replace(
                side, features=replace(side.features, X=side.features.X[:, : layout.width], layout=layout)
            )
            for side in (self.source, self.target)
        )
        return replace(self, encoder=encoder, source=source, target=target)


def source_table(review: Review, fields: list[Field]) -> Table:
    return _stacked([part_table(part, fields) for part in review.tables.sources], fields)


def part_table(part: Part, fields: list[Field]) -> Table:
    columns = [part.column(field.name) for field in fields]
    data = {field.name: field.cells(table) for field, table in zip(fields, columns, strict=True)}
    return Table(
        pa.table(data) if data else _no_columns(part.rows),
        {field.name: field.type for field in fields},
        sparse=part.sparse,
        conventions={name: rule for table in columns for name, rule in table.conventions.items()},
    )


def _no_columns(rows: int) -> pa.Table:
    return pa.table({"": pa.nulls(rows)}).select([])


def _stacked(tables: list[Table], fields: list[Field]) -> Table:
    types, rows = tables[0].types, sum(table.rows for table in tables)
    data = concatenated([table.data for table in tables]) if fields else _no_columns(rows)
    matrices = [table.sparse for table in tables if table.sparse is not None]
    return Table(data, types, sparse=stack_sparse(matrices) if matrices else None)


def concatenated(tables: list[pa.Table]) -> pa.Table:
    """A column may be whole numbers in one table and fractions in another."""
    floats = {field.name for table in tables for field in table.schema if pa.types.is_floating(field.type)}
    schema = pa.schema(
        field.with_type(pa.float64()) if field.name in floats else field for field in tables[0].schema
    )
    return pa.concat_tables(table.cast(schema, safe=False) for table in tables)
