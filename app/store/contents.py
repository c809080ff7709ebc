"""Tables, documents, weights and models as stored bytes, and back."""

import hashlib
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from typing import IO, Any, cast

import orjson
import pyarrow.parquet as pq
import sqlalchemy as sa

from steelyard.app.documents import Document
from steelyard.app.errors import NotFound
from steelyard.app.store import aliases, resources
from steelyard.app.store.chunks import PartReader
from steelyard.app.store.database import Database
from steelyard.app.store.references import REFERENCE
from steelyard.app.store.resources import Packed, ResourceType
from steelyard.app.store.schema import jobs, reports
from steelyard.core import storable
from steelyard.core.errors import InputError
from steelyard.core.lineage import TableOrigin, cells_digest
from steelyard.core.models.weights import Weights
from steelyard.core.tables.references.reference import Reference
from steelyard.core.tables.scan import Scan
from steelyard.core.tables.stored import StoredScan, write_stored
from steelyard.core.tables.table import Column, Table

CONTENT = "content"
SCORER = "scorer"
JOINED_CELLS = 1_000_000


@dataclass(frozen=True)
class Result:
    report: Mapping[str, Any]
    weights: Weights | None = None
    model: object | None = None
    """A storable whose `describe()` says in JSON values what it takes and gives."""
    dataset: Table | Document | Iterator[Table] | None = None
    """A table may come in batches. They are made before the report is read."""


@dataclass(frozen=True)
class DonePart:
    request: dict[str, Any]
    report: dict[str, Any]
    batches: Iterator[Table]


def pack_dataset(
    dataset: Table | Document | Iterator[Table], file: IO[bytes], name: str | None = None
) -> Packed:
    """`file` is scratch space that holds the content until it is stored."""
    info: dict[str, Any] = {"name": name, "rows": 0, "columns": [], "notes": []}

    def counted(batches: Iterable[Table]) -> Iterator[Table]:
        missing: Counter[str] = Counter()
        for batch in batches:
            missing.update({column.name: column.missing for column in batch.columns})
            info["rows"] += batch.rows
            yield batch
        info["columns"] = [
            {"name": n, "type": kind, "missing": missing[n]} for n, kind in batch.types.items()
        ]
        info["notes"] = [asdict(note) for note in batch.notes]
        info["sparse_features"] = None if batch.sparse is None else batch.sparse.shape[1]

    if isinstance(dataset, Document):
        file.write(dataset.content)
        info |= {"kind": dataset.kind, "media_type": dataset.media_type, "rows": dataset.rows}
    else:
        write_stored(counted([dataset] if isinstance(dataset, Table) else dataset), file)
        info["kind"] = "table"
    summary = {key: value for key, value in info.items() if key != "columns"}
    return Packed("dataset", info, {CONTENT: file}, summary | {"column_count": len(info["columns"])})


def pack_result(result: Result, scratch: IO[bytes]) -> list[Packed]:
    packed = []
    if result.dataset is not None:
        packed.append(pack_dataset(result.dataset, scratch))
    if (weights := result.weights) is not None:
        parts: dict[str, IO[bytes]] = {CONTENT: io.BytesIO()}
        attachments: dict[str, bytes] = {}
        pq.write_table(weights.values, parts[CONTENT], use_dictionary=["dataset"])
        if weights.scorer is not None:
            parts[SCORER] = io.BytesIO(storable.to_bytes(weights.scorer, attachments))
        info = {"kind": weights.kind, "rows": weights.values.num_rows, "scores_new_rows": SCORER in parts}
        packed.append(Packed("weights", info, parts, attachments=attachments))
    if result.model is not None:
        attachments = {}
        content = io.BytesIO(storable.to_bytes(result.model, attachments))
        info = cast(Any, result.model).describe()
        packed.append(Packed("model", info, {CONTENT: content}, attachments=attachments))
    return packed


def load_stored(database: Database, resource_id: str, part: str = CONTENT) -> tuple[Any, int]:
    """A model or a scorer, and the memory that it takes without the attachments, which others share."""
    content = PartReader(database, resource_id, part).readall()
    return storable.from_bytes(content, partial(_content, database)), storable.loaded_size(content)


def model_file(database: Database, model_id: str) -> bytes:
    """With its attachments, so that it needs nothing else."""
    return storable.made_whole(_content(database, model_id), partial(_content, database))


def _content(database: Database, resource_id: str) -> bytes:
    return PartReader(database, resource_id, CONTENT).readall()


def stored_scan(database: Database, info: Mapping[str, Any], first: int | None = None) -> Scan:
    """Of the table that `resources.get` has described, or of its `first` rows."""
    if info.get("url"):
        reference = Reference.model_validate_json(PartReader(database, info["id"], REFERENCE).readall())
        return reference.scan(database.data_urls, first)
    columns = [Column(**column) for column in info["columns"]]
    return StoredScan(
        columns, range(info["rows"])[:first], partial(PartReader, database, info["id"], CONTENT)
    )


class StoredInputs:
    """What a job may read. An unknown id, or one of the wrong kind, is an `InputError`."""

    def __init__(self, database: Database, job_id: str | None = None) -> None:
        self._database, self._job_id = database, job_id
        self._scans: dict[str, Scan] = {}

    def scan(self, dataset_id: str) -> Scan:
        """Each is made once, so that a job sees one state of a database's table."""
        if dataset_id not in self._scans:
            self._scans[dataset_id] = stored_scan(
                self._database, self._describe("dataset", dataset_id, "table")
            )
        return self._scans[dataset_id]

    def document(self, dataset_id: str, kind: str) -> Document:
        info = self._describe("dataset", dataset_id, kind)
        return Document(kind, info["media_type"], self._open(dataset_id).readall(), info["rows"])

    def origin(self, dataset_id: str) -> TableOrigin:
        info = self._describe("dataset", dataset_id)
        if info.get("url"):
            info |= {"rows": (scan := self.scan(dataset_id)).rows, "sha256": scan.sha256}
        digest = info.get("sha256") or (
            cells_digest(self.scan(dataset_id))
            if info["kind"] == "table"
            else hashlib.sha256(self._open(dataset_id).readall()).hexdigest()
        )
        return {"id": dataset_id, "name": info["name"] or dataset_id, "rows": info["rows"], "sha256": digest}

    def weights(self, weights_id: str) -> Weights:
        kind = self._describe("weights", weights_id)["kind"]
        return Weights(kind, pq.ParquetFile(self._open(weights_id)).read())

    def model_id(self, name: str) -> str:
        """The id that a model's id or alias stands for."""
        model_id = aliases.targets(self._database, [name]).get(name, name)
        return str(self._describe("model", model_id)["id"])

    def model(self, model_id: str) -> object:
        self._describe("model", model_id)
        return load_stored(self._database, model_id)[0]

    def parts(self) -> list[DonePart]:
        """Those of the job that is running."""

        def batches(part_id: str) -> Iterator[Table]:
            scan = stored_scan(self._database, self._describe("part", part_id))
            yield from scan.batches(max(JOINED_CELLS // len(scan.columns), 1))

        done = sa.select(jobs.c.request, jobs.c.dataset_id, reports.c.body).join(reports)
        rows = self._database.rows(done.where(jobs.c.parent_id == self._job_id))
        return [DonePart(row.request, orjson.loads(row.body), batches(row.dataset_id)) for row in rows]

    def _open(self, resource_id: str) -> PartReader:
        return PartReader(self._database, resource_id, CONTENT)

    def _describe(self, type: ResourceType, resource_id: str, kind: str | None = None) -> dict[str, Any]:
        try:
            info = resources.get(self._database, type, resource_id)
        except NotFound as error:
            raise InputError(str(error), code=f"unknown_{type}") from error
        if kind is not None and info["kind"] != kind:
            message = f"{resource_id} is of kind {info['kind']}, and one of kind {kind} is needed here."
            raise InputError(message, code="wrong_dataset_kind")
        return info
