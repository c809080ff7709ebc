"""Several target tables as one, in which later labels find the earlier rows that they belong to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.align.cell_pairs import CellPair, plain_words
from steelyard.core.align.reconcile import reconcile
from steelyard.core.align.same_rows import NEW, SEVERAL, SameRows, shared_key, typed_ids
from steelyard.core.align.where import Part, Selection
from steelyard.core.arrays import Ints, stack_sparse
from steelyard.core.errors import InputError, Notice
from steelyard.core.tables.catalogue import MemoryCatalogue
from steelyard.core.tables.names import listed
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_text
from steelyard.core.tables.typing.field import STRINGS, Field
from steelyard.core.tables.typing.originals import as_typed


class StackedParts:
    """The parts must know the job's names for their columns, and `target` has those names."""

    def __init__(
        self, parts: Sequence[Part], sources: Sequence[Part], label: str | None, id_column: str | None
    ) -> None:
        self.target, self._sources, self._label, self._id_column = parts[0], sources, label, id_column
        self.notices: list[Notice] = []
        self.added: Counter[str] = Counter()
        """What the later data sets brought: `labels`, `changed_labels` and `rows`."""
        if parts[1:] and parts[0].sparse is None and set(parts[0].own_names) <= {label, id_column}:
            message = "has no features. In `target`, labels go after the rows that they belong to."
            raise InputError(f"{parts[0].name} {message}", code="unmatched_label")
        for part in parts[1:]:
            self._add(self.target, part)

    def _add(self, earlier: Part, later: Part) -> None:
        for part in earlier, later:
            part.load(part.own_names)
        name, count = self._label or "", earlier.rows
        labels = self._labels(earlier, later)
        codes = CellPair.of_words(as_text(labels.data[name]), count)
        found = self._match(earlier, later, codes)
        new, is_labelled = np.flatnonzero(found == NEW), ~np.isnan(codes.later)
        labelled_by, giving = np.arange(count), np.flatnonzero(is_labelled & (found >= 0))
        labelled_by[found[giving]] = count + giving
        before, after = codes.earlier, np.r_[codes.earlier, codes.later][labelled_by]
        added = {
            "labels": int((np.isnan(before) & ~np.isnan(after)).sum() + is_labelled[new].sum()),
            "changed_labels": int((np.abs(before - after) > 0).sum()),
            "rows": len(new),
        }
        if not any(added.values()):
            why = "their labels are known already" if len(giving) else f"none has a label in {name!r}"
            message = f"{later.name} adds nothing: the target has all its rows"
            raise InputError(f"{message}, and {why}." if name else f"{message}.", code="nothing_added")
        self.added.update(added)

        later.keep(new)
        # Rows that only brought labels have no say in the columns or their types.
        parts = [earlier, later] if len(new) else [earlier]
        names = [own for part in parts for own in part.own_names if part is earlier or part.filled(own)]
        names += [name] if later.has(name) else []
        labels = labels.take(np.r_[labelled_by, count + new])
        columns = [labels if own == name else _column(parts, own) for own in dict.fromkeys(names)]
        catalogue = MemoryCatalogue({earlier.dataset: _joined(columns, parts)})
        self.target = Part(
            Selection(dataset=earlier.dataset), catalogue, "target", f"{earlier.name} + {later.name}"
        )
        self.target.own_names = {own: own for own in names}
        self.target.where = {
            own: own
            for part in (earlier, later)
            for own, there in part.own_names.items()
            if there in part.where.values()
        }

    def _match(self, earlier: Part, later: Part, labels: CellPair) -> Ints:
        """For each later row the earlier one that it is, `NEW`, or `SEVERAL` for one that can be dropped."""
        named = self._id_column or ""
        traits = [name for name in earlier.own_names if name not in (self._label, named)]
        shared = list(filter(later.has, traits))
        only_labels = later.sparse is None and 2 * len(shared) < len(traits)
        is_named = earlier.has(named) and later.has(named)
        key = named if is_named else shared_key(earlier, later, shared, any_type=only_labels)
        only_labels |= later.sparse is None and shared == [key] != traits
        if only_labels:
            self._check_labels(later, key)
        same = SameRows(earlier, later, [name for name in shared if name != key], key, labels)
        if key is not None:
            same.by_id(is_named=is_named)
            self._check_ids(same, key, only_labels=only_labels)
        if only_labels:
            return np.where(same.found == NEW, SEVERAL, same.found)
        same.by_cells()
        if same.reused_ids and is_named:
            message = (
                f"{same.reused_ids:,} rows of {later.name} have an earlier row's {key!r}, but other cells."
            )
            self.notices.append(Notice("ids_reused", f"{message} They were added as new rows.", [named]))
        return same.found

    def _check_labels(self, part: Part, key: str | None) -> None:
        """A data set without the features can only be there for its labels."""
        message = f"{part.name} has too few of the target's columns to add rows to it"
        if not part.has(self._label or ""):
            wanted = f"no column {self._label!r}" if self._label else "the job names no `label`"
            raise InputError(f"{message}, and {wanted}. It has {listed(part.stored)}.", code="missing_column")
        if key is None:
            message += ". To add its labels, set `id_column` to a column that both have."
            raise InputError(message, code="unmatched_label")

    def _check_ids(self, same: SameRows, key: str, *, only_labels: bool) -> None:
        found, labels = same.found, same.labels.later
        giving, last = same.is_labelled & (found >= 0), np.full(same.earlier.rows, np.nan)
        last[found[giving]] = labels[giving]
        lacking = "no target row with its other cells has" if same.reused_ids else "no target row has"
        for is_faulty, fault, code in (
            (same.is_labelled & (found == SEVERAL), "several target rows have", "ambiguous_label"),
            (same.is_labelled & (found == NEW) & only_labels, lacking, "unmatched_label"),
            (giving & (last[found.clip(0)] != labels), "it also gives another label for", "ambiguous_label"),
        ):
            if is_faulty.any():
                ids = listed(pc.unique(typed_ids(same.later, key).filter(is_faulty)).to_pylist())
                raise InputError(
                    f"{same.later.name} gives a label, but {fault} its {key!r}: {ids}.", code=code
                )

    def _labels(self, earlier: Part, later: Part) -> Table:
        """Of both parts. Later ones are typed by hand, and take the spelling that their class has."""
        name = self._label or ""
        table = _column([earlier, later], name, is_label=True)
        if table.types[name] not in STRINGS:
            return table
        cells, theirs = (
            table.data[name],
            [Field(name, "category").cells(p.column(name)) for p in self._sources],
        )
        ours, sources = _by_plain_form(cells[: earlier.rows]), _by_plain_form(_chained(theirs))
        given, spelt = _by_plain_form(cells[earlier.rows :]), dict[str, str]()
        for form, words in given.items():
            # Classes such as a and A, which some file uses side by side, stay apart.
            if len(known := ours.get(form) or sources.get(form, [])) == 1 >= len(sources.get(form, [])):
                spelt |= {word: known[0] for word in words if word != known[0]}
        if not spelt:
            return table
        shown = ", ".join(f"{word!r} as {spelt[word]!r}" for word in sorted(spelt)[:8])
        self.notices.append(
            Notice("values_matched", f"In {later.name}, labels were read so: {shown}.", [name])
        )
        right = pc.take(pa.array(spelt.values()), pc.index_in(cells, pa.array(spelt.keys())))
        return table.with_column(name, table.types[name], pc.coalesce(right, cells))


def _by_plain_form(cells: pa.ChunkedArray) -> dict[str, list[str]]:
    words, found = pa.chunked_array([pc.unique(cells).drop_null()]), dict[str, list[str]]()
    for form, word in zip(plain_words(words).to_pylist(), words.to_pylist(), strict=True):
        found.setdefault(form, []).append(word)
    return found


def _column(parts: Sequence[Part], name: str, *, is_label: bool = False) -> Table:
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
