"""The `outcomes` of a weights job: columns of the source whose mean in the target is wanted."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from steelyard.core.align.aligned import AlignedTables
from steelyard.core.align.label import gap_words
from steelyard.core.align.reconcile import reconcile
from steelyard.core.align.written_forms import as_quantity
from steelyard.core.arrays import Floats, Ints, as_weights
from steelyard.core.diagnostics.domains import Domains
from steelyard.core.errors import InputError, LimitError, Notice
from steelyard.core.features.encoded import Encoded
from steelyard.core.features.matrix import Features
from steelyard.core.models.reports import OutcomeMean
from steelyard.core.selection.intervals import by_group, effective_rows
from steelyard.core.tables.names import listed, require_names
from steelyard.core.tables.typing.cells import as_floats
from steelyard.core.tables.typing.field import Field
from steelyard.core.tables.typing.levels import GAP, Levels, count_values
from steelyard.core.tasks.estimates.population import Models
from steelyard.core.tasks.estimates.report import TargetRows, means_of
from steelyard.core.transfer.base import Problem
from steelyard.core.weights.nonresponse import Respondents
from steelyard.core.weights.outcomes import outcome_intervals

MAX_VALUES = 50
FEWEST_ROWS = 5
"""An interval needs this many effective rows."""


@dataclass(frozen=True)
class OutcomeColumn:
    column: str
    names: list[str]
    values: Floats
    """A column for each name and a row for each source row, with NaN for gaps."""
    of_target: Floats | None = None
    """Likewise, if any target row has a value."""

    @classmethod
    def read(cls, tables: AlignedTables, name: str, *, has_target: bool) -> Self:
        require_names([name], [own for part in tables.sources for own in part.own_names], "the source")
        files = {part.title: part.column(name) for part in tables.sources}
        timed = as_quantity(name, list(files.values()), MAX_VALUES)
        field = (timed or reconcile(name, files, is_label=True))[0]
        columns = [field.cells(table) for table in files.values()]
        if all(column.null_count == len(column) for column in columns):
            raise InputError(f"The outcome {name!r} is empty in the source.", code="invalid_outcome")
        own = _target_values(tables, field, columns) if has_target else None
        if field.type in ("number", "boolean"):
            values = np.concatenate(list(map(as_floats, columns)))[:, None]
            return cls(name, [name], values, None if own is None else as_floats(own)[:, None])
        if field.type != "category":
            message = f"The outcome {name!r} is {field.type}. Only numbers and categories have a mean."
            raise InputError(message, code="invalid_outcome")
        levels = Levels.fit(map(count_values, columns if own is None else [*columns, own]))
        if (count := len(levels.names)) > MAX_VALUES:
            raise LimitError(f"The outcome {name!r} has {count:,} values, and may have {MAX_VALUES}.")

        def shares(cells: pa.ChunkedArray) -> Floats:
            codes = levels.codes(cells)[:, None]
            return np.where(codes == GAP, np.nan, codes == np.arange(count))

        names = [f"{name}={value}" for value in levels.names]
        return cls(
            name, names, np.concatenate(list(map(shares, columns))), None if own is None else shares(own)
        )

    def with_target_values(self, data: Encoded, stands: Floats, seed: int) -> list[OutcomeMean] | None:
        """As a train job estimates its label. None where those values cannot speak for the target."""
        if self.of_target is None:
            return None
        in_source, known = (~np.isnan(each[:, 0]) for each in (self.values, self.of_target))
        values = np.concatenate([self.values[in_source], self.of_target[known]])
        is_flag = len(self.names) == 1 and np.isin(values, [0, 1]).all()
        classes = list(range(2 if is_flag else len(self.names) * (len(self.names) > 1)))
        y = (
            values.argmax(axis=1)
            if values.shape[1] > 1
            else values[:, 0].astype(np.intp if is_flag else np.float64)
        )
        source, target = data.source.features, data.target.features
        problem = Problem.of(source.take(in_source), target.take(known), y, classes, target.take(~known))
        models = Models.assisted(problem, seed)
        if models.on_target is None and not known.all():
            return None
        found = means_of(problem, models, TargetRows(known, target.weight, stands, []), [], seed)[0]
        before = self._mean(as_weights(source.weight, "prior", len(source)) * in_source)
        return [
            {
                "name": name,
                "before": first,
                "after": value,
                "interval": [low, high] if low <= high else None,
                "target_values": int(known.sum()),
            }
            for name, first, (value, low, high) in zip(
                self.names, before, found[0][int(is_flag) :], strict=True
            )
        ]

    def means(
        self, domains: Domains, weights: Floats, can_weigh: bool, seed: int
    ) -> tuple[list[OutcomeMean], list[Notice]]:
        """With no interval where the rows that have a value cannot stand for the target."""
        known = ~np.isnan(self.values[:, 0])
        respondents = Respondents.of(domains, weights, known)
        weights, rows = respondents.weights, np.flatnonzero(respondents.weights)
        before, after = self._mean(domains.source_weight * known), self._mean(weights)
        units = None if domains.source_units is None else domains.source_units[rows]
        notices = self._doubts(respondents.silent, weights[rows], units)
        intervals: list[list[float | None] | None] = [None] * len(self.names)
        if can_weigh and not notices and len(rows) and effective_rows(weights[rows]) >= FEWEST_ROWS:
            answered, rng = domains.take(rows, np.arange(domains.m)), np.random.default_rng(seed)
            intervals = [
                [*ends] for ends in outcome_intervals(answered, weights[rows], self.values[rows], rng)
            ]
        means: list[OutcomeMean] = [
            {"name": name, "before": first, "after": second, "interval": interval}
            for name, first, second, interval in zip(self.names, before, after, intervals, strict=True)
        ]
        return means, notices

    def _doubts(self, silent: list[str], weights: Floats, units: Ints | None) -> list[Notice]:
        if silent:
            message = (
                f"In {listed(silent)}, a whole group of rows has no value of {self.column!r}. "
                "Its mean cannot speak for that group, and has no interval."
            )
            return [Notice("silent_group", message, [self.column, *silent])]
        if units is not None and len(by_group(weights, units)) == 1:
            message = f"The rows with a value of {self.column!r} are all of one group, so it has no interval."
            return [Notice("one_group", message, [self.column])]
        return []

    def _mean(self, weight: Floats) -> list[float | None]:
        if not weight.any():
            return [None] * len(self.names)
        return list((weight @ np.nan_to_num(self.values) / weight.sum()).tolist())


def _target_values(
    tables: AlignedTables, field: Field, of_source: list[pa.ChunkedArray]
) -> pa.ChunkedArray | None:
    if not tables.target.filled(name := field.name):
        return None
    table = tables.target.column(name)
    known = [value for each in of_source for value in count_values(each)] if field.type == "category" else []
    try:
        cells = replace(field, gap_words=[*field.gap_words, *gap_words(table, name, known)[0]]).cells(table)
    except InputError as error:
        tables.notices.append(
            Notice("unused_outcome_values", f"The target's values of {name!r} were not used. {error}", [name])
        )
        return None
    return cells if cells.null_count < len(cells) else None


def outcome_means(
    tables: AlignedTables,
    outcomes: list[OutcomeColumn],
    data: Encoded,
    weights: Floats,
    can_weigh: bool,
    seed: int,
) -> list[OutcomeMean]:
    """A target of one row holds the population's means."""
    if not outcomes:
        return []
    domains = _in_units(data.source.features, data.target.features)
    found = list[OutcomeMean]()
    for outcome in outcomes:
        if (means := outcome.with_target_values(data, tables.target.sampling_weights, seed)) is None:
            means, notices = outcome.means(domains, weights, can_weigh, seed)
            tables.notices += notices
            if outcome.of_target is not None:
                message = f"The target's values of {outcome.column!r} cannot speak for it, and were not used."
                tables.notices.append(Notice("unused_outcome_values", message, [outcome.column]))
        found += means
    return found


def _in_units(source: Features, target: Features) -> Domains:
    """A comparison of domains takes a few units for the whole domain. To a mean they are a small sample."""
    if len(target) == 1:
        prior = as_weights(source.weight, "prior", len(source))
        domains = Domains(source.X, target.X, prior, np.ones(1), source.layout)
    else:
        domains = Domains.check(source, target)
    # A target of one group is that group, and a table of cells was written out as other rows.
    is_sample = target.units is not None and domains.m == len(target) and np.ptp(target.units) > 0
    return replace(domains, source_units=source.units, target_units=target.units if is_sample else None)
