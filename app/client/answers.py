"""What the service answers, as typed values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, TypeAlias, TypedDict

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
NOTES_HEADER = "Steelyard-Notes"


class ColumnDict(TypedDict):
    name: str
    type: str
    missing: int


class NoteDict(TypedDict):
    code: str
    message: str
    columns: list[str]


class ReasonDict(TypedDict):
    column: str
    effect: float


class AliasStepDict(TypedDict):
    model: str
    created_at: str
    rolled_back: bool


@dataclass(frozen=True)
class Answer:
    @classmethod
    def from_json(cls, body: dict[str, Any]) -> Self:
        """Keys that a newer service has added are left out."""
        return cls(**{one.name: body[one.name] for one in fields(cls) if one.name in body})


@dataclass(frozen=True)
class Dataset(Answer):
    id: str
    kind: str
    name: str | None
    rows: int
    columns: list[ColumnDict] = field(repr=False)
    notes: list[NoteDict]
    """What was assumed in reading it."""


@dataclass(frozen=True)
class Job(Answer):
    id: str
    status: JobStatus
    progress: float
    stage: str | None
    error: dict[str, str] | None
    weights_id: str | None
    model_id: str | None
    dataset_id: str | None
    request: dict[str, Any] = field(repr=False)
    created_at: str = field(repr=False)
    started_at: str | None = field(repr=False)
    finished_at: str | None = field(repr=False)

    @property
    def has_ended(self) -> bool:
        return self.status not in ("queued", "running")


@dataclass(frozen=True)
class ServedWeights(Answer):
    """Each list has one value per source row, in the source's order. The weights have mean 1."""

    kind: str
    weights: list[float] = field(repr=False)
    row_ids: list[Any] = field(repr=False)
    datasets: list[str] = field(repr=False)
    id_column: str | None = None
    ids: list[Any] | None = field(default=None, repr=False)
    """The values of a key that the job recognised, which `id_column` names."""


@dataclass(frozen=True)
class ServedPredictions(Answer):
    predictions: list[Any]
    classes: list[Any] = field(default_factory=list)
    probabilities: list[list[float]] = field(default_factory=list)
    """For each row, one for each of `classes`. Regression has neither."""
    notes: list[NoteDict] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    """Each row's line in its file, if empty rows were left out."""
    ids: list[Any] | None = None
    """This and the rest have an item for each row. They are None if not asked for, as in the library."""
    lower: list[float] | None = None
    upper: list[float] | None = None
    sets: list[list[Any]] | None = None
    reasons: list[list[ReasonDict]] | None = None
    base: list[float] | None = None


OnNote: TypeAlias = Callable[[NoteDict], object] | None


def all_items(page: Callable[[str | None], Any]) -> Iterator[Any]:
    """Those of a list's every page. `page` is given the cursor."""
    yield from (found := page(None))["items"]
    while found["next_cursor"]:
        yield from (found := page(found["next_cursor"]))["items"]
