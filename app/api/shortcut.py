"""Takes predictions straight to their endpoint: FastAPI's layers cost more than a small model."""

from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from steelyard.app.api.routes import models

[_ROUTE] = (one for one in models.router.routes if isinstance(one, Route) and one.endpoint is models.predict)


def is_prediction(scope: Scope) -> bool:
    """If so, the scope gets what the router would have added."""
    found = scope.get("method") == "POST" and _ROUTE.path_regex.match(scope["path"])
    if found:
        scope["route"], scope["path_params"] = _ROUTE, found.groupdict()
    return bool(found)


async def predict(scope: Scope, receive: Receive, send: Send) -> None:
    response = await models.predict(Request(scope, receive), scope["path_params"]["id"])
    await response(scope, receive, send)
