"""Dates and times as people write them, as numbers, and with zones. A time without one is taken as UTC."""

import calendar
import re
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from steelyard.core.arrays import Ints
from steelyard.core.errors import InputError, Notice
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import (
    TIMESTAMP,
    Ambiguous,
    Cells,
    Typed,
    accept_strays,
    all_match,
    cast_or_none,
    count,
    dates_as_text,
    filled,
    matches,
)

ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

_MONTH_NAMES = [
    "jan january januar janv janvier enero",
    "feb february februar févr février febrero",
    "mar march mär mrz märz mars marzo",
    "apr april avr avril abril",
    "may mai mayo",
    "jun june juni juin junio",
    "jul july juli juil juillet julio",
    "aug august août agosto",
    "sep sept september septembre septiembre",
    "oct october okt oktober octobre octubre",
    "nov november novembre noviembre",
    "dec december dez dezember déc décembre diciembre",
]
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_MONTH_WORDS, _MONTH_NUMBERS = pa.array(list(_MONTHS)), pa.array(list(_MONTHS.values()), pa.int32())
_PART = rf"\d{{1,4}}|{'|'.join(_MONTHS)}"
_BETWEEN = r"(?:st|nd|rd|th)?(?:[-/]|\.? de |[.,]? +|\.)"
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    rf"(?P<a>{_PART})(?P<between>{_BETWEEN})(?P<b>{_PART}){_BETWEEN}(?P<c>\d{{1,4}})"
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    "[ \u202f]*(?P<half>[ap]m)? *(?P<utc>z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)?)?"
)
_EARLIEST, _LATEST = (pa.scalar(end.replace(tzinfo=UTC), TIMESTAMP) for end in (datetime.min, datetime.max))


def finish_dates(cells: Cells, values: pa.ChunkedArray) -> Typed:
    """Any Arrow date or timestamp column in the one stored form."""
    values = values.cast(TIMESTAMP)
    outside = pc.or_(pc.less(values, _EARLIEST), pc.greater(values, _LATEST))
    if count(outside):
        where = cells.holding(values.cast(pa.int64())).cite(outside)
        raise InputError(f"{where} (microseconds) is outside the years 1 to 9999.", code="wrong_type")
    return Typed(values, "datetime")


def read_iso_dates(cells: Cells) -> Typed | None:
    for form in (pa.timestamp("us"), TIMESTAMP):
        values = cast_or_none(cells.values, form)
        # Year 0 is a placeholder, which the careful reader reports by its line.
        if values is not None and not count(pc.less(values.cast(TIMESTAMP), _EARLIEST)):
            offsets = iso_offsets(cells.values) if form == TIMESTAMP else None
            are_days = pc.max(pc.binary_length(cells.values)).as_py() == len("2024-03-25")
            return replace(
                finish_dates(cells, values), originals=None if are_days else cells.values, offsets=offsets
            )
    return None


def read_dates(cells: Cells, *, imposed: bool) -> Typed | Ambiguous | Notice | None:
    """The column as dates. If it is none: None, or a note where the user may have expected dates."""
    given = cells.values
    if _are_months(given, imposed):
        cells = cells.holding(pc.replace_substring_regex(cells.values, r"^(\d{4}-\d\d)$", r"\1-01"))
    if not imposed:
        some = _spaced(cells.some)
        if count(matches(some, _DATE)) <= len(some) / 2:
            return None
    if iso := read_iso_dates(cells):
        return iso if cells.values is given else replace(iso, originals=given)
    distinct = pc.unique(cells.values).drop_null()
    parts, index = _Parts(distinct), pc.index_in(cells.values, distinct)
    orders = [cells.options.date_order] if cells.options.date_order else parts.possible_orders()
    readings = {order: pc.take(parts.instants(order), index) for order in orders}
    best = max(readings, key=lambda order: filled(readings[order]))
    fits = pc.if_else(cells.values.is_valid(), readings[best].is_valid(), None)
    what = f"a date with the {ORDER_NAMES[best]}" if parts.open.any() else "a date"
    if not accept_strays(cells, fits, what, imposed=imposed):
        where = cells.cite(pc.invert(fits))
        if filled(pc.coalesce(*readings.values())) == filled(cells.values):
            message = f"{where} is not {what}, as other cells are. Write them all one way."
            raise InputError(message, code="ambiguous_date")
        message = f"Read as a category, since not all cells are dates ({where})."
        return cells.note("mixed_column", message) if count(fits) else None
    short_year = pc.take(parts.short_year, index)
    offsets = pc.take(parts.offsets(), index) if parts.zoned.any() else None

    def reading(values: pa.ChunkedArray, order: str | None) -> Typed:
        return replace(_typed(cells, values, order, short_year), originals=given, offsets=offsets)

    typed = {
        order: reading(values, order if parts.open.any() else None)
        for order, values in readings.items()
        if filled(values) == filled(cells.values)
    }
    for other in typed.values():
        if count(differ := pc.not_equal(other.values, typed[best].values)):
            message = f"{cells.cite(differ)} can be read in more than one way. Set `date_order` to "
            refusal = InputError(message + " or ".join(typed) + ".", code="ambiguous_date")
            # Nobody writes the month first between dots.
            return Ambiguous(typed, refusal, "dmy" if parts.dotted[parts.open].all() else None)
    return typed[best] if len(typed) == 1 else reading(typed[best].values, None)


def _spaced(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """In lower case, and with 25MAR2024 and 25MAR24:10:30, as SAS and Stata write them, taken apart."""
    text = pc.replace_substring_regex(pc.utf8_lower(text), r"^(\d\d[a-z]{3}\d{2,4}):", r"\1 ")
    return pc.replace_substring_regex(text, r"^(\d\d)([a-z]{3})(\d\d)", r"\1 \2 \3")


def _are_months(text: pa.ChunkedArray, imposed: bool) -> bool:
    """Whether the cells are like 2024-01, and not seasons such as 2010-11 and 2011-12."""
    if imposed:
        return True
    if not all_match(text, r"(?:19|20)\d\d-(?:0[1-9]|1[0-2])"):
        return False
    return any((int(cell[:4]) + 1) % 100 != int(cell[5:]) for cell in pc.unique(text).drop_null().to_pylist())


def _typed(cells: Cells, values: pa.ChunkedArray, order: str | None, short_year: pa.ChunkedArray) -> Typed:
    typed = finish_dates(cells, values)
    if count(ahead := pc.and_(short_year, pc.greater(pc.year(typed.values), datetime.now(UTC).year))):
        message = f"{cells.cite(ahead)} was read as in the future: two-digit years are 1969 to 2068."
        typed = replace(
            typed, notes=[cells.note("two_digit_year", f"{message} If it is not, write all four.")]
        )
    if order is None:
        return typed
    note = cells.note("date_order", f"Read dates with the {ORDER_NAMES[order]}. Override with `date_order`.")
    return replace(typed, notes=[*typed.notes, note], convention=order)


class _Parts:
    """The fields of some date strings, before it is known which is the day and which the month."""

    def __init__(self, text: pa.Array) -> None:
        fields = pc.extract_regex(_spaced(text), f"^{_DATE}$")
        # All the fields end to end, so that each step is one call however many there are.
        self._places = {field.name: at for at, field in enumerate(fields.type)}
        self._text = [field.fill_null("") for field in fields.flatten()]
        joined = pa.concat_arrays(self._text)
        is_number = pc.ascii_is_decimal(joined)
        months = pc.take(_MONTH_NUMBERS, pc.index_in(joined, _MONTH_WORDS))
        numbers = pc.coalesce(months, pc.if_else(is_number, joined, "0").cast(pa.int32()))
        self._numbers = np.asarray(numbers).reshape(len(self._text), -1)
        self._lengths = (np.asarray(pc.binary_length(joined)) * np.asarray(is_number)).reshape(
            len(self._text), -1
        )
        self.a, self.b, self.c = (self._number(name) for name in "abc")
        a_digits, b_digits, c_digits = (self._digits(name) for name in "abc")
        self.dotted = self._is("between", ".")
        self.year_first, self.year_last = a_digits == 4, c_digits == 4
        self.month_first, self.month_second = a_digits == 0, b_digits == 0
        named = self.month_first | self.month_second
        # 1.2.10 is a version and 1 2 10 a list: a short year needs slashes, a month's name or padded fields.
        padded = (a_digits == 2) & (b_digits == 2) & ~self._is("between", " ")
        self.short_year = ~self.year_first & (c_digits == 2) & (named | padded | self._is("between", "/"))
        self.valid = self.year_first | self.year_last | self.short_year
        self.valid &= ~(self.month_first & self.month_second)
        self.open = self.valid & ~self.year_first & ~named
        self.zoned = ~self._is("utc", "") | ~self._is("sign", "")

    def possible_orders(self) -> list[str]:
        dashed = self.short_year & self._is("between", "-")
        return ["dmy", "mdy", "ymd"] if self.open.any() and dashed[self.open].all() else ["dmy", "mdy"]

    def instants(self, order: str) -> pa.Array:
        """Null where the text is no date in this order."""
        year_first = self.year_first | (self.open & self.short_year & (order == "ymd"))
        month_first = self.month_first | (self.open & (order == "mdy"))
        year = np.where(year_first, self.a, self.c)
        year = np.where(self.short_year, year + np.where(year < 69, 2000, 1900), year)
        month = np.where(month_first, self.a, self.b)
        day = np.where(year_first, self.c, np.where(month_first, self.b, self.a))
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
        valid = (
            self.valid & (year >= 1) & (month >= 1) & (month <= 12) & (days.astype(months.dtype) == months)
        )
        if order == "ymd":
            valid &= ~(self.open & self.year_last)
        time, on_the_clock = self._time_of_day()
        return pa.array(
            days.astype(np.int64) * 86_400_000_000 + time, TIMESTAMP, mask=~(valid & on_the_clock)
        )

    def offsets(self) -> pa.Array:
        return pa.array(self._zone_minutes() * 60, pa.int32(), mask=self.zoned & self._is("sign", ""))

    def _zone_minutes(self) -> Ints:
        zone = self._number("zone_hour") * 60 + self._number("zone_minute")
        return np.where(self._is("sign", "-"), -zone, zone)

    def _time_of_day(self) -> tuple[Ints, NDArray[np.bool_]]:
        hour, minute, second = (self._number(name) for name in ("hour", "minute", "second"))
        am, pm = self._is("half", "am"), self._is("half", "pm")
        valid = (hour <= np.where(am | pm, 12, 23)) & (minute < 60) & (second <= 60)
        hour = np.where(am | pm, hour % 12 + 12 * pm, hour)
        minutes = hour * 60 + minute - self._zone_minutes()
        fraction = self._number("fraction") * 10**6 // 10 ** self._digits("fraction")
        return (minutes * 60 + second) * 10**6 + fraction, valid

    def _is(self, name: str, text: str) -> NDArray[np.bool_]:
        return np.asarray(pc.equal(self._text[self._places[name]], pa.scalar(text, pa.string())))

    def _digits(self, name: str) -> Ints:
        return np.asarray(self._lengths[self._places[name]], np.int64)

    def _number(self, name: str) -> Ints:
        return np.asarray(self._numbers[self._places[name]], np.int64)


SERIAL_DAYS = 36_526, 51_136
_DAY = 86_400
_COUNTED_DATES = [
    # The least and the greatest value, the unit and the origin in seconds, and what such numbers are.
    (10_000, 80_000, _DAY, calendar.timegm((1899, 12, 30, 0, 0, 0)), "a spreadsheet's days since 1900"),
    (1e8, 5e9, 1, 0, "seconds since 1970"),
    (1e11, 5e12, 1e-3, 0, "milliseconds since 1970"),
]


def may_be_serial_dates(cells: Cells) -> bool:
    """Whether numbers are all days from 2000 to 2039, as a spreadsheet counts them."""
    least, greatest = pc.min_max(cells.values[:1000]).as_py().values()
    return least is not None and SERIAL_DAYS[0] <= least < greatest < SERIAL_DAYS[1]


def dates_from_numbers(cells: Cells) -> Typed:
    """Numbers that are known to be dates: 20240325, a spreadsheet's serial numbers, or Unix time."""
    numbers = cells.values.cast(pa.float64(), safe=False)
    for least, greatest, unit, origin, what in _COUNTED_DATES:
        if pc.all(pc.and_(pc.greater_equal(numbers, least), pc.less(numbers, greatest))).as_py():
            milliseconds = pc.round(pc.add(pc.multiply(numbers, unit * 1e3), origin * 1e3)).cast(pa.int64())
            values = pc.multiply(milliseconds, 1000).cast(TIMESTAMP)
            return Typed(values, "datetime", [cells.note("counted_dates", f"Read the numbers as {what}.")])
    text = pc.replace_substring_regex(cells.values.cast(pa.string()), r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
    dates = read_dates(cells.holding(text), imposed=True)
    assert isinstance(dates, Typed)
    return dates


_OFFSET = re.compile(r"([+-])(\d\d):?(\d\d)?$")
_UTC = {"UTC", "Etc/UTC", "Z"}


def iso_offsets(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """How many seconds ahead of UTC each ISO 8601 time's clock is. As in RFC 9557, Z says nothing of that."""
    tails = pc.utf8_slice_codeunits(pc.if_else(pc.ends_with(text, "Z"), None, text), -len("+01:00"))
    distinct = pc.unique(tails).drop_null()
    zones = map(_OFFSET.search, distinct.to_pylist())
    seconds = [one and int(f"{one[1]}60") * (int(one[2]) * 60 + int(one[3] or 0)) for one in zones]
    return pc.take(pa.array(seconds, pa.int32()), pc.index_in(tails, distinct))


def zone_offsets(times: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The same of timestamps in microseconds; None if their type has no zone."""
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
