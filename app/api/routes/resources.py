"""The calls that data sets, weights and models have in common."""

from asyncio import to_thread
from typing import Any

from fastapi import APIRouter

from steelyard.app.api.context import Context, Service
from steelyard.app.api.problems import documented
from steelyard.app.api.routes.schemas import Cursor, Limit, Page, Resource
from steelyard.app.store import aliases, resources
from steelyard.app.store.resources import ResourceType


def add_common_routes(
    router: APIRouter, type: ResourceType, schema: type[Resource], listed: type[Resource] | None = None
) -> None:
    def resolve(service: Context, id: str) -> str:
        return aliases.resolve(service.database, id) if type == "model" else id

    page: Any = Page[listed or schema]  # type: ignore[misc]

    @router.get("", name=f"list_{router.tags[0]}", response_model=page, responses=documented(422))
    def list_all(service: Service, cursor: Cursor = None, limit: Limit = 100) -> Any:
        """Newest first."""
        return resources.page(service.database, type, cursor, limit)

    @router.get("/{id}", name=f"get_{type}", response_model=schema, responses=documented(404, 422))
    def get(service: Service, id: str) -> Any:
        return resources.get(service.database, type, resolve(service, id))

    @router.delete("/{id}", name=f"delete_{type}", status_code=204, responses=documented(404, 409, 422))
    async def delete(service: Service, id: str) -> None:
        """Refused while an unfinished job or an alias uses it."""
        await to_thread(lambda: resources.delete(service.database, type, resolve(service, id)))
        service.served.forget(id)
