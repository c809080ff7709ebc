"""Names that stand for model ids."""

import re
from typing import Any

import sqlalchemy as sa

from steelyard.app.errors import NotFound
from steelyard.app.store import resources
from steelyard.app.store.database import Database
from steelyard.app.store.schema import aliases, is_id
from steelyard.core.errors import InputError

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"


def put(database: Database, name: str, model: str) -> str:
    """Point `name` at a model, given by id or by another alias, and return the model's id."""
    if is_id(name):
        raise InputError("An alias cannot have the form of an id.")
    try:
        model_id = resolve(database, model)
        resources.get(database, "model", model_id)
        database.upsert(aliases, name=name, model_id=model_id)
    except (NotFound, sa.exc.IntegrityError) as error:
        raise InputError(f"There is no model {model[:100]!r}.", code="unknown_model") from error
    return model_id


def targets(database: Database, names: list[str]) -> dict[str, str]:
    wellformed = [name for name in names if re.fullmatch(NAME_PATTERN, name)]
    rows = database.rows(sa.select(aliases).where(aliases.c.name.in_(wellformed)))
    return {row.name: row.model_id for row in rows}


def resolve(database: Database, model: str) -> str:
    """The id that a model's id or alias stands for."""
    return model if is_id(model) else get(database, model, "model or alias")


def get(database: Database, name: str, what: str = "alias") -> str:
    if (model_id := targets(database, [name]).get(name)) is None:
        raise NotFound(what, name)
    return model_id


def page(database: Database, cursor: str | None, limit: int) -> dict[str, Any]:
    rows, next_cursor = database.page(sa.select(aliases), cursor, limit)
    return {"items": [{"name": row.name, "model": row.model_id} for row in rows], "next_cursor": next_cursor}


def delete(database: Database, name: str) -> None:
    get(database, name)
    with database.write() as connection:
        connection.execute(aliases.delete().where(aliases.c.name == name))
