"""A resource's bytes, kept as rows of bounded size."""

import io
from collections.abc import Iterator
from typing import IO, Any

import sqlalchemy as sa

from steelyard.app.errors import NotFound
from steelyard.app.store.database import Database
from steelyard.app.store.schema import chunks

CHUNK_BYTES = 2 << 20


def write_part(connection: sa.Connection, resource_id: str, part: str, file: IO[bytes]) -> None:
    start = file.seek(0)
    while data := file.read(CHUNK_BYTES):
        connection.execute(
            chunks.insert(), {"resource_id": resource_id, "part": part, "start": start, "data": data}
        )
        start += len(data)


class PartReader(io.RawIOBase):
    """A seekable file over the chunks, so that reading a few Parquet columns fetches only those."""

    def __init__(self, database: Database, resource_id: str, part: str) -> None:
        self._database = database
        self._resource_id = resource_id
        self._mine = (chunks.c.resource_id == resource_id) & (chunks.c.part == part)
        self._position = 0
        # The last chunk gives the size, and holds the footer that Parquet reads first.
        self._start, self._chunk = self._fetch(sa.true())
        self.size = self._start + len(self._chunk)

    def _fetch(self, condition: sa.ColumnElement[bool]) -> tuple[int, bytes]:
        query = sa.select(chunks.c.start, chunks.c.data).where(self._mine, condition)
        row = self._database.first(query.order_by(chunks.c.start.desc()).limit(1))
        if row is None:
            raise NotFound("content for", self._resource_id)
        return row.start, row.data

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        view, filled = memoryview(buffer), 0
        while filled < len(view) and self._position < self.size:
            if not self._start <= self._position < self._start + len(self._chunk):
                self._start, self._chunk = self._fetch(chunks.c.start <= self._position)
            piece = memoryview(self._chunk)[self._position - self._start :][: len(view) - filled]
            view[filled : filled + len(piece)] = piece
            filled += len(piece)
            self._position += len(piece)
        return filled

    def readall(self) -> bytes:
        return self.read(self.size) or b""

    def pieces(self) -> Iterator[bytes]:
        while piece := self.read(CHUNK_BYTES):
            yield piece
