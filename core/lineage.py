"""What made a model. It is kept in the model's file, so it outlives the job and the tables."""

import hashlib
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel
from typing_extensions import TypedDict

from steelyard.core.tables.scan import Scan
from steelyard.core.tables.table import Table

HASHED_CELLS = 1_000_000


class TableOrigin(TypedDict):
    id: str
    """What the request calls it."""
    name: str
    rows: int
    sha256: str
    """Of the file as it was given, of a reference's pinned listing, or else of the table's cells."""


class Lineage(TypedDict):
    release: str
    request: dict[str, Any]
    tables: list[TableOrigin]


def lineage(request: BaseModel, tables: Iterable[TableOrigin]) -> Lineage:
    """A callback's URL is left out, since it may hold a secret. An object in `params` leaves its type."""
    given = request.model_dump(
        mode="json", exclude_unset=True, exclude={"callback_url"}, fallback=lambda value: type(value).__name__
    )
    return {"release": version("steelyard"), "request": given, "tables": list(tables)}


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cells_digest(scan: Scan) -> str:
    """The same for the same cells, wherever they are kept and however they are cut into batches."""
    digests: dict[int, Any] = {}
    for batch in scan.batches(HASHED_CELLS // (len(scan.columns) or 1000) + 1):
        for place, part in enumerate(_parts(batch)):
            digests.setdefault(place, hashlib.sha256()).update(part)
    header = orjson.dumps([(column.name, column.type) for column in scan.columns])
    return hashlib.sha256(header + b"".join(each.digest() for each in digests.values())).hexdigest()


def _parts(table: Table) -> Iterator[Any]:
    """Runs of bytes, each of which the next batch continues."""
    for column in table.data.columns:
        yield column.is_null().to_numpy()
        cells = column.drop_null().combine_chunks()
        if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
            yield (lengths := pc.binary_length(cells).to_numpy().astype(np.int64))
            yield (pa.concat_arrays([cells]).buffers()[2] or b"")[: int(lengths.sum())]
        else:
            cells = cells.flatten() if pa.types.is_nested(cells.type) else cells
            yield cells.to_numpy(zero_copy_only=False).tobytes()
    if (matrix := table.sparse) is not None:
        yield from (np.diff(matrix.indptr).astype(np.int64), matrix.indices.astype(np.int64), matrix.data)
