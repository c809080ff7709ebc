"""A job as its caller sees it."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from steelyard.app.client.answers import JobStatus


class PublicName:
    """OpenAPI shows the class's name without `Schema`, which sets it apart from the library's class."""

    def __init_subclass__(cls) -> None:
        cls.__name__ = cls.__qualname__ = cls.__name__.removesuffix("Schema")


class JobError(BaseModel):
    code: str
    message: str


class JobSchema(PublicName, BaseModel):
    id: str
    status: JobStatus
    progress: float = Field(description="From 0 to 1.")
    stage: str | None
    error: JobError | None
    weights_id: str | None
    model_id: str | None
    dataset_id: str | None
    request: dict[str, Any]
    peak_memory_mb: float | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
