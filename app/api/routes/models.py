"""/v1/models. Wherever a model's id goes, an alias may."""

from collections.abc import Mapping

from anyio import to_thread
from fastapi import APIRouter, Request, Response

from steelyard.app.api.answers import MEDIA_TYPES, WITH_NOTES, preferred, saved_as, table_format
from steelyard.app.api.context import Service, context_of
from steelyard.app.api.problems import documented
from steelyard.app.api.requests import evidence
from steelyard.app.api.requests.openapi import rows_body
from steelyard.app.api.requests.rows import answer_rows
from steelyard.app.api.routes.resources import add_common_routes
from steelyard.app.api.routes.schemas import (
    EvaluateOptions,
    ModelInfo,
    PredicateScores,
    PredictionsSchema,
)
from steelyard.app.api.streaming import answer_in_pieces
from steelyard.app.served import Loaded
from steelyard.app.store import aliases, downloads, resources
from steelyard.app.uses import Drift, Evaluate, Predict, of_tables
from steelyard.core.models.batches import NO_OPTIONS
from steelyard.core.models.predictions import PredictOptions
from steelyard.core.models.reports import DriftReport, Evaluation
from steelyard.core.relational.model import RelationalModel
from steelyard.core.validation import validated

router = APIRouter(prefix="/v1/models", tags=["models"])

PREDICT_OPTIONS, EVALUATE_OPTIONS = PredictOptions.model_fields.keys(), EvaluateOptions.model_fields.keys()


def _naming(model: Loaded, response: Response) -> Response:
    """An alias may move at any time, so only the answer can say which model gave it."""
    response.raw_headers.append((b"steelyard-model", model.id.encode()))
    return response


@router.post(
    "/{id}/predict",
    response_model=PredictionsSchema,
    responses=WITH_NOTES | documented(404, 413, 422),
    openapi_extra=rows_body(stored=True, relational=True, options=PredictOptions),
)
async def predict(request: Request, id: str) -> Response:
    """Columns match by name. The answer is JSON, CSV or Parquet, by `Accept`.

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
        name = validated(EvaluateOptions.model_validate, given).against
        other = (await service.served.get("model", name)).value if name else None
        return Evaluate(of_tables(model.value, id), other)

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
        saved_as(info["id"], "mln" if as_mln else "steelyard"),
    )


add_common_routes(router, "model", ModelInfo)
