"""The `outcomes` of a weights job: columns of the source whose mean in the target is wanted."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from steelyard.core.align.aligned import AlignedTables
from steelyard.core.align.reconcile import reconcile
from steelyard.core.arrays import Floats
from steelyard.core.diagnostics.domains import Domains
from steelyard.core.errors import InputError, LimitError
from steelyard.core.models.reports import OutcomeMean
from steelyard.core.selection.intervals import effective_rows
from steelyard.core.tables.names import require_names
from steelyard.core.tables.typing.cells import as_floats
from steelyard.core.tables.typing.levels import GAP, Levels, count_values
from steelyard.core.weights.outcomes import outcome_intervals

MAX_VALUES = 50
FEWEST_ROWS = 5
"""An interval needs this many effective rows."""


@dataclass(frozen=True)
class OutcomeColumn:
    names: list[str]
    values: Floats
    """A column for each name and a row for each source row, with NaN for gaps."""

    @classmethod
    def read(cls, tables: AlignedTables, name: str) -> Self:
        require_names([name], [own for part in tables.sources for own in part.own_names], "the source")
        files = {part.title: part.column(name) for part in tables.sources}
        field = reconcile(name, files, is_label=True)[0]
        columns = [field.cells(table) for table in files.values()]
        if all(column.null_count == len(column) for column in columns):
            raise InputError(f"The outcome {name!r} is empty in the source.", code="invalid_outcome")
        if field.type in ("number", "boolean"):
            return cls([name], np.concatenate(list(map(as_floats, columns)))[:, None])
        if field.type != "category":
            message = f"The outcome {name!r} is {field.type}. Only numbers and categories have a mean."
            raise InputError(message, code="invalid_outcome")
        levels = Levels.fit(map(count_values, columns))
        if (count := len(levels.names)) > MAX_VALUES:
            raise LimitError(f"The outcome {name!r} has {count:,} values, and may have {MAX_VALUES}.")
        codes = np.concatenate(list(map(levels.codes, columns)))[:, None]
        values = np.where(codes == GAP, np.nan, codes == np.arange(count))
        return cls([f"{name}={value}" for value in levels.names], values)

    def means(self, domains: Domains, weights: Floats, can_weigh: bool, seed: int) -> list[OutcomeMean]:
        """Among the rows that have a value, and with no interval where they cannot stand for the target."""
        known = ~np.isnan(self.values[:, 0])
        rows = np.flatnonzero(known & (weights > 0))
        before, after = (self._mean(weight * known) for weight in (domains.source_weight, weights))
        units = None if domains.source_units is None else domains.source_units[rows]
        intervals: list[list[float | None] | None] = [None] * len(self.names)
        if can_weigh and len(rows) and effective_rows(weights[rows], units) >= FEWEST_ROWS:
            answered, rng = domains.take(rows, np.arange(domains.m)), np.random.default_rng(seed)
            intervals = [
                [*ends] for ends in outcome_intervals(answered, weights[rows], self.values[rows], rng)
            ]
        return [
            {"name": name, "before": first, "after": second, "interval": interval}
            for name, first, second, interval in zip(self.names, before, after, intervals, strict=True)
        ]

    def _mean(self, weight: Floats) -> list[float | None]:
        if not weight.any():
            return [None] * len(self.names)
        return list((weight @ np.nan_to_num(self.values) / weight.sum()).tolist())


def outcome_means(
    outcomes: list[OutcomeColumn], domains: Domains, weights: Floats, can_weigh: bool, seed: int
) -> list[OutcomeMean]:
    return [mean for outcome in outcomes for mean in outcome.means(domains, weights, can_weigh, seed)]
