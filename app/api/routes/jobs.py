"""/v1/jobs"""

import asyncio
import contextlib
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Header, Query, Request, Response

from steelyard.app import logs
from steelyard.app.api.answers import LINK_FORMAT, ReportFormat, preferred
from steelyard.app.api.context import Context, Service
from steelyard.app.api.problems import documented
from steelyard.app.api.requests.bodies import JsonRoute
from steelyard.app.api.routes.pages import show_report
from steelyard.app.api.routes.schemas import Cursor, Limit, Page
from steelyard.app.api.streaming import while_connected
from steelyard.app.client.answers import JobStatus
from steelyard.app.errors import NotFound
from steelyard.app.jobs.answer import JobSchema
from steelyard.app.jobs.callbacks import allowed_url
from steelyard.app.jobs.specs.base import JobSpec
from steelyard.app.jobs.specs.request import JobRequest
from steelyard.app.settings import MEGABYTE
from steelyard.app.store import jobs, resources
from steelyard.app.store.contents import StoredInputs
from steelyard.app.store.database import Database
from steelyard.core.align.sampling import MOST_ROWS
from steelyard.core.errors import InputError, LimitError, TooCostlyToCheck
from steelyard.core.models.reports import GenerateReport, RelationalReport, Report, TrainReport, WeightsReport

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], route_class=JsonRoute, responses=documented(422))

MAX_WAIT_SECONDS = 3600


@router.post("", status_code=202, response_model=JobSchema, responses=documented(413, 429, 507))
async def submit_job(
    service: Service,
    response: Response,
    spec: JobRequest,
    idempotency_key: Annotated[
        str | None, Header(max_length=200, description="Sent again with the same body, gives the same job.")
    ] = None,
) -> Any:
    """Check the job and queue it."""
    cost = await to_thread.run_sync(_check_cost, service.database, spec)
    async with service.memory.admit("submission", cost) as run:
        job = await run(submit, service, spec, idempotency_key or None)
    response.headers["Location"] = f"{router.prefix}/{job['id']}"
    return job


def _check_cost(database: Database, spec: JobSpec) -> int:
    """A check may read its tables whole, or a sample of the large ones."""
    cost = MEGABYTE
    for one in spec.input_ids():
        with contextlib.suppress(NotFound):
            info = resources.get(database, "dataset", one)
            cost += 48 * min(info["rows"], MOST_ROWS) * len(info["columns"]) + 4 * resources.whole_size(
                database, one
            )
    return cost


def submit(service: Context, spec: JobSpec, key: str | None) -> dict[str, Any]:
    database = service.database
    request = spec.model_dump(mode="json", exclude_unset=True)
    job_id = jobs.find_repeat(database, key, request)
    if job_id is None:
        if spec.callback_url is not None:
            allowed_url(spec.callback_url, service.settings)
        try:
            inputs = StoredInputs(database)
            with contextlib.suppress(TooCostlyToCheck):
                spec.check(inputs)
            parts = spec.parts(inputs)
        except LimitError as error:
            # What is too large here is the data that the request names, not the request.
            raise InputError(str(error), code=error.code) from error
        except NotFound as error:
            raise jobs.input_deleted() from error
        room = service.settings.max_queued_jobs
        input_ids = [one for each in (spec, *parts) for one in each.input_ids()]
        requests = [part.model_dump(mode="json", exclude_unset=True) for part in parts]
        job_id = jobs.add(database, request, input_ids, key, room, service.queue.enqueue, requests)
        logs.log("job queued", job_id=job_id)
        service.queue.wake()
    return jobs.get(database, job_id)


@router.get("", response_model=Page[JobSchema])
def list_jobs(
    service: Service, status: JobStatus | None = None, cursor: Cursor = None, limit: Limit = 100
) -> Any:
    """Newest first."""
    return jobs.page(service.database, status, cursor, limit)


@router.get("/{id}", response_model=JobSchema, responses=documented(404))
async def get_job(
    service: Service,
    request: Request,
    id: str,
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for its end.")] = 0,
) -> Any:
    job = await asyncio.to_thread(jobs.get, service.database, id)
    if wait and job["status"] in jobs.UNFINISHED:
        with while_connected(request.receive):
            await service.endings.wait(id, wait)
        job = await asyncio.to_thread(jobs.get, service.database, id)
    return job


@router.post("/{id}/cancel", response_model=JobSchema, responses=documented(404))
def cancel_job(service: Service, id: str) -> Any:
    """A job that has already ended stays as it is."""
    jobs.cancel(service.database, id)
    return jobs.get(service.database, id)


@router.get(
    "/{id}/report",
    response_model=TrainReport | WeightsReport | GenerateReport | RelationalReport | Report,
    responses={200: {"content": {"text/html": {}}}, **documented(404, 409)},
)
async def get_report(
    service: Service, request: Request, id: str, format: Annotated[ReportFormat | None, LINK_FORMAT] = None
) -> Response:
    """JSON, or one self-contained page for `Accept: text/html`."""
    if (format or preferred(request, ("json", "html"))) == "html":
        return await show_report(service.database, id)
    return Response(await asyncio.to_thread(jobs.report, service.database, id), media_type="application/json")


@router.delete("/{id}", status_code=204, responses=documented(404, 409))
def delete_job(service: Service, id: str) -> None:
    """Delete an ended job and its report. Its weights, model and data set stay."""
    jobs.delete(service.database, id)
