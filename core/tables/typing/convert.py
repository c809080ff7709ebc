"""Changes the type of a stored column, so that two tables that disagree can be matched."""

from dataclasses import replace

from steelyard.core.tables.options import NO_OVERRIDES, Limits
from steelyard.core.tables.table import ColumnType, Table
from steelyard.core.tables.typing.build import RawTable, build_table, row_number
from steelyard.core.tables.typing.cells import as_text

_ALREADY_CHECKED = Limits(cells=2**62, cell_length=2**62)


def convert_column(table: Table, name: str, to: ColumnType) -> Table:
    """The table with that column as `to`; an `InputError` names the first row that cannot take the type.

    As categories, 1 and 1.0 are both "1", and booleans are in their own spelling.
    """
    if table.types[name] == to:
        return table
    values = table.data[name]
    spellings = {other: words for other, words in table.spellings.items() if other != name}
    offsets = {other: seconds for other, seconds in table.offsets.items() if other != name}
    if to in ("category", "text"):
        values, notes = as_text(values, table.spellings.get(name)), []
    else:
        # The one row more lets an empty table be converted too.
        raw = RawTable({name: values}, table.rows + 1, row_number, quoted=frozenset([name]))
        converted = build_table(raw, NO_OVERRIDES.expecting({name: to}, table.conventions), _ALREADY_CHECKED)
        values, notes = converted.data[name], converted.notes
        spellings |= converted.spellings
        offsets |= converted.offsets
    return replace(
        table,
        data=table.data.set_column(table.data.column_names.index(name), name, values),
        types=table.types | {name: to},
        spellings=spellings,
        notes=table.notes + notes,
        offsets=offsets,
    )
