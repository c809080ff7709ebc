"""The ids of the rows sent to a model, given back as they were typed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any, Self

import pyarrow as pa

from steelyard.core.errors import InputError
from steelyard.core.features.encoder import RawRows
from steelyard.core.tables.names import match_names, require_names
from steelyard.core.tables.options import name_key
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_text
from steelyard.core.tables.typing.native import spelt
from steelyard.core.tables.typing.originals import as_typed

_SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass(slots=True)
class Ids:
    name: str
    values: list[Any] | pa.ChunkedArray
    """Strings or numbers."""

    @classmethod
    def of(cls, rows: RawRows, name: str, *, required: bool) -> Self | None:
        """None if the rows lack a column that is not `required`."""
        present = tuple(rows.types if isinstance(rows, Table) else _keys(rows))
        if not isinstance(rows, Table) and len(rows) > 1 and _has_several_spellings(name, present):
            return cls(name, [_plain(row.get(_spelling(name, tuple(row)) or name), name) for row in rows])
        if (own := _spelling(name, present)) is None:
            if required:
                require_names([name], present, "the rows")
            return None
        if isinstance(rows, Table):
            return cls(name, _column(rows, own))
        return cls(name, [_plain(row.get(own), name) for row in rows])

    def as_list(self) -> list[Any]:
        return self.values if isinstance(self.values, list) else list(self.values.to_pylist())

    def as_column(self) -> pa.ChunkedArray:
        if not isinstance(self.values, list):
            return self.values
        kinds = {type(value) for value in self.values if value is not None}
        if kinds in ({int}, {float}):
            return pa.chunked_array([self.values])
        return pa.chunked_array([[None if one is None else spelt(one) for one in self.values]], pa.string())


def _keys(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return rows[0] if len(rows) == 1 else dict.fromkeys(chain.from_iterable(rows))


@lru_cache(maxsize=32)
def _spelling(name: str, present: tuple[str, ...]) -> str | None:
    """Remembered, since matching the names takes as long as predicting one row."""
    return match_names([name], (key for key in present if isinstance(key, str))).get(name)


@lru_cache(maxsize=32)
def _has_several_spellings(name: str, present: tuple[str, ...]) -> bool:
    return [name_key(str(key)) for key in present].count(name_key(name)) > 1


def _column(table: Table, name: str) -> pa.ChunkedArray:
    if table.types[name] == "vector":
        raise _no_id(name)
    ids = as_typed(table, name)
    if name in table.coded and name not in table.originals:
        return ids.cast(pa.int64())
    return ids if ids.type in (pa.int64(), pa.float64()) else as_text(ids)


def _plain(value: Any, name: str) -> Any:
    """As JSON can give it back."""
    if value is None or (type(value) is int and abs(value) < 2**63):
        return value
    if isinstance(value, str):
        if not value.isascii() and _SURROGATE.search(value):
            raise InputError(f"An id in {name!r} holds half a surrogate pair.", code="invalid_json")
        return str(value)
    if isinstance(value, dict | list):
        raise _no_id(name)
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, float):
        return None if value != value else value
    return value if isinstance(value, int) and abs(value) < 2**63 else spelt(value)


def _no_id(name: str) -> InputError:
    return InputError(f"An id must be a word or a number, but {name!r} holds more.", code="nested_value")
