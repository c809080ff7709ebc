"""The unit of evidence: which of a job's rows are copies of one another, and which belong together."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from steelyard.core.align.aligned import AlignedTables
from steelyard.core.align.row_codes import ColumnParts, RowCodes, have_twins
from steelyard.core.arrays import Floats, Ints
from steelyard.core.errors import Notice
from steelyard.core.independence import effective_size
from steelyard.core.screen.column_choice import cells_of
from steelyard.core.screen.copies import find_repeats, originals
from steelyard.core.tables.names import match_names, require_names
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.field import Field
from steelyard.core.tables.typing.levels import GAP, Levels, count_values

FEWEST_UNITS = 10
"""A key that leaves the target fewer names its sites or batches, and new rows will come from those too."""


@dataclass(frozen=True)
class RowUnits:
    """Each array has the source's rows and then the target's."""

    counted_as: Ints
    """The row that stands for each row: itself, unless it is one of the copies that `notices` speak of."""
    units: Ints | None
    """Rows with one code are one piece of evidence. None if every row is its own."""
    notices: list[Notice]

    @classmethod
    def find(cls, tables: AlignedTables, fields: list[Field], keys: list[str], y: Floats | None) -> Self:
        """`keys` are columns that name rows or people. `y` is the encoded label, with NaN for gaps."""
        count, n = sum(part.rows for part in tables.parts), tables.source_rows
        linking = [_key_codes(tables, name) for name in keys]
        repeated = [codes for codes in linking if len(np.unique(codes)) < count]
        units, counted_as, notices = find_repeats(tables, fields, repeated, y)
        if tables.group_column is not None:
            units = _linked(units, _group_codes(tables, tables.group_column))
        return cls(counted_as, _with_keys(units, repeated, slice(n, None)), notices)

    @property
    def kept(self) -> Ints:
        """The rows that stand for themselves."""
        return np.flatnonzero(self.counted_as == np.arange(len(self.counted_as)))


def table_units(
    table: Table, fields: list[Field], keys: list[str], y: Floats, group: str | None = None
) -> Ints | None:
    """The units of a table that is sent to a model. It need not have the `keys`, among them the `group`."""
    found = require_names([field.name for field in fields], table.types, "the rows")
    found |= match_names(keys, table.types)
    columns: list[ColumnParts] = [[field.cells(table, found[field.name])] for field in fields]
    columns += [[pa.chunked_array([y])], *([] if table.sparse is None else [[table.sparse]])]
    units = originals(RowCodes.of(columns)) if have_twins(columns) else np.arange(table.rows)
    codes = {
        key: _word_codes([Field(key, "category").cells(table, found[key])]) for key in keys if key in found
    }
    if group in codes:
        units = _linked(units, codes.pop(group))
    return _with_keys(units, list(codes.values()), slice(None))


def _with_keys(units: Ints, keys: list[Ints], target: slice) -> Ints | None:
    for codes in keys:
        wider = _linked(units, codes)
        if _unit_count(wider[target]) >= min(FEWEST_UNITS, _unit_count(units[target])):
            units = wider
    return units if np.bincount(units).max(initial=0) > 1 else None


def _group_codes(tables: AlignedTables, name: str) -> Ints:
    columns = cells_of(tables, Field(name, "category"))
    levels = Levels.fit(map(count_values, columns))
    return _gaps_apart(np.concatenate([levels.codes(column) for column in columns]))


def _key_codes(tables: AlignedTables, name: str) -> Ints:
    columns = cells_of(tables, Field(name, "category"))
    codes = _word_codes(columns)
    if not _restarts([column for column in columns if column.null_count < len(column)]):
        return codes
    datasets = [part.dataset for part in tables.parts]
    files: Ints = np.repeat(list(map(datasets.index, datasets)), list(map(len, columns)))
    return np.asarray(codes + 2 * len(codes) * files)


def _word_codes(columns: list[pa.ChunkedArray]) -> Ints:
    """Keys are too many to match spelling by spelling, as `Levels` would."""
    whole = pc.utf8_lower(
        pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string())
    )
    return _gaps_apart(pc.index_in(whole, pc.unique(whole).drop_null()).fill_null(GAP).to_numpy())


def _gaps_apart(codes: Ints) -> Ints:
    return np.where(codes == GAP, len(codes) + np.arange(len(codes)), codes)


def _restarts(columns: list[pa.ChunkedArray]) -> bool:
    """Whether every file numbers its own rows from the same start, as in 1, 2, 3 or r001, r002, r003."""
    starts = []
    for column in columns:
        digits = pc.extract_regex(pc.unique(column).drop_null(), r"^\D*(?P<number>\d{1,15})$")
        if digits.null_count:
            return False
        numbers = digits.field("number").cast(pa.int64()).to_numpy()
        if len(numbers) < (np.ptp(numbers) + 1) / 2:
            return False
        starts.append(numbers.min())
    return len(starts) > 1 and bool(np.ptp(starts) <= 3)


def _linked(units: Ints, codes: Ints) -> Ints:
    """Units, joined wherever two rows share a code."""
    from scipy.sparse.csgraph import connected_components

    count = len(units)
    ends = np.r_[np.arange(count), np.arange(count)], np.r_[_firsts(units), _firsts(codes)]
    graph = sparse.coo_array((np.ones(2 * count, bool), ends), shape=(count, count))
    joined: Ints = connected_components(graph, directed=False)[1]
    return joined


def _firsts(codes: Ints) -> Ints:
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    firsts: Ints = first[inverse]
    return firsts


def _unit_count(units: Ints) -> float:
    return effective_size(np.bincount(units).astype(np.float64))
