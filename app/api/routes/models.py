"""/v1/models. Wherever a model's id goes, an alias may."""

from collections.abc import Mapping
from typing import Annotated, Any

import orjson
from anyio import to_thread
from fastapi import APIRouter, Request, Response

from steelyard.app.api.answers import (
    LINK_FORMAT,
    MEDIA_TYPES,
    WITH_NOTES,
    ReportFormat,
    preferred,
    saved_as,
    table_format,
)
from steelyard.app.api.context import Service, context_of
from steelyard.app.api.problems import documented
from steelyard.app.api.requests import evidence
from steelyard.app.api.requests.bodies import spooled
from steelyard.app.api.requests.openapi import rows_body
from steelyard.app.api.requests.rows import answer_rows
from steelyard.app.api.routes.pages import show_model_report
from steelyard.app.api.routes.resources import add_common_routes
from steelyard.app.api.routes.schemas import (
    EvaluateOptions,
    ModelInfo,
    PredicateScores,
    PredictionsSchema,
)
from steelyard.app.api.streaming import answer_in_pieces
from steelyard.app.errors import Conflict
from steelyard.app.model_uploads import memory_to_check, store_model
from steelyard.app.pages.stored import file_stem
from steelyard.app.served import Loaded
from steelyard.app.store import aliases, downloads, resources
from steelyard.app.uses import Drift, Evaluate, Predict, of_tables
from steelyard.core.models.batches import NO_OPTIONS
from steelyard.core.models.predictions import PredictOptions
from steelyard.core.models.reports import DriftReport, Evaluation, RelationalReport, TrainReport
from steelyard.core.relational.model import RelationalModel
from steelyard.core.validation import validated

router = APIRouter(prefix="/v1/models", tags=["models"])

PREDICT_OPTIONS, EVALUATE_OPTIONS = PredictOptions.model_fields.keys(), EvaluateOptions.model_fields.keys()


def _naming(model: Loaded, response: Response) -> Response:
    """An alias may move at any time, so only the answer can say which model gave it."""
    response.raw_headers.append((b"steelyard-model", model.id.encode()))
    return response


_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@router.post(
    "",
    status_code=201,
    response_model=ModelInfo,
    responses=documented(413, 422, 507),
    openapi_extra={"requestBody": {"required": True, "content": _FILE}},
)
async def upload_model(service: Service, request: Request, response: Response) -> Any:
    """Store a model's file, such as one that was tested on another service."""
    async with (
        spooled(request, service.settings.max_upload_mb) as sent,
        service.memory.admit("upload", memory_to_check(sent.path)) as run,
    ):
        model = await run(store_model, service.database, sent.path)
    response.headers["Location"] = f"{router.prefix}/{model['id']}"
    return model


@router.post(
    "/{id}/predict",
    response_model=PredictionsSchema,
    responses=WITH_NOTES | documented(404, 413, 422),
    openapi_extra=rows_body(stored=True, relational=True, options=PredictOptions),
)
async def predict(request: Request, id: str) -> Response:
    """Columns match by name. The answer is JSON, CSV, Parquet or xlsx, by `Accept`.

    The header `Steelyard-Model` has the id of the model that answered.
    """
    service = await context_of(request)
    model = await service.served.get("model", id)
    if isinstance(model.value, RelationalModel) and not request.query_params.keys() & PREDICT_OPTIONS:
        return _naming(model, await evidence.answer_evidence(request, model.value.predict))

    async def ask(given: Mapping[str, str]) -> Predict:
        options = validated(PredictOptions.model_validate, given) if given else NO_OPTIONS
        watch = service.metrics.watcher(id, model.id)
        return Predict(of_tables(model.value, id), options, watch, format=table_format(request))

    return _naming(model, await answer_rows(service, request, model, ask, PREDICT_OPTIONS))


@router.post(
    "/{id}/evaluate",
    response_model=Evaluation | PredicateScores,
    responses=documented(404, 413, 422),
    openapi_extra=rows_body(stored=True, relational=True, options=EvaluateOptions),
)
async def evaluate(service: Service, request: Request, id: str) -> Response:
    """Metrics with 95% intervals, on labelled rows."""
    model = await service.served.get("model", id)
    if isinstance(model.value, RelationalModel) and not request.query_params.keys() & EVALUATE_OPTIONS:
        return _naming(model, await evidence.answer_evidence(request, model.value.evaluate))

    async def ask(given: Mapping[str, str]) -> Evaluate:
        asked = validated(EvaluateOptions.model_validate, given)
        other = (await service.served.get("model", asked.against)).value if asked.against else None
        return Evaluate(of_tables(model.value, id), other, asked.by)

    return _naming(model, await answer_rows(service, request, model, ask, EVALUATE_OPTIONS))


@router.post(
    "/{id}/drift",
    response_model=DriftReport,
    responses=documented(404, 413, 422),
    openapi_extra=rows_body(stored=True),
)
async def drift(service: Service, request: Request, id: str) -> Response:
    """Whether the rows are still like the target that the model was fitted for. They need no label."""
    model = await service.served.get("model", id)

    async def ask(_: Mapping[str, str]) -> Drift:
        return Drift(of_tables(model.value, id))

    return _naming(model, await answer_rows(service, request, model, ask))


@router.get(
    "/{id}/content",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}, "text/plain": {}}}, **documented(404, 422)},
)
async def download_model(service: Service, request: Request, id: str) -> Response:
    """The model file, for `steelyard.load_model`. For `Accept: text/plain` a relational model is an .mln."""
    database = service.database
    info = await to_thread.run_sync(lambda: resources.get(database, "model", aliases.resolve(database, id)))
    as_mln = info["kind"] == "relational" and preferred(request, ("octet-stream", "plain")) == "plain"
    return await answer_in_pieces(
        request,
        "download",
        await to_thread.run_sync(downloads.model_cost, database, info["id"]),
        lambda: downloads.model(database, info["id"], as_mln=as_mln),
        MEDIA_TYPES["plain" if as_mln else "octet-stream"],
        saved_as(
            await to_thread.run_sync(file_stem, database, info, "model"), "mln" if as_mln else "steelyard"
        ),
    )


@router.get(
    "/{id}/report",
    response_model=TrainReport | RelationalReport,
    responses={200: {"content": {"text/html": {}}}, **documented(404, 409, 422)},
)
async def get_model_report(
    service: Service, request: Request, id: str, format: Annotated[ReportFormat | None, LINK_FORMAT] = None
) -> Response:
    """The report in the model's file, which outlives its job. JSON, or a page for `Accept: text/html`."""
    model = await service.served.get("model", id)
    if not (report := model.value.report):
        raise Conflict("This model is from a release that kept reports with their jobs.", code="no_report")
    if (format or preferred(request, ("json", "html"))) == "html":
        return await show_model_report(service.database, model.id, report)
    return Response(orjson.dumps(report), media_type="application/json")


add_common_routes(router, "model", ModelInfo)
