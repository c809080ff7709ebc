"""Rows as JSON objects: already parsed, in a JSON document, or in JSON Lines."""

import contextlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from numbers import Real
from types import NoneType
from typing import Any

import numpy as np

from steelyard.core.errors import InputError, LimitError, Notice
from steelyard.core.tables.formats.svmlight import FEATURES, LABEL, restore_sparse
from steelyard.core.tables.formats.text_file import TextFile
from steelyard.core.tables.options import DEFAULT_LIMITS, NO_OVERRIDES, Limits, ReadOptions, check_bytes
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.build import UNNAMED, RawTable, clean_name, refuse_repeats, row_number
from steelyard.core.tables.typing.cells import shown
from steelyard.core.tables.typing.native import LISTS, Collector, spelt

_BATCH_ROWS = 10_000
_SPARSE = 20
"""Rows are sparse if they have fewer than one in this many of the keys."""
_SHAPE = 'JSON must be {"rows": [{"column": value, ...}, ...]} or an array of such objects.'
_OPENING = re.compile(r'\s*(?P<key>\{\s*"rows"\s*:\s*)?\[\s*')
_COMMA = re.compile(r"\s*,\s*")


def table_from_rows(
    rows: Sequence[Any], options: ReadOptions = NO_OVERRIDES, limits: Limits = DEFAULT_LIMITS
) -> Table:
    return restore_sparse(_gather(rows, row_number, options, limits), options, limits)


def read_json(file: TextFile, options: ReadOptions, limits: Limits) -> RawTable:
    check_bytes(len(file.content), limits.document_bytes, "The JSON document (JSON Lines may be larger)")
    notes: list[Notice] = []
    raw = _gather(_rows_of(file.read(), notes, limits), row_number, options, limits)
    raw.notes += notes
    return raw


def _rows_of(text: str, notes: list[Notice], limits: Limits) -> Iterator[Any]:
    """One at a time while the document has its usual form, as parsed rows take ten times the room."""
    done = 0
    if opening := _OPENING.match(text):
        mark: re.Match[str] | None = opening
        with contextlib.suppress(ValueError, RecursionError):
            while mark:
                row, end = _DECODER.raw_decode(text, mark.end())
                yield row
                done, mark = done + 1, _COMMA.match(text, end)
            if "".join(text[end:].split(maxsplit=2)) == ("]}" if opening["key"] else "]"):
                return
    document = _parse(text, 1, limits)
    if isinstance(document, dict) and isinstance(document.get("rows"), list):
        if others := [key for key in document if key != "rows"][:10]:
            message = f"Read `rows` and left out {', '.join(map(shown, others))}."
            notes.append(Notice("other_keys", message, [clean_name(key[:100]) for key in others]))
        document = document["rows"]
    if not isinstance(document, list):
        _check_depth(document, limits)
        raise InputError(_SHAPE, code="invalid_json")
    yield from document[done:]


def read_json_lines(file: TextFile, options: ReadOptions, limits: Limits) -> RawTable:
    numbers: list[int] = []
    skipped = set(options.skip_lines)

    def rows() -> Iterator[Any]:
        for number, line in enumerate(file.lines(), 1):
            if not line.isspace() and number not in skipped:
                numbers.append(number)
                row = _parse(line.rstrip(), number, limits)
                if len(numbers) == 1 and _is_wrapper(row, options):
                    _check_depth(row, limits)
                    is_one = isinstance(row.get("rows"), dict)
                    found = "Put the row in an array." if is_one else f"This has {shown(next(iter(row)))}."
                    raise InputError(f"{_SHAPE} {found}", code="invalid_json")
                yield row

    return _gather(rows(), lambda row: f"Line {numbers[row]}", options, limits)


def _is_wrapper(row: Any, options: ReadOptions) -> bool:
    """Whether an object sent to a model is no row but holds rows, as {"instances": [...]} does."""
    if not options.for_model or not isinstance(row, dict):
        return False
    return any(isinstance(value, dict | list) for value in row.values()) and not any(
        map(options.model_name, row)
    )


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(pairs)
    if len(row) < len(pairs):
        refuse_repeats((key for key, _ in pairs), f"The object that starts with {shown(pairs[0])}")
    return row


# Unlike orjson, this parser keeps long integers exact, takes Python's NaN and shows repeated keys.
_DECODER = json.JSONDecoder(object_pairs_hook=_object, strict=False)


def _parse(text: str, line: int, limits: Limits) -> Any:
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise _too_deep(limits) from None
    except json.JSONDecodeError as error:
        where = f"Line {line + error.lineno - 1}, character {error.colno}"
        found = shown(text[error.pos : error.pos + 20]) if error.pos < len(text) else "the end"
        raise InputError(f"{where}: not valid JSON at {found}. {error.msg}.", code="invalid_json") from error
    except InputError:
        raise
    except ValueError as error:
        raise LimitError("The JSON holds an integer of thousands of digits. Send it as a string.") from error


def _too_deep(limits: Limits) -> LimitError:
    return LimitError(f"The JSON is nested deeper than the limit of {limits.json_depth} levels.")


def _check_depth(value: object, limits: Limits) -> None:
    level = [value]
    for _ in range(limits.json_depth):
        inner = (
            one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list)
        )
        level = list(chain.from_iterable(inner))
    if level:
        raise _too_deep(limits)


def _gather(
    rows: Iterable[Any], place: Callable[[int], str], options: ReadOptions, limits: Limits
) -> RawTable:
    columns: dict[str, Collector] = {}
    done = 0
    for batch in _batches(rows, limits):
        for at, row in enumerate(batch):
            if not isinstance(row, dict):
                _check_depth(row, limits)
                message = f"{place(done + at)} is not an object of column names and values."
                raise InputError(message, code="invalid_json")
        keys = _keys_by_column(batch, columns, options)
        limits.check_shape(done + len(batch), len(keys))
        for name, spellings in keys.items():
            wanted = options.expected(name) or keys.keys() <= {LABEL, FEATURES}
            values = _values(batch, spellings, name) if wanted else [None] * len(batch)
            if name not in columns:
                columns[name] = Collector(done)
            if not {dict, *LISTS}.isdisjoint(map(type, values)):
                _check_lists(values, name, place, done, limits)
            try:
                columns[name].add(values)
            except UnicodeEncodeError as error:
                message = f"Column {shown(name)}: {shown(error.object)} holds half a surrogate pair."
                raise InputError(message, code="invalid_json") from error
        done += len(batch)
    quoted = frozenset(name for name, column in columns.items() if column.kinds == {str})
    return RawTable({name: column.column() for name, column in columns.items()}, done, place, quoted=quoted)


def _keys_by_column(
    batch: list[dict[Any, Any]], earlier: Iterable[str], options: ReadOptions
) -> dict[str, list[str]]:
    """Rows may spell a model's column in several ways. Keys that share a row stay separate columns."""
    keys: dict[str, list[str]] = {name: [] for name in earlier}
    first = {options.model_name(name): name for name in reversed(keys)}
    for key in dict.fromkeys(chain.from_iterable(batch)):
        name = clean_name(str(key)) or UNNAMED
        if name not in keys and (own := options.model_name(name)):
            taken = keys.get(first.setdefault(own, name), [])
            if not (taken and any(key in row and not row.keys().isdisjoint(taken) for row in batch)):
                name = first[own]
        keys.setdefault(name, []).append(key)
    return keys


def _batches(rows: Iterable[Any], limits: Limits) -> Iterator[list[Any]]:
    """Sparse rows are held back until all are counted: as columns, they take far more time and room."""
    keys: set[str] = set()
    remaining, count = iter(rows), 0
    waiting: list[list[Any]] = []
    while batch := list(islice(remaining, _BATCH_ROWS)):
        count += len(batch)
        objects = [row for row in batch if isinstance(row, dict)]
        keys.update(*objects)
        limits.check_shape(count, len(keys))
        waiting.append(batch)
        if sum(map(len, objects)) * _SPARSE > len(keys) * len(batch):
            yield from waiting
            waiting = []
    yield from waiting


def _check_lists(
    values: list[Any], name: str, place: Callable[[int], str], done: int, limits: Limits
) -> None:
    """Refuses what is no vector or list of words. In place, quoted numbers become numbers, and words text."""
    for at, value in enumerate(values):
        if type(value) is list and value and type(value[0]) is str:
            with contextlib.suppress(ValueError, TypeError, OverflowError):
                values[at] = value = list(map(float, value))
        if type(value) in LISTS and _is_vector(value):
            continue
        if type(value) in LISTS and all(isinstance(item, str) for item in value):
            values[at] = spelt(list(map(str, value)))
        elif isinstance(value, dict) or type(value) in LISTS:
            _check_depth(values, limits)
            raise InputError(
                f"{place(done + at)}, column {shown(name)}: a cell can hold an array of numbers or of "
                "strings, but no other array or object. Give each value its own column.",
                code="nested_value",
            )


def _is_vector(values: Any) -> bool:
    if isinstance(values, np.ndarray):
        return values.ndim == 1 and values.dtype.kind in "iuf"
    kinds: set[type] = set(map(type, values))
    return bool not in kinds and all(issubclass(kind, Real | NoneType) for kind in kinds)


def _values(batch: list[dict[str, Any]], keys: list[str], name: str) -> list[Any]:
    """A column's values, under whichever of its keys ("age", "age ") each row uses."""
    if not keys:
        return [None] * len(batch)
    if len(keys) == 1:
        return [row.get(keys[0]) for row in batch]
    spellings = set(keys)
    found = [[row[key] for key in row.keys() & spellings] for row in batch]
    if any(len(values) > 1 for values in found):
        raise InputError(f"A row has two columns named {shown(name)}. Rename one.", code="duplicate_column")
    return [values[0] if values else None for values in found]
