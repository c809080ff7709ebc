"""The commands that take rows to a model or to stored weights, in this process or in a service."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from steelyard.app.cli import options
from steelyard.app.cli.backends import answering, in_process
from steelyard.app.cli.figures import show_drift, show_evaluation, show_predicate_scores
from steelyard.app.cli.running import check_input
from steelyard.app.cli.terminal import say, show_json, show_notices
from steelyard.app.client.answers import NoteDict
from steelyard.app.client.files import TABLE_TYPES, check_output, media_type
from steelyard.app.client.payloads import is_id
from steelyard.core.errors import InputError

Model = Annotated[str, Argument(help="A model's file, id or alias.")]
Rows = Annotated[str, Argument(help="A table's file or id, or for a Markov logic model a .db file.")]
Table = Annotated[str, Argument(help="A table's file or id.")]
Query = Annotated[
    list[str] | None,
    Option(metavar="PREDICATE", help="For a Markov logic model: what to infer. Repeat for more."),
]
Where = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=VALUE", help="Of a stored data set, only rows with this value. Repeat for more."),
]
Out = Annotated[
    Path | None,
    Option("--out", "-o", help="A .csv, .xlsx, .parquet or .json file.", show_default="print CSV"),
]


def predict(
    model: Model,
    rows: Rows,
    out: Out = None,
    output: options.OutputFolder = None,
    id_column: Annotated[
        str | None, Option(metavar="COLUMN", help="A column to give back.", show_default="the model's own")
    ] = None,
    interval: Annotated[
        float | None, Option(help="Add bounds, or sets of classes, that hold this often, such as 0.9.")
    ] = None,
    explain: Annotated[int | None, Option(help="Add this many reasons for each row.")] = None,
    threshold: Annotated[
        float | None, Option(help="Of two classes, predict the rarer from this probability on.")
    ] = None,
    where: Where = None,
    query: Query = None,
    read: options.Read = None,
    url: options.Url = None,
    data_dir: options.DataDir = None,
) -> None:
    """Predict each row of a table, in its order."""
    asked: dict[str, Any] = {
        "id_column": id_column,
        "interval": interval,
        "explain": explain,
        "threshold": threshold,
    }
    given = _row_options(rows, where, read) | asked
    if output:
        if out or query:
            raise InputError("--output cannot go with --out or --query.")
        with answering(url, data_dir, rows, model) as backend:
            backend.predict_into(model, rows, output, on_note=_show_note, **given)
        return say(f"Predictions: {output}")
    with _saved_or_printed(out, [model, rows]) as path:
        if query:
            _refuse_with_query(where=where, **asked)
            with in_process(url, data_dir, rows, model) as here:
                return here.query_to(model, rows, query, path)
        with answering(url, data_dir, rows, model) as backend:
            backend.predict_to(model, rows, path, on_note=_show_note, **given)


def evaluate(
    model: Model,
    rows: Rows,
    against: Annotated[
        str | None, Option(metavar="MODEL", help="Another model to compare with, on the same rows.")
    ] = None,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Score each value of this column too.")] = None,
    where: Where = None,
    query: Query = None,
    as_json: options.AsJson = False,
    read: options.Read = None,
    url: options.Url = None,
    data_dir: options.DataDir = None,
) -> None:
    """Score a model on labelled rows that it has not seen, or compare two."""
    given = _row_options(rows, where, read)
    if query:
        _refuse_with_query(against=against, by=by, where=where)
        with in_process(url, data_dir, rows, model) as here:
            scores = here.ask_relational("evaluate", model, rows, query)
        return show_json(scores) if as_json else show_predicate_scores(scores["predicates"])
    with answering(url, data_dir, rows, model, against or model) as backend:
        scores = backend.evaluate(model, rows, against=against, by=by, **given)
    return show_json(scores) if as_json else show_evaluation(scores)


def drift(
    model: Model,
    rows: Table,
    where: Where = None,
    as_json: options.AsJson = False,
    read: options.Read = None,
    url: options.Url = None,
    data_dir: options.DataDir = None,
) -> None:
    """Say whether new rows are still like the target that a model was fitted for."""
    given = _row_options(rows, where, read)
    with answering(url, data_dir, rows, model) as backend:
        found = backend.drift(model, rows, **given)
    return show_json(found) if as_json else show_drift(found)


def score(
    weights: Annotated[str, Argument(help="The id that `weigh` printed, which begins with wt_.")],
    rows: Table,
    out: Out = None,
    where: Where = None,
    read: options.Read = None,
    url: options.Url = None,
    data_dir: options.DataDir = None,
) -> None:
    """Weigh new rows by the rule of stored weights."""
    if not is_id(weights, "wt"):
        raise InputError(f"{weights} is not the id of weights. Give the wt_... that weigh printed.")
    given = _row_options(rows, where, read)
    with _saved_or_printed(out, [rows]) as path, answering(url, data_dir, rows) as backend:
        backend.score_to(weights, rows, path, on_note=_show_note, **given)


def _row_options(rows: str, where: list[str] | None, read: list[str] | None) -> dict[str, Any]:
    check_input(rows)
    given = options.read_options(read)
    # They are passed as keywords, where they could be taken for others.
    if unknown := [name for name in given if name not in options.read_names()]:
        raise InputError(f"--read has no {unknown[0]!r}. It takes {', '.join(options.read_names())}.")
    return given | {"where": options.grouped("--where", where)}


def _refuse_with_query(**given: object) -> None:
    if named := [name for name, value in given.items() if value is not None]:
        raise InputError(f"`{named[0]}` is for models of tables, and cannot go with `query`.")


def _show_note(note: NoteDict) -> None:
    show_notices("Note", [note], {})


@contextlib.contextmanager
def _saved_or_printed(out: Path | None, inputs: list[str]) -> Iterator[Path]:
    if out:
        check_output(out, inputs)
        media_type(out, TABLE_TYPES)
        yield out
        return
    with tempfile.TemporaryDirectory() as folder:
        yield (path := Path(folder, "answer.csv"))
        _print_csv(path)


def _print_csv(path: Path) -> None:
    with path.open("rb") as file:
        if sys.stdout.isatty():
            for line in file:
                say(line.decode().removesuffix("\n"))
        else:
            sys.stdout.buffer.writelines(file)
            sys.stdout.flush()
