"""The part of an answer that is made and not yet sent. It waits in a temporary file."""

import asyncio
import contextlib
import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from typing import IO, Self

from anyio import to_thread

SENT_BYTES = 1 << 18
SPARED_BYTES = 1 << 30
"""Of the disk, which the database may share. A backlog takes at most half of what is free beyond this."""


class Backlog:
    def __init__(self) -> None:
        self._pieces: asyncio.Queue[range | memoryview | None] = asyncio.Queue()
        self._file: IO[bytes] | None = None
        self._written = self._sent = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            # Freeing a gigabyte takes the system up to a second.
            asyncio.get_running_loop().run_in_executor(None, self._file.close)

    async def add(self, piece: bytes | bytearray) -> None:
        """Returns at once if the disk has room, and otherwise when the piece is sent."""
        if self._sent == self._written:
            self._sent = self._written = 0
        if await to_thread.run_sync(self._write, piece, self._written):
            self._pieces.put_nowait(range(self._written, self._written + len(piece)))
            self._written += len(piece)
        else:
            self._pieces.put_nowait(memoryview(piece))
            await self._pieces.join()

    def end(self) -> None:
        self._pieces.put_nowait(None)

    async def bodies(self) -> AsyncIterator[bytes]:
        while (piece := await self._pieces.get()) is not None:
            for start in range(0, len(piece), SENT_BYTES):
                part = piece[start : start + SENT_BYTES]
                yield await to_thread.run_sync(self._read, part) if isinstance(part, range) else bytes(part)
            if isinstance(piece, range):
                self._sent += len(piece)
            self._pieces.task_done()

    def _write(self, piece: bytes | bytearray, at: int) -> bool:
        with contextlib.suppress(OSError):
            if at + len(piece) < shutil.disk_usage(tempfile.gettempdir()).free - SPARED_BYTES:
                self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                return os.pwrite(self._file.fileno(), piece, at) == len(piece)
        return False

    def _read(self, part: range) -> bytes:
        assert self._file is not None
        return os.pread(self._file.fileno(), len(part), part.start)
