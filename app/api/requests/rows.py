"""Rows in a request, as JSON, a file or a stored data set, handed to a loaded model or scorer."""

import contextlib
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

import orjson
from anyio import to_thread
from fastapi import Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import Message

from steelyard.app.api.answers import MEDIA_TYPES, notes_header
from steelyard.app.api.context import Context
from steelyard.app.api.memory import within_machine
from steelyard.app.api.requests.bodies import is_form, spooled
from steelyard.app.api.streaming import answer_in_pieces
from steelyard.app.errors import Forbidden
from steelyard.app.served import Loaded
from steelyard.app.settings import MEGABYTE
from steelyard.app.store.contents import StoredInputs
from steelyard.app.store.downloads import reading_cost
from steelyard.app.store.schema import is_id
from steelyard.app.store.uploads import Upload
from steelyard.app.uses import Use
from steelyard.core.align.where import Selection
from steelyard.core.errors import InputError
from steelyard.core.models.batches import Batches
from steelyard.core.tables.read import memory_needed, read_table
from steelyard.core.tables.table import Table
from steelyard.core.validation import validated

SMALL_BODY_BYTES = 1 << 16
SMALL_ANSWER_VALUES = 20_000
FEW_ROWS = 16
"""So few are quick with any model, even one that embeds texts."""
SMALL_FILE_COST = 8 * SMALL_BODY_BYTES
# Handing a call to a thread costs about this much itself.
INLINE_SECONDS = 0.002
CALLS_PER_TIMING = 8
"""Reading a thread's clock is a system call, which costs a tenth of a small prediction."""
BYTES_PER_VALUE = 64
"""Of an answer: as a number, as text, and the copies of both."""
EMBEDDING_BYTES = 16_000
"""Of a row, in all its copies. So a file of texts, which is slow too, counts as large while it is short."""
STREAMING_BYTES = 48 * MEGABYTE


async def answer_rows(
    service: Context,
    request: Request,
    loaded: Loaded,
    ask: Callable[[Mapping[str, str]], Awaitable[Use]],
    own_options: Collection[str] = (),
) -> Response:
    """`ask` gets the `own_options`, from the query or a form. All other options are about reading a file."""
    query: Mapping[str, str] = request.query_params if request.scope["query_string"] else {}
    use = await ask({name: value for name, value in query.items() if name in own_options})
    request, body = await small_body(request)
    match None if query.keys() - own_options else _plain_json(body):
        case {"rows": list(rows), **others} if _are_few(rows, use):
            _refuse_in_body(others, own_options)
            service.prediction_limits.check_shape(len(rows), 0)
            return await _answer_few(service, loaded, use, len(rows), lambda: [rows])
    async with spooled(request, service.settings.max_upload_mb, body) as upload:
        if is_form(request):
            use = await ask({k: values[-1] for k, values in upload.options.items() if k in own_options})
        upload = upload.without(own_options)
        with _explaining_format(upload, use):
            if (selection := _selection(upload)) is None:
                cost, read, few = await to_thread.run_sync(
                    _sent, service, loaded, use, upload, limiter=service.quickest
                )
                if few is not None:
                    return await _answer_few(service, loaded, use, few.rows, use.of_table(few))
            elif request.scope["role"] == "full":
                cost, read = await to_thread.run_sync(_stored, service, loaded, use, selection)
            else:
                raise Forbidden("This key may not read stored data sets. Send the rows.", code="predict_only")
            return await _answer_batches(request, use, cost, read)


async def _answer_few(service: Context, loaded: Loaded, use: Use, rows: int, batches: Batches) -> Response:
    content = await call_model(service, loaded, use, rows, lambda: use.answer(batches))
    headers = None if use.format == "json" else notes_header(use.notes)
    return Response(content, 200, headers, MEDIA_TYPES[use.format])


def _refuse_in_body(keys: Iterable[object], own_options: Collection[str]) -> None:
    """`keys` stood beside `rows` or `dataset`, where an option would be ignored."""
    if query := "&".join(f"{key}=..." for key in keys if key in own_options):
        message = f"Options go in the query, not in the JSON body. Add ?{query} to the URL."
        raise InputError(message, code="invalid_request")


@contextlib.contextmanager
def _explaining_format(upload: Upload, use: Use) -> Iterator[None]:
    """In a link, `format` chooses the answer's format, so callers may expect the same here."""
    try:
        yield
    except InputError as error:
        if (stated := "".join(upload.options.get("format", []))) in {"csv", "parquet", "xlsx"} - {use.format}:
            advice = f"For an answer in {stated}, send the header `Accept: {MEDIA_TYPES[stated]}`."
            error.args = (f"{error} Here `format` is that of the body. {advice}",)
        raise


async def _answer_batches(request: Request, use: Use, cost: int, read: Callable[[], Batches]) -> Response:
    batches: Batches = list

    def answer() -> Iterator[bytes]:
        nonlocal batches
        return use.answer(batches := read())

    def headers(is_whole: bool) -> dict[str, str]:
        if not is_whole:
            use.look_ahead(batches)
        return notes_header(use.notes)

    noted = None if use.format == "json" else headers
    return await answer_in_pieces(request, "prediction", cost, answer, MEDIA_TYPES[use.format], noted)


def _cost(loaded: Loaded, use: Use, rows: int) -> int:
    whole = rows * use.width * BYTES_PER_VALUE
    embedding = min(rows * EMBEDDING_BYTES, STREAMING_BYTES) if loaded.attachments else 0
    return embedding + (min(whole, STREAMING_BYTES) if use.takes_batches else whole)


def _are_few(rows: list[Any], use: Use) -> bool:
    return 0 < len(rows) * use.width <= SMALL_ANSWER_VALUES and all(type(row) is dict for row in rows)


def _selection(upload: Upload) -> Selection | None:
    body = _plain_json(upload.path.read_bytes()) if upload.path.stat().st_size <= SMALL_BODY_BYTES else None
    if not isinstance(body, dict) or "dataset" not in body or "rows" in body:
        return None
    # Anything else is one row of JSON Lines, which has a column of that name.
    if not (body.keys() <= {"dataset", "where", *upload.other_options} or is_id(str(body["dataset"]))):
        return None
    _refuse_in_body(body, upload.other_options)
    if stated := sorted(upload.options.keys() - {"encoding"}):
        message = f"A stored data set has been read already, so it takes no option {stated[0]!r}."
        known = f" The options are {', '.join(upload.other_options)}." if upload.other_options else ""
        raise InputError(message + known, code="unknown_option")
    return validated(Selection.model_validate, body)


def _stored(
    service: Context, loaded: Loaded, use: Use, selection: Selection
) -> tuple[int, Callable[[], Batches]]:
    inputs = StoredInputs(service.database)
    whole = inputs.scan(selection.dataset)
    rows, columns = use.rows_held(whole), len(whole.columns)

    def read() -> Batches:
        scan = selection.scan(inputs) if selection.where else whole
        service.prediction_limits.check_shape(held := use.rows_held(scan), 0)
        within_machine(table_cost + _cost(loaded, use, held))
        return use.of_scan(scan)

    table_cost = reading_cost(rows, columns) if use.takes_batches else 24 * rows * columns
    return table_cost + _cost(loaded, use, rows), read


def _sent(
    service: Context, loaded: Loaded, use: Use, upload: Upload
) -> tuple[int, Callable[[], Batches], Table | None]:
    """The file's cost, how to read it, and its rows if they are too few to wait their turn."""
    options = use.read_options(upload.read_options())

    def read() -> Table:
        table = read_table(upload.path, options, service.prediction_limits)
        beside_rows = (key for note in table.notes if note.code == "other_keys" for key in note.columns)
        _refuse_in_body(beside_rows, upload.other_options)
        within_machine(_cost(loaded, use, table.rows))
        return table

    needed = within_machine(memory_needed(upload.path))
    table = read() if needed <= SMALL_FILE_COST else None
    most_rows = needed // (8 * max(len(loaded.value.encoder.fields), 1)) if table is None else table.rows
    is_few = table is not None and table.rows <= FEW_ROWS and table.rows * use.width <= SMALL_ANSWER_VALUES
    return needed + _cost(loaded, use, most_rows), lambda: use.of_table(read()), table if is_few else None


async def call_model(
    service: Context, loaded: Loaded, use: Use, rows: int, call: Callable[[], Iterator[bytes]]
) -> bytes:
    """For a few rows: on the event loop if this model has shown itself quick enough, else in a thread."""

    def timed() -> bytes:
        started = time.thread_time()
        content = b"".join(call())
        # A batch is cheaper by the row, so it says nothing good about one row's cost.
        if rows == 1 and use.is_plain:
            loaded.seconds = time.thread_time() - started
        return content

    if use.is_plain and rows * loaded.seconds < INLINE_SECONDS:
        loaded.inline_calls += 1
        return b"".join(call()) if loaded.inline_calls % CALLS_PER_TIMING else timed()
    is_quickest = use.is_plain and rows <= FEW_ROWS
    return await to_thread.run_sync(timed, limiter=service.quickest if is_quickest else service.quick)


async def small_body(request: Request) -> tuple[Request, bytes | None]:
    """The body if it is small, and else a request from which all of it can still be read.

    It reads the scope itself: the request's own headers and stream cost a tenth of a small prediction.
    """
    headers = dict(request.scope["headers"])
    is_large = int(headers.get(b"content-length", 0)) > SMALL_BODY_BYTES
    if is_large or b"content-encoding" in headers or is_form(request):
        return request, None
    body = b""
    while (message := await request.receive())["type"] == "http.request":
        body += bytes(message.get("body", b""))
        if len(body) > SMALL_BODY_BYTES:
            return _again(request, {**message, "body": body}), None
        if not message.get("more_body"):
            return request, body
    raise ClientDisconnect


def _again(request: Request, read: Message) -> Request:
    waiting = [read]

    async def receive() -> Message:
        return waiting.pop() if waiting else await request.receive()

    return Request(request.scope, receive)


def _plain_json(body: bytes | None) -> Any:
    """None leaves the body to the table reader, which names any fault."""
    if body:
        with contextlib.suppress(orjson.JSONDecodeError):
            return orjson.loads(body)
    return None
