"""Rows answered in this process, by those methods of `Client` that send rows to a service."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, cast

import orjson
import pyarrow as pa

from steelyard.app.cli.connecting import is_model_file, open_local, remote
from steelyard.app.client.answers import Notice, OnNote
from steelyard.app.client.errors import SteelyardError
from steelyard.app.client.files import on_disk, table_format
from steelyard.app.client.offline import load_model
from steelyard.app.client.payloads import check_where, is_id
from steelyard.app.uses import Drift, Evaluate, Predict, ScoreRows, Use, of_tables
from steelyard.core.align.where import Selection
from steelyard.core.errors import InputError
from steelyard.core.files import write_whole
from steelyard.core.models.predictions import PredictOptions
from steelyard.core.tables.options import typed_options
from steelyard.core.tables.read import read_table
from steelyard.core.tables.write import plain_table, write_table

NEEDS_QUERY = "A Markov logic model needs --query PREDICATE, and no other model takes it."


@contextmanager
def _explained(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise SteelyardError(f"{prefix}{error}", error.code) from error


@dataclass(frozen=True)
class Offline:
    """A model that is no file comes from the service at `url`, or else from the data folder.

    The store is imported only for those, since it takes longer than to answer a small file.
    """

    url: str | None
    data_dir: Path | None

    @_explained()
    def predict_to(self, model: str, rows: str, path: Path, *, on_note: OnNote, **options: Any) -> None:
        asked = PredictOptions.checked(**{name: options.pop(name) for name in PredictOptions.model_fields})
        use = Predict(self._model(model), asked, format=table_format(path))
        self._save(use, rows, path, on_note, options)

    @_explained()
    def evaluate(self, model: str, rows: str, *, against: str | None, **options: Any) -> dict[str, Any]:
        return self._json(
            Evaluate(self._model(model), self._load(against) if against else None), rows, options
        )

    @_explained()
    def drift(self, model: str, rows: str, **options: Any) -> dict[str, Any]:
        return self._json(Drift(of_tables(self._load(model), model)), rows, options)

    def score_to(self, weights: str, rows: str, path: Path, *, on_note: OnNote, **options: Any) -> None:
        scorer = self._stored("weights", weights)
        self._save(ScoreRows(scorer, format=table_format(path)), rows, path, on_note, options)

    def query_to(self, model: str, rows: str, query: list[str], path: Path) -> None:
        with _explained(f"{rows}: "):
            answer = self._model(model, "relational").predict(_evidence(rows), query)
        if (format := table_format(path)) == "json":
            return write_whole(path, [orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)])
        atoms = {"atom": pa.array(answer["atoms"], pa.string()), "probability": answer["probabilities"]}
        write_whole(path, write_table(plain_table(pa.table(atoms)), format))

    def evaluate_query(self, model: str, rows: str, query: list[str]) -> dict[str, Any]:
        with _explained(f"{rows}: "):
            return dict(self._model(model, "relational").evaluate(_evidence(rows), query))

    def _model(self, name: str, kind: str = "table") -> Any:
        if (model := self._load(name)).describe()["kind"] != kind:
            raise SteelyardError(NEEDS_QUERY)
        return model

    def _load(self, name: str) -> Any:
        if is_model_file(name):
            return load_model(name)
        if not self.url:
            return self._stored("model", name)
        with tempfile.TemporaryDirectory() as folder, remote(self.url, self.data_dir) as client:
            return load_model(client.download(name, Path(folder, "model.steelyard")))

    def _stored(self, type: Literal["model", "weights"], name: str) -> Any:
        from steelyard.app.served import load

        with open_local(self.data_dir) as local:
            return load(local.database, type, name).value

    def _json(self, use: Use, rows: str, options: dict[str, Any]) -> dict[str, Any]:
        return dict(orjson.loads(b"".join(self._answer(use, rows, **options))))

    def _save(self, use: Use, rows: str, path: Path, on_note: OnNote, options: dict[str, Any]) -> None:
        write_whole(path, self._answer(use, rows, **options))
        if on_note:
            for note in use.notes:
                on_note(cast(Notice, asdict(note)))

    def _answer(self, use: Use, rows: str, where: dict[str, Any], **read: list[str]) -> Iterator[bytes]:
        check_where(where, rows)
        if not is_id(rows, "ds"):
            with _explained(f"{rows}: "), on_disk(Path(rows)) as path:
                table = read_table(path, use.read_options(typed_options(read)))
                yield from use.answer(use.of_table(table))
        elif self.url:
            raise SteelyardError("A service's data set can be scored only by its own models. Name a file.")
        else:
            from steelyard.app.store.contents import StoredInputs
            from steelyard.app.store.selections import StoredRows

            with open_local(self.data_dir) as local:
                stored = StoredRows(StoredInputs(local.database), Selection(dataset=rows, where=where))
                yield from use.answer(use.of_stored(stored))


def _evidence(rows: str) -> str:
    from steelyard.app.logic import read_logic

    if is_id(rows, "ds"):
        raise SteelyardError("A Markov logic model takes its evidence from a file. Name a .db file.")
    with on_disk(Path(rows)) as path:
        document = read_logic(path, "db")
    return document.content.decode() if document else ""
