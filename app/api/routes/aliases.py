"""/v1/aliases"""

from asyncio import to_thread
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query

from steelyard.app.api.context import Service
from steelyard.app.api.problems import documented
from steelyard.app.api.requests.bodies import JsonRoute
from steelyard.app.api.routes.schemas import Alias, AliasMove, AliasStep, Cursor, Limit, Page
from steelyard.app.store import aliases

router = APIRouter(prefix="/v1/aliases", tags=["aliases"], route_class=JsonRoute, responses=documented(422))


@router.put("/{name}", responses=documented(409, 413))
async def put_alias(
    service: Service,
    name: Annotated[str, Path(json_schema_extra={"pattern": aliases.NAME_PATTERN})],
    target: AliasMove,
) -> Alias:
    """Make or move a name that stands for a model's id in any URL."""
    model_id = await to_thread(aliases.put, service.database, name, target.model, force=target.force)
    service.served.forget(name)
    return Alias(name=name, model=model_id)


@router.get("", response_model=Page[Alias])
def list_aliases(service: Service, cursor: Cursor = None, limit: Limit = 100) -> Any:
    return aliases.page(service.database, cursor, limit)


@router.get("/{name}", responses=documented(404))
def get_alias(service: Service, name: str) -> Alias:
    return Alias(name=name, model=aliases.get(service.database, name))


@router.get("/{name}/history", response_model=Page[AliasStep], responses=documented(404))
def get_alias_history(
    service: Service,
    name: str,
    cursor: Annotated[
        str | None, Query(pattern=r"^[0-9]{1,9}$", description="The last page's `next_cursor`.")
    ] = None,
    limit: Limit = 100,
) -> Any:
    """The models that it has named and that still exist, newest first."""
    return aliases.history(service.database, name, cursor, limit)


@router.post("/{name}/rollback", responses=documented(404, 409))
async def roll_back_alias(service: Service, name: str) -> Alias:
    """Go back to the model before the present one. Each further call goes back one more."""
    model_id = await to_thread(aliases.roll_back, service.database, name)
    service.served.forget(name)
    return Alias(name=name, model=model_id)


@router.delete("/{name}", status_code=204, responses=documented(404))
async def delete_alias(service: Service, name: str) -> None:
    """Its history goes too. The models stay."""
    await to_thread(aliases.delete, service.database, name)
    service.served.forget(name)
