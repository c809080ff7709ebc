"""Dates that are written as numbers."""

import calendar

import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.tables.typing.cells import TIMESTAMP, Cells, Typed
from steelyard.core.tables.typing.dates import read_dates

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
