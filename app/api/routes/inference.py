"""/v2: the REST calls of the Open Inference Protocol, with one tensor for each column."""

import math
import struct
from collections.abc import Iterator
from importlib.metadata import version
from typing import Annotated, Any, Literal

import numpy as np
import orjson
import pyarrow as pa
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from steelyard.app.api import problems
from steelyard.app.api.answers import json_answer, notes_header
from steelyard.app.api.context import Context, Service, context_of
from steelyard.app.api.requests.bodies import spooled
from steelyard.app.api.requests.rows import SMALL_ANSWER_VALUES, SMALL_BODY_BYTES, call_model, small_body
from steelyard.app.api.routes import status
from steelyard.app.api.streaming import answer_in_pieces
from steelyard.app.served import Loaded
from steelyard.app.uses import Predict
from steelyard.core.errors import InputError, LimitError
from steelyard.core.features.encoder import RawRows
from steelyard.core.models.batches import NO_OPTIONS
from steelyard.core.models.model import Model
from steelyard.core.models.predictions import Predictions
from steelyard.core.tables.formats.json_rows import table_from_rows
from steelyard.core.tables.options import Limits

MAX_BODY_MB = 64
"""Parsed, a body takes many times its size. Larger batches belong in a file, sent to /v1."""
MAX_OUTPUT_VALUES = 16_000_000
"""Outputs come one column after another, so they cannot be sent before all rows are done."""

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES"
]  # fmt: skip
INPUT_DATATYPES = {"number": "FP64", "boolean": "BOOL"}
OUTPUT_DATATYPES = {pa.float64(): "FP64", pa.int64(): "INT64", pa.bool_(): "BOOL"}


class TensorParameters(BaseModel):
    binary_data_size: NonNegativeInt | None = None


class Input(BaseModel):
    name: str
    shape: list[NonNegativeInt]
    datatype: Datatype
    parameters: TensorParameters | None = None
    data: list[Any] | None = None


class WantedOutput(BaseModel):
    name: str


class InferenceRequest(BaseModel):
    id: str | None = None
    inputs: Annotated[list[Input], Field(min_length=1)]
    outputs: list[WantedOutput] | None = None


def _documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    schema = {"type": "object", "properties": {"error": {"type": "string"}, "code": {"type": "string"}}}
    content = {"application/json": {"schema": schema}}
    return {code: answer | {"content": content} for code, answer in problems.documented(*statuses).items()}


router = APIRouter(prefix="/v2", tags=["open inference protocol"], responses=_documented(400, 401, 403, 503))

_EXAMPLE = {"inputs": [{"name": "age", "shape": [2], "datatype": "FP64", "data": [34, 61]}]}
_BODY = {
    "required": True,
    "content": {"application/json": {"schema": {"type": "object"}, "example": _EXAMPLE}},
}


@router.post(
    "/models/{name}/infer", responses=_documented(404, 413, 422), openapi_extra={"requestBody": _BODY}
)
async def infer(request: Request, name: str) -> Response:
    """One input per column, of shape [rows], or [rows, d] for vectors. The outputs are /v1's CSV columns."""
    service = await context_of(request)
    loaded = await _table_model(service, name)
    use = Predict(loaded.value, NO_OPTIONS, service.metrics.watcher(name, loaded.id))
    model, limits, width = use.model, service.prediction_limits, use.width
    json_length = request.headers.get("inference-header-content-length")

    def answer(asked: InferenceRequest, rows: RawRows) -> Iterator[bytes]:
        outputs = _outputs(use.predict(rows), asked.outputs)
        about = {"model_name": name, "id": asked.id or "", "parameters": {"model_id": loaded.id}}
        for number, output in enumerate(outputs):
            start = b"," if number else orjson.dumps(about)[:-1] + b',"outputs":['
            yield start + orjson.dumps(output, option=orjson.OPT_SERIALIZE_NUMPY)
        yield b"]}"

    async def answer_if_few(body: bytes) -> Response | None:
        asked, rows = _read(body, json_length, limits, use)
        if len(rows) * width > SMALL_ANSWER_VALUES:
            return None
        content = await call_model(service, loaded, use, len(rows), lambda: answer(asked, rows))
        return Response(content, 200, notes_header(use.notes), "application/json")

    request, body = await small_body(request)
    if body is not None and (response := await answer_if_few(body)):
        return response
    async with spooled(request, min(MAX_BODY_MB, service.settings.max_upload_mb), body, "") as upload:
        size = upload.path.stat().st_size
        is_unseen = body is None and size <= SMALL_BODY_BYTES  # It came compressed.
        if is_unseen and (response := await answer_if_few(upload.path.read_bytes())):
            return response

        def answer_batch() -> Iterator[bytes]:
            asked, rows = _read(upload.path.read_bytes(), json_length, limits, use)
            return answer(asked, table_from_rows(rows, model.read_options(), limits))

        most_values = min(size // (2 * max(len(model.encoder.fields), 1)) * width, MAX_OUTPUT_VALUES)
        cost = 30 * size + 24 * most_values
        return await answer_in_pieces(
            request, "prediction", cost, answer_batch, "application/json", lambda _: notes_header(use.notes)
        )


@router.get("")
def server_metadata() -> dict[str, Any]:
    return {"name": "steelyard", "version": version("steelyard"), "extensions": []}


@router.get("/health/live")
async def server_live() -> dict[str, bool]:
    """Needs no key."""
    return {"live": True}


@router.get("/health/ready")
async def server_ready(service: Service) -> dict[str, bool]:
    """Needs no key."""
    await status.ready(service)
    return {"live": True, "ready": True}


@router.get("/models/{name}", responses=_documented(404, 422))
async def model_metadata(service: Service, name: str) -> dict[str, Any]:
    """`name` is a model's id or alias."""
    about = (await _table_model(service, name)).value.describe()
    inputs = [
        {"name": column["name"], "datatype": INPUT_DATATYPES.get(column["type"], "BYTES"), "shape": [-1]}
        for column in about["columns"]
    ]
    classes = about["classes"]
    no_rows = Predictions(classes, np.zeros((0, len(classes)) if classes else 0))
    outputs = [{"name": o["name"], "datatype": o["datatype"], "shape": [-1]} for o in _outputs(no_rows, None)]
    return {"name": name, "platform": "steelyard", "inputs": inputs, "outputs": outputs}


@router.get("/models/{name}/ready", responses=_documented(404, 422))
async def model_ready(service: Service, name: str) -> dict[str, Any]:
    """Loads the model, if it is not loaded."""
    await _table_model(service, name)
    return {"name": name, "ready": True}


async def _table_model(service: Context, name: str) -> Loaded:
    loaded = await service.served.get("model", name)
    if not isinstance(loaded.value, Model):
        message = f"{name} takes evidence, not columns. Use POST /v1/models/{name}/predict."
        raise InputError(message, code="wrong_model_kind")
    return loaded


def _read(
    body: bytes, json_length: str | None, limits: Limits, use: Predict
) -> tuple[InferenceRequest, list[dict[str, Any]]]:
    """With `json_length`, raw tensors follow the JSON, which is how Triton's client sends them by default."""
    if json_length is not None and not (json_length.isdecimal() and len(json_length) < 20):
        raise InputError("Inference-Header-Content-Length must be a number of bytes.")
    at = len(body) if json_length is None else int(json_length)
    try:
        asked = InferenceRequest.model_validate_json(body[:at])
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, one['loc'])) or 'body'}: {one['msg']}" for one in error.errors()[:10])
        raise InputError("; ".join(faults), code="invalid_request") from error
    count, width = next(iter(asked.inputs[0].shape), 1), use.width
    limits.check_shape(count, len(asked.inputs))
    if count * width > MAX_OUTPUT_VALUES:
        raise LimitError(
            f"The answer would have {count * width:,} values; the limit here is {MAX_OUTPUT_VALUES:,}. "
            "Send fewer rows, or send them to /v1."
        )
    columns = _columns(asked.inputs, count, body, at, use.model)
    return asked, [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _columns(tensors: list[Input], count: int, body: bytes, at: int, model: Model) -> dict[str, list[Any]]:
    """Each with `count` values. Raw tensors lie one after another in the body, from `at` on."""
    columns: dict[str, list[Any]] = {}
    for tensor in tensors:
        if tensor.parameters and (size := tensor.parameters.binary_data_size) is not None:
            values = _unpack(tensor, body[at : (at := at + size)])
        else:
            values = tensor.data or []
        given, values = len(values), _by_row(tensor, values, model)
        if tensor.shape[:1] != [count] or len(tensor.shape) > 2 or len(values) != count or not count:
            raise InputError(
                f"Input {tensor.name!r} has shape {tensor.shape[:9]} and {given:,} values. Send one "
                "input for each column, all with the same rows: [rows], [rows, 1], or [rows, d] for vectors.",
                code="bad_tensor",
            )
        if columns.setdefault(tensor.name, values) is not values:
            raise InputError(f"Two inputs are named {tensor.name!r}.", code="duplicate_column")
    return columns


def _by_row(tensor: Input, values: list[Any], model: Model) -> list[Any]:
    """The data may be nested, or flat in row-major order. What does not fit its shape gives no rows."""
    width = math.prod(tensor.shape[1:2])
    if width == 1:
        return [one[0] if type(one) is list and len(one) == 1 else one for one in values]
    if not width or any(one.name == tensor.name and one.type != "vector" for one in model.encoder.fields):
        return []
    if not any(type(one) is list for one in values):
        values = [values[start : start + width] for start in range(0, len(values), width)]
    return values if all(type(one) is list and len(one) == width for one in values) else []


def _unpack(tensor: Input, raw: bytes) -> list[Any]:
    """Little-endian values; each string has its length before it, in four bytes."""
    try:
        if tensor.datatype != "BYTES":
            dtype = np.dtype(tensor.datatype.lower().replace("fp", "float")).newbyteorder("<")
            return list(np.frombuffer(raw, dtype).tolist())
        texts, at = [], 0
        while at < len(raw):
            (length,) = struct.unpack_from("<I", raw, at)
            texts.append(struct.unpack_from(f"{length}s", raw, at + 4)[0].decode())
            at += 4 + length
        return texts
    except (ValueError, struct.error) as error:
        message = f"The data of input {tensor.name!r} is cut short, or its text is not UTF-8."
        raise InputError(message, code="bad_tensor") from error


def _outputs(predictions: Predictions, wanted: list[WantedOutput] | None) -> list[dict[str, Any]]:
    data = predictions.as_table().data
    columns = dict(zip(data.column_names, data.columns, strict=True))
    names = dict.fromkeys(output.name for output in wanted) if wanted else columns
    if unknown := [name for name in names if name not in columns]:
        message = f"There is no output {unknown[0]!r}. The outputs are {', '.join(columns)}."
        raise InputError(message, code="unknown_output")
    return [
        {
            "name": name,
            "datatype": OUTPUT_DATATYPES.get(columns[name].type, "BYTES"),
            "shape": [data.num_rows],
            "data": columns[name].to_numpy()
            if columns[name].type == pa.float64()
            else columns[name].to_pylist(),
        }
        for name in names
    ]


class ProtocolErrors:
    """Gives every refusal under /v2, the access check's included, the protocol's shape: `{"error": ...}`."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope.get("path", "").startswith("/v2"):
            return await self._app(scope, receive, send)
        held: Message = {}

        async def reshape(message: Message) -> None:
            if (b"content-type", problems.MEDIA_TYPE.encode()) in message.get("headers", ()):
                return held.update(message)
            if not held:
                return await send(message)
            problem = orjson.loads(message["body"])
            answer = json_answer({"error": problem["detail"], "code": problem["code"]})
            answer.status_code = held["status"]
            answer.raw_headers += [pair for pair in held["headers"] if not pair[0].startswith(b"content-")]
            await answer(scope, receive, send)

        await self._app(scope, receive, reshape)
