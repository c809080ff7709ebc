"""Margins from a file: JSON, or a table as people type one."""

from os import PathLike
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.errors import InputError
from steelyard.core.tables.frames import as_table
from steelyard.core.tables.names import listed, match_names
from steelyard.core.tables.options import DEFAULT_LIMITS, NO_OVERRIDES, ReadOptions
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.build import RawTable, build_table, row_number
from steelyard.core.tasks.rake.margins import MEAN
from steelyard.core.tasks.rake.rounding import is_total

HEADER = ("column", "value", "share")


def read_margins(path: str | PathLike[str], title: str | None = None) -> dict[str, dict[str, float]]:
    """From JSON in the form of the field `margins`, or from a table of columns, values and their figures.

    `title` is the file's name, where the path does not give it.
    """
    title = title or str(path)
    if Path(title).suffix.lower() == ".json":
        try:
            given = orjson.loads(Path(path).read_text("utf-8-sig"))
        except ValueError as error:
            raise InputError(f"{title} is not JSON: {error}.", code="invalid_margins") from error
        if isinstance(given, dict):
            return given
    margins: dict[str, dict[str, float]] = {}
    name = None
    for place, (named, value, figure) in enumerate(_rows(path, title), 1):
        name = named or name  # A spreadsheet's merged cell is filled only at its top.
        is_new = value != MEAN and name not in margins
        if figure is not None and (value is None or (is_new and value == name)) and _totals(figure, margins):
            continue
        if name is None or value is None or figure is None or value in margins.setdefault(name, {}):
            message = f"Row {place} of {title} has an empty cell, or repeats a value."
            raise InputError(message, code="invalid_margins")
        margins[name][value] = figure
    return margins


def _totals(figure: float, margins: dict[str, dict[str, float]]) -> bool:
    return any(is_total(figure, list(figures.values())) for figures in margins.values())


def _rows(path: str | PathLike[str], title: str) -> list[tuple[str | None, str | None, float | None]]:
    """A table of two columns is one margin, and is headed by that column's name."""
    table = as_table(path, NO_OVERRIDES.expecting({}).keeping_others("category"))
    *column, value, share = _header(table, title)
    names = table.data[column[0]].to_pylist() if column else [value] * table.rows
    try:
        # A line of totals is let through where the types are stated.
        figures = as_table(path, ReadOptions(types=table.types | {share: "number"})).data[share]
    except InputError as error:
        if error.code != "ambiguous_number":
            raise
        figures = _with_percentages(table.data[share], names, error)
    return list(zip(names, table.data[value].to_pylist(), figures.to_pylist(), strict=True))


def _header(table: Table, title: str) -> list[str]:
    """Columns that lack the usual names are taken in order."""
    named = match_names(HEADER, table.types)
    others = [name for name in table.types if name not in named.values()]
    if len(table.types) == 2 and "value" not in named:
        return list(table.types)
    if len(named) < len(HEADER) and len(table.types) != len(HEADER):
        message = f"{title} needs the columns column, value and share. It has {listed(table.types)}."
        raise InputError(message, code="missing_column")
    return [named.get(name) or others.pop(0) for name in HEADER]


def _with_percentages(
    cells: pa.ChunkedArray, names: list[str | None], refusal: InputError
) -> pa.ChunkedArray:
    """Unlike a table's column, the figures may have percent signs for one margin and none for another."""
    is_percent = pc.match_substring(cells, "%").fill_null(False).to_numpy()
    filled = pc.fill_null_forward(pa.array(names, pa.string())).to_pylist()
    if not is_percent.any() or len(set(zip(filled, is_percent, strict=True))) > len(set(filled)):
        raise refusal
    # As if between semicolons, so that a decimal mark in doubt is refused and not guessed.
    raw = RawTable({"share": pc.replace_substring(cells, "%", "")}, len(cells), row_number, separator=";")
    figures = build_table(raw, NO_OVERRIDES.expecting({"share": "number"}), DEFAULT_LIMITS).data["share"]
    return pc.divide(figures, np.where(is_percent, 100.0, 1.0))
