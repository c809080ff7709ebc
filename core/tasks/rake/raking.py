"""Raking a job's source to its margins, on the columns' own values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from steelyard.core.align.aligned import AlignedTables
from steelyard.core.align.where import Part
from steelyard.core.arrays import Floats, as_weights
from steelyard.core.errors import InputError, Notice
from steelyard.core.features.encoded import Encoded, Side
from steelyard.core.features.encoder import Encoder
from steelyard.core.features.layout import Kind
from steelyard.core.features.matrix import Features
from steelyard.core.independence import effective_size
from steelyard.core.models.reports import ColumnGap, MarginReport, ShiftReport
from steelyard.core.screen.units import table_units
from steelyard.core.tables.names import listed, require_names
from steelyard.core.tables.options import shared_conventions
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.field import NUMERIC, Field
from steelyard.core.tasks.rake.margin_columns import MarginColumns
from steelyard.core.tasks.rake.margins import MEAN, Margin
from steelyard.core.weights.rake import MAX_WIDTH

BEYOND_CHANCE = 3.5
"""In standard errors."""


@dataclass(frozen=True)
class Raking:
    margins: list[Margin]
    data: Encoded
    """The source in `MarginColumns`. The target is one row, of the means that those columns must have."""

    @property
    def is_slow(self) -> bool:
        """Whether solving may take over a second, as where margins conflict. Equal rows count once."""
        rows, width = self.data.source.features.X.shape
        kinds = math.prod(rows if one.levels is None else len(one.levels.names) + 1 for one in self.margins)
        # Too many margins are refused before any work.
        return bool(width <= MAX_WIDTH and (width > 300 or min(rows, kinds) * len(self.margins) > 200_000))

    @classmethod
    def to_margins(cls, tables: AlignedTables, given: Mapping[str, Mapping[str, float]]) -> Self:
        names = require_names(given, tables.names, "the source")
        if len(set(names.values())) < len(names):
            raise InputError("`margins` names one column twice.", code="invalid_margins")
        margins = [
            Margin.given(name, given[typed], {part.title: part.column(name) for part in tables.sources})
            for typed, name in names.items()
        ]
        for margin in margins:
            if margin.total is not None:
                message = f"In the margin of {margin.field.name!r}, {margin.total!r} was taken for the total."
                tables.notices.append(Notice("margin_total", message, [margin.field.name]))
        return cls._encoded(tables, margins, tables.source_index())

    @classmethod
    def to_target(cls, tables: AlignedTables, data: Encoded) -> Self | None:
        """None if no feature is a number or a category."""
        weight = as_weights(data.target.features.weight, "target_weight", tables.target.rows)
        whole = [
            replace(f, type="category", separators="") if f.separators else f for f in data.encoder.fields
        ]
        fields = [field for field in whole if field.type in (*NUMERIC, "category")]
        tables.load(field.name for field in fields)
        margins: list[Margin] = []
        for field in fields:
            *sources, target = (field.cells(part.column(field.name)) for part in tables.parts)
            margins += filter(None, [Margin.of_target(field, sources, target, weight)])
        if not margins:
            return None
        if others := [field.name for field in whole if field not in fields]:
            message = f"rake matches numbers and categories, and left out {listed(others)}."
            tables.notices.append(Notice("not_raked", message, others))
        return cls._encoded(tables, margins, data.index)

    @classmethod
    def _encoded(cls, tables: AlignedTables, margins: list[Margin], index: pa.Table) -> Self:
        # The numbers come first, in the order in which an encoder reads them from rows.
        margins = sorted(margins, key=lambda margin: (margin.levels is not None, margin.bands is None))
        fields = [margin.field for margin in margins]
        block = MarginColumns(
            [field.name for field in fields],
            [margin.levels for margin in margins],
            np.array([margin.figures[0] for margin in margins]),
            {margin.field.name: margin.bands for margin in margins if margin.bands is not None},
        )
        sources = [_table(part, fields) for part in tables.sources]
        encoder = replace(Encoder.fit([table.slice(0, 1) for table in sources], fields), blocks=[block])
        source = Side.encode(sources, encoder, tables.prior_weights()[0], None)
        own = _means(source.features, source.features.weight)
        means = []
        for margin, end in zip(margins, block.ends, strict=True):
            gaps = own[end - 1] if margin.gap_share is None else margin.gap_share
            means += [np.zeros(1) if margin.levels is None else margin.figures * (1 - gaps), [gaps]]
        target = replace(source, features=Features(np.concatenate(means)[None], encoder.layout))
        return cls(margins, Encoded(encoder, source, target, index, {}))

    @property
    def means(self) -> Floats:
        means: Floats = self.data.target.features.X[0]
        return means

    @property
    def rounding(self) -> Floats:
        """How far each of `means` may be moved, so that the margins agree."""
        rounding, columns = np.zeros(len(self.means)), self.data.encoder.layout.columns
        for margin in self.margins:
            if margin.rounding is not None:
                rounding[columns[margin.field.name][:-1]] = margin.rounding
        return rounding

    def in_units(self, tables: AlignedTables, outcome: Floats) -> Encoded:
        """`data` with the source's units, for an outcome's interval."""
        source, fields = self.data.source, self.data.encoder.fields
        keys = [name for name in dict.fromkeys([tables.id_column, tables.group_column]) if name is not None]
        wanted = {name: Field(name, "category") for name in keys} | {field.name: field for field in fields}
        parts = [_table(part, list(wanted.values())) for part in tables.sources]
        stacked = pa.concat_tables([part.data for part in parts], promote_options="permissive")
        units = table_units(Table(stacked, parts[0].types), fields, keys, outcome, tables.group_column)
        return replace(self.data, source=replace(source, features=replace(source.features, units=units)))

    def report(self, weights: Floats) -> tuple[list[MarginReport], ShiftReport]:
        """Each figure that was asked for, and what can be said of the shift without target rows."""
        source, layout = self.data.source.features, self.data.encoder.layout
        prior = as_weights(source.weight, "prior", len(source))
        before, after = _means(source, prior), _means(source, weights)
        # An indicator is its own square.
        squares, numbers = before.copy(), layout.of_kind(Kind.NUMBER)
        squares[numbers] = prior @ source.X[:, numbers] ** 2 / len(source)
        variance = np.maximum(squares - before**2, 1e-300)
        has_moved = np.abs(before - self.means) > BEYOND_CHANCE * np.sqrt(variance / effective_size(prior))
        figures: list[MarginReport] = []
        gaps: list[ColumnGap] = []
        for margin in self.margins:
            name, (*own, gap) = margin.field.name, layout.columns[margin.field.name]
            origin = margin.figures if margin.levels is None else 0
            first, second = (origin + means[own] / (1 - means[gap]) for means in (before, after))
            values = [MEAN] if margin.levels is None else margin.levels.names
            figures += [
                {"name": name, "value": value, "wanted": wanted, "before": old, "after": new}
                for value, wanted, old, new in zip(values, margin.figures, first, second, strict=True)
            ]
            if margin.levels is not None:
                old, new = (np.abs(shares - margin.figures).max() for shares in (first, second))
                gaps.append({"name": name, "before": old, "after": new})
        size = effective_size(weights)
        return figures, {
            "verdict": "correctable" if has_moved.any() else "no_shift",
            "domain_auc": None,
            "effective_sample_size": size,
            "effective_sample_share": size / len(source),
            "design_effect": len(source) / size,
            "columns": sorted(gaps, key=lambda gap: -(gap["before"] or 0)),
            "responsible_columns": [name for name, own in layout.columns.items() if has_moved[own].any()],
        }


def _means(rows: Features, weight: Floats | None) -> Floats:
    means: Floats = as_weights(weight, "weights", len(rows)) @ rows.X / len(rows)
    return means


def _table(part: Part, fields: Sequence[Field]) -> Table:
    columns = [part.column(field.name) for field in fields]
    data = {field.name: field.cells(column) for field, column in zip(fields, columns, strict=True)}
    types = {field.name: field.type for field in fields}
    return Table(pa.table(data), types, conventions=shared_conventions(columns))
