"""JSON rows read without building a table, as a request for one prediction needs.

Only values whose meaning is beyond doubt are read here. Anything else is left to the table reader, so that
both ways give the same answer.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain
from operator import itemgetter
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from steelyard.core.arrays import Floats
from steelyard.core.tables.names import require_names
from steelyard.core.tables.options import DEFAULT_LIMITS, name_key
from steelyard.core.tables.typing.columns import numbers_among
from steelyard.core.tables.typing.field import NUMERIC, Field
from steelyard.core.tables.typing.levels import Levels
from steelyard.core.tables.typing.native import VECTOR, spelt
from steelyard.core.tables.typing.times import TimeForm, seconds_in
from steelyard.core.tables.typing.words import BOOLEAN_PAIRS, GAPS_ANYWHERE

_PLAIN_NUMBERS = frozenset([float, int, bool, NoneType])
_GAPS = frozenset(["", *GAPS_ANYWHERE])
_TRUTH: dict[object, int | None] = {None: None, False: 0, True: 1} | {
    word: truth for pair in BOOLEAN_PAIRS for truth, word in enumerate(pair)
}
_ISO_DATE = re.compile(r"[12]\d{3}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:\d\d)?)?", re.ASCII)
_TYPED_DATE = re.compile(r"(\d\d?)([/.])(\d\d?)\2(\d{4})((?: \d\d:\d\d(?::\d\d)?)?)", re.ASCII)
_DIGITS = re.compile(r"-?\d{1,15}(\.(\d\d?|\d{4,20}))?", re.ASCII)
"""With three decimals, the point may be a thousands separator."""
_WITH_POINT = re.compile(r"([$€£]?)(-?(?:\d{1,15}|[1-9]\d{0,2}(?:,\d{3}){1,4})(?:\.\d{1,20})?)", re.ASCII)
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


class NotPlain(Exception):
    """The rows need the table reader."""


def _boolean(value: Any) -> int | None:
    return _TRUTH[value.lower() if type(value) is str else value]


def _numbers(mark: str | None, texts: Sequence[Any]) -> list[float | None]:
    """A column of strings, as forms and `csv.DictReader` give. `mark` is its decimal mark in training."""
    signs, numbers = set(), list[float | None]()
    for text in texts:
        if text is None or text == "":
            numbers.append(None)
        elif _DIGITS.fullmatch(text):
            numbers.append(float(text))
        elif mark == "." and (typed := _WITH_POINT.fullmatch(text)):
            signs.add(typed[1])
            numbers.append(float(typed[2].replace(",", "")))
        else:
            raise NotPlain
    if len(signs) > 1:
        raise NotPlain
    return numbers


def _seconds(field: Field, order: str | None, value: Any) -> float | None:
    """`order` is that of day and month in training."""
    if value is None or value == "":
        return None
    if order in ("dmy", "mdy") and (typed := _TYPED_DATE.fullmatch(value)):
        day, month = typed.group(1, 3) if order == "dmy" else typed.group(3, 1)
        value = f"{typed[4]}-{month:0>2}-{day:0>2}{typed[5]}"
    if not _ISO_DATE.fullmatch(value):
        raise NotPlain
    moment = datetime.fromisoformat(value)
    if field.last_year and moment.year >= field.last_year:
        raise NotPlain
    if field.usual_offset is not None:
        moment = moment.replace(tzinfo=None) + timedelta(seconds=field.usual_offset * value.endswith("Z"))
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND / 1e6


def _text(value: Any) -> str | None:
    if type(value) is not str:
        if type(value) not in (NoneType, bool, int):
            raise NotPlain
        value = spelt(value)
    if len(value) > DEFAULT_LIMITS.cell_length:
        raise NotPlain
    text = unicodedata.normalize("NFC", value.strip())
    return None if text in _GAPS else text


def _category(value: Any) -> str | None:
    if type(value) is float and value.is_integer():
        value = int(value)
    elif type(value) is str and not value.isprintable():
        raise NotPlain
    return _text(value)


def _written(form: TimeForm, value: Any) -> float | None:
    if value is None or value == "":
        return None
    if (seconds := seconds_in(value, form)) is None:
        raise NotPlain
    return seconds


def _vector(value: Any) -> list[float] | None:
    if value is None:
        return None
    if type(value) is not list or not value or not {float, int}.issuperset(map(type, value)):
        raise NotPlain
    if not math.isfinite(sum(value)):
        raise NotPlain
    return list(map(float, value))


def _reader(field: Field, convention: str | None) -> Callable[[Any], Any]:
    readers: dict[str, Callable[[Any], Any]] = {
        "number": partial(_written, field.written_as or "duration"),
        "boolean": _boolean,
        "datetime": partial(_seconds, field, convention),
        "category": _category,
        "text": _text,
        "vector": _vector,
    }
    read, gaps = readers[field.type], {None, *field.missing}

    def unless_declared(value: Any) -> Any:
        if value is not None and _text(value) in gaps:
            raise NotPlain
        return read(value)

    return unless_declared if field.missing and field.type != "vector" else read


@dataclass(slots=True)
class _PlainCells:
    rows: int
    floats: Floats
    others: dict[str, list[Any]]
    vectors: list[str]
    names: list[str]
    """Those of `floats` come first."""
    sparse: None = None

    def numbers(self, names: list[str]) -> list[tuple[slice, Floats]]:
        if len(names) == self.floats.shape[1]:
            return [(slice(None), self.floats)]
        return [(slice(None), self.floats.take(list(map(self.names.index, names)), axis=1))]

    def codes(self, name: str, levels: Levels) -> list[int]:
        return list(map(levels.code, self.others[name]))

    def values(self, name: str) -> list[Any]:
        return self.others[name]

    def column(self, name: str) -> pa.ChunkedArray:
        return pa.chunked_array([self.others[name]], VECTOR if name in self.vectors else pa.string())


class PlainRows:
    def __init__(self, fields: Sequence[Field], conventions: Mapping[str, str]) -> None:
        numbers = [field for field in fields if field.type in NUMERIC]
        strings = [field for field in fields if field.type not in NUMERIC]
        self._names = [field.name for field in (*numbers, *strings)]
        self._count = len(numbers)
        self._readers = [
            (at, _reader(field, conventions.get(field.name)))
            for at, field in enumerate((*numbers, *strings))
            if field.type != "number" or field.written_as
        ]
        self._marks = [conventions.get(field.name) for field in numbers]
        self._declares_gaps = any(field.missing for field in numbers)
        self._vectors = [field.name for field in strings if field.type == "vector"]
        self._sentinels = {one for field in numbers for one in numbers_among(field.missing)}
        # The name more keeps the result a tuple where there is one column.
        self._pick = itemgetter(*self._names, self._names[0])

    def read(self, rows: Sequence[Any]) -> _PlainCells:
        if set(map(type, rows)) != {dict}:
            raise NotPlain
        try:
            cells = [list(self._pick(row)) for row in rows]
        except KeyError:
            cells = self._pick_by_any_spelling(rows)
        try:
            for at, reader in self._readers:
                for row in cells:
                    row[at] = reader(row[at])
            numbers = [row[: self._count] for row in cells]
            if not _PLAIN_NUMBERS.issuperset(map(type, chain.from_iterable(numbers))):
                numbers = self._with_strings_read(numbers)
            if self._sentinels and not self._sentinels.isdisjoint(chain.from_iterable(numbers)):
                raise NotPlain
            values = np.array(numbers, np.float64)
        except (KeyError, TypeError, ValueError, OverflowError):
            raise NotPlain from None
        others = {self._names[at]: [row[at] for row in cells] for at in range(self._count, len(self._names))}
        if any(len({len(one) for one in others[name] if one}) > 1 for name in self._vectors):
            raise NotPlain
        return _PlainCells(len(rows), values, others, self._vectors, self._names)

    def _with_strings_read(self, rows: list[list[Any]]) -> list[list[Any]]:
        if self._declares_gaps:
            raise NotPlain
        columns = [
            own if _PLAIN_NUMBERS.issuperset(map(type, own)) else _numbers(mark, own)
            for mark, own in zip(self._marks, zip(*rows, strict=True), strict=True)
        ]
        return list(map(list, zip(*columns, strict=True)))

    def _pick_by_any_spelling(self, rows: Sequence[dict[Any, Any]]) -> list[list[Any]]:
        """A key that some rows have is a gap in the others."""
        keys = dict.fromkeys(chain.from_iterable(rows))
        if len(keys) > DEFAULT_LIMITS.columns or set(map(type, keys)) - {str}:
            raise NotPlain
        if len(set(map(name_key, keys))) < len(keys):  # The rows may spell one column in two ways.
            raise NotPlain
        found = require_names(self._names, keys, "the rows")
        return [list(map(row.get, found.values())) for row in rows]
