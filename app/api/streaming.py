"""Answers made piece by piece, which hold their memory only while they are made."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager

import anyio
from fastapi import Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from steelyard.app.api.backlog import Backlog
from steelyard.app.api.context import context_of
from steelyard.app.api.memory import Purpose, Run
from steelyard.app.settings import MEGABYTE

HELD_BYTES = 4 * MEGABYTE
"""This much is made before the status is sent, so that a fault in it is answered as one."""
STALL_SECONDS = 30


@contextmanager
def while_connected(receive: Receive) -> Iterator[None]:
    """Once the body is read. Ends the block if the caller leaves, as soon as no thread is at work for it."""

    async def notice_leaving() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        scope.cancel()

    with anyio.CancelScope() as scope:
        watcher = asyncio.create_task(notice_leaving())
        try:
            yield
        finally:
            watcher.cancel()
    if scope.cancelled_caught:
        raise ClientDisconnect


async def answer_in_pieces(
    request: Request,
    purpose: Purpose,
    cost: int,
    make: Callable[[], Iterator[bytes]],
    media_type: str,
    headers: Mapping[str, str] | Callable[[bool], Mapping[str, str]] | None = None,
) -> Response:
    """`make` is called once `cost` bytes of memory are free.

    A function for `headers` is called as late as can be, and told whether the answer is whole by then.
    """
    memory = (await context_of(request)).memory
    async with AsyncExitStack() as stack:
        with while_connected(request.receive):
            run = await stack.enter_async_context(memory.admit(purpose, cost))
            pieces, head = await run(make), bytearray()
            stack.callback(getattr(pieces, "close", lambda: None))
            while len(head) < HELD_BYTES:
                if (piece := await run(next, pieces, None)) is None:
                    headers = headers(True) if callable(headers) else headers
                    return Response(memoryview(head), 200, headers, media_type)
                head += piece
            headers = await run(headers, False) if callable(headers) else headers
        return _Streamed(head, pieces, run, stack.pop_all(), media_type, headers)


class _Streamed(Response):
    """Is made at the service's pace and sent at the caller's, so that a slow link holds no memory."""

    def __init__(
        self,
        head: bytearray,
        rest: Iterator[bytes],
        run: Run,
        held: AsyncExitStack,
        media_type: str,
        headers: Mapping[str, str] | None,
    ) -> None:
        super().__init__(None, 200, headers, media_type)
        del self.headers["content-length"]
        self._piece: bytes | bytearray | None = head
        self._rest, self._run, self._held = rest, run, held

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with Backlog() as backlog, while_connected(receive):
            try:
                async with anyio.create_task_group() as group:
                    group.start_soon(self._make, backlog)
                    await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
                    async for body in backlog.bodies():
                        with anyio.fail_after(STALL_SECONDS):
                            await send({"type": "http.response.body", "body": body, "more_body": True})
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None
        await send({"type": "http.response.body"})

    async def _make(self, backlog: Backlog) -> None:
        async with self._held:
            while self._piece is not None:
                await backlog.add(self._piece)
                self._piece = await self._run(next, self._rest, None)
        del self._rest
        backlog.end()
