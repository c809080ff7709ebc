"""A job's sites: which there are, and how many rows and labels each has."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from steelyard.core.align.aligned import AlignedTables, Labels
from steelyard.core.arrays import Ints
from steelyard.core.errors import InputError, Notice
from steelyard.core.screen.column_choice import cells_of
from steelyard.core.tables.typing.field import Field
from steelyard.core.tables.typing.levels import Levels, count_values


@dataclass(frozen=True)
class SiteColumn:
    field: Field
    levels: Levels
    """Those with labels come first."""
    rows: Ints
    labels: Ints
    """Both count the source's rows and the target's."""

    @classmethod
    def of(cls, tables: AlignedTables, labels: Labels) -> Self | None:
        if (name := tables.site_column) is None:
            return None
        columns = cells_of(tables, field := Field(name, "category"))
        found = Levels.fit(map(count_values, reversed(columns)))
        codes = np.concatenate([found.codes(column) for column in columns])
        is_named, is_known = codes >= 0, ~np.isnan(np.concatenate([labels.source, labels.target]))
        # The job may have only a sample of a large table.
        stands_for = np.concatenate([part.sampling_weights for part in tables.parts])
        rows, known = (
            np.bincount(codes[own], stands_for[own], len(found.names)).round().astype(np.intp)
            for own in (is_named, is_named & is_known)
        )
        if rows.max(initial=0) < 2:
            message = f"No two rows share a value of {name!r}, so it cannot be the `site_column`."
            raise InputError(message, code="invalid_site_column")
        if gaps := np.count_nonzero(~is_named):
            message = f"{gaps:,} rows have no value of {name!r}. They count only toward what all sites share."
            tables.notices.append(Notice("rows_without_site", message, [name]))
        order = np.lexsort([-rows, known == 0])
        return cls(field, Levels([found.names[at] for at in order]), rows[order], known[order])
