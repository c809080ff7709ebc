"""What a browser sees: the application's pages, a job's report, and errors."""

from typing import Any

import orjson
from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from steelyard.app.api.context import Service, context_of
from steelyard.app.api.routes.schemas import Cursor
from steelyard.app.pages.report import page as report
from steelyard.app.pages.site import frame, views
from steelyard.app.pages.site.draft import Draft
from steelyard.app.pages.site.new_job import new_job
from steelyard.app.pages.site.reference import reference
from steelyard.app.store import resources
from steelyard.app.store.database import Database

router = APIRouter(include_in_schema=False)


def _answer(html: str, policy: str, status: int = 200) -> HTMLResponse:
    headers = {
        "Content-Security-Policy": f"{policy}; frame-ancestors 'none'",
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-store",
    }
    return HTMLResponse(html, status, headers)


def _page(request: Request, view: frame.SitePage, status: int = 200) -> HTMLResponse:
    return _answer(view.html(request.scope["path"]), frame.POLICY, status)


@router.get("/")
def show_jobs(service: Service, request: Request, cursor: Cursor = None) -> HTMLResponse:
    return _page(request, views.job_list(service.database, cursor))


@router.get("/new")
def show_new_job(service: Service, request: Request) -> HTMLResponse:
    return _page(request, new_job(service.database, Draft(request.query_params.multi_items())))


@router.get("/jobs/{id}")
def show_job(service: Service, request: Request, id: str, labels: str = "") -> HTMLResponse:
    return _page(request, views.job(service.database, id, labels))


@router.get("/datasets")
def show_datasets(service: Service, request: Request, cursor: Cursor = None) -> HTMLResponse:
    return _page(request, views.dataset_list(service.database, cursor))


@router.get("/datasets/{id}")
def show_dataset(service: Service, request: Request, id: str) -> HTMLResponse:
    return _page(request, views.dataset(service.database, id))


@router.get("/weights")
def show_weights(service: Service, request: Request, cursor: Cursor = None) -> HTMLResponse:
    return _page(request, views.result_list(service.database, "weights", cursor))


@router.get("/models")
def show_models(service: Service, request: Request, cursor: Cursor = None) -> HTMLResponse:
    return _page(request, views.result_list(service.database, "model", cursor))


@router.get("/models/{id}")
def show_model(
    service: Service, request: Request, id: str, dataset: str = "", every_row: bool = False
) -> HTMLResponse:
    return _page(request, views.model(service.database, id, dataset, every_row=every_row))


@router.get("/aliases/{name}")
def show_alias(service: Service, request: Request, name: str) -> HTMLResponse:
    return _page(request, views.alias(service.database, name))


@router.get("/docs")
def show_reference(request: Request) -> HTMLResponse:
    return _page(request, reference(request.app.openapi()))


async def show_report(database: Database, job_id: str) -> HTMLResponse:
    return _answer(await to_thread.run_sync(report.report_html, database, job_id), report.POLICY)


async def show_model_report(database: Database, model_id: str, found: Any) -> HTMLResponse:
    def page() -> str:
        return report.report_page(report.model_findings(resources.get(database, "model", model_id), found))

    return _answer(await to_thread.run_sync(page), report.POLICY)


async def for_caller(request: Request, problem: Response) -> Response:
    """A problem document as a page, if a browser asks.

    A program that asks for a report as HTML still reads a failure's `code`. Only browsers name XHTML.
    """
    accept, path = request.headers.get("accept", ""), request.scope["path"]
    if not ("application/xhtml+xml" in accept or ("text/html" in accept and not path.startswith("/v"))):
        return problem
    database, said = (await context_of(request)).database, orjson.loads(bytes(problem.body))
    may_read = request.scope.get("role") == "full" and problem.status_code < 500

    def page() -> Response:
        view = views.problem(
            database if may_read else None, path, said["title"], said["code"], said["detail"]
        )
        return _page(request, view, problem.status_code)

    answer = await to_thread.run_sync(page)
    answer.raw_headers += [pair for pair in problem.raw_headers if not pair[0].startswith(b"content-")]
    return answer
