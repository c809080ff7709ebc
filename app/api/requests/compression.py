"""Request bodies with a Content-Encoding, unpacked a little at a time."""

import asyncio
import zlib

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

from steelyard.core.errors import InputError

PIECE_BYTES = 1 << 18
WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "x-gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}


class Unpacking:
    """An ASGI `receive` that gives the plain body."""

    def __init__(self, receive: Receive, encoding: str) -> None:
        if encoding not in WINDOW_BITS:
            message = "The Content-Encoding must be gzip or deflate."
            raise HTTPException(415, message, {"Accept-Encoding": "gzip, deflate"})
        self._receive, self._encoding = receive, encoding
        self._stream = zlib.decompressobj(WINDOW_BITS[encoding])
        self._packed, self._more_comes = b"", True

    async def __call__(self) -> Message:
        if not self._packed and self._more_comes:
            if (message := await self._receive())["type"] != "http.request":
                return message
            self._packed, self._more_comes = message.get("body", b""), message.get("more_body", False)
        await asyncio.sleep(0)  # A few bytes can unpack to very many.
        if self._stream.eof and self._packed:
            self._stream = zlib.decompressobj(WINDOW_BITS[self._encoding])  # A further member.
        try:
            body = self._stream.decompress(self._packed, PIECE_BYTES)
        except zlib.error as error:
            raise self._damaged() from error
        self._packed = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
        has_input = bool(self._packed or self._more_comes)
        if not (has_input or body or self._stream.eof):
            raise self._damaged()
        return {"type": "http.request", "body": body, "more_body": has_input or not self._stream.eof}

    def _damaged(self) -> InputError:
        message = f"The body is cut short, or is not the {self._encoding} that its Content-Encoding says."
        return InputError(message, code="unreadable_file")
