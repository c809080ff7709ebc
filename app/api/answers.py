"""Answering in the format that `Accept`, or a link's `format`, asks for, and the headers that go with it."""

import codecs
import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import quote

import mimeparse
import orjson
from fastapi import Query, Request, Response

from steelyard.app.client.answers import NOTES_HEADER
from steelyard.core.errors import Notice
from steelyard.core.tables.write import OutputFormat

Offer = TypeVar("Offer", bound=str)

MEDIA_TYPES = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "html": "text/html",
    "plain": "text/plain",
    "octet-stream": "application/octet-stream",
}
TABLE_FORMATS: tuple[OutputFormat, ...] = ("json", "csv", "parquet", "xlsx")
AS_FILES: dict[int | str, dict[str, Any]] = {
    200: {"content": {MEDIA_TYPES[one]: {} for one in TABLE_FORMATS}}
}

LINK_FORMAT = Query(description="As the `Accept` header, for links.")
ReportFormat = Literal["json", "html"]
LinkFormat = Annotated[OutputFormat | None, LINK_FORMAT]
Bom = Annotated[
    bool | None, Query(description="Start CSV with a byte-order mark. A browser gets one anyway.")
]


def preferred(request: Request, offers: tuple[Offer, ...]) -> Offer:
    """The caller's favourite among these keys of `MEDIA_TYPES`. The first is the default."""
    request.scope["state"]["is_negotiated"] = True
    accepted = b",".join([value for name, value in request.scope["headers"] if name == b"accept"])
    return offers[_favourite(accepted, offers)]


@lru_cache(maxsize=64)
def _favourite(header: bytes, offers: tuple[str, ...]) -> int:
    accept, ranges = header.decode("latin-1").lower(), []
    for entry in accept.split(","):
        with contextlib.suppress(mimeparse.MimeTypeParseException):
            ranges.append(mimeparse.parse_media_range(entry))

    def rank(place: int) -> tuple[float, float, int]:
        media_type = MEDIA_TYPES[offers[place]]
        quality, fit = mimeparse.quality_and_fitness_parsed(media_type, ranges)
        # Among equals, the one that the caller named, and named first.
        return (quality, fit, -accept.find(media_type)) if quality else (0, 0, 0)

    return max(range(len(offers)), key=rank)


def table_format(request: Request, linked: OutputFormat | None = None) -> OutputFormat:
    return linked or preferred(request, TABLE_FORMATS)


def marked(request: Request, format: str, bom: bool | None, pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Without the mark, a spreadsheet takes UTF-8 for its own charset. Programs may trip over it."""
    if format == "csv" and bom is None:
        # Some programs ask for text/html by default, but only browsers for this.
        bom = "application/xhtml+xml" in request.headers.get("accept", "")
    if format == "csv" and bom:
        yield codecs.BOM_UTF8
    yield from pieces


def saved_as(name: str, suffix: str | None) -> dict[str, str]:
    """The header that has a browser save the answer as a file, if there is a suffix."""
    if not suffix:
        return {}
    plain = re.sub(r"^[.-]|[^A-Za-z0-9._-]", "_", name)
    exact = "" if plain == name else f"; filename*=UTF-8''{quote(name, safe='', errors='replace')}.{suffix}"
    return {"Content-Disposition": f'attachment; filename="{plain}.{suffix}"{exact}'}


MOST_CHARACTERS = 3000
"""Proxies commonly allow 4 KB for all the headers."""
_ABOUT = {"description": "Beside all but JSON, any `notes`, as JSON.", "schema": {"type": "string"}}
WITH_NOTES: dict[int | str, dict[str, Any]] = {200: AS_FILES[200] | {"headers": {NOTES_HEADER: _ABOUT}}}


def notes_header(notes: Sequence[Notice]) -> dict[str, str]:
    """For an answer with no place for them: JSON, cut to fit, in printable ASCII so that no name ends it."""
    if not notes:
        return {}
    keep = 4096
    while len(text := json.dumps([_cut(note, keep) for note in notes[: keep + 1]])) > MOST_CHARACTERS:
        keep = keep * 3 // 4
    return {NOTES_HEADER: text}


def _cut(note: Notice, keep: int) -> dict[str, object]:
    message, columns = note.message[:keep], list(note.columns[: keep // 8])
    is_whole = (message, columns) == (note.message, list(note.columns))
    return {"code": note.code, "message": message if is_whole else f"{message}...", "columns": columns}


def json_answer(content: object) -> Response:
    return Response(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json")
