"""A new folder that gets a result as Parquet files, from any number of workers."""

import os
import secrets
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Self, TypedDict

import pyarrow as pa

from steelyard.core.errors import InputError
from steelyard.core.files import write_whole
from steelyard.core.tables.references import as_url
from steelyard.core.tables.references.folders import Folder, reaching
from steelyard.core.tables.references.urls import ANY_URL, Address, AllowedUrls
from steelyard.core.tables.write import parquet_pieces

SUCCESS, BEGUN = "_SUCCESS", "_begun-"
MOST_LISTED = 100_000


class OutputFile(TypedDict):
    name: str
    rows: int
    size: int


@dataclass(frozen=True)
class Output(Folder):
    """A file appears whole or not at all. Its name holds the `writer`, so a part that runs again replaces
    only its own earlier file, and two jobs cannot share a folder unnoticed.
    """

    writer: str

    @classmethod
    def at(cls, url: str | os.PathLike[str], allowed: AllowedUrls = ANY_URL, writer: str = "") -> Self:
        if (address := Address.of(as_url(url))).scheme == "postgresql":
            raise InputError("`output` must be a folder under s3:// or file://.", code="invalid_url")
        return cls(allowed.check(address, "`output`"), allowed, writer or secrets.token_hex(8))

    def check(self) -> bool:
        """That the folder is new, or this writer has begun on it, which gives True."""
        names = self._listed()
        if not (is_begun := any(self.writer in name for name in names)):
            self._refuse_others(names)
        return is_begun

    def claim(self) -> None:
        """Before the work, so that a second job for the folder, or a lack of rights, shows at once."""
        if not self.check():
            self._put(BEGUN + self.writer, [])
            self._refuse_others(self._listed())

    def write(self, number: int, batches: Iterable[pa.Table], prefix: str = "part") -> list[OutputFile]:
        """One file, or none for no rows. A `prefix` that starts with _ marks one for `finish` to remove."""
        file = OutputFile(name=f"{prefix}-{number:05}-{self.writer}.parquet", rows=0, size=0)

        def counted(batch: pa.Table) -> pa.Table:
            file["rows"] += batch.num_rows
            return batch

        if (first := next(rest := (batch for batch in batches if batch.num_rows), None)) is None:
            return []
        file["size"] = self._put(file["name"], parquet_pieces(map(counted, chain([first], rest))))
        return [file]

    def finish(self, files: Sequence[OutputFile]) -> None:
        """Mark the result as whole, if the folder holds these files and no other writer's."""
        names = set(self._listed())
        self._refuse_others(name for name in names if name.startswith(BEGUN) or name[0] not in "_.")
        for file in files:
            self.require(file)
        with reaching(self.address):
            for name in names - {file["name"] for file in files}:
                if self.writer in name:
                    self._system.delete_file(self._path(name))
        self._put(SUCCESS, [])

    def require(self, file: OutputFile) -> None:
        if (self.state(file["name"]) or [None])[0] != file["size"]:
            message = f"{file['name']} in {self.address} has changed or gone since it was written."
            raise InputError(message, code="output_changed")

    def _listed(self) -> list[str]:
        with reaching(self.address):
            if self._system.get_file_info(self._path("")).is_file:
                raise InputError(
                    f"`output` must be a new or empty folder, but {self.address} is a file.",
                    code="output_exists",
                )
            return list(islice(self._names(), MOST_LISTED))

    def _refuse_others(self, names: Iterable[str]) -> None:
        other = next((name for name in names if self.writer not in name), None)
        if other is not None:
            message = f"`output` must be a new or empty folder, but {self.address} has {other}."
            raise InputError(message, code="output_exists")

    def _put(self, name: str, pieces: Iterable[bytes]) -> int:
        path = self._path(name)
        with reaching(self.address):
            if self.address.scheme == "file":
                Path(path).parent.mkdir(parents=True, exist_ok=True)
                write_whole(Path(path), pieces, self.writer, is_durable=True)
                return Path(path).stat().st_size
            # An upload is completed when its stream is dropped, so it starts only once all is there.
            with tempfile.TemporaryFile() as whole:
                whole.writelines(pieces)
                whole.seek(0)
                with self._system.open_output_stream(path, compression=None) as stream:
                    while piece := whole.read(2**23):
                        stream.write(piece)
                return whole.tell()
