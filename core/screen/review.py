"""What a job makes of its tables before it encodes them: its features, and its units of evidence."""

import dataclasses
from dataclasses import dataclass
from typing import Self

from steelyard.core import progress
from steelyard.core.align.aligned import AlignedTables, Labels
from steelyard.core.arrays import Floats
from steelyard.core.screen.column_choice import ColumnChoice, cells_of
from steelyard.core.screen.keys import KEY, RUNNING_NUMBER, STAMP, recurs_as_key
from steelyard.core.screen.row_key import row_key
from steelyard.core.screen.site_column import SiteColumn
from steelyard.core.screen.time_column import TimeColumn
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
    time: TimeColumn | None = None
    """Its fields are among `fields`."""
    id_column: str | None = None
    """The named one, or else the key that was recognised in the target."""
    new_fields: list[Field] = dataclasses.field(default_factory=list)
    """The features that only the target has. They are not among `fields`."""
    sites: SiteColumn | None = None
    """Its field is among `fields` too."""

    @classmethod
    def of(cls, tables: AlignedTables, labels: Labels | None = None, time: TimeColumn | None = None) -> Self:
        """With `labels`, for a job that learns to predict them."""
        progress.report(0, "reading the tables")
        choice = ColumnChoice(tables, labels, time)
        fields = choice.choose()
        keys = choice.left_out.get(KEY, []) + choice.left_out.get(RUNNING_NUMBER, [])
        numbers = [field for field in fields if field.type == "number"]
        keys += [field.name for field in numbers if recurs_as_key(cells_of(tables, field))]
        keys += [] if tables.id_column is None else [tables.id_column]
        fields = [*time.fields, *fields] if time else fields
        sites = labels and SiteColumn.of(tables, labels)
        new = choice.new
        if sites:  # All rows are pooled, so the source simply has gaps in the target's own columns.
            fields, new = [*fields, *new, sites.field], []
        keys = [key for key in keys if not (time and key in time.names)]
        evidence = RowUnits.find(tables, fields, keys, choice.y)
        features = [field.name for field in fields + new]
        tables.source_key = row_key(tables, tables.sources, features, keys)
        id_column = tables.id_column or row_key(tables, [tables.target], features, keys)
        # As the target spells it, so that predictions join back to its rows.
        id_column = id_column and tables.target.own_names.get(id_column, id_column)
        return cls(
            tables, fields, keys, choice.left_out.get(STAMP, []), evidence, time, id_column, new, sites
        )

    def target_times(self) -> dict[str, Floats]:
        """The target's dates and time stamps as numbers, whether they are features or not."""
        names = [field.name for field in self.fields if field.type == "datetime"] + self.stamps
        columns = {name: self.tables.target.column(name) for name in names}
        times = {
            name: as_floats(table.data[name])
            for name, table in columns.items()
            if table.types[name] in ("number", "datetime")
        }
        if self.time:
            times[self.time.names[0]] = self.time.of_rows(self.tables)[self.tables.source_rows :]
        return times
