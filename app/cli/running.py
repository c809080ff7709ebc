"""What every command that runs a job does: upload, wait, give the verdict, and save the results."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from steelyard.app.cli.backends import JobBackend, connect
from steelyard.app.cli.figures import show_report
from steelyard.app.cli.terminal import say, show_notices, show_table
from steelyard.app.client.answers import Job
from steelyard.app.client.files import check_output
from steelyard.app.client.payloads import is_id
from steelyard.app.client.progress import Watcher, progress_bar, stage_of
from steelyard.app.pages.naming import reading_note, with_names
from steelyard.core.errors import InputError, SteelyardError
from steelyard.core.tables.references import is_reference
from steelyard.core.tables.references.urls import Address
from steelyard.core.wording import counted

UNITS = {"table": "row", "mln": "clause", "db": "atom", "image": "image"}


@dataclass(frozen=True)
class Run:
    backend: JobBackend
    ids: dict[str, str]
    """The data set that each input, as the user spelled it, became."""
    out: Path

    @property
    def names(self) -> dict[str, str]:
        return {id_: given for given, id_ in self.ids.items()}

    def job(self, kind: str, alias: str | None = None, force: bool = False, /, **fields: Any) -> Job:
        given = {name: value for name, value in fields.items() if value is not None}
        with progress_bar() as bar:
            job = self.backend.run(kind, progress=bar or _stage_lines(), **given)
        show_report(kind, self.backend.report(job), self.names)
        made = "Model" if job.model_id else "Result" if job.dataset_id else "Weights"
        saved = given.get("output") or self.backend.download(job, self.out)
        page = self.backend.download_report(job, report_path(self.out))
        made_id = job.model_id or job.dataset_id or job.weights_id
        show_table([[f"{made}:", saved, made_id], ["Report:", page, job.id]])
        if alias:
            self.backend.set_alias(alias, job, force=force)
            say(f"Alias:   {alias}")
        return job


def report_path(out: Path) -> Path:
    """Beside the result, unless that is a device."""
    page = out.with_name(f"{out.stem}.report.html")
    return Path(page.name) if out.parent in (Path("/dev"), Path("/dev/fd")) else page


def check_input(given: str) -> None:
    if "://" in given and is_reference(given):
        Address.of(given)  # Before a message can repeat a password.
    elif not (Path(given).exists() or is_reference(given) or is_id(given, "ds")):
        raise InputError(f"There is no file {given}.")


@contextlib.contextmanager
def start(
    inputs: Sequence[str], out: Path, url: str | None, data_dir: Path | None, /, **read_options: Any
) -> Iterator[Run]:
    """Check the files before anything slow, then connect and upload. An input may be a data set's id."""
    for given in inputs:
        check_input(given)
    check_output(out, inputs)
    check_output(report_path(out), inputs)
    with connect(url, data_dir, create=True) as backend:
        ids = {given: _upload(backend, given, read_options) for given in dict.fromkeys(inputs)}
        run = Run(backend, ids, out)
        try:
            yield run
        except SteelyardError as error:
            error.args = (with_names(str(error), run.names),)
            raise


def _upload(backend: JobBackend, given: str, options: dict[str, Any]) -> str:
    if is_id(given, "ds"):
        return given
    try:
        dataset = backend.upload(given, **options)
    except SteelyardError as error:
        if isinstance(error, InputError) or getattr(error, "status", None) in (413, 422):
            error.args = (f"{given}: {error}",)
        raise
    size = counted(dataset.rows, UNITS[dataset.kind])
    columns = f", {counted(len(dataset.columns), 'column')}" if dataset.columns else ""
    say(f"Read {given}: {size}{columns}", aside=True, dim=True)
    show_notices(f"Note on {given}", [{"message": reading_note(note)} for note in dataset.notes], {})
    return dataset.id


def _stage_lines() -> Watcher:
    """Progress for a log: a line whenever the stage or the tenth changes."""
    seen = set()

    def watch(job: Job) -> None:
        if not job.has_ended and (step := (stage_of(job), int(job.progress * 10))) not in seen:
            seen.add(step)
            say(f"{job.progress:4.0%} {stage_of(job)}", aside=True)

    return watch
