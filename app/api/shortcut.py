"""Takes predictions straight to their endpoint: routing and dependencies cost more than a small model."""

from starlette.requests import Request
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from steelyard.app.api import models


class PredictionShortcut:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        [self._route] = (
            route
            for route in models.router.routes
            if isinstance(route, Route) and route.endpoint is models.predict
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = scope.get("method") == "POST" and self._route.path_regex.match(scope["path"])
        if not found:
            return await self._app(scope, receive, send)
        scope["route"] = self._route
        response = await models.predict(Request(scope, receive), found["id"])
        await response(scope, receive, send)
