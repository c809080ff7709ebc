"""Models and weight scorers kept loaded, so that a prediction touches no database."""

import asyncio
import contextlib
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from steelyard.app.errors import Conflict
from steelyard.app.store import aliases, resources
from steelyard.app.store.contents import CONTENT, SCORER, load_stored
from steelyard.app.store.database import Database
from steelyard.app.store.resources import ResourceType

REFRESH_SECONDS = 1.0
MAX_LOADED = 1000
ENCODER_GROWTH = 5
"""A text encoder in use takes this many times its files: their bytes, its session and its tokenizer."""


@dataclass
class Loaded:
    id: str
    type: ResourceType
    value: Any
    size: int
    attachments: dict[str, int]
    """The stored size of each, by digest."""
    seconds: float = float("inf")
    """How long its last timed small request took."""
    inline_calls: int = 0


class Served:
    """A least-recently-used cache, touched only from the event loop."""

    def __init__(self, database: Database, max_bytes: float) -> None:
        self._database = database
        self._max_bytes = max_bytes
        self._loaded: OrderedDict[str, Loaded] = OrderedDict()
        self._aliases: dict[str, str] = {}
        self._loading: dict[tuple[ResourceType, str, int], asyncio.Task[Loaded]] = {}
        self._changes = 0

    async def get(self, type: ResourceType, name: str) -> Loaded:
        """The model or scorer with this id, or the model with this alias."""
        resource_id = self._aliases.get(name, name)
        if (loaded := self._loaded.get(resource_id)) and loaded.type == type:
            self._loaded.move_to_end(resource_id)
            return loaded
        # Callers that arrive together share one load.
        key = type, name, self._changes
        if key not in self._loading:
            self._loading[key] = asyncio.create_task(self._admit(*key))
            self._loading[key].add_done_callback(lambda _: self._loading.pop(key))
        return await asyncio.shield(self._loading[key])

    def forget(self, name: str) -> None:
        """This process has deleted the resource, or moved the alias."""
        self._changes += 1
        self._loaded.pop(name, None)
        self._aliases.pop(name, None)

    async def keep_fresh(self) -> None:
        """Notice what other replicas delete and move. In an outage, go on serving what is loaded."""
        while True:
            await asyncio.sleep(REFRESH_SECONDS)
            ids, names = list(self._loaded), dict(self._aliases)
            if not ids:
                continue
            with contextlib.suppress(sa.exc.SQLAlchemyError):
                existing = await asyncio.to_thread(resources.existing, self._database, ids)
                targets = await asyncio.to_thread(aliases.targets, self._database, list(names))
                for stale in (set(ids) - existing) | {key for key in names if targets.get(key) != names[key]}:
                    self.forget(stale)

    async def _admit(self, type: ResourceType, name: str, changes: int) -> Loaded:
        loaded = await asyncio.to_thread(load, self._database, type, name)
        if changes != self._changes:
            return loaded  # It may have been deleted or moved meanwhile, so it is not kept.
        self._loaded[loaded.id] = loaded
        self._loaded.move_to_end(loaded.id)
        if name != loaded.id:
            self._aliases[name] = loaded.id
        while len(self._loaded) > MAX_LOADED or (len(self._loaded) > 1 and self._size() > self._max_bytes):
            self._loaded.popitem(last=False)
        return loaded

    def _size(self) -> int:
        shared = {digest: size for each in self._loaded.values() for digest, size in each.attachments.items()}
        return sum(each.size for each in self._loaded.values()) + ENCODER_GROWTH * sum(shared.values())


def load(database: Database, type: ResourceType, name: str) -> Loaded:
    resource_id = aliases.resolve(database, name) if type == "model" else name
    info = resources.get(database, type, resource_id)
    if type == "weights" and not info["scores_new_rows"]:
        message = f"Weights of kind {info['kind']} belong to the job's own rows and cannot score new ones."
        raise Conflict(message, code="cannot_score")
    part = CONTENT if type == "model" else SCORER
    value, size = load_stored(database, resource_id, part)
    return Loaded(resource_id, type, value, size, resources.attachment_sizes(database, resource_id))
