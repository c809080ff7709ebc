"""The caller's values as request bodies."""

import json
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from importlib.util import find_spec
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeAlias

from steelyard.app.client.answers import Dataset, Job
from steelyard.core.errors import InputError
from steelyard.core.tables import Frame, is_dataset
from steelyard.core.tables.references import is_reference

PIECE_BYTES = 1 << 20

Data: TypeAlias = str | PathLike[str] | bytes | Sequence[Mapping[str, Any]] | Frame
"""A file's path or content, rows, a data frame or an Arrow stream; or a URL, folder or glob to refer to."""
Domain: TypeAlias = Data | Dataset | Mapping[str, Any]
"""A data set or its id, data to upload, or `{"dataset": either, "where": {...}}`."""
Evidence: TypeAlias = str | PathLike[str]
"""The text of a .db file, or the `Path` of one in UTF-8."""


def is_id(value: object, prefix: str) -> bool:
    return isinstance(value, str) and re.fullmatch(rf"{prefix}_[0-9a-f]{{24}}", value) is not None


def checked_name(name: str) -> str:
    """In a URL, anything else could lead to another route."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", name):
        raise InputError(f"{name!r} can be neither an id nor an alias: use letters, digits and . _ -")
    return name


def is_selection(domain: object) -> bool:
    return isinstance(domain, Mapping) and {"dataset"} <= domain.keys() <= {"dataset", "where", "mapping"}


def check_where(where: object, data: object) -> None:
    if where and not (isinstance(data, Dataset) or is_reference(data) or is_id(data, "ds")):
        raise InputError("`where` selects rows of a stored data set. Give a data set's id, not the rows.")


def id_of(collection: str, what: Job | Dataset | str) -> str:
    if isinstance(what, Job) and collection != "jobs":
        thing = collection if collection == "weights" else collection.removesuffix("s")
        if made := getattr(what, f"{thing}_id"):
            return str(made)
        raise InputError(f"{what.id} ({what.status}) has made no {thing}.", "not_found")
    if not isinstance(what, Job | Dataset | str):
        raise InputError(f"The service needs an id, an alias or a job; got a {type(what).__name__}.")
    return what if isinstance(what, str) else what.id


def url_path(collection: str, what: Job | Dataset | str) -> str:
    return f"/v1/{collection}/{checked_name(id_of(collection, what))}"


def as_json(body: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments for httpx."""
    return {"content": _dumps(body).encode(), "headers": {"Content-Type": "application/json"}}


def question(evidence: Evidence, predicates: Sequence[str]) -> dict[str, Any]:
    """Arguments for httpx, to ask a relational model."""
    try:
        text = evidence if isinstance(evidence, str) else Path(evidence).read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{evidence} is not in UTF-8: {error}.") from error
    return as_json({"evidence": text, "query": [predicates] if isinstance(predicates, str) else predicates})


@contextmanager
def rows_request(data: Domain, options: Mapping[str, Any], **asked: Any) -> Iterator[dict[str, Any]]:
    """Arguments for httpx. A file is streamed, not read into memory.

    `options` say how to read a file, or hold the `where` of a stored data set. `asked` are the route's own.
    """
    if isinstance(data, Mapping) and is_selection(data):
        data, options = data["dataset"], {**options, **{k: v for k, v in data.items() if k == "where"}}
    is_stored = isinstance(data, Dataset) or is_id(data, "ds")
    check_where(where := options.get("where"), data)
    params = {
        name: _dumps(value) if isinstance(value, Mapping) else value
        for name, value in (asked if is_stored else {**options, **asked, "where": None}).items()
        if value is not None
    }
    if is_stored:
        yield as_json({"dataset": data} | ({"where": where} if where else {})) | {"params": params}
    elif isinstance(data, bytes):
        yield {"content": data, "params": params}
    elif isinstance(data, str | PathLike):
        path = Path(data)
        with path.open("rb") as file:
            # A pipe has no size to announce.
            content = file if path.is_file() else iter(lambda: file.read(PIECE_BYTES), b"")
            yield {"content": content, "params": params}
    elif isinstance(data, Sequence):
        yield as_json({"rows": list(data)}) | {"params": params}
    elif hasattr(data, "__arrow_c_stream__") or hasattr(data, "iloc") or is_dataset(data):
        # pandas exports Arrow only from 2.2.
        with tempfile.TemporaryDirectory() as folder:
            _write_frame(data, path := Path(folder, "rows.parquet"))
            with path.open("rb") as file:
                yield {"content": file, "params": params}
    else:
        raise InputError(f"Rows must be a path, a list of dicts or a data frame; got {type(data).__name__}.")


def _write_frame(frame: Any, path: Path) -> None:
    if type(frame).__module__.startswith("polars."):
        # Polars needs pyarrow only for what it cannot write itself, such as a column of objects.
        with suppress(Exception):
            frame.write_parquet(path)
            return
    if not find_spec("pyarrow"):
        raise InputError("Sending this data frame needs pyarrow. Install it, or give a list of dicts.")
    from steelyard.core.tables.formats.frame import write_frame

    write_frame(frame, path)


def _dumps(value: object) -> str:
    try:
        # Unlike orjson, this keeps NaN and infinity for the service to judge.
        return json.dumps(value, default=_plain, separators=(",", ":"))
    except TypeError as error:
        raise InputError(f"This cannot be sent as JSON: {error}.") from error


def _plain(value: Any) -> Any:
    if isinstance(value, Dataset):
        return value.id
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, Decimal):
        return float(value)
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas's gaps, known without importing it
        return None
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if hasattr(value, "dtype"):
        # NumPy would give a date in nanoseconds as a number.
        return (value.astype("datetime64[us]") if value.dtype.kind == "M" else value).tolist()
    raise InputError(f"A {type(value).__name__} cannot be sent as JSON.")
