"""Data sets, weights and models: stored once, read many times, deleted when nothing uses them."""

import io
import time
from dataclasses import dataclass, field
from typing import IO, Any, Literal

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from steelyard.app.errors import Conflict, NotFound
from steelyard.app.store import space
from steelyard.app.store.chunks import write_part
from steelyard.app.store.database import Database
from steelyard.app.store.schema import aliases, attachment_uses, chunks, is_id, job_inputs, new_id, resources

ResourceType = Literal["dataset", "weights", "model", "part", "attachment"]
PREFIXES: dict[ResourceType, str] = {"dataset": "ds", "weights": "wt", "model": "mdl", "part": "prt"}
ATTACHMENT_LOCK = 0x5733_0004


@dataclass(frozen=True)
class Packed:
    """A resource ready to store, so that no transaction waits while one is serialised."""

    type: ResourceType
    info: dict[str, Any]
    parts: dict[str, IO[bytes]]
    summary: dict[str, Any] | None = None
    """What a list shows, if not all of `info`."""
    attachments: dict[str, bytes] = field(default_factory=dict)
    """By digest. Each is stored once for the whole database, while anything holds it."""


def add(connection: sa.Connection, packed: Packed, job_id: str | None = None) -> str:
    resource_id = new_id(PREFIXES[packed.type])
    space.require_room(connection, sum(file.seek(0, io.SEEK_END) for file in packed.parts.values()))
    about = {"type": packed.type, "info": packed.info, "summary": packed.summary}
    connection.execute(
        resources.insert().values(id=resource_id, job_id=job_id, created_at=time.time(), **about)
    )
    for part, file in packed.parts.items():
        write_part(connection, resource_id, part, file)
    for digest, content in packed.attachments.items():
        _attach(connection, digest, content)
        connection.execute(attachment_uses.insert().values(resource_id=resource_id, digest=digest))
    return resource_id


def _attach(connection: sa.Connection, digest: str, content: bytes) -> None:
    """Its digest is its id, so that of two jobs which bring it at once, the second waits and adds nothing."""
    if connection.dialect.name != "sqlite":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(ATTACHMENT_LOCK)))
    insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(resources)
    row = insert.values(id=digest, type="attachment", created_at=time.time(), info={})
    if connection.scalar(row.on_conflict_do_nothing().returning(resources.c.id)):
        space.require_room(connection, len(content))
        write_part(connection, digest, "content", io.BytesIO(content))


def _of_type(type: ResourceType, *about: sa.ColumnElement[Any]) -> sa.Select[Any]:
    return sa.select(resources.c.id, resources.c.job_id, resources.c.created_at, *about).where(
        resources.c.type == type
    )


def _describe(row: Any) -> dict[str, Any]:
    return {
        **(row.summary or {}),
        **(row.info or {}),
        "id": row.id,
        "job_id": row.job_id,
        "created_at": row.created_at,
    }


def get(database: Database, type: ResourceType, resource_id: str) -> dict[str, Any]:
    query = _of_type(type, resources.c.summary, resources.c.info)
    row = is_id(resource_id) and database.first(query.where(resources.c.id == resource_id))
    if not row:
        raise NotFound(type, resource_id)
    return _describe(row)


def page(database: Database, type: ResourceType, cursor: str | None, limit: int) -> dict[str, Any]:
    info = sa.case((resources.c.summary.is_(None), resources.c.info)).label("info")
    rows, next_cursor = database.page(_of_type(type, resources.c.summary, info), cursor, limit)
    return {"items": [_describe(row) for row in rows], "next_cursor": next_cursor}


def existing(database: Database, ids: list[str]) -> set[str]:
    return {row.id for row in database.rows(sa.select(resources.c.id).where(resources.c.id.in_(ids)))}


def attachment_sizes(database: Database, resource_id: str) -> dict[str, int]:
    """The bytes of each attachment that it holds, by digest."""
    held = sa.select(attachment_uses.c.digest).where(attachment_uses.c.resource_id == resource_id)
    return _sizes(database, chunks.c.resource_id.in_(held))


def whole_size(database: Database, resource_id: str) -> int:
    own = _sizes(database, chunks.c.resource_id == resource_id)
    return sum((own | attachment_sizes(database, resource_id)).values())


def _sizes(database: Database, condition: sa.ColumnElement[bool]) -> dict[str, int]:
    sizes = sa.select(chunks.c.resource_id, sa.func.sum(sa.func.length(chunks.c.data))).where(condition)
    return {key: int(size) for key, size in database.rows(sizes.group_by(chunks.c.resource_id))}


def delete_parts(connection: sa.Connection, job_id: str) -> None:
    connection.execute(resources.delete().where(resources.c.type == "part", resources.c.job_id == job_id))


def delete(database: Database, type: ResourceType, resource_id: str) -> None:
    get(database, type, resource_id)
    space.keep_reserve(database)
    try:
        with database.write() as connection:
            connection.execute(resources.delete().where(resources.c.id == resource_id))
    except sa.exc.IntegrityError as error:
        readers = sa.select("job " + job_inputs.c.job_id).where(job_inputs.c.resource_id == resource_id)
        names = sa.select("alias " + aliases.c.name).where(aliases.c.model_id == resource_id)
        users = ", ".join(row[0] for row in database.rows(readers.union_all(names).limit(5)))
        raise Conflict(f"{resource_id} is in use by {users or 'a job'}.", code="in_use") from error
    if type != "dataset":
        is_unused = resources.c.id.not_in(sa.select(attachment_uses.c.digest))
        with database.write(lock=ATTACHMENT_LOCK) as connection:
            connection.execute(resources.delete().where(resources.c.type == "attachment", is_unused))
    space.erase_deleted(database)
