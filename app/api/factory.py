"""Assembling the HTTP application."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import sqlalchemy as sa
from anyio import CapacityLimiter
from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

from steelyard.app.api import problems, shortcut
from steelyard.app.api.access import Access
from steelyard.app.api.context import Context
from steelyard.app.api.gate import Gate
from steelyard.app.api.memory import MemoryBudget
from steelyard.app.api.metrics import Metrics, read_figures
from steelyard.app.api.requests.evidence import Question
from steelyard.app.api.requests.openapi import SentRows
from steelyard.app.api.routes import (
    aliases,
    datasets,
    inference,
    jobs,
    margins,
    models,
    pages,
    status,
    weights,
)
from steelyard.app.api.watchers import Endings, Probe
from steelyard.app.jobs.queue import Queue
from steelyard.app.served import Served
from steelyard.app.settings import MEGABYTE, Settings
from steelyard.app.store.database import Database
from steelyard.app.store.schema import workers
from steelyard.core.tables.options import Limits

QUICK_THREADS = 8


class Api(FastAPI):
    predictions: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self
        await (self.predictions if shortcut.is_prediction(scope) else super().__call__)(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        for model in (problems.ProblemDocument, SentRows, Question):
            schema = model.model_json_schema()
            document["components"]["schemas"][schema["title"]] = schema
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}, {}]
        return document


def create_app(settings: Settings, database: Database, queue: Queue, closing: threading.Event) -> FastAPI:
    served = Served(database, settings.model_cache_mb * MEGABYTE)
    metrics = Metrics()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        refresher = asyncio.create_task(served.keep_fresh())
        yield
        refresher.cancel()

    app = Api(
        title="Steelyard",
        summary="Instance-based transfer learning: two tables in, weights and a served model out.",
        version=version("steelyard"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        responses=problems.documented(400, 401, 403, 503),
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context = Context(
        settings,
        database,
        queue,
        served,
        metrics,
        Limits(rows=settings.max_prediction_rows),
        MemoryBudget(settings.request_memory_mb * MEGABYTE, settings.request_wait),
        CapacityLimiter(QUICK_THREADS),
        CapacityLimiter(QUICK_THREADS),
        Probe(lambda: read_figures(database, settings.worker_timeout)),
        Probe(lambda: database.first(sa.select(workers).limit(1))),
        Endings(database, closing.is_set),
    )
    access = Access(settings)
    app.predictions = Gate(shortcut.predict, access, metrics)
    app.add_middleware(Gate, access=access, metrics=metrics)
    app.add_middleware(inference.ProtocolErrors)
    problems.install(app)
    # Routes are tried in order, so predictions come first.
    for module in (inference, models, weights, datasets, jobs, margins, aliases, status, pages):
        app.include_router(module.router)
    return app
