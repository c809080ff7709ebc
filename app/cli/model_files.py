"""The back end that answers rows in this process, with models from their files."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, cast

import orjson
import pyarrow as pa

from steelyard.app.cli.options import is_model_file
from steelyard.app.client.answers import NoteDict, OnNote
from steelyard.app.client.files import TABLE_TYPES, media_type
from steelyard.app.client.payloads import check_where, is_id
from steelyard.app.uses import Drift, Evaluate, Predict, ScoreRows, Use, of_tables
from steelyard.core.align.where import Selection
from steelyard.core.errors import InputError, about
from steelyard.core.files import write_whole
from steelyard.core.models.bulk import Bulk
from steelyard.core.models.file import load_model
from steelyard.core.models.predictions import PredictOptions
from steelyard.core.tables.frames import as_scan
from steelyard.core.tables.options import ReadOptions, typed_options
from steelyard.core.tables.read import read_table
from steelyard.core.tables.references import is_reference
from steelyard.core.tables.references.output import Output
from steelyard.core.tables.scan import Scan
from steelyard.core.tables.write import OutputFormat, plain_table, write_table


class ModelFiles:
    """A model that is no file is downloaded from the service at `url`."""

    def __init__(self, url: str | None = None) -> None:
        self._url = url

    def predict_to(self, model: str, rows: str, path: Path, **options: Any) -> None:
        asked = PredictOptions.checked(**{name: options.pop(name) for name in PredictOptions.model_fields})
        self._save(Predict(self._model(model), asked, format=table_format(path)), rows, path, **options)

    def predict_into(
        self, model: str, rows: str, output: str, on_note: OnNote = None, **options: Any
    ) -> None:
        asked = PredictOptions.checked(**{name: options.pop(name) for name in PredictOptions.model_fields})
        bulk, folder = Bulk(self._model(model), asked), Output.at(output)
        check_where(where := options.pop("where"), rows)
        read = bulk.model.read_options(typed_options(options), asked.id_column)
        bulk.write(self._scan(rows, read), Selection(dataset=rows, where=where).where, folder)
        for note in bulk.notes:
            if on_note:
                on_note(cast(NoteDict, asdict(note)))

    def evaluate(
        self, model: str, rows: str, *, against: str | None = None, by: str | None = None, **options: Any
    ) -> dict[str, Any]:
        return self._json(
            Evaluate(self._model(model), self._load(against) if against else None, by), rows, options
        )

    def drift(self, model: str, rows: str, **options: Any) -> dict[str, Any]:
        return self._json(Drift(of_tables(self._load(model), model)), rows, options)

    def score_to(self, weights: str, rows: str, path: Path, **options: Any) -> None:
        self._save(
            ScoreRows(self._stored("weights", weights), format=table_format(path)), rows, path, **options
        )

    def query_to(self, model: str, rows: str, query: list[str], path: Path) -> None:
        answer = self.ask_relational("predict", model, rows, query)
        if (format := table_format(path)) == "json":
            return write_whole(path, [orjson.dumps(answer)])
        atoms = {"atom": pa.array(answer["atoms"], pa.string()), "probability": answer["probabilities"]}
        write_whole(path, write_table(plain_table(pa.table(atoms)), format))

    def ask_relational(
        self, method: Literal["predict", "evaluate"], model: str, rows: str, query: list[str]
    ) -> Any:
        from steelyard.app.documents.logic import read_logic

        ask = getattr(self._model(model, "relational"), method)
        if is_id(rows, "ds"):
            raise InputError("A Markov logic model takes its evidence from a file. Name a .db file.")
        with about(rows), on_disk(Path(rows)) as path:
            document = read_logic(path, "db")
            return ask(document.content.decode() if document else "", query)

    def _model(self, name: str, kind: str = "table") -> Any:
        if (model := self._load(name)).describe()["kind"] != kind:
            raise InputError("A Markov logic model needs --query PREDICATE, and no other model takes it.")
        return model

    def _load(self, name: str) -> Any:
        return load_model(name) if is_model_file(name) else self._stored("model", name)

    def _stored(self, type: Literal["model", "weights"], name: str) -> Any:
        from steelyard.app.client.client import Client

        with tempfile.TemporaryDirectory() as folder, Client(self._url) as client:
            return load_model(client.download(name, Path(folder, "model.steelyard")))

    def _scan(self, rows: str, options: ReadOptions) -> Scan:
        return self._stored_scan(rows) if is_id(rows, "ds") else as_scan(rows, options.keeping_others())

    def _stored_scan(self, dataset_id: str) -> Scan:
        raise InputError("A service's data set can be scored only by its own models. Name a file.")

    def _json(self, use: Use, rows: str, options: dict[str, Any]) -> dict[str, Any]:
        return dict(orjson.loads(b"".join(self._answer(use, rows, **options))))

    def _save(self, use: Use, rows: str, path: Path, on_note: OnNote = None, **options: Any) -> None:
        write_whole(path, self._answer(use, rows, **options))
        if on_note:
            for note in use.notes:
                on_note(cast(NoteDict, asdict(note)))

    def _answer(self, use: Use, rows: str, where: dict[str, Any], **read: list[str]) -> Iterator[bytes]:
        check_where(where, rows)
        if is_reference(rows) or is_id(rows, "ds"):
            scan = self._scan(rows, use.read_options(typed_options(read)))
            yield from use.answer(use.of_scan(scan.where(Selection(dataset=rows, where=where).where, rows)))
        else:
            with about(rows), on_disk(Path(rows)) as path:
                table = read_table(path, use.read_options(typed_options(read)))
                yield from use.answer(use.of_table(table))


def table_format(path: Path) -> OutputFormat:
    media_type(path, TABLE_TYPES)
    return cast(OutputFormat, path.suffix.lower()[1:] or "csv")


@contextmanager
def on_disk(path: Path) -> Iterator[Path]:
    """The readers go through a file more than once, which a pipe does not allow."""
    with path.open("rb") as file, tempfile.TemporaryDirectory() as folder:
        if not path.is_file():
            write_whole(path := Path(folder, "rows"), file)
        yield path
