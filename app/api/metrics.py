"""Prometheus metrics."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple, get_args

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from steelyard.app.client.answers import JobStatus
from steelyard.app.store import jobs
from steelyard.app.store.database import Database
from steelyard.app.store.schema import workers
from steelyard.core.features.encoders.base import Surprises

BUCKETS = (0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)
COUNTED = {
    "rows": ("steelyard_predicted_rows", "Rows predicted."),
    "unseen_values": ("steelyard_unseen_values", "Values of categories that training never saw."),
    "out_of_range": ("steelyard_out_of_range_values", "Numbers far outside those of training."),
}


class Figures(NamedTuple):
    jobs: dict[str, int]
    workers: int


def read_figures(database: Database, worker_timeout: float) -> Figures:
    """A killed worker's row stays until another worker strikes it off, so its last beat decides."""
    is_live = workers.c.beat > database.now_ns() - int(worker_timeout * 1e9)
    return Figures(jobs.counts(database), len(database.rows(sa.select(workers).where(is_live))))


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        requests = Histogram(
            "steelyard_request_seconds", "Requests.", ["route", "status"], buckets=BUCKETS, registry=registry
        )
        self._requests = cache(requests.labels)
        self._jobs = Gauge("steelyard_jobs", "Jobs in the database.", ["status"], registry=registry)
        self._workers = Gauge("steelyard_workers", "Workers on the database.", registry=registry)
        self._database_up = Gauge("steelyard_database_up", "1 if the database answers.", registry=registry)
        self._memory = Gauge(
            "steelyard_request_memory_bytes", "The part of the budget held.", registry=registry
        )
        counters = {key: Counter(*about, ["alias"], registry=registry) for key, about in COUNTED.items()}
        # All of an alias's start at 0 together, or Prometheus would miss the first rise.
        self._counters = cache(lambda alias: {key: one.labels(alias) for key, one in counters.items()})

    def watcher(self, name: str, model_id: str) -> Callable[[int, Surprises], None]:
        """Counts the predictions asked of `name`. Calls by id share the empty alias, since ids never end."""
        return partial(self._count, "" if name == model_id else name)

    def _count(self, alias: str, rows: int, surprises: Surprises) -> None:
        counters = self._counters(alias)
        counters["rows"].inc(rows)
        for code in surprises.keys() & counters.keys():
            counters[code].inc(surprises[code].total())

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).observe(seconds)

    def render(self, figures: Figures | None, memory_held: int) -> bytes:
        self._memory.set(memory_held)
        self._database_up.set(figures is not None)
        if figures is not None:
            for status in get_args(JobStatus):
                self._jobs.labels(status).set(figures.jobs.get(status, 0))
            self._workers.set(figures.workers)
        return generate_latest(self._registry)
