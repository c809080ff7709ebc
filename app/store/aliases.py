"""Names that stand for model ids, and the models that each has named."""

import re
import time
from typing import Any

import sqlalchemy as sa

from steelyard.app.errors import Conflict, NotFound
from steelyard.app.store import resources, schema
from steelyard.app.store.database import Database
from steelyard.app.store.schema import alias_history, aliases, is_id
from steelyard.core.errors import InputError
from steelyard.core.tables.names import listed, match_names

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"
MOVING_LOCK = 0x5733_0003


def put(database: Database, name: str, model: str, *, force: bool = False) -> str:
    """Point `name` at a model, given by id or by another alias, and return the model's id."""
    if not re.fullmatch(NAME_PATTERN, name):
        rule = (
            "up to 100 letters (A to Z), digits, dots, hyphens and underscores, with a letter or digit first"
        )
        raise InputError(f"{name[:100]!r} cannot be an alias. Use {rule}.", code="invalid_request")
    if is_id(name):
        raise InputError("An alias cannot have the form of an id.")
    try:
        model_id = resolve(database, model)
        new = resources.get(database, "model", model_id)
        with database.write(lock=MOVING_LOCK) as connection:
            if (present := _present(connection, name)) is None:
                connection.execute(aliases.insert().values(name=name, model_id=model_id))
            elif not force:
                held = sa.select(schema.resources.c.info).where(schema.resources.c.id == present)
                _check_stands_in(name, connection.execute(held).scalar_one(), new)
            if present != model_id:
                _move(connection, name, model_id)
    except (NotFound, sa.exc.IntegrityError) as error:
        raise InputError(f"There is no model {model[:100]!r}.", code="unknown_model") from error
    return model_id


def _check_stands_in(name: str, old: dict[str, Any], new: dict[str, Any]) -> None:
    """That the alias's callers can go on as they are. Both are descriptions of models."""

    def answers(model: dict[str, Any]) -> str:
        return f"{model['label']!r} by {model['task']}" if "label" in model else "relations"

    sent, needed = ([column["name"] for column in model.get("columns", [])] for model in (old, new))
    known = match_names(needed, sent)
    if answers(old).casefold() != answers(new).casefold():
        cause = f"predicts {answers(new)}, and the present one {answers(old)}"
    elif further := [column for column in needed if column not in known]:
        cause = f"needs {listed(further)}, which the present one does not"
    else:
        return
    message = f"The new model {cause}. That may break the programs that call {name}."
    raise Conflict(f"{message} Set `force` to move it all the same.", code="incompatible_model")


def roll_back(database: Database, name: str) -> str:
    """Undo the steps since `name` last stood for another model, and return that model's id."""
    get(database, name)
    steps = alias_history.c
    with database.write(lock=MOVING_LOCK) as connection:
        others = steps.name == name, ~steps.rolled_back, steps.model_id != _present(connection, name)
        # Locking the step keeps its model from being deleted meanwhile.
        latest = (
            sa.select(alias_history).where(*others).order_by(steps.step.desc()).limit(1).with_for_update()
        )
        if (earlier := connection.execute(latest).first()) is None:
            message = f"The alias {name} has no earlier model to go back to."
            raise Conflict(
                f"{message} Deleted models and undone steps do not count.", code="no_earlier_model"
            )
        undone = alias_history.update().where(steps.name == name, steps.step > earlier.step)
        connection.execute(undone.values(rolled_back=True))
        _move(connection, name, earlier.model_id)
    return str(earlier.model_id)


def _present(connection: sa.Connection, name: str) -> str | None:
    model_id: str | None = connection.scalar(sa.select(aliases.c.model_id).where(aliases.c.name == name))
    return model_id


def _move(connection: sa.Connection, name: str, model_id: str) -> None:
    connection.execute(aliases.update().where(aliases.c.name == name).values(model_id=model_id))
    connection.execute(alias_history.insert().values(name=name, model_id=model_id, created_at=time.time()))


def history(database: Database, name: str, cursor: str | None = None, limit: int = 100) -> dict[str, Any]:
    get(database, name)
    steps = sa.select(alias_history).where(alias_history.c.name == name)
    rows, last = database.page(steps, cursor and int(cursor), limit)
    items = [{"model": r.model_id, "created_at": r.created_at, "rolled_back": r.rolled_back} for r in rows]
    return {"items": items, "next_cursor": None if last is None else str(last)}


def going_back_to(database: Database, model_id: str) -> list[str]:
    """The aliases that one rollback or more would return to this model."""
    steps = alias_history.c
    earlier = sa.select(steps.name).where(steps.model_id == model_id, ~steps.rolled_back)
    names = sa.select(aliases.c.name).where(aliases.c.name.in_(earlier), aliases.c.model_id != model_id)
    return sorted(row.name for row in database.rows(names))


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
    with database.write(lock=MOVING_LOCK) as connection:
        connection.execute(aliases.delete().where(aliases.c.name == name))
