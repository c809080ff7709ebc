"""Every error as an RFC 9457 problem document. HTTP statuses are chosen here and nowhere else."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from steelyard.app import errors
from steelyard.app.logs import logger
from steelyard.app.store.database import is_disk_full, is_outage
from steelyard.core.errors import InputError, LimitError
from steelyard.core.validation import describe_faults, reason

MEDIA_TYPE = "application/problem+json"
RETRY_SOON = {"Retry-After": "2"}

# The first class that fits gives the status, its meaning and its headers.
REFUSALS: dict[type[Exception], tuple[int, str, dict[str, str]]] = {
    errors.Unauthenticated: (401, "No key, or an unknown one.", {}),
    errors.Forbidden: (403, "A predict-only key, or a foreign Host or Origin.", {}),
    errors.NotFound: (404, "No such resource.", {}),
    errors.Conflict: (409, "It is in use, or not in a state that allows this.", {}),
    LimitError: (413, "Past a size limit.", {}),
    InputError: (422, "Something in the request is wrong; `detail` names it.", {}),
    errors.QueueFull: (429, "The queue is full.", RETRY_SOON),
    errors.Busy: (503, "The service is busy, or its database is out of reach.", RETRY_SOON),
}


class ProblemDocument(BaseModel):
    model_config = {"title": "Problem"}

    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable, for programs.", examples=["not_found"])
    detail: str = Field(description="The cause, for people.")


def problem(status: int, code: str, detail: str, headers: dict[str, str] | None = None) -> Response:
    # A message may quote a request, whose text need not be valid Unicode.
    detail = detail[:2000].encode(errors="replace").decode()
    body = ProblemDocument(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    response = Response(body.model_dump_json(), status, headers, MEDIA_TYPE)
    # A header each, since browsers read only the first challenge of one.
    for scheme in ("Basic", "Bearer") if status == 401 else ():
        response.headers.append("WWW-Authenticate", f'{scheme} realm="Steelyard"')
    return response


def explain(error: Exception) -> Response:
    for cls, (status, _, headers) in REFUSALS.items():
        if isinstance(error, cls):
            return problem(status, getattr(error, "code", ""), str(error), headers)
    if isinstance(error, RequestValidationError):
        return problem(422, "invalid_request", _describe(error))
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).name.lower()
        return problem(error.status_code, code, error.detail, dict(error.headers or {}))
    if isinstance(error, ClientDisconnect):
        return problem(400, "bad_request", "The connection closed before the body was complete.")
    if is_disk_full(error):
        return problem(507, "storage_full", "The service's disk is full. Nothing was stored.")
    if is_outage(error):
        return problem(503, "database_unavailable", "The database cannot be reached.", RETRY_SOON)
    logger.error("request raised", exc_info=error)
    return problem(500, "internal_error", "The service failed. Its log has the place, under X-Request-Id.")


def _describe(error: RequestValidationError) -> str:
    faults = error.errors()
    if outside := [fault for fault in faults if fault["loc"][0] != "body"]:
        return "; ".join(f"{'.'.join(map(str, fault['loc']))}: {reason(fault)}" for fault in outside)
    return describe_faults([{**fault, "loc": fault["loc"][1:] or ("body",)} for fault in faults], error.body)


def install(app: FastAPI) -> None:
    """Pass on the errors that FastAPI would answer itself, so that the gate explains every one."""

    async def handle(_: Request, error: Exception) -> Response:
        raise error

    app.add_exception_handler(RequestValidationError, handle)
    app.add_exception_handler(HTTPException, handle)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    meanings = {status: meaning for status, meaning, _ in REFUSALS.values()}
    meanings |= {
        400: "Malformed HTTP.",
        415: "An unknown Content-Encoding.",
        507: "The disk is full.",
    }
    statuses += (415,) * (413 in statuses)  # Both are for routes that take a body.
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": meanings[status], "content": content} for status in statuses}
