"""Columns of any Arrow type, pandas's own included, in the few forms that columns are typed from."""

import json
import uuid
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.tables.typing.cells import cast_or_none
from steelyard.core.tables.typing.native import EXACT_IN_FLOAT, VECTOR, spelt

_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
_DAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
_WORDS = "string", "large_string", "string_view", "null"
_MONTHS_IN = {"M": 1, "Q": 3, "Y": 12, "A": 12}
_UNITS = {"D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s", "ms": "ms", "us": "us"}


def is_list_of_numbers(form: pa.DataType) -> bool:
    return (item := _item_type(form)) is not None and (
        pa.types.is_integer(item) or pa.types.is_floating(item)
    )


def _is_list_of_words(form: pa.DataType) -> bool:
    """Lists that are all empty have items of no type."""
    item = _item_type(form)
    return str(item.value_type if item is not None and pa.types.is_dictionary(item) else item) in _WORDS


def _item_type(form: pa.DataType) -> pa.DataType | None:
    form = getattr(form, "storage_type", form)
    is_list = pa.types.is_list(form) or pa.types.is_large_list(form) or pa.types.is_fixed_size_list(form)
    return form.value_type if is_list else None


def is_usable(field: pa.Field) -> bool:
    """False for what `plain_column` would give up on whatever its values, so that it need not be read."""
    form = getattr(field.type, "storage_type", field.type)
    return (
        not pa.types.is_nested(form)
        or is_list_of_numbers(form)
        or _is_list_of_words(form)
        or _extension(field)[0] == "pandas.interval"
    )


def plain_column(field: pa.Field, values: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """As numbers, booleans, dates, strings or lists of floats; None if the values are none of those."""
    if pa.types.is_dictionary(values.type):
        values = pa.chunked_array(
            [chunk.dictionary_decode() for chunk in values.chunks], values.type.value_type
        )
    extension, about = _extension(field)
    if isinstance(values.type, pa.BaseExtensionType):
        values = pa.chunked_array([chunk.storage for chunk in values.chunks], values.type.storage_type)
    try:
        if extension == "pandas.period":
            return _period_starts(values, json.loads(about)["freq"])
        if extension == "pandas.interval":
            return _intervals(values, json.loads(about)["closed"])
        if extension == "arrow.uuid":
            return _strings([one and str(uuid.UUID(bytes=one)) for one in values.to_pylist()])
        return _plain(values)
    except (pa.ArrowException, ValueError, LookupError, TypeError):
        return None


def _extension(field: pa.Field) -> tuple[str, bytes]:
    """The type's name and settings, which are in the field's metadata unless its library is imported."""
    if isinstance(field.type, pa.BaseExtensionType):
        return field.type.extension_name, getattr(field.type, "__arrow_ext_serialize__", bytes)()
    about = field.metadata or {}
    return about.get(b"ARROW:extension:name", b"").decode(), about.get(b"ARROW:extension:metadata", b"")


def _plain(values: pa.ChunkedArray) -> pa.ChunkedArray:
    form = values.type
    if is_list_of_numbers(form):
        return values.cast(VECTOR, safe=False)
    if _is_list_of_words(form):
        return _strings([None if one is None else spelt([*filter(None, one)]) for one in values.to_pylist()])
    if pa.types.is_duration(form):
        per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[form.unit]
        return pc.divide(values.cast(pa.int64()).cast(pa.float64(), safe=False), per_second)
    if pa.types.is_uint64(form) or (pa.types.is_decimal(form) and not form.scale):
        whole = cast_or_none(values, pa.int64())
        return values.cast(pa.string()) if whole is None else whole
    if pa.types.is_decimal(form):
        floats = (text := values.cast(pa.string())).cast(pa.float64())
        return floats if (pc.max(pc.abs(floats)).as_py() or 0) < EXACT_IN_FLOAT else text
    if pa.types.is_timestamp(form) or pa.types.is_date(form):
        # Nanoseconds are cut off when the column is typed, which says so.
        to = form if getattr(form, "unit", None) == "ns" else pa.timestamp("us", getattr(form, "tz", None))
        return values.cast(options=pc.CastOptions(to, allow_time_truncate=True))
    if pa.types.is_primitive(form) and not pa.types.is_time(form):
        return values
    values = values.cast(pa.string())
    values.validate(full=True)
    return values


def _period_starts(ordinals: pa.ChunkedArray, frequency: str) -> pa.ChunkedArray:
    """pandas counts periods from 1970, and names a year, quarter or week by where it ends."""
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    counts = ordinals.fill_null(0).to_numpy()
    if unit in _MONTHS_IN:
        starts = (counts * _MONTHS_IN[unit] + _MONTHS.index(end or "DEC") - 11).astype("datetime64[M]")
    elif unit == "W":
        starts = (counts * 7 + _DAYS.index(end) - 10).astype("datetime64[D]")
    else:
        starts = counts.astype(f"datetime64[{_UNITS[unit]}]")
    return pa.chunked_array([pa.array(starts.astype("datetime64[us]"), mask=np.asarray(ordinals.is_null()))])


def _intervals(ends: pa.ChunkedArray, closed: str) -> pa.ChunkedArray:
    opening, closing = "(["[closed in ("left", "both")], ")]"[closed in ("right", "both")]
    pairs = (one or {"left": None} for one in ends.to_pylist())
    return _strings(
        [
            None if one["left"] is None else f"{opening}{spelt(one['left'])}, {spelt(one['right'])}{closing}"
            for one in pairs
        ]
    )


def _strings(values: list[Any]) -> pa.ChunkedArray:
    return pa.chunked_array([pa.array(values, pa.string())])
