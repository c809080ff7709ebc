"""A job's copied rows: within the source, within the target, and from one to the other."""

import numpy as np
import pyarrow as pa

from steelyard.core.align.aligned import AlignedTables
from steelyard.core.align.row_codes import ColumnParts, RowCodes, have_twins
from steelyard.core.arrays import Floats, Ints
from steelyard.core.errors import Notice
from steelyard.core.screen.copies import copies_of, originals
from steelyard.core.tables.typing.field import Field

SOME, MANY = 0.01, 0.25
"""Shares of a side's rows. Real tables have some copies, as will new rows, so those only share a fold."""
MANY_LABELS, FEWEST_COPIES = 0.08, 3
"""A random sample of labels has hardly any copies, even from a table that has some."""
FEWEST_OWN_ROWS = 10


def find_repeats(
    tables: AlignedTables, fields: list[Field], keys: list[Ints], y: Floats | None
) -> tuple[Ints, Ints, list[Notice]]:
    """Each row's original, the row that counts in its place (itself, unless copies are many), a warning."""
    itself = np.arange(sum(part.rows for part in tables.parts))
    columns: list[ColumnParts] = [
        [field.cells(part.column(field.name)) for part in tables.parts] for field in fields
    ]
    columns += [[part.sparse for part in tables.parts]] if tables.is_svmlight else []
    if not have_twins(columns):
        return itself, itself, []
    if (weight := tables.weight_column) is not None:
        columns.append([Field(weight, "number").cells(part.column(weight)) for part in tables.parts])
    cells, in_source = RowCodes.of(columns), itself < tables.source_rows
    labelled = ~in_source & (y is not None and ~np.isnan(y))
    unlabelled, hashes = ~in_source & ~labelled, cells.hashes
    usual_share = (np.isin(hashes[unlabelled], hashes[in_source]).sum() + 2) / (unlabelled.sum() + 2)
    cells = cells if y is None else _beside(cells, y)
    # Rows that could be equal by chance are still copies if their keys are equal too.
    views = [cells, *(_beside(cells, codes) for codes in keys)]

    first, counted_as, said = itself.copy(), itself.copy(), []
    for name, block, many in (
        ("source rows", in_source, MANY),
        ("labelled target rows", labelled, MANY_LABELS),
        ("target rows" if y is None else "unlabelled target rows", unlabelled, MANY),
    ):
        rows = np.flatnonzero(block)
        # Without labels to differ in, the only sign of chance may be that both sides have the same rows.
        recur = (y is None or block is unlabelled) and usual_share > MANY
        found = np.min([originals(view.take(rows), recur_elsewhere=recur) for view in views], axis=0)
        copied = int((found != np.arange(len(rows))).sum())
        if copied >= SOME * len(rows):
            first[rows] = rows[found[found]]
        if copied >= max(FEWEST_COPIES, many * len(rows)):
            counted_as[rows] = first[rows]
            said.append(f"{copied:,} of the {len(rows):,} {name} are copies of others")

    rows = np.flatnonzero((first == itself) & ~unlabelled)
    across = (copies_of(view.take(rows), labelled[rows], usual_share) for view in views)
    copies, own = (rows[side] for side in max(across, key=lambda pair: len(pair[0])))
    if len(copies) >= max(FEWEST_COPIES, MANY_LABELS * labelled[rows].sum()):
        said.append(f"{len(copies):,} labelled target rows are in the source too")
        if in_source[rows].sum() - len(copies) < FEWEST_OWN_ROWS:
            # The source has nothing else, so the two sides share these rows out.
            copies[::2], own[::2] = own[::2].copy(), copies[::2].copy()
        moved = itself.copy()
        moved[copies] = own
        counted_as = np.where(moved[first] == first, counted_as, moved[first])
    treatment = "Each such row was counted once, since copies would flatter every score."
    if y is None:
        treatment = "Every row is weighed, but copies are no further evidence of a shift."
    return first, counted_as, [Notice("repeated_rows", f"{'; '.join(said)}. {treatment}")] if said else []


def _beside(cells: RowCodes, values: Floats | Ints) -> RowCodes:
    return cells.beside(RowCodes.of([[pa.chunked_array([values])]]))
