"""Several target tables as one, in which later labels find the earlier rows that they belong to."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from steelyard.core.align.reconcile import reconcile
from steelyard.core.align.row_codes import RowCodes
from steelyard.core.align.where import Part, Selection
from steelyard.core.arrays import Ints, stack_sparse
from steelyard.core.errors import InputError
from steelyard.core.tables.catalogue import MemoryCatalogue
from steelyard.core.tables.names import listed
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_text
from steelyard.core.tables.typing.field import Field
from steelyard.core.tables.typing.originals import as_typed


def stack_targets(parts: Sequence[Part], label: str | None, id_column: str | None) -> Part:
    """The parts must know the job's names for their columns, and the result has those names."""
    names = list(dict.fromkeys(name for part in parts for name in part.own_names))
    if parts[0].sparse is None and set(parts[0].own_names) <= {label, id_column}:
        message = (
            f"{parts[0].name} has no features. In `target`, labels go after the rows that they belong to."
        )
        raise InputError(message, code="unmatched_label")
    for part in parts:
        part.load(names)
    table = _joined([_column(parts, name, is_label=name == label) for name in names], parts)
    kept, labelled_by = _Merger(table, parts, label, id_column).merge()
    merged = table.take(kept)
    if label in names:
        labels = table.data[label].take(labelled_by[kept])
        merged = replace(merged, data=merged.data.set_column(names.index(label), label, labels))
    # A column that only came along with some labels is no trait of the target.
    names = [name for name in names if parts[0].has(name) or merged.data[name].null_count < merged.rows]
    first = parts[0].dataset
    catalogue = MemoryCatalogue({first: merged.select({name: name for name in names})})
    stacked = Part(Selection(dataset=first), catalogue, "target", " + ".join(part.name for part in parts))
    stacked.own_names = {name: name for name in names}
    stacked.where = {
        name: name for part in parts for name, own in part.own_names.items() if own in part.where.values()
    }
    return stacked


def _column(parts: Sequence[Part], name: str, *, is_label: bool) -> Table:
    files = [part.column(name) for part in parts]
    filled = [table for table in files if table.data[name].null_count < table.rows] or files
    if is_label and len({table.types[name] for table in filled}) > 1:
        # As words, so that the source's labels decide what they are, as they do for a single file.
        field = Field(name, "category")
    else:
        field = reconcile(name, {part.title: part.column(name) for part in parts})[0]
    cells = [field.cells(table) for table in files]
    if any(pa.types.is_floating(column.type) for column in cells):
        cells = [column.cast(pa.float64(), safe=False) for column in cells]
    data, originals = pa.table({name: _chained(cells)}), {}
    if any(name in table.originals for table in files):
        originals[name] = _chained([as_text(as_typed(table, name)) for table in files])
    return replace(
        filled[0], data=data, types={name: field.type}, originals=originals, offsets=_offsets(files, name)
    )


def _offsets(files: list[Table], name: str) -> dict[str, pa.ChunkedArray]:
    """Of the column's time zones, if any file has them."""
    if not (zoned := [table.offsets[name].type for table in files if name in table.offsets]):
        return {}
    return {
        name: _chained(
            [one.offsets.get(name, pa.chunked_array([pa.nulls(one.rows, zoned[0])])) for one in files]
        )
    }


def _chained(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)


def _joined(columns: list[Table], parts: Sequence[Part]) -> Table:
    matrices = [part.sparse for part in parts if part.sparse is not None]
    by_column: dict[str, Any] = {
        about: {name: value for table in columns for name, value in getattr(table, about).items()}
        for about in ("types", "spellings", "conventions", "originals", "offsets")
    }
    return Table(
        pa.table({name: table.data[name] for table in columns for name in table.types}),
        sparse=stack_sparse(matrices) if matrices else None,
        missing=list(dict.fromkeys(value for table in columns for value in table.missing)),
        coded=[name for table in columns for name in table.coded],
        **by_column,
    )


def _look_up(given: pa.ChunkedArray, known: pa.ChunkedArray) -> tuple[Ints, Ints]:
    """Where each given id first stands among the known ones, and how often."""
    places = pc.index_in(given, known, skip_nulls=True).fill_null(-1).to_numpy()
    counts = np.bincount(pc.index_in(known, known).to_numpy(), minlength=len(known))
    return places, np.where(places < 0, 0, counts[places])


class _Merger:
    def __init__(self, table: Table, parts: Sequence[Part], label: str | None, id_column: str | None) -> None:
        self.table, self.parts, self.label, self.id_column = table, parts, label, id_column
        self.labels = table.data[label] if label in table.types else pa.chunked_array([pa.nulls(table.rows)])
        self.has_label: NDArray[np.bool_] = self.labels.is_valid().to_numpy()
        self.traits = [name for name in parts[0].own_names if name not in (label, id_column)]
        columns = [[table.data[name]] for name in self.traits]
        columns += [] if table.sparse is None else [[table.sparse]]
        self.hashes = RowCodes.of(columns).hashes if columns else np.arange(table.rows, dtype=np.uint64)
        self.ids = None
        if id_column is not None and id_column in table.types:
            # A CSV file that Steelyard wrote has an apostrophe before an id such as +44.
            self.ids = pc.utf8_ltrim(as_text(as_typed(table, id_column)), "'")

    def merge(self) -> tuple[Ints, Ints]:
        """The rows that remain, and for each row the one whose label it takes."""
        is_kept, labelled_by = np.ones(self.table.rows, bool), np.arange(self.table.rows)
        start = self.parts[0].rows
        for part in self.parts[1:]:
            earlier, later = np.flatnonzero(is_kept[:start]), np.arange(start, start := start + part.rows)
            only_labels = part.sparse is None and 2 * sum(map(part.has, self.traits)) < len(self.traits)
            by_id = self.ids is not None and part.has(self.id_column or "")
            if only_labels:
                self._check_labels(part, by_id=by_id)
            rows, own = (
                self._by_id(earlier, later, part, only_labels=only_labels) if by_id else (later[:0],) * 2
            )
            if not only_labels:
                free = np.setdiff1d(earlier[~self.has_label[labelled_by[earlier]]], own)
                more, places = self._by_cells(free, np.setdiff1d(later, rows))
                rows, own = np.r_[rows, more], np.r_[own, places]
            is_kept[later if only_labels else rows] = False
            labelled_by[own[self.has_label[rows]]] = rows[self.has_label[rows]]
        return np.flatnonzero(is_kept), labelled_by

    def _check_labels(self, part: Part, *, by_id: bool) -> None:
        """A data set without the features can only be there for its labels."""
        message = f"{part.name} has too few of the target's columns to add rows to it"
        if not part.has(self.label or ""):
            wanted = f"no column {self.label!r}" if self.label else "the job names no `label`"
            raise InputError(f"{message}, and {wanted}. It has {listed(part.stored)}.", code="missing_column")
        if not by_id:
            message += ". To add its labels, set `id_column` to a column that both have."
            raise InputError(message, code="unmatched_label")

    def _by_cells(self, unlabelled: Ints, later: Ints) -> tuple[Ints, Ints]:
        """A labelled row takes the place of one unlabelled row that is equal to it."""
        later = later[self.has_label[later]]
        _, rows, own = np.intersect1d(self.hashes[later], self.hashes[unlabelled], return_indices=True)
        return later[rows], unlabelled[own]

    def _by_id(self, earlier: Ints, later: Ints, part: Part, *, only_labels: bool) -> tuple[Ints, Ints]:
        """The later rows that are earlier ones, and which."""
        assert self.ids is not None
        known, given = self.ids.take(earlier), self.ids.take(later)
        places, matches = _look_up(given, known)
        # A spreadsheet drops an id's leading zeros.
        loose = _look_up(*(pc.utf8_ltrim(ids, "0") for ids in (given, known)))
        places, matches = np.where(matches > 0, (places, matches), loose)
        labelled = self.has_label[later]
        self._refuse(later[labelled & (matches > 1)], part, "several target rows have", "ambiguous_label")
        self._refuse(
            later[labelled & (matches == 0) & only_labels], part, "no target row has", "unmatched_label"
        )
        # An unlabelled row with other cells is news of the same customer, and is kept beside the first.
        is_same = (matches == 1) & (labelled | (self.hashes[later] == self.hashes[earlier[places]]))
        rows, own = later[is_same], earlier[places[is_same]]
        said = pa.table({"row": own, "label": self.labels.take(rows)}).drop_null()
        said = said.group_by("row").aggregate([("label", "count_distinct")]) if said.num_rows else None
        if said is not None:
            torn = said["row"].filter(pc.greater(said["label_count_distinct"], 1)).to_numpy()
            self._refuse(torn, part, "it also gives another label for", "ambiguous_label")
        return rows, own

    def _refuse(self, rows: Ints, part: Part, fault: str, code: str) -> None:
        if len(rows) and self.ids is not None:
            ids = listed(dict.fromkeys(self.ids.take(rows).to_pylist()))
            raise InputError(
                f"{part.name} gives a label, but {fault} its {self.id_column!r}: {ids}.", code=code
            )
