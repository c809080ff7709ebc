"""The back end that does a service's work in this process, on the data folder or database itself."""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

import orjson
import sqlalchemy as sa

from steelyard.app.cli.model_files import ModelFiles, on_disk, table_format
from steelyard.app.client.answers import AliasStepDict, Dataset, Job, JobStatus, all_items
from steelyard.app.client.errors import succeeded
from steelyard.app.client.files import check_network_name
from steelyard.app.client.payloads import id_of
from steelyard.app.client.progress import Watcher
from steelyard.app.jobs import answer
from steelyard.app.jobs.here import run_here
from steelyard.app.jobs.specs.request import JOB_REQUEST
from steelyard.app.printable import printable
from steelyard.app.served import load
from steelyard.app.settings import Settings
from steelyard.app.store import aliases, downloads, jobs, resources
from steelyard.app.store.contents import StoredInputs
from steelyard.app.store.database import Database
from steelyard.app.store.migrate import opened
from steelyard.app.store.references import TableUrl
from steelyard.app.store.uploads import Upload
from steelyard.core.errors import InputError, SteelyardError, TooCostlyToCheck
from steelyard.core.files import write_whole
from steelyard.core.tables.references import as_url, is_reference
from steelyard.core.tables.references.urls import ANY_URL
from steelyard.core.tables.scan import Scan
from steelyard.core.validation import validated


@contextmanager
def opened_folder(settings: Settings) -> Iterator["DataFolder"]:
    try:
        with opened(settings.url, ANY_URL, ANY_URL) as database:
            yield DataFolder(settings, database)
    except sa.exc.OperationalError as error:
        raise SteelyardError(f"Cannot use the database: {error.orig}", "database_unavailable") from error


class DataFolder(ModelFiles):
    def __init__(self, settings: Settings, database: Database) -> None:
        super().__init__()
        self._settings = settings
        self._database = database

    def upload(self, data: str, **options: list[str]) -> Dataset:
        if is_reference(data):
            upload = Upload(Path(), options.pop("name", [""])[-1], options)
            return Dataset.from_json(upload.store(self._database, TableUrl(url=as_url(data))))
        name = options.pop("name", [printable(Path(data).name)])[-1]
        with on_disk(Path(data)) as file:
            return Dataset.from_json(Upload(file, name, options).store(self._database))

    def run(self, kind: str, *, progress: Watcher, **fields: Any) -> Job:
        spec = validated(JOB_REQUEST.validate_python, {"kind": kind, **fields})
        with contextlib.suppress(TooCostlyToCheck):
            spec.check(StoredInputs(self._database))
        job_id = run_here(self._settings, self._database, spec, lambda id_: progress(self.job(id_)))
        return succeeded(self.job(job_id))

    def job(self, job: str) -> Job:
        return _as_job(jobs.get(self._database, job))

    def jobs(self, status: JobStatus | None = None) -> Iterator[Job]:
        if status and status not in get_args(JobStatus):
            raise InputError(f"--status must be one of {', '.join(get_args(JobStatus))}.")
        return map(_as_job, _items(jobs.page, self._database, status))

    def report(self, job: Job) -> dict[str, Any]:
        return dict(orjson.loads(jobs.report(self._database, job.id)))

    def set_alias(self, name: str, model: Job | str, *, force: bool = False) -> str:
        return aliases.put(self._database, name, id_of("models", model), force=force)

    def upload_model(self, path: Path) -> str:
        from steelyard.app.model_uploads import store_model

        path.stat()  # A missing file is named as such, and not as a damaged one.
        return str(store_model(self._database, path)["id"])

    def aliases(self) -> dict[str, str]:
        return {alias["name"]: alias["model"] for alias in _items(aliases.page, self._database)}

    def alias_history(self, name: str) -> list[AliasStepDict]:
        steps = _items(aliases.history, self._database, name)
        return [step | {"created_at": _as_time(step["created_at"])} for step in steps]

    def rollback(self, name: str) -> str:
        return aliases.roll_back(self._database, name)

    def download(self, job: Job, path: Path) -> Path:
        if job.model_id:
            check_network_name(path, resources.get(self._database, "model", job.model_id)["kind"])
            pieces = downloads.model(self._database, job.model_id, as_mln=path.suffix == ".mln")
        elif job.dataset_id:
            format = "csv" if path.suffix.lower() == ".png" else table_format(path)
            pieces = downloads.dataset(self._database, job.dataset_id, format)
        else:
            pieces = downloads.weights(self._database, str(job.weights_id), table_format(path))
        write_whole(path, pieces)
        return path

    def download_report(self, job: Job, path: Path) -> Path:
        if path.suffix.lower() == ".json":
            write_whole(path, [jobs.report(self._database, job.id)])
        else:
            from steelyard.app.pages.report.page import report_html

            write_whole(path, [report_html(self._database, job.id).encode()])
        return path

    def _stored(self, type: resources.ResourceType, name: str) -> Any:
        return load(self._database, type, name).value

    def _stored_scan(self, dataset_id: str) -> Scan:
        return StoredInputs(self._database).scan(dataset_id)


def _items(page: Callable[..., dict[str, Any]], *given: object) -> Iterator[Any]:
    return all_items(lambda cursor: page(*given, cursor, 100))


def _as_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def _as_job(row: dict[str, Any]) -> Job:
    return Job.from_json(answer.JobSchema.model_validate(row).model_dump(mode="json"))
