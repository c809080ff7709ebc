"""/v1/weights"""

from collections.abc import Mapping
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response

from steelyard.app.api.answers import (
    AS_FILES,
    MEDIA_TYPES,
    WITH_NOTES,
    Bom,
    LinkFormat,
    marked,
    saved_as,
    table_format,
)
from steelyard.app.api.context import Service
from steelyard.app.api.problems import documented
from steelyard.app.api.requests.openapi import rows_body
from steelyard.app.api.requests.rows import answer_rows
from steelyard.app.api.routes.resources import add_common_routes
from steelyard.app.api.routes.schemas import Scores, WeightsInfo, WeightValues
from steelyard.app.api.streaming import answer_in_pieces
from steelyard.app.pages.stored import file_stem
from steelyard.app.store import downloads, resources
from steelyard.app.store.downloads import ALL_ROWS
from steelyard.app.uses import ScoreRows

router = APIRouter(prefix="/v1/weights", tags=["weights"])


@router.get("/{id}/values", response_model=WeightValues, responses=AS_FILES | documented(404, 422))
async def get_weight_values(
    service: Service,
    request: Request,
    id: str,
    limit: Annotated[int, Query(ge=1, le=ALL_ROWS, description="All rows if left out.")] = ALL_ROWS,
    cursor: Annotated[int, Query(ge=0, le=ALL_ROWS, description="The last page's `next_cursor`.")] = 0,
    format: LinkFormat = None,
    bom: Bom = None,
) -> Response:
    """One weight per source row, as JSON, CSV, Parquet or xlsx by `Accept`. Each JSON list is a column."""
    info = await to_thread.run_sync(resources.get, service.database, "weights", id)
    wanted = table_format(request, format)
    return await answer_in_pieces(
        request,
        "download",
        downloads.cost(min(limit, info["rows"]), 4),
        lambda: marked(request, wanted, bom, downloads.weights(service.database, id, wanted, cursor, limit)),
        MEDIA_TYPES[wanted],
        saved_as(await to_thread.run_sync(file_stem, service.database, info, "weights"), format),
    )


@router.post(
    "/{id}/score",
    response_model=Scores,
    responses=WITH_NOTES | documented(404, 409, 413, 422),
    openapi_extra=rows_body(stored=True),
)
async def score_rows(service: Service, request: Request, id: str) -> Response:
    """Weights for new rows, on the scale of the job's own."""
    scorer = await service.served.get("weights", id)

    async def ask(_: Mapping[str, str]) -> ScoreRows:
        return ScoreRows(scorer.value, format=table_format(request))

    return await answer_rows(service, request, scorer, ask)


add_common_routes(router, "weights", WeightsInfo)
