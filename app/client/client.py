"""`steelyard.Client`"""

import contextlib
import json
import math
import os
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias, cast

from steelyard.app.client.answers import (
    NOTES_HEADER,
    AliasStepDict,
    Dataset,
    Job,
    JobStatus,
    OnNote,
    ServedPredictions,
    ServedWeights,
    all_items,
)
from steelyard.app.client.connection import Connection
from steelyard.app.client.errors import Unreachable, succeeded
from steelyard.app.client.files import (
    REPORT_TYPES,
    TABLE_TYPES,
    check_network_name,
    check_output,
    media_type,
)
from steelyard.app.client.payloads import (
    Data,
    Domain,
    Evidence,
    as_json,
    id_of,
    is_id,
    is_selection,
    question,
    rows_request,
    url_path,
)
from steelyard.app.client.progress import Watcher, progress_bar
from steelyard.app.printable import printable
from steelyard.core.errors import InputError, SteelyardError
from steelyard.core.files import write_whole
from steelyard.core.tables.references import as_url, is_reference
from steelyard.core.tables.references.urls import Address

Domains: TypeAlias = Domain | Sequence[Domain]
Output: TypeAlias = str | os.PathLike[str]

WATCHED_WAIT, QUIET_WAIT = 0.25, 30


class Client:
    """A Steelyard service. `url` and `key` default to STEELYARD_URL and STEELYARD_API_KEY.

    Wherever weights or a model are wanted, the job that made them will do. `options` say how to read a file,
    such as `separator=";"`, or hold the `where` of a stored data set. `timeout` bounds the wait for any one
    answer, and `patience` the seconds spent retrying a service that is busy, or that restarts during a job.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float | None = 600,
        patience: float = 120,
    ) -> None:
        if not (url := url or os.environ.get("STEELYARD_URL")):
            message = 'Give the service\'s URL, as in Client("http://127.0.0.1:8000"), or set STEELYARD_URL.'
            raise InputError(message, "bad_url")
        self._service = Connection(url, key or os.environ.get("STEELYARD_API_KEY"), timeout, patience)
        self._longest_wait = min(QUIET_WAIT, (timeout or math.inf) / 2)
        self.url = self._service.url

    def close(self) -> None:
        self._service.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def upload(self, data: Data, *, name: str | None = None, **options: Any) -> Dataset:
        """Store a table, an image or a Markov logic file. Read the answer's `notes`."""
        if is_reference(data):
            return self.register(cast(str, data), name=name, **options)
        if name is None and isinstance(data, str | os.PathLike):
            name = printable(Path(data).name)
        with rows_request(data, {"name": name, **options}) as request:
            return Dataset.from_json(self._service.call("POST", "/v1/datasets", **request))

    def register(
        self, url: Output, table: str | None = None, *, name: str | None = None, **options: Any
    ) -> Dataset:
        """A data set by reference. The service itself reads the URL, folder or glob, where it may."""
        address = Address.of(as_url(url), table)
        with rows_request(b"", {"name": name, **options}) as request:
            request |= as_json({"url": str(address), "table": address.table})
            return Dataset.from_json(self._service.call("POST", "/v1/datasets", **request))

    def dataset(self, dataset_id: str) -> Dataset:
        return Dataset.from_json(self._service.call("GET", url_path("datasets", dataset_id)))

    def weigh(self, source: Domains, target: Domains | None = None, **fields: Any) -> Job:
        """Run a `weights` job, which needs a `target` or `margins`."""
        return self.run("weights", source=source, target=target, **fields)

    def train(self, source: Domains, target: Domains | None = None, **fields: Any) -> Job:
        """Run a `train` job, which needs a `label`, and a `target` or a `site_column`."""
        return self.run("train", source=source, target=target, **fields)

    def suggest(
        self, source: Domains, target: Domains | None = None, *, rows: int | None = None, **fields: Any
    ) -> Job:
        """Run a `suggest` job, with the fields of `train`. `download` saves the rows to label."""
        params = (fields.pop("params", None) or {}) | ({} if rows is None else {"rows": rows})
        return self.run("suggest", source=source, target=target, params=params, **fields)

    def run(self, kind: str, *, progress: bool | Watcher = True, **fields: Any) -> Job:
        """Submit a job and wait for its success. Ctrl-C cancels it."""
        job = self.submit(kind, **fields)
        try:
            return self.wait(job, progress=progress)
        except KeyboardInterrupt:
            with contextlib.suppress(SteelyardError):
                self.cancel(job)
            raise

    def submit(self, kind: str, *, idempotency_key: str | None = None, **fields: Any) -> Job:
        """Queue a job. `fields` are those of `POST /v1/jobs`; inputs that are not yet stored are uploaded."""
        body = {name: value for name, value in {"kind": kind, **fields}.items() if value is not None}
        uploaded: dict[object, str] = {}
        for name in ("source", "target", "declarations", "dataset"):
            if name in body:
                body[name] = self._stored(body[name], uploaded)
        if body.get("output"):
            body["output"] = str(Address.of(as_url(body["output"])))
        if isinstance(body.get("model"), Job):
            body["model"] = id_of("models", body["model"])
        request = as_json(body)
        request["headers"]["Idempotency-Key"] = idempotency_key or str(uuid.uuid4())
        return Job.from_json(self._service.call("POST", "/v1/jobs", **request))

    def wait(self, job: Job | str, *, timeout: float | None = None, progress: bool | Watcher = True) -> Job:
        """The job once it has succeeded, or `JobFailed`. `progress` may be a function of the job."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        with progress_bar() if progress is True else contextlib.nullcontext(progress or None) as watch:
            while True:
                left = max(deadline - time.monotonic(), 0)
                job = self._look(job, min(WATCHED_WAIT if watch else self._longest_wait, left), deadline)
                if watch:
                    watch(job)
                if job.has_ended:
                    return succeeded(job)
                if time.monotonic() >= deadline:
                    raise SteelyardError(f"{job.id} is still {job.status}, and goes on.", "wait_timeout")

    def job(self, job: Job | str) -> Job:
        """As it is now."""
        return Job.from_json(self._service.call("GET", url_path("jobs", job)))

    def jobs(self, status: JobStatus | None = None) -> Iterator[Job]:
        """Newest first."""
        return map(Job.from_json, self._items("/v1/jobs", status=status))

    def cancel(self, job: Job | str) -> Job:
        return Job.from_json(self._service.call("POST", f"{url_path('jobs', job)}/cancel"))

    def report(self, job: Job | str) -> dict[str, Any]:
        """Of a job. Given a model's id or alias, the report in the model's file."""
        return dict(self._service.call("GET", _report_route(job)))

    def weights(self, weights: Job | str) -> ServedWeights:
        return ServedWeights.from_json(self._service.call("GET", f"{url_path('weights', weights)}/values"))

    def model(self, model: Job | str) -> dict[str, Any]:
        """What it takes and gives, and its `lineage`."""
        return dict(self._service.call("GET", url_path("models", model)))

    def upload_model(self, path: Output) -> str:
        """Store a model's file, and give its id."""
        with rows_request(Path(path), {}) as request:
            return str(self._service.call("POST", "/v1/models", **request)["id"])

    def predict(
        self,
        model: Job | str,
        rows: Domain,
        *,
        id_column: str | None = None,
        interval: float | None = None,
        explain: int | None = None,
        threshold: float | None = None,
        **options: Any,
    ) -> ServedPredictions:
        """`id_column` adds `ids`, `interval` adds `lower` and `upper` or `sets`, and `explain` `reasons`."""
        asked = {"id_column": id_column, "interval": interval, "explain": explain, "threshold": threshold}
        return ServedPredictions.from_json(
            self._ask(f"{url_path('models', model)}/predict", rows, options, **asked)
        )

    def predict_to(
        self,
        model: Job | str,
        rows: Domain,
        path: Output,
        *,
        id_column: str | None = None,
        interval: float | None = None,
        explain: int | None = None,
        threshold: float | None = None,
        on_note: OnNote = None,
        **options: Any,
    ) -> Path:
        """Write them to a .csv, .xlsx, .parquet or .json file. `on_note` gets what a table cannot hold."""
        asked = {"id_column": id_column, "interval": interval, "explain": explain, "threshold": threshold}
        return self._ask_to(f"{url_path('models', model)}/predict", rows, path, on_note, options, **asked)

    def predict_into(
        self, model: Job | str, rows: Domain, output: Output, *, on_note: OnNote = None, **options: Any
    ) -> Job:
        """Run a `predict` job, whose workers write Parquet files to a new folder. Options as `predict`."""
        asked = {
            name: options.pop(name, None)
            for name in ("id_column", "interval", "explain", "threshold", "where")
        }
        if isinstance(rows, Mapping) and is_selection(rows):
            rows, asked["where"] = rows["dataset"], rows.get("where", asked["where"])
        if not (isinstance(rows, Dataset) or is_id(rows, "ds")):
            rows = self.upload(cast(Data, rows), **options)
        job = self.run("predict", model=model, dataset=rows, output=output, **asked)
        if on_note:
            for note in self.report(job)["warnings"]:
                on_note(note)
        return job

    def evaluate(
        self,
        model: Job | str,
        rows: Domain,
        *,
        against: Job | str | None = None,
        by: str | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Metrics with 95% intervals, on labelled rows. `against` adds `difference`, and `by` `segments`."""
        other = None if against is None else id_of("models", against)
        return dict(self._ask(f"{url_path('models', model)}/evaluate", rows, options, against=other, by=by))

    def drift(self, model: Job | str, rows: Domain, **options: Any) -> dict[str, Any]:
        """Whether the rows are still like the target that the model was fitted for."""
        return dict(self._ask(f"{url_path('models', model)}/drift", rows, options))

    def score(self, weights: Job | str, rows: Domain, **options: Any) -> list[float]:
        """Weights for new rows, on the scale of the job's own."""
        return list(self._ask(f"{url_path('weights', weights)}/score", rows, options)["weights"])

    def score_to(
        self, weights: Job | str, rows: Domain, path: Output, *, on_note: OnNote = None, **options: Any
    ) -> Path:
        """Write them to a .csv, .xlsx, .parquet or .json file."""
        return self._ask_to(f"{url_path('weights', weights)}/score", rows, path, on_note, options)

    def query(self, model: Job | str, evidence: Evidence, predicates: Sequence[str]) -> dict[str, float]:
        """A relational model's probability for each atom of the predicates."""
        route = f"{url_path('models', model)}/predict"
        answer = self._service.call("POST", route, **question(evidence, predicates))
        return dict(zip(answer["atoms"], answer["probabilities"], strict=True))

    def evaluate_query(self, model: Job | str, truth: Evidence, predicates: Sequence[str]) -> dict[str, Any]:
        """How well a relational model infers each predicate of a complete database from the others."""
        route = f"{url_path('models', model)}/evaluate"
        return dict(self._service.call("POST", route, **question(truth, predicates)))

    def set_alias(self, name: str, model: Job | str, *, force: bool = False) -> str:
        """Make or move a name that stands for the model, and give the model's id.

        Only `force` moves it to a model with another label, or one that needs further columns.
        """
        body = as_json({"model": id_of("models", model), "force": force})
        return str(self._service.call("PUT", url_path("aliases", name), **body)["model"])

    def aliases(self) -> dict[str, str]:
        return {alias["name"]: alias["model"] for alias in self._items("/v1/aliases")}

    def alias_history(self, name: str) -> list[AliasStepDict]:
        """The models that it has named, newest first."""
        return list(self._items(f"{url_path('aliases', name)}/history"))

    def rollback(self, name: str) -> str:
        """Move the alias back one step, and give the id of the model that it then names."""
        return str(self._service.call("POST", f"{url_path('aliases', name)}/rollback")["model"])

    def download(self, what: Job | Dataset | str, path: Output) -> Path:
        """Save a model, weights or a data set, in the format that the suffix names. A job is what it made."""
        check_output(path := Path(path))
        if isinstance(what, Job) or is_id(what, "job"):
            job = what if isinstance(what, Job) else self.job(str(what))
            what = job.model_id or job.dataset_id or id_of("weights", job)
        if is_id(what, "wt"):
            return self._save(f"{url_path('weights', what)}/values", path, media_type(path, TABLE_TYPES))
        if isinstance(what, Dataset) or is_id(what, "ds"):
            is_table = self.dataset(id_of("datasets", what)).kind == "table"
            accept = media_type(path, TABLE_TYPES) if is_table else "*/*"
            return self._save(f"{url_path('datasets', what)}/content", path, accept)
        check_network_name(path, self.model(what)["kind"])
        accept = "text/plain" if path.suffix == ".mln" else "application/octet-stream"
        return self._save(f"{url_path('models', what)}/content", path, accept)

    def download_report(self, job: Job | str, path: Output) -> Path:
        """Save the report as an .html page or as .json."""
        check_output(path := Path(path))
        return self._save(_report_route(job), path, media_type(path, REPORT_TYPES))

    def delete(self, what: Job | Dataset | str) -> None:
        """Delete a job, a data set, weights, a model or an alias. An alias's model stays."""
        name = id_of("jobs", what)
        collections = {"job": "jobs", "ds": "datasets", "wt": "weights", "mdl": "models"}
        collection = next((one for prefix, one in collections.items() if is_id(name, prefix)), "aliases")
        self._service.call("DELETE", url_path(collection, name))

    @contextlib.contextmanager
    def _rows(self, rows: Domain, options: dict[str, Any], **asked: Any) -> Iterator[dict[str, Any]]:
        """A reference is a data set for as long as the call lasts."""
        if isinstance(rows, Mapping) and is_selection(rows):
            rows, options = rows["dataset"], {**options, "where": rows.get("where", options.get("where"))}
        with contextlib.ExitStack() as stack:
            if is_reference(rows):
                rows = self.register(cast(str, rows), **options | {"where": None})
                stack.callback(self.delete, rows)
            yield stack.enter_context(rows_request(rows, options, **asked))

    def _ask(self, route: str, rows: Domain, options: dict[str, Any], **asked: Any) -> Any:
        with self._rows(rows, options, **asked) as request:
            return self._service.call("POST", route, **request)

    def _ask_to(
        self, route: str, rows: Domain, path: Output, on_note: OnNote, options: dict[str, Any], **asked: Any
    ) -> Path:
        check_output(path := Path(path), [rows] if isinstance(rows, str | os.PathLike) else [])
        with self._rows(rows, options, **asked) as request:
            return self._save(route, path, media_type(path, TABLE_TYPES), "POST", on_note, **request)

    def _save(
        self, route: str, path: Path, accept: str, method: str = "GET", on_note: OnNote = None, **request: Any
    ) -> Path:
        headers = {**request.pop("headers", {}), "Accept": accept}
        with self._service.stream(method, route, headers=headers, **request) as response:
            write_whole(path, response.iter_bytes())
        if on_note:
            for note in json.loads(response.headers.get(NOTES_HEADER, "[]")):
                on_note(note)
        return path

    def _stored(self, domain: Any, uploaded: dict[object, str]) -> Any:
        if isinstance(domain, Dataset) or is_id(domain, "ds"):
            return domain
        if isinstance(domain, Mapping) and "dataset" in domain:
            return {**domain, "dataset": self._stored(domain["dataset"], uploaded)}
        if isinstance(domain, list | tuple) and all(
            is_selection(one) or not isinstance(one, Mapping) for one in domain
        ):
            return [self._stored(one, uploaded) for one in domain]
        # One table often holds both domains.
        key = Path(domain) if isinstance(domain, str | os.PathLike) else id(domain)
        if key not in uploaded:
            uploaded[key] = self.upload(cast(Data, domain)).id
        return uploaded[key]

    def _look(self, job: Job | str, seconds: float, deadline: float) -> Job:
        """Jobs outlive a restart of the service, so the wait for one does too."""
        deadline = min(deadline, time.monotonic() + self._service.patience)
        while True:
            try:
                return Job.from_json(
                    self._service.call("GET", url_path("jobs", job), params={"wait": seconds})
                )
            except Unreachable:
                if isinstance(job, str) or time.monotonic() >= deadline:
                    raise
                time.sleep(0.5)

    def _items(self, path: str, status: str | None = None) -> Iterator[Any]:
        def page(cursor: str | None) -> Any:
            params = {name: value for name, value in [("status", status), ("cursor", cursor)] if value}
            return self._service.call("GET", path, params=params)

        return all_items(page)


def _report_route(what: Job | str) -> str:
    is_job = isinstance(what, Job) or what.startswith("job_")
    return f"{url_path('jobs' if is_job else 'models', what)}/report"
