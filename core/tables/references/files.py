"""A reference's Parquet and CSV files: what is pinned of each, and its cells before they are typed."""

import re
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Self
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from steelyard.core.arrays import Ints
from steelyard.core.errors import InputError, Notice, about
from steelyard.core.tables.formats.delimited import find_form
from steelyard.core.tables.formats.parquet import column_chunks, named_fields
from steelyard.core.tables.formats.text_file import open_text
from steelyard.core.tables.options import DEFAULT_LIMITS, NO_OVERRIDES, ReadOptions
from steelyard.core.tables.picked import Picked, within
from steelyard.core.tables.references.folders import Files, reaching
from steelyard.core.tables.stored import picked_rows
from steelyard.core.tables.table import blank_rows
from steelyard.core.tables.typing.build import clean_name, refuse_repeats

_HEAD_BYTES, _BLOCK_BYTES, _BUFFER_BYTES = 2**20, 2**23, 2**20


@dataclass(frozen=True)
class CsvForm:
    separator: str
    quotes: bool
    encoding: str
    skip: int
    """The lines above the data."""
    header: list[str]
    gap_words: tuple[str, ...]

    @classmethod
    def of(cls, file: pa.NativeFile, name: str, options: ReadOptions) -> tuple[Self, list[Notice]]:
        head = _unpacked(file, name).read(_HEAD_BYTES)
        if len(head) == _HEAD_BYTES and b"\0" not in head:
            head = head[: head.rfind(b"\n") + 1]
        with tempfile.NamedTemporaryFile() as start:
            (path := Path(start.name)).write_bytes(head)
            text = open_text(path, options.encoding, DEFAULT_LIMITS.line_length)
        dialect, layout, notes, gap_words = find_form(text, options, DEFAULT_LIMITS)
        cells = layout.header.cells if layout.header else [""] * layout.width
        header = [clean_name(cell) or f"column_{number}" for number, cell in enumerate(cells, 1)]
        refuse_repeats(header, "The header")
        form = cls(dialect.separator, dialect.quotes, text.encoding, layout.first_line - 1, header, gap_words)
        return form, notes + layout.notes

    def batches(self, file: pa.NativeFile, name: str, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        encoding = self.encoding.replace("utf_8", "utf8")
        reader = pyarrow.csv.open_csv(
            _unpacked(file, name),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=_BLOCK_BYTES,
                skip_rows=self.skip,
                column_names=self.header,
                encoding=encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator, quote_char=self.quotes and '"', newlines_in_values=self.quotes
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(self.header, pa.string()),
                include_columns=names or self.header[:1],
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        return (batch.select(names) for batch in reader)


@dataclass(frozen=True)
class RawRows:
    """Some rows of one file, with its own types."""

    data: pa.Table
    file: "PinnedFile"
    rows: Ints

    def place(self, row: int) -> str:
        return f"{self.file.name}, row {self.rows[row] + 1:,}"


@dataclass(frozen=True)
class PinnedFile:
    name: str
    size: int
    version: str
    groups: list[int] = field(default_factory=list)
    """The rows of each part that can be read by itself."""
    keys: dict[str, str | None] = field(default_factory=dict)
    """The values that its folders' names give, as in `year=2024/`, for columns that it does not hold."""
    csv: CsvForm | None = None

    @classmethod
    def of(cls, files: Files, name: str, options: ReadOptions) -> tuple[Self, Counter[str], list[Notice]]:
        """With each column's gaps, as far as a Parquet file states them."""
        pinned = cls(name, *(files.state(name) or (0, "")))
        gaps: Counter[str] = Counter()
        with pinned.reading(files), files.open(name) as file:
            if not is_csv(name, options):
                parquet, notes, form = pq.ParquetFile(file), list[Notice](), None
                metadata = parquet.metadata
                groups = [metadata.row_group(at).num_rows for at in range(metadata.num_row_groups)]
                gaps.update(dict.fromkeys(named_fields(parquet.schema_arrow, NO_OVERRIDES), 0))
                for _, chunk in column_chunks(metadata, list(range(metadata.num_columns))):
                    column = clean_name(chunk.path_in_schema.removesuffix(".list.element"))
                    if column in gaps and chunk.statistics:
                        gaps[column] += chunk.statistics.null_count or 0
            else:
                form, notes = CsvForm.of(file, name, options)
                with files.open(name) as whole:
                    groups = [sum(batch.num_rows for batch in form.batches(whole, name, []))]
                gaps.update(dict.fromkeys(form.header, 0))
        pinned.check(files)
        pairs = (step.partition("=") for step in name.split("/")[:-1] if "=" in step[1:])
        keys = {clean_name(unquote(key)): _key_value(value) for key, _, value in pairs}
        keys = {key: value for key, value in keys.items() if key not in gaps}
        gaps.update({key: sum(groups) * (value is None) for key, value in keys.items()})
        return replace(pinned, groups=groups, keys=keys, csv=form), gaps, notes

    def check(self, files: Files) -> None:
        if (state := files.state(self.name)) != (self.size, self.version):
            message = f"{self.name} {'has changed' if state else 'is gone'} since the data set was made."
            raise InputError(f"{message} Make a new one from its URL.", code="dataset_changed")

    @contextmanager
    def reading(self, files: Files) -> Iterator[None]:
        """A fault is put down to a change of the file, if there was one."""
        try:
            with about(f"In {self.name}"):
                yield
        except (OSError, pa.ArrowException, UnicodeError) as error:
            self.check(files)
            if getattr(error, "errno", None) or "AWS Error" in str(error):
                with reaching(self.name):
                    raise
            raise InputError(
                f"{self.name} cannot be read: {str(error)[:300]}", code="unreadable_file"
            ) from error

    def read(
        self,
        files: Files,
        names: Sequence[str],
        picked: Picked,
        start: int,
        size: int,
        coded: Collection[str],
    ) -> Iterator[RawRows]:
        """The picked rows, if the file begins at row `start` of the table. `coded` may come as dictionaries.

        Each batch is checked after it is read, so no row of another version gets out.
        """
        own = [name for name in names if name not in self.keys]
        for group, (first, last) in enumerate(pairwise(accumulate(self.groups, initial=0))):
            if not len(rows := within(picked, start + first, start + last)):
                continue
            if own:
                found = self._batches(files, group, own, rows, size, coded)
            else:
                self.check(files)
                found = (
                    (blank_rows(len(some)), some) for some in np.split(rows, range(size, len(rows), size))
                )
            for data, some in found:
                columns = {
                    name: data[name]
                    if name in data.column_names
                    else _repeated(self.keys.get(name), len(some))
                    for name in names
                }
                yield RawRows(pa.table(columns) if names else data, self, first + some)

    def _batches(
        self, files: Files, group: int, names: list[str], rows: Ints, size: int, coded: Collection[str]
    ) -> Iterator[tuple[pa.Table, Ints]]:
        with self.reading(files), files.open(self.name) as file:
            batches: Iterator[pa.RecordBatch]
            if self.csv:
                whole = self.csv.batches(file, self.name, [name for name in names if name in self.csv.header])
                batches = (one.slice(at, size) for one in whole for at in range(0, one.num_rows, size))
            else:
                batches = _parquet_batches(file, group, names, size, coded)
            for found in picked_rows(batches, rows):
                self.check(files)
                yield found
        self.check(files)


def is_csv(name: str, options: ReadOptions) -> bool:
    if options.format:
        return options.format != "parquet"
    return bool(re.search(r"\.(csv|tsv|txt)(\.gz)?$", name, re.IGNORECASE))


def _unpacked(file: pa.NativeFile, name: str) -> pa.NativeFile:
    return pa.CompressedInputStream(file, "gzip") if name.lower().endswith(".gz") else file


def _key_value(value: str) -> str | None:
    return None if value in ("", "__HIVE_DEFAULT_PARTITION__") else unquote(value)


def _repeated(value: str | None, rows: int) -> pa.Array:
    return (
        pa.nulls(rows) if value is None else pa.DictionaryArray.from_arrays(np.zeros(rows, np.int8), [value])
    )


def _parquet_batches(
    file: pa.NativeFile, group: int, names: list[str], size: int, coded: Collection[str]
) -> Iterator[pa.RecordBatch]:
    plain = pq.ParquetFile(file)
    fields, metadata = named_fields(plain.schema_arrow, NO_OVERRIDES), plain.metadata
    wanted = {fields[name].name: name for name in names if name in fields}
    leaves = [
        at for at in range(metadata.num_columns) if wanted.get(metadata.schema.column(at).path) in coded
    ]
    chunks = (metadata.row_group(group).column(at) for at in leaves)
    parquet = pq.ParquetFile(
        file,
        metadata=metadata,
        # Arrow cannot read delta-encoded strings into dictionaries.
        read_dictionary=[one.path_in_schema for one in chunks if "DELTA" not in "".join(one.encodings)],
        buffer_size=_BUFFER_BYTES,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",
    )
    for batch in parquet.iter_batches(size, [group], list(wanted)):
        yield batch.select(list(wanted)).rename_columns(list(wanted.values())) if wanted else batch
