"""A typed table as it is kept: Parquet, with what Parquet cannot say in its metadata."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from io import RawIOBase
from itertools import chain
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csr_array

from steelyard.core.arrays import Ints
from steelyard.core.errors import Notice
from steelyard.core.tables.picked import within
from steelyard.core.tables.scan import Scan
from steelyard.core.tables.table import Table, blank_rows

_KEY = b"steelyard"
# No user's column has a tab in its name.
_INDICES, _VALUES = "\tindices", "\tvalues"
_ORIGINALS, _OFFSETS = "\toriginals\t", "\toffsets\t"
_GROUP_CELLS, _GROUP_ROWS = 2**21, 2**18


def write_stored(tables: Iterable[Table], file: IO[bytes]) -> None:
    """One table from its parts, which have the same columns. The first gives the notes."""
    first = next(rest := iter(tables))
    about = {
        "version": 1,
        "types": first.types,
        "spellings": first.spellings,
        "conventions": first.conventions,
        "notes": [asdict(note) for note in first.notes],
        "sparse_width": None if first.sparse is None else first.sparse.shape[1],
        "missing": first.missing,
        "imposed": first.imposed,
        "coded": first.coded,
    }
    schema = _flat(first.slice(0, 0)).schema.with_metadata({_KEY: json.dumps(about)})
    # Dictionaries, statistics and compression cost floats much time and save little. Whole numbers and dates
    # pack smaller, and sooner, as differences.
    counts = [one.name for one in schema if one.type == pa.int64() or pa.types.is_timestamp(one.type)]
    plain = {*counts, *(one.name for one in schema if one.type == pa.float64())}
    with pq.ParquetWriter(
        file,
        schema,
        use_dictionary=[name for name, kind in first.types.items() if kind == "category"],
        column_encoding=dict.fromkeys(counts, "DELTA_BINARY_PACKED"),
        compression={name: "none" if name in plain else "snappy" for name in schema.names},
        write_statistics=False,
    ) as writer:
        for table in chain([first], rest):
            writer.write_table(_flat(table), min(_GROUP_ROWS, table.rows_in(_GROUP_CELLS)))


def _flat(table: Table) -> pa.Table:
    more = {_ORIGINALS + name: values for name, values in table.originals.items()}
    more |= {_OFFSETS + name: values for name, values in table.offsets.items()}
    if table.sparse is not None:
        starts = pa.array(table.sparse.indptr, pa.int64())
        more[_INDICES] = pa.LargeListArray.from_arrays(starts, table.sparse.indices)
        more[_VALUES] = pa.LargeListArray.from_arrays(starts, table.sparse.data)
    data = table.data
    return pa.table([*data.columns, *more.values()], names=[*data.column_names, *more]) if more else data


@dataclass(frozen=True)
class StoredScan(Scan):
    open: Callable[[], IO[bytes] | RawIOBase]

    def _read(self, names: Sequence[str]) -> Table:
        stored = _Stored(parquet := pq.ParquetFile(self.open()), names)
        if self.rows == parquet.metadata.num_rows:
            return stored.table(parquet.read(stored.keys))
        if not stored.keys:
            return stored.table(blank_rows(self.rows))
        # A group at a time, so that the rows which are left out are never all in memory.
        parts = [parquet.read_row_groups([], stored.keys)]
        for group, start, stop in stored.groups():
            if len(rows := self._within(start, stop)):
                parts.append(parquet.read_row_group(group, stored.keys).take(rows))
        return stored.table(pa.concat_tables(parts).combine_chunks())

    def _stream(self, names: Sequence[str], size: int) -> Iterator[Table]:
        parquet = pq.ParquetFile(self.open(), buffer_size=2**16, pre_buffer=False)
        stored = _Stored(parquet, names)
        for group, start, stop in stored.groups():
            if not len(rows := self._within(start, stop)):
                continue
            batches = parquet.iter_batches(size, [group], stored.keys, use_threads=False)
            for data, _ in picked_rows(batches, rows):
                yield stored.table(data)

    def _cuts(self) -> Sequence[int]:
        return [start for _, start, _ in _Stored(pq.ParquetFile(self.open()), []).groups()]


def picked_rows(batches: Iterable[pa.RecordBatch], rows: Ints) -> Iterator[tuple[pa.Table, Ints]]:
    """Those of the rising `rows` that each batch has, and which they are. It stops after the last."""
    start = 0
    for batch in batches:
        if len(some := within(rows, start, stop := start + batch.num_rows)):
            data, is_stretch = pa.Table.from_batches([batch]), some[-1] - some[0] < len(some)
            if not batch.num_columns:
                yield blank_rows(len(some)), start + some
            else:
                yield data.slice(some[0], len(some)) if is_stretch else data.take(some), start + some
        if (start := stop) > rows[-1]:
            return


def stretch_of(file: Any, start: int, stop: int, names: list[str] | None = None) -> Iterator[pa.Table]:
    """These rows of any Parquet file, in at least one batch. Only the groups that hold them are read."""
    parquet, first = pq.ParquetFile(file, buffer_size=2**16, pre_buffer=False), 0
    if start >= min(stop, parquet.metadata.num_rows):
        yield parquet.read_row_groups([], names)
    for group in range(parquet.num_row_groups):
        last = first + parquet.metadata.row_group(group).num_rows
        if len(rows := within(range(start, stop), first, last)):
            batches = parquet.iter_batches(2**16, [group], names, use_threads=False)
            yield from (data for data, _ in picked_rows(batches, rows))
        first = last


class _Stored:
    def __init__(self, parquet: pq.ParquetFile, names: Sequence[str]) -> None:
        schema = parquet.schema_arrow
        self.parquet = parquet
        self.about: dict[str, Any] = json.loads(schema.metadata[_KEY])
        self.names = dict.fromkeys(names)
        present = set(schema.names)
        self.originals, self.offsets = (
            [name for name in self.names if side + name in present] for side in (_ORIGINALS, _OFFSETS)
        )
        self.keys = [
            *self.names,
            *(_ORIGINALS + name for name in self.originals),
            *(_OFFSETS + name for name in self.offsets),
            *(key for key in (_INDICES, _VALUES) if key in present),
        ]

    def groups(self) -> Iterator[tuple[int, int, int]]:
        """Each row group's number, and where its rows start and stop."""
        metadata, stop = self.parquet.metadata, 0
        for group in range(metadata.num_row_groups):
            yield group, stop, (stop := stop + metadata.row_group(group).num_rows)

    def table(self, data: pa.Table) -> Table:
        about, names, width = self.about, self.names, self.about["sparse_width"]
        return Table(
            data.select(list(names)).replace_schema_metadata(None) if names else data.select([]),
            {name: about["types"][name] for name in names},
            {name: (no, yes) for name, (no, yes) in about["spellings"].items() if name in names},
            None if width is None else _sparse(data, width),
            [Notice(**note) for note in about["notes"]],
            {name: convention for name, convention in about["conventions"].items() if name in names},
            originals={name: data[_ORIGINALS + name] for name in self.originals},
            offsets={name: data[_OFFSETS + name] for name in self.offsets},
            missing=about.get("missing", []),
            imposed=[name for name in about.get("imposed", []) if name in names],
            coded=[name for name in about.get("coded", []) if name in names],
        )


def _sparse(data: pa.Table, width: int) -> csr_array:
    indices, values = (data[name].combine_chunks() for name in (_INDICES, _VALUES))
    # scikit-learn's solvers take only 32-bit indices.
    form = np.int32 if max(len(values.flatten()), width) < 2**31 else np.int64
    starts = np.array(indices.offsets, form)
    parts = np.array(values.flatten()), np.array(indices.flatten(), form), starts - starts[0]
    return csr_array(parts, shape=(data.num_rows, width))
