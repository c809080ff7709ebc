"""`train` and `weigh` on frames, paths and lists of dicts, in the caller's own process."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

import orjson

from steelyard.core import progress
from steelyard.core.errors import InputError, about
from steelyard.core.lineage import TableOrigin, cells_digest, file_digest, lineage
from steelyard.core.models.model import Model
from steelyard.core.models.weights import Weights
from steelyard.core.tables.catalogue import MemoryCatalogue
from steelyard.core.tables.frames import as_scan
from steelyard.core.tables.names import listed
from steelyard.core.tables.options import ReadOptions, given_options
from steelyard.core.tables.references import as_url, is_reference
from steelyard.core.tables.references.output import Output
from steelyard.core.tables.references.urls import Address
from steelyard.core.tables.write import write_table
from steelyard.core.tasks.suggest import USUAL_ROWS, SuggestRequest
from steelyard.core.tasks.train import TrainRequest
from steelyard.core.tasks.weigh import WeighRequest
from steelyard.core.validation import validated


def train(source: Any, target: Any = None, *, read: Mapping[str, Any] | None = None, **fields: Any) -> Model:
    """A model for the target. The keywords are a train job's fields, and `read` has reading options.

    A table is a frame, an Arrow stream, a path, glob or URL, or a list of dicts; or
    `{"dataset": TABLE, "where": ...}` for some of its rows. `source` and `target` may be lists of tables.
    """
    given = _Given(options=given_options(read))
    if isinstance(params := fields.get("params"), dict) and isinstance(params.get("weights"), Weights):
        given.stored_weights = replace(params["weights"], values=params["weights"].read(), written=None)
        fields["params"] = params | {"weights": "wt_given"}
    if isinstance(fields.get("against"), Model):
        given.earlier, fields["against"] = fields["against"], "the earlier model"
    request = validated(TrainRequest.model_validate, fields | given.domains(source=source, target=target))
    with progress.deadline(request.stop_after()):
        return replace(request.train(given), lineage=lineage(request, map(given.origin, request.table_ids())))


def weigh(
    source: Any, target: Any = None, *, read: Mapping[str, Any] | None = None, **fields: Any
) -> Weights:
    """A weight for each source row, under which the source resembles the target or meets `margins`."""
    given = _Given(options=given_options(read))
    if isinstance(fields.get("output"), PathLike):
        fields["output"] = fspath(fields["output"])
    request = validated(WeighRequest.model_validate, fields | given.domains(source=source, target=target))
    with progress.deadline(request.stop_after()):
        return request.weigh(given, Output.at(request.output) if request.output else None)


def suggest(
    source: Any,
    target: Any = None,
    *,
    rows: int = USUAL_ROWS,
    read: Mapping[str, Any] | None = None,
    **fields: Any,
) -> list[dict[str, Any]]:
    """Unlabelled target rows to label next, with all their columns. The keywords are those of `train`."""
    given = _Given(options=given_options(read))
    if isinstance(params := fields.get("params", {}), Mapping):
        fields["params"] = {"rows": rows, **params}
    request = validated(SuggestRequest.model_validate, fields | given.domains(source=source, target=target))
    with progress.deadline(request.stop_after()):
        table = request.suggest(given)[0]
    return list(orjson.loads(b"".join(write_table(table, "json")))["rows"])


@dataclass(kw_only=True)
class _Given(MemoryCatalogue):
    """The caller's tables, each read once and named after its file or its role."""

    options: ReadOptions
    stored_weights: Weights | None = None
    earlier: Model | None = None
    names: dict[object, str] = field(default_factory=dict)

    def weights(self, weights_id: str) -> Weights:
        if self.stored_weights is None:
            message = f"Only a service knows {weights_id}. Give what `weigh` returned in its place."
            raise InputError(message, code="unknown_weights")
        return self.stored_weights

    def model(self, name: str) -> Model:
        if self.earlier is None:
            message = f"Only a service knows {name!r}. Give the model itself in its place."
            raise InputError(message, code="unknown_model")
        return self.earlier

    def origin(self, name: str) -> TableOrigin:
        scan, path = self.scan(name), next(key for key, own in self.names.items() if own == name)
        is_file = isinstance(path, Path) and path.is_file()
        digest = scan.sha256 or (file_digest(cast(Path, path)) if is_file else cells_digest(scan))
        return {"id": name, "name": Path(name).name, "rows": scan.rows, "sha256": digest}

    def domains(self, **roles: Any) -> dict[str, Any]:
        return {role: self._domain(data, role) for role, data in roles.items() if data is not None}

    def _domain(self, data: Any, role: str) -> Any:
        if _is_selection(data):
            return {**data, "dataset": self._name(data["dataset"], role)}
        if isinstance(data, list | tuple) and data and (_is_selection(data[0]) or not _is_row(data[0])):
            return [self._domain(each, role) for each in data]
        return self._name(data, role)

    def _name(self, data: Any, role: str) -> str:
        if isinstance(data, Mapping) and "url" in data and data.keys() <= {"url", "table"}:
            data = data["url"] + (f"?table={quote(data['table'], '')}" if data.get("table") else "")
        is_path = isinstance(data, str | PathLike)
        if is_reference(data):
            key: object = Address.of(as_url(data)).resolved()
        else:
            key = Path(data).resolve() if is_path else id(data)
        if key not in self.names:
            name = fspath(data) if is_path else role
            name = f"{name} {len(self.tables) + 1}" if name in self.tables else name
            with about(f"In {name}"):
                self.tables[name], self.names[key] = as_scan(data, self.options), name
            for note in self.scan(name).table([]).notes:
                place = f", in {listed(note.columns)}" if note.columns else ""
                logging.getLogger("steelyard").warning("Note on %s%s: %s", name, place, note.message)
        return self.names[key]


def _is_row(data: Any) -> bool:
    return isinstance(data, Mapping)


def _is_selection(data: Any) -> bool:
    return _is_row(data) and "dataset" in data and data.keys() <= {"dataset", "where", "mapping"}
