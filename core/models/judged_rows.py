"""The rows by which a model is judged: all of a table that can be loaded, and a sample of a larger one."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from steelyard.core.align.sampling import FEWEST_ROWS, SampleRoles, draw
from steelyard.core.arrays import Floats
from steelyard.core.errors import Notice
from steelyard.core.tables.catalogue import MemoryScan
from steelyard.core.tables.frames import as_scan
from steelyard.core.tables.names import match_names
from steelyard.core.tables.options import ReadOptions
from steelyard.core.tables.table import Table

MOST_ROWS, MOST_CELLS = 1_000_000, 25_000_000


def judged_at_most(columns: int) -> int:
    """More than training takes, since a row costs less here."""
    return min(max(MOST_CELLS // max(columns, 1), FEWEST_ROWS), MOST_ROWS)


@dataclass(frozen=True)
class JudgedRows:
    table: Table
    stands_for: Floats
    """How many rows each stands for, with a mean of 1."""
    notices: list[Notice] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        rows: Any,
        options: ReadOptions,
        group: str | None,
        label: str | None = None,
        segment: str | None = None,
        most: int = 2**62,
    ) -> Self:
        """Labelled rows, rare classes, small segments and whole groups are kept."""
        scan = as_scan(rows, options)
        own = [column.name for column in scan.columns]
        room = min(judged_at_most(len(own)), most)
        found = match_names([name for name in (label, segment, group) if name], own)
        roles = SampleRoles(found.get(label or ""), found.get(segment or ""), found.get(group or ""), [])
        if isinstance(scan, MemoryScan) or (drawn := draw(scan, roles, room, room)) is None:
            return cls(scan.table(), np.ones(scan.rows))
        table, weight = scan.take(drawn.places).table(), drawn.weight
        kept, count = drawn.labelled if roles.label else (table.rows, scan.rows)
        if kept == count:
            return cls(table, np.ones(table.rows))
        message = f"This is from a random sample of the table's {count:,} {'labelled ' * bool(label)}rows."
        return cls(table, weight / weight.mean(), [Notice("sampled_rows", message)])
