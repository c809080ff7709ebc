"""The column that names a job's rows, and so goes back with its results."""

from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.align.aligned import AlignedTables
from steelyard.core.align.where import Part
from steelyard.core.screen.keys import KEY, RUNNING_NUMBER, why_id_like


def row_key(
    tables: AlignedTables, side: Sequence[Part], features: Collection[str], keys: Collection[str] = ()
) -> str | None:
    """Of the columns that were left out unasked, the key with the most values on this side.

    Beside the known `keys` it may be one that the other side lacks, as a census lacks respondents' numbers.
    """
    if tables.roles.features is not None:
        return None
    used = {*features, *tables.with_roles(), *tables.find(tables.roles.ignore)}
    values = {}
    for name in (name for name in tables.names if name not in used):
        if files := [part.column(name) for part in side if part.filled(name)]:
            kind, cells = files[0].types[name], files[0].data[name]
            may_name = kind == "category" or cells.type == pa.int64()
            if name in keys or (may_name and why_id_like(kind, [cells, cells]) in (KEY, RUNNING_NUMBER)):
                values[name] = sum(len(pc.unique(table.data[name])) for table in files)
    return max(values, key=values.__getitem__, default=None)
