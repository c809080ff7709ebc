"""Tables that no verdict can be given on, until the user says what they mean."""

import numpy as np
import pyarrow as pa

from steelyard.core.align.aligned import AlignedTables
from steelyard.core.align.row_codes import RowCodes
from steelyard.core.diagnostics.cells import MAX_VALUES, are_cells
from steelyard.core.errors import InputError
from steelyard.core.screen.column_choice import cells_of
from steelyard.core.tables.names import listed
from steelyard.core.tables.typing.cells import as_floats
from steelyard.core.tables.typing.field import Field
from steelyard.core.tables.typing.levels import Levels, count_values


def check_sides(tables: AlignedTables, *, may_be_same: bool = False) -> None:
    if not may_be_same:
        _refuse_same_rows(tables)
    _ask_for_counts(tables)


def _refuse_same_rows(tables: AlignedTables) -> None:
    """Whether the sides are one data set or two, in any order of rows."""
    parts, rows = tables.parts, tables.target.rows
    if (
        not rows
        or tables.source_rows != rows
        or not all(part.has(name) for part in parts for name in tables.names)
    ):
        return
    hashes = np.zeros(2 * rows, np.uint64)
    # A column at a time, since the first nearly always tells two tables apart.
    for name in [*tables.names, *([None] if tables.is_svmlight else [])]:
        if name is None:
            column = [part.sparse for part in parts]
        elif len(kinds := {part.column(name).types[name] for part in parts}) == 1:
            column = cells_of(tables, Field(name, kinds.pop()))
        else:
            return
        hashes = hashes * np.uint64(31) + RowCodes.of([column]).hashes
        if not np.array_equal(np.sort(hashes[:rows]), np.sort(hashes[rows:])):
            return
    message = (
        "The source and the target are the same rows, so there is nothing to compare. "
        "Give two tables, or split this one with `where`. To train on it alone, use the method source_only."
    )
    raise InputError(message, code="same_rows")


def _ask_for_counts(tables: AlignedTables) -> None:
    """Without its counts, a table of cells would pass for a sample with one row of each kind."""
    target = tables.target
    if tables.weight_column and target.has(tables.weight_column):
        return
    aside = {*tables.with_roles(), *tables.find(tables.roles.ignore)}
    names = [name for name in target.own_names if name not in aside]
    shared = [name for name in names if any(part.has(name) for part in tables.sources)]
    counts = [name for name in names if name not in shared and _could_count(tables, name)]
    if not (counts and shared and target.rows > 1) or not _lists_cells(tables, shared):
        return
    message = (
        f"The target has each combination of {listed(shared)} once, as a table of cells does. If "
        f"{' or '.join(map(repr, counts[:3]))} holds their counts or shares, name it as `weight_column`. "
        f"If the rows count alike, put {listed(counts)} in `ignore`."
    )
    raise InputError(message, code="ambiguous_target")


def _could_count(tables: AlignedTables, name: str) -> bool:
    column = tables.target.column(name)
    if column.types[name] != "number":
        return False
    values = as_floats(column.data[name].drop_null())
    return bool(len(values) and values.min() >= 0 and np.ptp(values))


def _lists_cells(tables: AlignedTables, names: list[str]) -> bool:
    codes = []
    for name in names:
        own = tables.target.column(name).data[name]
        if pa.types.is_nested(own.type) or len(own.unique()) > MAX_VALUES:
            return False
        columns = cells_of(tables, Field(name, "category"))
        levels = Levels.fit(map(count_values, columns))
        codes.append(np.concatenate([levels.codes(column) for column in columns]))
    source, target = np.split(np.column_stack(codes), [tables.source_rows])
    # Rows that are all different in the source too are things, and not kinds of thing.
    return are_cells(source, target) and len(np.unique(source, axis=0)) < len(source)
