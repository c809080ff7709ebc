"""What is lost with a data set or a model, for the question before it is deleted."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from steelyard.app.errors import NotFound
from steelyard.app.store import aliases, jobs
from steelyard.app.store.database import Database
from steelyard.core.wording import counted, in_words


@dataclass(frozen=True)
class DatasetUses:
    readers: list[dict[str, Any]]
    maker: dict[str, Any] | None

    @property
    def loss(self) -> str:
        made = "It is a job's result, which that job's page will no longer offer." * bool(self.maker)
        read = (
            f"It was used by {counted(len(self.readers), 'job')}. Reports and models stay, but without it "
            "no such job can be started again or given more labels."
        ) * bool(self.readers)
        return f"{made} {read}".strip() or "No job has used it."


def of_datasets(database: Database, datasets: Sequence[Mapping[str, Any]]) -> dict[str, DatasetUses]:
    readers = [(str(job["request"]), job) for job in jobs.reading(database, [one["id"] for one in datasets])]
    return {
        one["id"]: DatasetUses([job for text, job in readers if one["id"] in text], _maker(database, one))
        for one in datasets
    }


def of_model(database: Database, model_id: str) -> str:
    names = aliases.going_back_to(database, model_id)
    return f"A rollback of {in_words(names, 'or')} could then no longer return to it." if names else ""


def _maker(database: Database, dataset: Mapping[str, Any]) -> dict[str, Any] | None:
    with contextlib.suppress(NotFound):
        return jobs.get(database, dataset["job_id"] or "")
    return None
