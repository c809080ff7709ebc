"""The tables that a form offers, and what it fills in for the user."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import pyarrow.compute as pc

from steelyard.app.errors import NotFound
from steelyard.app.pages.naming import cell
from steelyard.app.pages.site.draft import GAP
from steelyard.app.pages.stored import MADE_BY, FirstRows, dataset_title, first_rows
from steelyard.app.store import resources
from steelyard.app.store.contents import stored_scan
from steelyard.app.store.database import Database
from steelyard.core.errors import InputError
from steelyard.core.tables.names import match_names
from steelyard.core.tables.options import name_key
from steelyard.core.tables.typing.cells import as_text
from steelyard.core.tables.typing.levels import count_values

OFFERED_TABLES, OFFERED_VALUES, COUNTED_ROWS = 200, 300, 1_000_000
FEW_NUMBERS, FEW_CLASSES = 20, 8
EMPTIER = 0.2
"""A column that is empty this much more often in the target is taken for the label."""


@dataclass(frozen=True)
class Values:
    """Of one column."""

    counts: dict[str, int] = field(default_factory=dict)
    """The commonest values' rows, in the values' order."""
    ends: tuple[str, ...] = ()
    remark: str = ""
    gaps: int = 0

    def titles(self, *, only_gaps: bool) -> dict[str, str]:
        empty = {GAP: f"Empty cells ({self.gaps:,})"} if self.gaps else {}
        counts = {} if only_gaps else self.counts
        return empty | {value: f"{cell(value)} ({count:,})" for value, count in counts.items()}


@lru_cache(maxsize=256)
def _values(database: Database, dataset_id: str, name: str) -> Values:
    """A form asks again at every change."""
    info = resources.get(database, "dataset", dataset_id)
    table = stored_scan(database, info, COUNTED_ROWS).table([name])
    column, spelling = table.data[name].drop_null(), table.spellings.get(name)
    counts = count_values(as_text(column, spelling))
    rising = as_text(column.take(pc.sort_indices(column)), spelling).unique()
    offered = set(list(counts)[:OFFERED_VALUES])
    is_words = table.types[name] not in ("number", "datetime")
    remarks = [
        f"Only the first {table.rows:,} rows were counted." * (table.rows < info["rows"]),
        f"Only the {OFFERED_VALUES} commonest values are shown."
        * (len(counts) > OFFERED_VALUES and is_words),
    ]
    ends = (rising[0].as_py(), rising[-1].as_py()) if counts else ()
    shown = {value: counts[value] for value in rising.to_pylist() if value in offered}
    return Values(shown, ends, " ".join(filter(None, remarks)), table.rows - len(column))


@dataclass(frozen=True)
class Chosen:
    database: Database
    info: dict[str, Any]
    sample: FirstRows | None

    @classmethod
    def find(cls, database: Database, dataset_id: str | None) -> "Chosen | None":
        try:
            info = resources.get(database, "dataset", dataset_id or "")
        except NotFound:
            return None
        return cls(database, titled(database, info), first_rows(database, info["id"]))

    @property
    def names(self) -> list[str]:
        return [column["name"] for column in self.info["columns"]]

    def type_of(self, name: str) -> str | None:
        own = match_names([name], self.names).get(name)
        return next((column["type"] for column in self.info["columns"] if column["name"] == own), None)

    def values(self, name: str) -> Values:
        if self.type_of(name) in (None, "vector"):
            return Values()
        try:
            return _values(self.database, self.info["id"], match_names([name], self.names)[name])
        except InputError as error:  # A reference may be out of reach.
            return Values(remark=str(error))

    def is_scale(self, name: str) -> bool:
        """Whether the column is better cut at a point than listed."""
        kind = self.type_of(name)
        return kind == "datetime" or (kind == "number" and len(self.values(name).counts) > FEW_NUMBERS)

    def classes(self, name: str) -> list[str]:
        """None, unless they are few enough to price each mistake."""
        return list(counts) if 1 < len(counts := self.values(name).counts) <= FEW_CLASSES else []

    def is_same_file(self, other: "Chosen") -> bool:
        """Two sheets of one workbook are not."""
        ours, theirs = (
            (one.get("sha256") or one["id"], one.get("options")) for one in (self.info, other.info)
        )
        return ours == theirs

    @property
    def filled(self) -> dict[str, int]:
        """How many rows have a value, by the key of the column's name."""
        return {name_key(one["name"]): self.info["rows"] - one["missing"] for one in self.info["columns"]}


def titled(database: Database, dataset: Mapping[str, Any]) -> dict[str, Any]:
    return {**dataset, "title": dataset_title(database, dataset)}


def offered_tables(database: Database) -> list[dict[str, Any]]:
    """The newest that users brought or generated. Predictions are nothing to learn from."""
    newest = resources.page(database, "dataset", None, OFFERED_TABLES)["items"]
    tables = (titled(database, one) for one in newest if one["kind"] == "table")
    return [one for one in tables if one["name"] or not one["title"].startswith(MADE_BY["predict"])]


def labels_in_target(source: Chosen, target: Chosen) -> dict[str, int]:
    """For each column of the source, the target rows that have a value in it."""
    filled = target.filled
    return {name: filled.get(name_key(name), 0) for name in source.names}


def likely_label(source: Chosen, target: Chosen) -> str | None:
    """The one column that the source has and the target mostly lacks. With several, the user must say."""
    own, rows, target_rows = source.filled, source.info["rows"] or 1, target.info["rows"] or 1
    emptier = {
        name: count
        for name, count in labels_in_target(source, target).items()
        if own[name_key(name)] / rows - count / target_rows >= EMPTIER
    }
    likely = [name for name, count in emptier.items() if count] or list(emptier)
    return likely[0] if len(likely) == 1 else None


def likely_id(model: Mapping[str, Any], table: Chosen) -> str | None:
    """The model's own, or else the first full column that the model has no use for."""
    by_key = {name_key(name): name for name in table.names}
    used = {name_key(name) for name in [model["label"], *(column["name"] for column in model["columns"])]}
    full = (key for key, count in table.filled.items() if count == table.info["rows"] and key not in used)
    return by_key.get(name_key(model.get("id_column") or "")) or by_key.get(next(full, ""))
