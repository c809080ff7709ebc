"""Rows that can be read only once, kept in a temporary file so that they can be scanned."""

import hashlib
import os
import tempfile
import weakref
from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from steelyard.core.tables.options import ReadOptions
from steelyard.core.tables.references.pinned import Pinned
from steelyard.core.tables.scan import Scan


def scan_stream(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch | pa.Table], options: ReadOptions, name: str
) -> Scan:
    spool = _Spool()
    with spool.open(name, "wb") as file, pq.ParquetWriter(file, schema) as writer:
        waiting: list[pa.Table] = []
        size = 0
        for batch in batches:
            waiting.append(pa.table(batch))
            if (size := size + batch.nbytes) > 2**25:
                writer.write_table(pa.concat_tables(waiting))
                waiting, size = [], 0
        writer.write_table(pa.concat_tables([schema.empty_table(), *waiting]))
    spool.file.seek(0)
    digest = hashlib.file_digest(spool.file, "sha256").hexdigest()
    pinned = Pinned.of(spool, [name], options.model_copy(update={"format": "parquet"}), name)
    return replace(pinned.scan(spool), sha256=digest)


class _Spool:
    """The file has no name, so it goes with the last scan of it, or with the process."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def open(self, name: str, mode: str = "rb") -> pa.NativeFile:
        return pa.OSFile(os.dup(self.file.fileno()), mode)

    def state(self, name: str) -> tuple[int, str]:
        return os.fstat(self.file.fileno()).st_size, ""
