"""Options that several commands share, and the reading of their values."""

import csv
import json
from pathlib import Path
from typing import Annotated, Any

import typer

from steelyard.core.errors import InputError, about

Url = Annotated[
    str | None,
    typer.Option(envvar="STEELYARD_URL", help="A running service to use. Its key goes in STEELYARD_API_KEY."),
]
OUTPUT_HELP = "For a large result: a new folder or URL, which gets Parquet files."
OutputFolder = Annotated[str | None, typer.Option(metavar="FOLDER", help=OUTPUT_HELP)]
DataDir = Annotated[
    Path | None, typer.Option(help="Where the SQLite database lives.", show_default="steelyard-data")
]
Read = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="How to read the tables, such as types=zip:category."),
]
Params = Annotated[
    list[str] | None,
    typer.Option("--param", "-p", metavar="NAME=VALUE", help="A parameter of the method, such as rounds=50."),
]
FORCE_HELP = "Move the alias also to a model with another label, or that needs further columns."
Seed = Annotated[int | None, typer.Option(help="The same seed gives the same result.", show_default="0")]
TimeLimit = Annotated[
    float | None,
    typer.Option(help="Seconds. `auto` training gives its best by then; any other job is stopped."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]


def grouped(option: str, pairs: list[str] | None) -> dict[str, list[str]]:
    """The values given for each name by a repeated NAME=VALUE option."""
    values: dict[str, list[str]] = {}
    for pair in pairs or []:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise InputError(f"{option} takes NAME=VALUE, and got {pair!r}.")
        values.setdefault(name, []).append(value)
    return values


def read_options(pairs: list[str] | None) -> dict[str, Any]:
    return grouped("--read", pairs)


def read_names() -> list[str]:
    """Asked for only when needed, since they come with the numerical libraries."""
    from steelyard.core.tables.options import ReadOptions

    return list(ReadOptions.model_fields)


def is_model_file(model: str) -> bool:
    """Else it is an id or an alias."""
    if model.endswith(".mln"):
        raise InputError(f"{model} is a network's text. Name the model's id or its .steelyard file.")
    if Path(model).exists() and not Path(model).is_dir():
        return True
    if "/" in model or model.endswith(".steelyard"):
        raise InputError(f"There is no file {model}.")
    return False


def is_json(given: str) -> bool:
    """Else it names a file."""
    return given.lstrip().startswith("{")


def json_or_file(option: str, given: str | None) -> Any:
    if given is None:
        return None
    try:
        return json.loads(given if is_json(given) else Path(given).read_bytes())
    except ValueError as error:
        raise InputError(f"{option} takes JSON, or a file of it: {error}.") from error


def margins(given: str | None) -> Any:
    if given is None or is_json(given):
        return json_or_file("--margins", given)
    from steelyard.core.tasks.rake.margins_file import read_margins

    with about("--margins"):
        return read_margins(given)


def names(lists: list[str] | None) -> list[str] | None:
    """Each is a line of CSV, so a name with a comma goes in double quotes."""
    return [name for line in lists or [] for name in next(csv.reader([line], skipinitialspace=True))] or None


def method_params(pairs: list[str] | None) -> dict[str, Any]:
    """A value is JSON if it can be, and otherwise text."""
    return {name: _json_or_text(values[-1]) for name, values in grouped("--param", pairs).items()}


def _json_or_text(value: str) -> Any:
    try:
        return json.loads(value)
    except ValueError:
        return value
