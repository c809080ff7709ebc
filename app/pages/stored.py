"""What pages show of stored data sets: their names, first rows and pictures. Any may have been deleted."""

import base64
import contextlib
import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from steelyard.app.documents.images import open_image
from steelyard.app.errors import NotFound
from steelyard.app.pages.naming import DATASET_ID, cell
from steelyard.app.store import jobs, resources
from steelyard.app.store.contents import StoredInputs, stored_scan
from steelyard.app.store.database import Database
from steelyard.core.errors import InputError
from steelyard.core.tables.names import match_names
from steelyard.core.tables.typing.cells import as_text
from steelyard.core.wording import number

PICTURE_PIXELS = 640
SAMPLE_ROWS, SAMPLE_COLUMNS, CELL_LETTERS = 8, 200, 80
MADE_BY = {
    "predict": "Predictions",
    "suggest": "Rows to label",
    "generate": "Generated rows",
    "style": "Picture",
}
_ENDINGS = {"predict": "-scored", "suggest": "-to-label", "generate": "-generated"}


def dataset_title(database: Database, dataset: Mapping[str, Any]) -> str:
    """It tells a workbook's sheets apart, and what jobs made for different files."""
    with contextlib.suppress(NotFound):
        if not dataset["name"] and dataset["job_id"]:
            request = jobs.get(database, dataset["job_id"])["request"]
            made = MADE_BY.get(request["kind"]) or str(dataset["id"])
            return f"{made} for {cell(name)}" if (name := _made_for(database, request)) else made
    sheets = (dataset.get("options") or {}).get("sheet", [])
    return cell(dataset["name"] or dataset["id"]) + "".join(f", sheet {cell(one)}" for one in sheets)


def file_stem(database: Database, stored: Mapping[str, Any], kind: str = "dataset") -> str:
    """What to call a download: after the user's own file, or the one that its job made it for."""
    name, ending = stored.get("name"), ""
    if lineage := stored.get("lineage"):  # A model keeps the names, wherever its job and its tables are.
        names = {one["id"]: one["name"] for one in lineage["tables"] if one["name"] != one["id"]}
        name, ending = names.get(_main_table(lineage["request"])), "-model"
    with contextlib.suppress(NotFound):
        if not name:
            request = jobs.get(database, stored["job_id"] or "")["request"]
            ending = {"model": "-model", "weights": "-weights"}.get(kind) or _ENDINGS.get(request["kind"], "")
            name = _made_for(database, {"source": request["source"]} if kind == "weights" else request)
    stem = PurePath((name or "").removesuffix(".gz")).stem[:100]
    return f"{stem}{ending}" if stem else str(stored["id"])


def _main_table(request: Mapping[str, Any]) -> str:
    found = DATASET_ID.search(str([request.get(side) for side in ("dataset", "target", "source")]))
    return found[0] if found else ""


def _made_for(database: Database, request: Mapping[str, Any]) -> str | None:
    with contextlib.suppress(NotFound):
        return str(resources.get(database, "dataset", _main_table(request))["name"] or "")
    return None


class Names:
    """Looks each data set up once, however many jobs of a page use it."""

    def __init__(self, database: Database, deleted: str | None = "a deleted data set") -> None:
        self._database, self._deleted = database, deleted
        self._found: dict[str, str] = {}

    def within(self, value: object) -> dict[str, str]:
        """By id, for the data sets that a request or a message mentions."""
        return {id_: self._name(id_) for id_ in DATASET_ID.findall(str(value))}

    def _name(self, id_: str) -> str:
        if id_ not in self._found:
            try:
                self._found[id_] = dataset_title(
                    self._database, resources.get(self._database, "dataset", id_)
                )
            except NotFound:
                self._found[id_] = self._deleted or id_
        return self._found[id_]


@dataclass(frozen=True)
class FirstRows:
    columns: list[dict[str, Any]]
    """Each has a `name`, a `type`, its `missing` cells and its first `cells`."""
    more_columns: int


def first_rows(
    database: Database, dataset_id: str | None, label: str | None = None, *, rounded: bool = False
) -> FirstRows | None:
    """With the label first. `rounded` is for computed figures, whose last digits say nothing."""
    try:
        stored = resources.get(database, "dataset", dataset_id or "")
        if stored["kind"] != "table":
            return None
        table = next(stored_scan(database, stored, SAMPLE_ROWS).batches(SAMPLE_ROWS))
    except (NotFound, InputError):  # A reference may be out of reach.
        return None

    def cells(name: str) -> list[str]:
        column = table.data[name]
        if rounded and str(column.type) in ("double", "float"):
            return ["" if value is None else number(value) for value in column.to_pylist()]
        texts = (cell(text) for text in as_text(column, table.spellings.get(name)).to_pylist())
        return [
            text[:CELL_LETTERS] + "\N{HORIZONTAL ELLIPSIS}" * (len(text) > CELL_LETTERS) for text in texts
        ]

    leading = match_names([label], table.types).values() if label else ()
    shown = sorted(stored["columns"], key=lambda column: column["name"] not in leading)[:SAMPLE_COLUMNS]
    columns = [column | {"cells": cells(column["name"])} for column in shown]
    return FirstRows(columns, len(stored["columns"]) - len(shown))


def picture(database: Database, dataset_id: str | None) -> str | None:
    """A small copy of an image, as a data URL."""
    try:
        image = open_image(StoredInputs(database).document(dataset_id or "", "image"), PICTURE_PIXELS)
    except InputError:
        return None
    image.thumbnail((PICTURE_PIXELS, PICTURE_PIXELS))
    image.save(file := io.BytesIO(), "JPEG", quality=88)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
