"""Reading request bodies, always within a limit and whatever their Content-Type claims."""

import asyncio
import email.message
import os
import shutil
import tempfile
import zlib
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO, Any

import orjson
import psutil
from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import MultiDict, UploadFile
from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

from steelyard.app.settings import MEGABYTE
from steelyard.app.store.uploads import Upload
from steelyard.core.errors import InputError, LimitError

MAX_JSON_BYTES = 8 * MEGABYTE
SPOOL_PREFIX = "steelyard-upload-"


def limited(request: Request, max_bytes: float, setting: str = "") -> Request:
    """The same request with its body unpacked, refusing a larger one as soon as that is known."""
    received = 0
    encoding = request.headers.get("content-encoding", "").strip().lower()
    source = request.receive if encoding in ("", "identity") else Unpacking(request.receive, encoding)

    def check(size: int) -> None:
        if size > max_bytes:
            limit = f"{max_bytes / MEGABYTE:g} MB" + (f" ({setting})" if setting else "")
            raise LimitError(f"The body is larger than the limit of {limit}.", code="body_too_large")

    async def receive() -> Message:
        nonlocal received
        message = await source()
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)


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


def parse_json(body: bytes) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise InputError(f"The body is not JSON: {error}.", code="invalid_json") from error


class JsonRoute(APIRoute):
    """For routes with a typed body: `curl -d` calls its JSON a form, and FastAPI would read any size."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_as_json(request: Request) -> Response:
            message = {
                "type": "http.request",
                "body": _dump(parse_json(await limited(request, MAX_JSON_BYTES).body())),
            }
            headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
            request.scope["headers"] = [*headers, (b"content-type", b"application/json")]

            async def receive() -> Message:
                return message

            return await handle(Request(request.scope, receive))

        return handle if self.body_field is None else handle_as_json


def _dump(body: Any) -> bytes:
    try:
        return orjson.dumps(body)
    except orjson.JSONEncodeError as error:
        raise LimitError("The JSON is nested too deeply.") from error


@asynccontextmanager
async def spooled(
    request: Request, max_mb: float, body: bytes | None = None, setting: str = "STEELYARD_MAX_UPLOAD_MB"
) -> AsyncIterator[Upload]:
    """The raw body, or a form's `file`, on disk until the block ends. `body` is one already read."""
    request = limited(request, max_mb * MEGABYTE, setting)
    fields = MultiDict(request.query_params)
    filename, content_type = None, request.headers.get("content-type")
    # On a busy disk, making or freeing a file can take a second, for which the event loop must not stop.
    with await asyncio.to_thread(_new_spool) as file:
        if body is not None:
            file.write(body)
        elif is_form(request):
            filename, content_type = await _spool_form(request, file, fields)
        else:
            async for piece in request.stream():
                file.write(piece)
        file.flush()
        name, header = fields.pop("name", filename), email.message.Message()
        header["content-type"] = content_type or ""
        charset = {"encoding": [found]} if (found := header.get_content_charset()) else {}
        yield Upload(Path(file.name), name, charset | {key: fields.getlist(key) for key in fields})
        await asyncio.to_thread(file.close)


def _new_spool() -> IO[bytes]:
    return tempfile.NamedTemporaryFile(prefix=f"{SPOOL_PREFIX}{os.getpid()}-")


def is_form(request: Request) -> bool:
    content_type: bytes = dict(request.scope["headers"]).get(b"content-type", b"")
    return content_type.lower().startswith(b"multipart/form-data")


async def _spool_form(request: Request, file: IO[bytes], fields: MultiDict) -> tuple[str | None, str | None]:
    async with request.form(max_files=1, max_fields=50) as form:
        part = form.get("file")
        if not isinstance(part, UploadFile):
            raise InputError("The form needs a file in its field `file`: with curl, -F file=@PATH.")
        await asyncio.to_thread(shutil.copyfileobj, part.file, file, MEGABYTE)
        fields.update([(key, value) for key, value in form.multi_items() if isinstance(value, str)])
        return part.filename, part.content_type


def remove_stale_spools() -> None:
    """A killed service could not remove the uploads that it was receiving."""
    for path in Path(tempfile.gettempdir()).glob(f"{SPOOL_PREFIX}[0-9]*-*"):
        pid = path.name.removeprefix(SPOOL_PREFIX).partition("-")[0]
        gone = pid.isdecimal() and (int(pid) == os.getpid() or not psutil.pid_exists(int(pid)))
        if gone and os.access(path, os.W_OK):
            path.unlink(missing_ok=True)
