"""/v1/datasets"""

from dataclasses import replace
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response

from steelyard.app.api.answers import AS_FILES, MEDIA_TYPES, Bom, LinkFormat, marked, saved_as, table_format
from steelyard.app.api.context import Service
from steelyard.app.api.memory import within_machine
from steelyard.app.api.problems import documented
from steelyard.app.api.requests.bodies import spooled
from steelyard.app.api.requests.openapi import rows_body
from steelyard.app.api.routes.resources import add_common_routes
from steelyard.app.api.routes.schemas import DatasetSchema, DatasetSummary
from steelyard.app.api.streaming import answer_in_pieces, while_connected
from steelyard.app.pages.stored import file_stem
from steelyard.app.settings import MEGABYTE
from steelyard.app.store import downloads, resources
from steelyard.app.store.references import TableUrl
from steelyard.app.uses import of_tables
from steelyard.core.tables.read import memory_needed

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])

PINNING_COST = 256 * MEGABYTE

ForModel = Annotated[
    str | None, Query(description="A model's id or alias. Its columns are read as its `predict` reads them.")
]


@router.post(
    "",
    status_code=201,
    response_model=DatasetSchema,
    responses=documented(404, 413, 422, 507),
    openapi_extra=rows_body(by_url=True),
)
async def upload_dataset(
    service: Service, request: Request, response: Response, model: ForModel = None
) -> Any:
    """Store a table, an image or a Markov logic file, whose content shows its format; or refer to a table."""
    encoder = of_tables((await service.served.get("model", model)).value, model).encoder if model else None
    async with spooled(request, service.settings.max_upload_mb) as sent:
        upload = replace(sent.without(request.query_params.keys() & {"model"}), encoder=encoder)
        url = TableUrl.sent_as(upload.path)
        cost = PINNING_COST if url else within_machine(await to_thread.run_sync(memory_needed, upload.path))
        with while_connected(request.receive):
            async with service.memory.admit("upload", cost) as run:
                dataset = await run(upload.store, service.database, url)
    response.headers["Location"] = f"{router.prefix}/{dataset['id']}"
    return dataset


@router.get("/{id}/content", responses=AS_FILES | documented(404, 422))
async def get_dataset_content(
    service: Service, request: Request, id: str, format: LinkFormat = None, bom: Bom = None
) -> Response:
    """A table as JSON, CSV, Parquet or xlsx, by `Accept`. Any other data set as it was uploaded."""
    info = await to_thread.run_sync(resources.get, service.database, "dataset", id)
    wanted, stem = table_format(request, format), await to_thread.run_sync(file_stem, service.database, info)
    is_table = info["kind"] == "table"
    return await answer_in_pieces(
        request,
        "download",
        downloads.cost(info["rows"], len(info["columns"]) + (info.get("sparse_features") or 0)),
        lambda: marked(request, wanted, is_table and bom, downloads.dataset(service.database, id, wanted)),
        info.get("media_type") or MEDIA_TYPES[wanted],
        saved_as(stem, format if is_table else None),
    )


add_common_routes(router, "dataset", DatasetSchema, DatasetSummary)
