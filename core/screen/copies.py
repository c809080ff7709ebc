"""A job's copied rows: within the source, within the target, and from one to the other.

Where rows are equal by chance, many more are equal in all columns but one. Copies have no such neighbours.
"""

import numpy as np
import pyarrow as pa
import scipy
from numpy.typing import NDArray

from steelyard.core.align.aligned import AlignedTables
from steelyard.core.align.row_codes import MAX_MEAN_COPIES, ColumnParts, Hashes, RowCodes, have_twins
from steelyard.core.arrays import Floats, Ints
from steelyard.core.errors import Notice
from steelyard.core.screen.column_choice import cells_of
from steelyard.core.tables.typing.field import Field

SOME, MANY = 0.01, 0.25
"""Shares of a side's rows. Real tables have some copies, as will new rows, so those only share a fold."""
MANY_LABELS, FEWEST_COPIES = 0.08, 3
"""A random sample of labels has hardly any copies, even from a table that has some."""
FEWEST_OWN_ROWS = 10
BY_CHANCE = 1e-4
BEYOND_CHANCE = 5
"""Equal pairs must be this many times as common as chance would make them, since columns go together."""
RARE = 0.1
"""A row is rare if independent columns would give it fewer twins than this. Only rare rows are judged."""
MAX_ODDS = 3
"""That two rows agree in a column. Higher odds would make a single near pair stand for many equal ones."""
FEWEST_TO_DIVIDE = 12
"""Distinct rows. If so many all come a multiple of some number of times, the whole was pasted that often."""
JUDGED_CELLS = 1_000_000


def find_repeats(
    tables: AlignedTables, fields: list[Field], keys: list[Ints], y: Floats | None
) -> tuple[Ints, Ints, list[Notice]]:
    """Each row's original, the row that counts in its place (itself, unless copies are many), a warning."""
    itself = np.arange(sum(part.rows for part in tables.parts))
    if (cells := _codes_if_any_equal(tables, fields)) is None:
        return itself, itself, []
    in_source = itself < tables.source_rows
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


def _codes_if_any_equal(tables: AlignedTables, fields: list[Field]) -> RowCodes | None:
    """Of each row's features and prior weight."""
    columns: list[ColumnParts] = [cells_of(tables, field) for field in fields]
    columns += [[part.sparse for part in tables.parts]] if tables.is_svmlight else []
    if not have_twins(columns):
        return None
    if tables.weight_column is not None:
        columns.append(cells_of(tables, Field(tables.weight_column, "number")))
    return RowCodes.of(columns)


def _beside(cells: RowCodes, values: Floats | Ints) -> RowCodes:
    return cells.beside(RowCodes.of([[pa.chunked_array([values])]]))


def originals(cells: RowCodes, *, recur_elsewhere: bool = False) -> Ints:
    """For each row, the first row of which it is a copy, or else itself.

    Rows that are known to `recur_elsewhere` count as copies only if the whole table was pasted again.
    """
    hashes = cells.hashes
    itself = np.arange(len(hashes))
    if np.diff(np.sort(hashes)).all():
        return itself
    order = np.argsort(hashes, kind="stable")
    _, starts, group, counts = np.unique(hashes[order], True, True, True)
    times = int(np.gcd.reduce(counts))
    found = itself.copy()
    if times > 1 and len(counts) >= FEWEST_TO_DIVIDE:
        found[order] = order[starts[group] + (itself - starts[group]) % (counts[group] // times)]
        return found
    if not recur_elsewhere and counts @ counts <= MAX_MEAN_COPIES * len(hashes):
        found[order] = order[starts[group]]
        found = np.where(_copied(cells, None), found, itself)
    return found


def copies_of(cells: RowCodes, is_original: NDArray[np.bool_], usual_share: float) -> tuple[Ints, Ints]:
    """The rows that are copies of those marked `is_original`, and the original of each.

    `usual_share` is how often a row like those has a twin among the others by chance.
    """
    hashes, marked, others = cells.hashes, np.flatnonzero(is_original), np.flatnonzero(~is_original)
    _, copies, own = np.intersect1d(hashes[others], hashes[marked], return_indices=True)
    copies, own = others[copies], marked[own]
    twinned = np.isin(hashes[marked], hashes[own]).sum()
    if not len(own) or scipy.stats.binom.sf(twinned - 1, len(marked), usual_share) < BY_CHANCE:
        return copies, own
    is_copy = _copied(cells, is_original)[copies] & (len(hashes) <= MAX_MEAN_COPIES * len(np.unique(hashes)))
    return copies[is_copy], own[is_copy]


def _copied(cells: RowCodes, side: NDArray[np.bool_] | None) -> NDArray[np.bool_]:
    """The rare rows, if too many are equal for chance. With a `side`, only pairs across it count."""
    hashes, count = cells.hashes, len(cells.is_unique)
    chance, agreeing = np.ones(count), []
    for column in cells.columns:
        _, value, counts = np.unique(column, return_inverse=True, return_counts=True)
        chance *= counts[value] / count
        agreeing.append(float(counts @ (counts - 1.0)) / (count * (count - 1.0)))
    chance[cells.is_unique] = 0
    is_rare: NDArray[np.bool_] = chance * count < RARE
    # Sampling by hash keeps copies together, and keeps a near pair as often as two unrelated rows.
    share = min(1.0, max(JUDGED_CELLS / len(cells.columns), 2000) / count)
    rows = np.flatnonzero(hashes / 2.0**64 <= share)

    def pairs(codes: Hashes) -> float:
        """Those that have a rare row in them."""
        common = ~is_rare[rows]
        sides = (None, None) if side is None else (side[rows], side[rows][common])
        return _pairs(codes, sides[0]) - _pairs(codes[common], sides[1])

    if not (equal := pairs(hashes[rows])):
        return np.zeros(count, bool)
    expected = chance[is_rare].mean() * pairs(np.zeros(len(rows), np.uint64))
    for column, agree in zip(cells.columns, agreeing, strict=True):
        near = pairs(hashes[rows] - column[rows]) - equal
        if len(cells.columns) > 1 or not cells.is_unique.all():
            expected += near * min(agree / max(1 - agree, 1e-9), MAX_ODDS)
    return is_rare & bool(equal > BEYOND_CHANCE * expected / share)


def _pairs(hashes: Hashes, side: NDArray[np.bool_] | None) -> float:
    _, group, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    if side is None:
        return float(counts @ (counts - 1.0) / 2)
    on_side = np.bincount(group, side, len(counts))
    return float(on_side @ (counts - on_side))
