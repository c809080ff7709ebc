"""The target's columns in `ignore`. No model sees them, but rows may have been picked for labels by them."""

import numpy as np
import pyarrow.compute as pc

from steelyard.core.align.aligned import AlignedTables
from steelyard.core.arrays import Floats
from steelyard.core.screen.leaks import MOSTLY_STUCK
from steelyard.core.tables.typing.cells import as_floats

MAX_COLUMNS, MAX_VALUES = 50, 50


def ignored_traits(tables: AlignedTables, y_target: Floats) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """The dates, and the others, as numbers. Keys are left out, and so is what comes only with a label."""
    dates, others, unlabelled = dict[str, Floats](), dict[str, Floats](), np.isnan(y_target)
    if unlabelled.all() or not unlabelled.any():
        return dates, others
    roles = tables.with_roles()
    for name in [name for name in tables.find(tables.roles.ignore) if name not in roles][:MAX_COLUMNS]:
        column = tables.target.column(name)
        kind, cells = column.types[name], column.data[name]
        if kind in ("number", "boolean", "datetime"):
            values = as_floats(cells)
        elif kind == "category" and len(levels := pc.unique(cells).drop_null()) <= MAX_VALUES:
            values = as_floats(pc.index_in(cells, levels.sort()))
        else:
            continue
        _, counts = np.unique(values[unlabelled], return_counts=True)
        is_key = kind == "number" and not (values % 1).any() and len(np.unique(values)) == len(values)
        if not is_key and counts.max() < MOSTLY_STUCK * unlabelled.sum():
            (dates if kind == "datetime" else others)[name] = values
    return dates, others
