"""Which rows of a later data set are rows of an earlier one.

An id proposes a row and the other cells must bear it out. Without an id, the cells alone decide.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.align.cell_pairs import CellPair, plain_words
from steelyard.core.align.row_codes import RowCodes
from steelyard.core.align.where import Part
from steelyard.core.arrays import Ints, stack_sparse
from steelyard.core.independence import first_copies
from steelyard.core.tables.typing.cells import as_text
from steelyard.core.tables.typing.originals import as_typed

NEW, SEVERAL = -1, -2
"""In place of an earlier row."""
NEARLY_ALL = 0.9
BEYOND_CHANCE = 0.4
"""Of the way from chance to full agreement. Under a half, so that one of two columns may be spoilt."""


def shared_key(earlier: Part, later: Part, names: list[str], *, any_type: bool) -> str | None:
    """The first of the columns that tells the earlier rows apart, and is no measurement unless `any_type`."""
    for name in names:
        table = earlier.column(name)
        may_name = table.types[name] == "category" or table.data[name].type == pa.int64()
        may_name = (may_name or (any_type and table.types[name] != "vector")) and bool(later.filled(name))
        if may_name and len(pc.unique(typed_ids(earlier, name))) >= NEARLY_ALL * earlier.rows:
            return name
    return None


def typed_ids(part: Part, name: str) -> pa.ChunkedArray:
    """A CSV file that Steelyard wrote has an apostrophe before an id such as +44."""
    return pc.utf8_ltrim(as_text(as_typed(part.column(name), name)), "'")


@dataclass
class SameRows:
    earlier: Part
    later: Part
    traits: list[str]
    """The columns that both have, without the key and the label."""
    key: str | None
    labels: CellPair

    def __post_init__(self) -> None:
        self.cells = [CellPair.of(self.earlier, self.later, name) for name in self.traits]
        if self.earlier.sparse is not None:
            codes = first_copies(stack_sparse([self.earlier.sparse, self.later.sparse])).astype(float)
            self.cells.append(CellPair(codes[: self.earlier.rows], codes[self.earlier.rows :]))
        self.is_labelled = ~np.isnan(self.labels.later)
        self.found = np.full(self.later.rows, NEW)
        """For each later row, the earlier one that it is."""
        self.reused_ids = 0
        """How many later rows have an earlier row's id, and are plainly other rows."""

    def by_id(self, *, is_named: bool) -> None:
        assert self.key is not None
        known, given = typed_ids(self.earlier, self.key), typed_ids(self.later, self.key)
        places, counts = _look_up(given, known)
        if not counts.all():
            loose = _look_up(plain_words(given), plain_words(known))
            places, counts = np.where(counts > 0, (places, counts), loose)
        if (counts > 1).any() and self.cells:
            ids = CellPair.of(self.earlier, self.later, self.key)
            own = self._paired([ids, *self.cells], counts > 1, nudge=1)
            places, counts = np.where(own >= 0, (own, np.ones_like(own)), (places, counts))
        if not len(rows := np.flatnonzero(counts)):
            return
        if self.cells:
            agree = np.array([pair.agree(places[rows], rows) for pair in self.cells])
            anyone = np.random.default_rng(0).integers(
                self.earlier.rows, size=(1000 // len(rows) + 1, len(rows))
            )
            chance = np.mean([pair.agree(anyone, rows).mean() for pair in self.cells])
            # Coarse columns agree in most cells by chance, so the file is judged as well as each row.
            is_one_series = agree.mean() - chance >= BEYOND_CHANCE * (1 - chance)
            is_same = is_one_series & (agree.mean(axis=0) >= 0.5)
            self.reused_ids = int((~is_same).sum())
            # In a file without labels, a row with other cells is news of the same customer. And a column
            # that was only taken for a key may be an amount, which a few rows share by chance.
            may_differ = self.is_labelled.any() and (is_named or 2 * len(rows) > self.later.rows)
            rows = rows[is_same & (may_differ | agree.all(axis=0))]
        self.found[rows] = np.where(counts[rows] > 1, SEVERAL, places[rows])

    def by_cells(self) -> None:
        """For the rows that no id has placed. Rows can be equal by chance, so the whole file is judged."""
        if not self.cells or not (is_open := self.found == NEW).any():
            return
        cells, has_labels = self.cells, bool(self.is_labelled.any())
        own = self._paired(cells, is_open)
        if (own[is_open] < 0).any():
            cells, own = self._as_saved_again(own, is_open) or (cells, own)
        if not (share := np.mean(own[is_open] >= 0)):
            return
        is_beyond_chance = share > 2 * _twin_share(cells)
        if not is_beyond_chance and self.key is not None:
            return
        if not is_beyond_chance and not (share == 1 and has_labels):
            own[~self.is_labelled] = NEW
        if not is_beyond_chance and self.later.rows != self.earlier.rows:
            # Among rows that are all alike, a label is a further one and no correction.
            own[~np.isnan(self.labels.earlier[own])] = NEW
        self.reused_ids = max(self.reused_ids - int((own >= 0).sum()), 0)
        self.found[is_open] = own[is_open]

    def _as_saved_again(self, own: Ints, is_open: np.ndarray) -> tuple[list[CellPair], Ints] | None:
        """If nearly all rows are found once rounding is allowed for, and spoilt columns are left out."""
        rows = np.flatnonzero(is_open)
        some = rows[:: 1 + len(rows) // 1000]
        cells = [pair for pair in self.cells if pair.share_known(some) >= NEARLY_ALL]
        if len(cells) < len(self.cells):
            is_enough = self.is_labelled.any() and 2 * len(cells) >= len(self.cells)
            if not is_enough or _twin_share(cells) > 1 - NEARLY_ALL:
                return None
        own = own.copy()
        for nudge in 1, -1:
            own = np.maximum(own, self._paired(cells, is_open & (own < 0), nudge, taken=own))
        share = np.mean(own[rows] >= 0)
        return (cells, own) if share >= NEARLY_ALL and share > 2 * _twin_share(cells) else None

    def _paired(
        self, cells: list[CellPair], is_open: np.ndarray, nudge: int = 0, taken: Ints | None = None
    ) -> Ints:
        """Each open row with an equal earlier one of its own, or `NEW`. With a `nudge`, equal as rounded."""
        used = self.found if taken is None else np.maximum(self.found, taken)
        is_free = np.bincount(used[used >= 0], minlength=self.earlier.rows) == 0
        ours, theirs, own = np.flatnonzero(is_free), np.flatnonzero(is_open), np.full(self.later.rows, NEW)
        group = np.zeros(len(ours) + len(theirs), np.int64)
        for pair in cells:
            if not (len(ours) and len(theirs)):
                return own
            values = np.r_[
                pair.rounded(ours, theirs, nudge) if nudge else pair.earlier[ours], pair.later[theirs]
            ]
            codes = np.unique(values, return_inverse=True)[1]
            group = np.unique(group * len(codes) + codes, return_inverse=True)[1]
            sides = np.split(group, [len(ours)])
            kept = np.isin(sides[0], sides[1]), np.isin(sides[1], sides[0])
            ours, theirs, group = ours[kept[0]], theirs[kept[1]], group[np.concatenate(kept)]
        # New labels go to unlabelled rows first, unless the whole table has come back with its old ones.
        before, now = self.labels.earlier[ours], self.labels.later[theirs]
        first = before if self.later.rows == self.earlier.rows else ~np.isnan(before)
        turns = _turns(group[: len(ours)], first, len(group)), _turns(group[len(ours) :], now, len(group))
        _, at, to = np.intersect1d(*turns, return_indices=True)
        own[theirs[to]] = ours[at]
        return own


def _look_up(given: pa.ChunkedArray, known: pa.ChunkedArray) -> tuple[Ints, Ints]:
    """Where each given id first stands among the known ones, and how often."""
    places = pc.index_in(given, known, skip_nulls=True).fill_null(-1).to_numpy().astype(np.int64)
    counts = np.bincount(pc.index_in(known, known).to_numpy(), minlength=len(known))
    return places, np.where(places < 0, 0, counts[places])


def _turns(groups: Ints, priority: np.ndarray, span: int) -> Ints:
    """A code for each row's group and its turn within that, the lowest `priority` first and NaN last."""
    order = np.lexsort([priority, groups])
    turns = np.empty_like(groups)
    turns[order] = np.arange(len(groups)) - groups[order].searchsorted(groups[order])
    return groups * span + turns


def _twin_share(cells: list[CellPair]) -> float:
    """Of the earlier rows, which is about how often a new row would equal one of them."""
    hashes = RowCodes.of([[pa.chunked_array([pair.as_shown])] for pair in cells]).hashes
    counts = np.unique(hashes, return_counts=True)[1]
    return float(counts[counts > 1].sum() / len(hashes))
