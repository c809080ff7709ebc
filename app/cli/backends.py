"""Where a command works: in the service that the user names, in the data folder, or with model files alone.

Each is imported only when it is used, since the imports take longer than to answer a small file.
"""

import signal
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from steelyard.app.cli.options import is_model_file
from steelyard.app.cli.serving import load_settings
from steelyard.app.client.answers import AliasStepDict, Dataset, Job, JobStatus
from steelyard.app.client.payloads import is_id
from steelyard.app.client.progress import Watcher
from steelyard.core.errors import InputError

if TYPE_CHECKING:
    from steelyard.app.cli.data_folder import DataFolder
    from steelyard.app.cli.model_files import ModelFiles


class Backend(Protocol):
    """What `Client`, `DataFolder` and `ModelFiles` all do. `Client` documents each method."""

    def predict_to(self, model: str, rows: str, path: Path, **options: Any) -> object: ...
    def predict_into(self, model: str, rows: str, output: str, **options: Any) -> object: ...
    def evaluate(self, model: str, rows: str, **options: Any) -> dict[str, Any]: ...
    def drift(self, model: str, rows: str, **options: Any) -> dict[str, Any]: ...
    def score_to(self, weights: str, rows: str, path: Path, **options: Any) -> object: ...


class JobBackend(Backend, Protocol):
    """One that also runs jobs and keeps their results, as a model's file cannot."""

    def upload(self, data: str, **options: Any) -> Dataset: ...
    def run(self, kind: str, *, progress: Watcher, **fields: Any) -> Job: ...
    def job(self, job: str) -> Job: ...
    def jobs(self, status: JobStatus | None) -> Iterator[Job]: ...
    def report(self, job: Job) -> dict[str, Any]: ...
    def download(self, job: Job, path: Path, /) -> Path: ...
    def download_report(self, job: Job, path: Path) -> Path: ...
    def set_alias(self, name: str, model: Job | str, *, force: bool = False) -> str: ...
    def upload_model(self, path: Path) -> str: ...
    def aliases(self) -> dict[str, str]: ...
    def alias_history(self, name: str) -> list[AliasStepDict]: ...
    def rollback(self, name: str) -> str: ...


@contextmanager
def connect(url: str | None, data_dir: Path | None, *, create: bool = False) -> Iterator[JobBackend]:
    """`create` allows a data folder that does not exist yet."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with _service(url, data_dir) if url else _data_folder(data_dir, create=create) as backend:
            yield backend
    finally:
        signal.signal(signal.SIGTERM, before)


def answering(
    url: str | None, data_dir: Path | None, rows: str, *models: str
) -> AbstractContextManager[Backend]:
    """A service answers only if it holds all the models."""
    if url and not any(map(is_model_file, models)):
        return _service(url, data_dir)
    return in_process(url, data_dir, rows, *models)


def in_process(
    url: str | None, data_dir: Path | None, rows: str, *models: str
) -> AbstractContextManager["ModelFiles"]:
    from steelyard.app.cli.model_files import ModelFiles

    is_all_files = models and all(map(is_model_file, models)) and not is_id(rows, "ds")
    return nullcontext(ModelFiles(url)) if url or is_all_files else _data_folder(data_dir)


def _service(url: str, data_dir: Path | None) -> AbstractContextManager[JobBackend]:
    from steelyard.app.client.client import Client

    if data_dir:
        raise InputError("--data-dir is for work without a service, but --url or STEELYARD_URL names one.")
    return Client(url)


def _data_folder(data_dir: Path | None, *, create: bool = False) -> AbstractContextManager["DataFolder"]:
    from steelyard.app.cli.data_folder import opened_folder

    settings = load_settings(data_dir)
    if not (create or settings.database_url or settings.data_dir.is_dir()):
        raise InputError(
            f"No job has been run here: there is no folder {settings.data_dir}. Give --data-dir or --url."
        )
    return opened_folder(settings)
