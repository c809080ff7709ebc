"""What happens around every request: an id, the access check, the error handler, a log line and a metric.

It is one plain ASGI layer, because each layer costs the one-row prediction a few per cent.
"""

import random
import re
import time

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from steelyard.app import logs
from steelyard.app.api.access import Access
from steelyard.app.api.metrics import Metrics
from steelyard.app.api.problems import explain
from steelyard.app.api.routes.pages import for_caller


class Gate:
    def __init__(self, app: ASGIApp, access: Access, metrics: Metrics) -> None:
        self._app = app
        self._access = access
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.perf_counter()
        request_id = random.randbytes(8).hex()
        logs.request_id.set(request_id)
        scope.setdefault("state", {})
        status = 0

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                ours = [(b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff")]
                if scope["state"].get("is_negotiated"):
                    ours.append((b"vary", b"Accept"))
                message["headers"] = [*message["headers"], *ours]
                if status == 307:
                    # The router names a scheme and a host, which behind a proxy are not the caller's.
                    headers = MutableHeaders(scope=message)
                    headers["location"] = re.sub(r"^https?://[^/]*", "", headers["location"])
            await send(message)

        try:
            scope["role"] = self._access.admit(scope["method"], scope["path"], dict(scope["headers"]))
            await self._app(scope, receive, answer)
        except Exception as error:
            if not status:
                response = await for_caller(Request(scope), explain(error))
                await response(scope, receive, answer)
            elif not isinstance(error, ClientDisconnect):
                raise  # The server breaks the connection, so that half an answer cannot pass for a whole one.
        finally:
            # The route's pattern, not the path or the query, which are the caller's text.
            route = getattr(scope.get("route"), "path", "other")
            seconds = time.perf_counter() - started
            self._metrics.observe(route, status, seconds)
            logs.log_request(method=scope["method"], route=route, status=status, seconds=round(seconds, 5))
