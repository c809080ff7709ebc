"""A table in files that stay where they are: pinning it, and scanning it."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import numpy as np
import orjson
import pyarrow as pa

from steelyard.core.arrays import Ints
from steelyard.core.errors import InputError, Notice
from steelyard.core.tables.distinct import Distinct, distinct_cells
from steelyard.core.tables.names import listed
from steelyard.core.tables.options import DEFAULT_LIMITS, ReadOptions
from steelyard.core.tables.picked import Picked
from steelyard.core.tables.references.files import PinnedFile, RawRows, is_csv
from steelyard.core.tables.references.folders import Files
from steelyard.core.tables.references.settled import Settled, decoded
from steelyard.core.tables.scan import PASS_ROWS, Scan
from steelyard.core.tables.table import Column, Table, blank_rows

BATCH_CELLS = 3_000_000
SETTLING_CELLS, SETTLING_PLACES = 2_000_000, 32


@dataclass(frozen=True)
class Pinned:
    files: list[PinnedFile]
    settled: Settled
    gaps: dict[str, int]

    @classmethod
    def of(cls, store: Files, names: list[str], options: ReadOptions, title: str) -> Self:
        """Reads Parquet files' footers and a few rows. CSV files state nothing, and are read through."""
        files, gaps, notes = _pin_each(store, *_data_files(store, names, options, title))
        if not (rows := sum(sum(file.groups) for file in files)):
            raise InputError(f"{title} has no rows.", code="empty_table")
        DEFAULT_LIMITS.check_cells(0, len(gaps))
        some = _settling_rows(files, max(SETTLING_CELLS // len(gaps), 1000))
        sample = list(_raw_rows(store, files, list(gaps), some, max(len(some) // SETTLING_PLACES, 4096)))
        settled = Settled.of(sample, options, is_whole=len(some) == rows)
        names = list(settled.types)
        if files[0].csv or len(some) == rows:
            gaps = Counter()
            for chunk in _raw_rows(store, files, names, range(rows), _batch_rows(names)):
                settled = settled.allowing(batch := settled.typed([chunk], names))
                gaps.update({column.name: column.missing for column in batch.columns})
        return cls(files, replace(settled, notes=notes + settled.notes), dict(gaps))

    @property
    def sha256(self) -> str:
        listing = [[file.name, file.size, file.version] for file in self.files]
        return hashlib.sha256(orjson.dumps(listing)).hexdigest()

    def scan(self, store: Files) -> "ReferenceScan":
        columns = [Column(name, kind, self.gaps[name]) for name, kind in self.settled.types.items()]
        rows = sum(sum(file.groups) for file in self.files)
        return ReferenceScan(columns, range(rows), self, store, sha256=self.sha256)


@dataclass(frozen=True)
class ReferenceScan(Scan):
    pinned: Pinned
    store: Files

    def distinct(self, names: Sequence[str]) -> Iterator[dict[str, Distinct]]:
        for chunk in self._raw(names, PASS_ROWS):
            yield {name: self._distinct(chunk, name) for name in names}

    def _distinct(self, chunk: RawRows, name: str) -> Distinct:
        values, codes = distinct_cells(chunk.data[name])

        def typed(rows: Ints) -> Distinct:
            raw = RawRows(pa.table({name: values}), chunk.file, rows)
            return Distinct(self.pinned.settled.typed([raw], [name]), codes)

        if codes is None:
            return typed(chunk.rows)
        try:
            return typed(rows := np.zeros(len(values), np.int64))
        except InputError:
            # A value that breaks the type is named by its first row.
            rows[codes[::-1]] = chunk.rows[::-1]
            return typed(rows)

    def _read(self, names: Sequence[str]) -> Table:
        if not names:
            return Table(blank_rows(self.rows), {}, notes=self.pinned.settled.notes)
        names, chunks = list(dict.fromkeys(names)), []
        for chunk in self._raw(names, _batch_rows(names)):
            # A few rows would else keep their whole dictionary.
            columns = {name: decoded(chunk.data[name]) for name in names}
            chunks.append(replace(chunk, data=pa.table(columns)))
        table = self.pinned.settled.typed(chunks, names)
        return replace(table, data=table.data.combine_chunks())

    def _stream(self, names: Sequence[str], size: int) -> Iterator[Table]:
        settled = self.pinned.settled
        for chunk in self._raw(names, max(size, min(_batch_rows(names), self._last + 1))):
            batch = settled.even(settled.typed([chunk], names))
            yield from (batch.slice(at, size) for at in range(0, batch.rows, size))

    def _raw(self, names: Sequence[str], size: int) -> Iterator[RawRows]:
        pinned = self.pinned
        return _raw_rows(self.store, pinned.files, names, self.picked, size, pinned.settled.repeating)

    def _partitions(self) -> Sequence[str]:
        return list(self.pinned.files[0].keys)

    def _cuts(self) -> Sequence[int]:
        return list(accumulate(rows for file in self.pinned.files for rows in file.groups))


def _batch_rows(names: Collection[str]) -> int:
    return min(PASS_ROWS, BATCH_CELLS // max(len(names), 1))


def _raw_rows(
    store: Files,
    files: list[PinnedFile],
    names: Sequence[str],
    picked: Picked,
    size: int,
    coded: Collection[str] = (),
) -> Iterator[RawRows]:
    for file, start in zip(files, accumulate((sum(file.groups) for file in files), initial=0), strict=False):
        yield from file.read(store, names, picked, start, size, coded)


def _data_files(
    store: Files, names: list[str], options: ReadOptions, title: str
) -> tuple[list[str], ReadOptions, list[Notice]]:
    if options.format not in (None, "csv", "tsv", "parquet") or options.skip_lines or options.sheet:
        message = "Only Parquet and CSV files are read by reference, and with no `skip_lines` or `sheet`."
        raise InputError(message, code="unsupported_format")
    # Hive and Athena give their files no ending.
    parquet = r"\.(parquet|parq|pq)$|(^|/)[^./]+$"
    data = [one for one in names if is_csv(one, options) or options.format or re.search(parquet, one.lower())]
    if not options.format and any(re.search(r"\.(parquet|parq|pq)$", name.lower()) for name in data):
        data = [name for name in data if not name.lower().endswith(".txt")]
    others = sorted(set(names) - set(data))
    if not (data := [name for name in data if (store.state(name) or (1,))[0]]):
        found = f" It has {listed(others)}. If those are either, set `format`." * bool(others)
        raise InputError(f"There is no Parquet or CSV file at {title}.{found}", code="no_files")
    if len(kinds := {is_csv(name, options): name for name in data}) > 1:
        message = f"{title} has both CSV and other files: {listed(kinds.values())}."
        raise InputError(f"{message} Choose with a glob, such as **/*.csv.", code="unsupported_format")
    notes = [Notice("files_left_out", f"Left out what is neither Parquet nor CSV: {listed(others)}.")]
    return data, options, notes * bool(others)


def _pin_each(
    store: Files, names: list[str], options: ReadOptions, notes: list[Notice]
) -> tuple[list[PinnedFile], Counter[str], list[Notice]]:
    files: list[PinnedFile] = []
    gaps: Counter[str] = Counter()
    held: Counter[str] = Counter()
    for name in names:
        file, own_gaps, own_notes = PinnedFile.of(store, name, options)
        if not files:
            notes = notes + own_notes
        if file.csv and not files:
            # A short file may not show what the first did.
            shown = {"separator": file.csv.separator, "header_line": file.csv.skip}
            options = options.model_copy(update=shown)
        files.append(file)
        gaps.update(own_gaps)
        held.update(dict.fromkeys(own_gaps, sum(file.groups)))
    rows = sum(sum(file.groups) for file in files)
    if lacking := {name: rows - count for name, count in held.items() if count < rows}:
        gaps.update(lacking)
        notes = [
            *notes,
            Notice("column_lacking", "Some files lack the column, and have gaps.", list(lacking)),
        ]
    return files, gaps, notes


def _settling_rows(files: list[PinnedFile], most: int) -> Ints:
    """All of a small table. Else the first rows of parts from all over it, which are the cheapest to read."""
    sizes = np.array([rows for file in files for rows in file.groups if rows])
    if sizes.sum() <= most:
        return np.arange(sizes.sum())
    parts = np.unique(np.linspace(0, len(sizes) - 1, SETTLING_PLACES).round().astype(int))
    starts = np.cumsum(sizes) - sizes
    return np.concatenate([starts[at] + np.arange(min(sizes[at], most // len(parts))) for at in parts])
