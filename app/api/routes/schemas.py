"""The shapes of answers, for OpenAPI and for serialising."""

from datetime import datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from steelyard.app.jobs.answer import PublicName
from steelyard.core.errors import Notice
from steelyard.core.lineage import Lineage
from steelyard.core.tables.table import Column

T = TypeVar("T")

Cursor = Annotated[
    str | None, Query(pattern=r"^[A-Za-z0-9._-]{1,100}$", description="The last page's `next_cursor`.")
]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Page(BaseModel, Generic[T]):
    items: list[T]
    next_cursor: str | None = Field(description="Null on the last page.")


class Resource(BaseModel):
    id: str
    job_id: str | None = Field(description="The job that made it.")
    created_at: datetime


class DatasetSummary(Resource):
    kind: Literal["table", "image", "mln", "db"]
    name: str | None
    rows: int
    column_count: int
    sparse_features: int | None = Field(default=None, description="The width of an svmlight file.")
    notes: list[Notice] = Field(description="What was assumed in reading it.")
    url: str | None = Field(default=None, description="Where a data set by reference is.")
    table: str | None = Field(default=None, description="Its table, if that is in a database.")
    sha256: str | None = Field(
        default=None, description="Of its file, or of its files' names, sizes and versions."
    )


class DatasetSchema(PublicName, DatasetSummary):
    columns: list[Column]
    options: dict[str, list[str]] = Field(default={}, description="The reading options, as they were typed.")


class WeightsInfo(Resource):
    kind: str = Field(description="What the weights are, such as density ratios, or `uniform`.")
    rows: int
    scores_new_rows: bool
    output: str | None = Field(None, description="The folder that holds the values, if the job named one.")


class WeightValues(BaseModel):
    kind: str
    datasets: list[str] = Field(description="Each row's data set.")
    row_ids: list[Any] = Field(description="Each row's position in its data set, or its `id_column` value.")
    id_column: str | None = Field(None, description="A key that the job recognised, if it named none.")
    ids: list[Any] = Field([], description="Each row's value of that key, as typed.")
    weights: list[float] = Field(description="Mean 1 over all rows, in source order.")
    next_cursor: str | None


class Scores(BaseModel):
    weights: list[float]
    notes: list[Notice] = []


class ModelInfo(Resource):
    """With what the model takes and gives: its task, label, classes and columns."""

    model_config = ConfigDict(extra="allow")

    lineage: Lineage | None = Field(default=None, description="Null for a model from before 0.3.0.")


class Reason(BaseModel):
    column: str
    effect: float


class PredictionsSchema(PublicName, BaseModel):
    """A relational model answers `atoms` and `probabilities`."""

    ids: list[Any] = Field([], description="Each row's `id_column` or recognised key, as typed.")
    predictions: list[Any] = []
    classes: list[Any] = []
    probabilities: list[list[float]] | list[float] = []
    lower: list[float] = Field([], description="With `interval`, for a quantity.")
    upper: list[float] = []
    sets: list[list[Any]] = Field([], description="With `interval`, each row's classes, the likeliest first.")
    reasons: list[list[Reason]] = Field([], description="With `explain`, each row's largest effects.")
    base: list[float] = Field([], description="With `explain`, what each row's effects start from.")
    atoms: list[str] = []
    notes: list[Notice] = []
    lines: list[int] = Field([], description="Each row's line in its file, if empty rows were left out.")


class EvaluateOptions(BaseModel):
    against: str | None = Field(
        default=None, min_length=1, description="Another model's id or alias. Adds `difference`."
    )
    by: str | None = Field(
        default=None, min_length=1, description="A column. Adds `segments`, one for each value."
    )


class PredicateScores(BaseModel):
    """Of a relational model."""

    predicates: dict[str, dict[str, float | None]]


class MethodInfo(BaseModel):
    name: str
    kind: str = Field(description="The kind of job that takes it.")
    summary: str
    params: dict[str, Any] = Field(description="A JSON Schema.")


class Methods(BaseModel):
    methods: list[MethodInfo]


class AliasTarget(BaseModel):
    model: str = Field(description="A model's id.")


class AliasMove(AliasTarget):
    force: bool = Field(
        False, description="Also to a model with another label, or that needs further columns."
    )


class Alias(AliasTarget):
    name: str


class AliasStep(AliasTarget):
    created_at: datetime = Field(description="When the alias moved to it.")
    rolled_back: bool = Field(description="Whether a rollback undid this step. No later one returns to it.")
