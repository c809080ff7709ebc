"""What the service offers, and how it is doing."""

from functools import cache

import sqlalchemy as sa
from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from steelyard.app.api.context import Service
from steelyard.app.api.routes.schemas import MethodInfo, Methods
from steelyard.core.methods import METHODS

router = APIRouter(tags=["status"])


@router.get("/health")
async def health() -> dict[str, str]:
    """The process answers. Needs no key."""
    return {"status": "ok"}


@router.get("/ready")
async def ready(service: Service) -> dict[str, str]:
    """The database answers too. Needs no key."""
    await service.database_answers()
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(service: Service) -> Response:
    """For Prometheus. A database that refuses is reported as down; one that does not answer is a 503."""
    try:
        figures = await service.figures()
    except sa.exc.DBAPIError:
        figures = None
    return Response(service.metrics.render(figures, service.memory.held), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/methods", tags=["methods"])
def list_methods() -> Methods:
    """Every method, with a JSON Schema of its `params`."""
    return _methods()


@cache
def _methods() -> Methods:
    declared = [method for by_name in METHODS.values() for _, method in sorted(by_name.items())]
    return Methods(
        methods=[
            MethodInfo(
                name=m.name, kind=m.kind, summary=m.summary(), params=m.params_model().model_json_schema()
            )
            for m in declared
        ]
    )
