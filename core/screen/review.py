"""What a job makes of its tables before it encodes them: its features, and its units of evidence."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from steelyard.core import progress
from steelyard.core.align.aligned import AlignedTables, Labels
from steelyard.core.arrays import Floats
from steelyard.core.screen.column_choice import ColumnChoice
from steelyard.core.screen.keys import KEY, STAMP, recurs_as_key
from steelyard.core.screen.units import RowUnits
from steelyard.core.tables.typing.cells import as_floats
from steelyard.core.tables.typing.field import Field


@dataclass(frozen=True)
class Review:
    tables: AlignedTables
    fields: list[Field]
    keys: list[str]
    """The id column, and the columns that were recognised as keys."""
    stamps: list[str]
    """The time stamps that were left out of the features."""
    evidence: RowUnits

    @classmethod
    def of(cls, tables: AlignedTables, labels: Labels | None = None) -> Self:
        """With `labels`, for a job that learns to predict them."""
        progress.report(0, "reading the tables")
        choice = ColumnChoice(tables, labels)
        fields, keys = choice.choose(), choice.left_out.get(KEY, [])
        for field in fields:
            if field.type == "number" and recurs_as_key(
                [*map(field.cells, tables.files(field.name).values())]
            ):
                keys.append(field.name)
        keys += [] if tables.id_column is None else [tables.id_column]
        y = None if labels is None else np.concatenate([labels.source, labels.target])
        return cls(
            tables, fields, keys, choice.left_out.get(STAMP, []), RowUnits.find(tables, fields, keys, y)
        )

    def target_times(self) -> dict[str, Floats]:
        """The target's dates and time stamps as numbers, whether they are features or not."""
        names = [field.name for field in self.fields if field.type == "datetime"] + self.stamps
        columns = {name: self.tables.target.column(name) for name in names}
        return {
            name: as_floats(table.data[name])
            for name, table in columns.items()
            if table.types[name] in ("number", "datetime")
        }
