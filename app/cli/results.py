"""`jobs` and `report`: finding what earlier commands made."""

from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument, Option

from steelyard.app.cli import options
from steelyard.app.cli.backends import connect
from steelyard.app.cli.figures import show_report
from steelyard.app.cli.terminal import say, show_json, show_table, to_the_minute
from steelyard.app.client.answers import Job
from steelyard.app.client.files import REPORT_TYPES, check_output, media_type
from steelyard.core.errors import SteelyardError


def jobs(
    status: Annotated[str | None, Option(help="queued, running, succeeded, failed or cancelled.")] = None,
    limit: Annotated[int, Option(min=1, max=10**9, help="The most to list.")] = 20,
    as_json: options.AsJson = False,
    url: options.Url = None,
    data_dir: options.DataDir = None,
) -> None:
    """List jobs, newest first."""
    with connect(url, data_dir) as backend:
        found = list(islice(backend.jobs(cast(Any, status)), limit))
    if as_json:
        show_json([asdict(job) for job in found])
    else:
        show_table([["Job", "Submitted (UTC)", "Kind", "Status", "Result"], *map(_summary, found)])


def _summary(job: Job) -> list[str]:
    status = f"running {job.progress:.0%}" if job.status == "running" else job.status
    result = job.error["code"] if job.error else job.model_id or job.dataset_id or job.weights_id or ""
    return [job.id, to_the_minute(job.created_at), job.request["kind"], status, result]


def report(
    job: Annotated[str | None, Argument(help="A job's id.", show_default="the latest that succeeded")] = None,
    out: Annotated[
        Path | None, Option("--out", "-o", help="Save it too, as an .html page or as .json.")
    ] = None,
    as_json: options.AsJson = False,
    url: options.Url = None,
    data_dir: options.DataDir = None,
) -> None:
    """Show a job's verdict and warnings."""
    if out:
        check_output(out)
        media_type(out, REPORT_TYPES)
    with connect(url, data_dir) as backend:
        found = backend.job(job) if job else next(backend.jobs("succeeded"), None)
        if found is None:
            raise SteelyardError("No job has succeeded yet.", "not_found")
        if found.error:
            raise SteelyardError(f"{found.id} failed: {found.error['message']}", found.error["code"])
        if as_json:
            show_json(backend.report(found))
        else:
            say(f"{found.id} ({found.request['kind']})")
            show_report(found.request["kind"], backend.report(found), {})
        if out:
            say(f"Report: {backend.download_report(found, out)}", aside=as_json)
