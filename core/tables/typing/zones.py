"""How far each time's own clock is ahead of UTC, in seconds. As in RFC 9557, Z says nothing of that clock."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import TIMESTAMP, dates_as_text

_OFFSET = re.compile(r"([+-])(\d\d):?(\d\d)?$")
_UTC = {"UTC", "Etc/UTC", "Z"}


def iso_offsets(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Of ISO 8601 times that all end in a zone."""
    tails = pc.utf8_slice_codeunits(pc.if_else(pc.ends_with(text, "Z"), None, text), -len("+01:00"))
    distinct = pc.unique(tails).drop_null()
    zones = map(_OFFSET.search, distinct.to_pylist())
    seconds = [one and int(f"{one[1]}60") * (int(one[2]) * 60 + int(one[3] or 0)) for one in zones]
    return pc.take(pa.array(seconds, pa.int32()), pc.index_in(tails, distinct))


def zone_offsets(times: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Of timestamps in microseconds; None if their type has no zone."""
    if (zone := getattr(times.type, "tz", None)) is None:
        return None
    unknown = pa.chunked_array([pa.nulls(len(times), pa.int32())])
    try:
        if zone in _UTC:
            return unknown
        ahead = pc.subtract(pc.local_timestamp(times).cast(pa.int64()), times.cast(pa.int64()))
    except pa.ArrowInvalid:
        return unknown  # This machine does not know the zone.
    return pc.divide(ahead, 1_000_000).cast(pa.int32())


def clock_times(table: Table, name: str, usual_offset: int) -> pa.ChunkedArray:
    """The dates as their own clocks showed them. Times given only in UTC are moved by `usual_offset`."""
    if name not in table.offsets:
        return table.data[name]
    ahead = pc.multiply(table.offsets[name].fill_null(usual_offset).cast(pa.int64()), 1_000_000)
    return pc.add(table.data[name].cast(pa.int64()), ahead).cast(TIMESTAMP)


def on_own_clocks(table: Table, name: str, unit: int) -> pa.ChunkedArray:
    """The dates as text that ends in their offsets; null where they have none. `unit` is a `date_unit`."""
    minutes = pc.divide(table.offsets[name].cast(pa.int64()), 60)
    local = pc.add(table.data[name].cast(pa.int64()), pc.multiply(minutes, 60_000_000)).cast(TIMESTAMP)
    distinct = pc.unique(minutes).drop_null()
    zones = [
        f"{'-' if one < 0 else '+'}{abs(one) // 60:02}:{abs(one) % 60:02}" for one in distinct.to_pylist()
    ]
    clock = pc.utf8_rtrim(dates_as_text(local, min(unit, 1_000_000)), "Z")
    return pc.binary_join_element_wise(
        clock, pc.take(pa.array(zones, pa.string()), pc.index_in(minutes, distinct)), ""
    )
