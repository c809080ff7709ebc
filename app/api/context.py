"""What the routes of one running service share."""

from dataclasses import dataclass
from typing import Annotated

from anyio import CapacityLimiter
from fastapi import Depends, Request

from steelyard.app.api.memory import MemoryBudget
from steelyard.app.api.metrics import Figures, Metrics
from steelyard.app.api.watchers import Endings, Probe
from steelyard.app.jobs.queue import Queue
from steelyard.app.served import Served
from steelyard.app.settings import Settings
from steelyard.app.store.database import Database
from steelyard.core.tables.options import Limits


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    queue: Queue
    served: Served
    metrics: Metrics
    prediction_limits: Limits
    memory: MemoryBudget
    quick: CapacityLimiter
    """Threads for small predictions alone, which must not wait behind calls that wait for the database."""
    quickest: CapacityLimiter
    """And for a handful of rows, which must not wait behind a thousand texts."""
    figures: Probe[Figures]
    database_answers: Probe[object]
    endings: Endings


async def context_of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Service = Annotated[Context, Depends(context_of)]
