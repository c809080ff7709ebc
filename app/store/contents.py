"""Tables, documents, weights and models as stored bytes, and back."""

import hashlib
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import IO, Any, cast

import orjson
import pyarrow as pa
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
from steelyard.core.models.weights import Scorer, Weights, Written
from steelyard.core.tables.references.output import Output
from steelyard.core.tables.references.reference import Reference
from steelyard.core.tables.references.urls import Address
from steelyard.core.tables.scan import Scan
from steelyard.core.tables.stored import StoredScan, stretch_of, write_stored
from steelyard.core.tables.table import Column, Table
from steelyard.core.tables.write import parquet_pieces

CONTENT = "content"
SCORER = "scorer"
FILES = "files"
JOINED_CELLS = 1_000_000


@dataclass(frozen=True)
class Result:
    report: Mapping[str, Any]
    weights: Weights | None = None
    model: object | None = None
    """A storable whose `describe()` says in JSON values what it takes and gives."""
    dataset: Table | Document | Iterator[Table] | None = None
    """A table may come in batches. They are made before the report is read."""
    weight_values: Iterator[pa.Table] | None = None
    """In place of the `values` of `weights`."""


@dataclass(frozen=True)
class DonePart:
    request: dict[str, Any]
    report: dict[str, Any]
    batches: Iterator[Table]
    weights_id: str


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


def _pack_weights(weights: Weights, values: Iterable[pa.Table], scratch: IO[bytes]) -> Packed:
    info: dict[str, Any] = {"kind": weights.kind, "scores_new_rows": weights.scorer is not None}
    parts: dict[str, IO[bytes]] = {}
    attachments: dict[str, bytes] = {}
    if written := weights.written:
        info |= {"rows": written.rows, "output": str(written.output.address)}
        parts[FILES] = io.BytesIO(orjson.dumps(written.files))
    else:
        scratch.writelines(parquet_pieces(values))
        info["rows"], parts[CONTENT] = pq.read_metadata(scratch).num_rows, scratch
    if weights.scorer is not None:
        parts[SCORER] = io.BytesIO(storable.to_bytes(weights.scorer, attachments))
    return Packed("weights", info, parts, attachments=attachments)


def pack_result(result: Result, scratch: IO[bytes]) -> list[Packed]:
    packed = []
    if result.dataset is not None:
        packed.append(pack_dataset(result.dataset, scratch))
    if (weights := result.weights) is not None:
        packed.append(_pack_weights(weights, result.weight_values or [weights.values], scratch))
    if result.model is not None:
        attachments: dict[str, bytes] = {}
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


def weight_values(
    database: Database, info: Mapping[str, Any], start: int, stop: int, names: list[str] | None = None
) -> Iterator[pa.Table]:
    """Only these rows of the weights that `resources.get` has described, in at least one batch."""
    if not info.get("output"):
        return stretch_of(PartReader(database, info["id"], CONTENT), start, stop, names)
    files = orjson.loads(PartReader(database, info["id"], FILES).readall())
    return Written(Output.at(info["output"], database.output_urls), files).batches(start, stop, names)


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

    def weights(self, weights_id: str, type: ResourceType = "weights") -> Weights:
        """Only those of a part come with their scorer."""
        info = self._describe(type, weights_id)
        values = pa.concat_tables(weight_values(self._database, info, 0, info["rows"]))
        has_scorer = type == "part" and info["scores_new_rows"]
        return Weights(info["kind"], values, self.scorer(weights_id) if has_scorer else None)

    def scorer(self, weights_id: str) -> Scorer:
        return cast(Scorer, load_stored(self._database, weights_id, SCORER)[0])

    def output(self, url: str) -> Output:
        """The job and all its parts write as one."""
        Address.of(url)  # A bare path would lead elsewhere on each worker.
        return Output.at(url, self._database.output_urls, self._whole_job or "")

    def model_id(self, name: str) -> str:
        """The id that a model's id or alias stands for."""
        model_id = aliases.targets(self._database, [name]).get(name, name)
        return str(self._describe("model", model_id)["id"])

    def model(self, name: str) -> object:
        return load_stored(self._database, self.model_id(name))[0]

    def parts(self) -> list[DonePart]:
        """Those of the running job that are done, in their order."""

        def batches(part_id: str) -> Iterator[Table]:
            scan = stored_scan(self._database, self._describe("part", part_id))
            yield from scan.batches(max(JOINED_CELLS // len(scan.columns), 1))

        done = sa.select(jobs.c.request, jobs.c.dataset_id, jobs.c.weights_id, reports.c.body).join(reports)
        rows = self._database.rows(done.where(jobs.c.parent_id == self._whole_job)) if self._job_id else []
        rows.sort(key=lambda row: row.request["number"])
        return [DonePart(r.request, orjson.loads(r.body), batches(r.dataset_id), r.weights_id) for r in rows]

    @cached_property
    def _whole_job(self) -> str | None:
        row = self._database.first(sa.select(jobs.c.parent_id).where(jobs.c.id == self._job_id))
        return (row and row.parent_id) or self._job_id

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
