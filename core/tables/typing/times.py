"""Times of day and durations, as text. A table keeps them as typed, and a job takes them as seconds."""

import re
from collections.abc import Collection
from typing import Literal, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.tables.typing.cells import Cells, accept_strays

TimeForm: TypeAlias = Literal["time", "duration", "hhmm", "hh.mm"]
"""12:30 is half past twelve as a time, and twelve and a half minutes as a duration.

In the last two forms, that time is also 1230 or 12.30.
"""
IN_FIGURES = {"hhmm": 1, "hh.mm": 100}

DAY = 86_400
_FLAGS = re.ASCII | re.IGNORECASE
_AMOUNT = r"\d{1,9}(?:[.,]\d{1,12})?"
_COLONS = re.compile(
    r"(?P<minus>-)?(?:(?P<days>\d{1,6})(?: days?,? \+?|d |\.(?=\d\d:\d\d:)))?"
    r"(?P<first>\d{1,6}):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d{1,9})?"
    r"(?:z|(?<=:\d\d)[+-]\d\d(?::?\d\d)?| ?(?:h|hrs|uhr|hod|utc|gmt)\.?)?",
    _FLAGS,
)
_HALVES = re.compile(r"(0?\d|1[0-2])(?:[:.]([0-5]\d)(?::([0-5]\d))?)?[ \xa0\u202f]?([ap])\.? ?m\.?", _FLAGS)
_UNITS = {
    7 * DAY: "w|wks?|weeks?",
    DAY: "d|days?",
    3600: "h|hrs?|hours?|std|hod",
    60: "m|mins?|minutes?",
    1: "s|secs?|seconds?|sek",
    0.001: "ms",
}
_SPELT = re.compile(
    "(-)?" + "".join(rf"(?:({_AMOUNT}) ?(?:{words})\.?(?:,? and |,? )?)?" for words in _UNITS.values()),
    _FLAGS,
)
_ISO = re.compile(
    rf"(-)?P(?:({_AMOUNT})W)?(?:({_AMOUNT})D)?(?:T(?:({_AMOUNT})H)?(?:({_AMOUNT})M)?(?:({_AMOUNT})S)?)?",
    _FLAGS,
)
_HOURS_AND_MINUTES = re.compile(r"(\d{1,4}) ?h ?([0-5]\d)", _FLAGS)
_SECONDS = re.compile(r"-?\d{1,15}(?:\.\d{1,20})?(?:e[+-]\d\d?)?", _FLAGS)
_PADDED = re.compile(r"([01]\d|2[0-3])\.?[0-5]\d|2400", _FLAGS)
LONGEST = 80


def seconds_in(text: str, form: TimeForm) -> float | None:
    """None if the text is no time or duration. A plain number is seconds, as a frame's durations are."""
    if not _SECONDS.fullmatch(text):
        return written_seconds(text, "time" if form in IN_FIGURES else form)
    if form not in IN_FIGURES:
        return float(text)
    # Whatever took them for numbers has lost their zeros.
    hours, minutes = divmod(min(float(text) * IN_FIGURES[form], 9999), 100)
    return 3600 * hours + 60 * round(minutes) if 0 <= hours <= 24 and minutes < 59.5 else None


def padded_form(texts: Collection[str]) -> TimeForm | None:
    """If they are like 0930 or 09.30. Codes would not keep to 60 minutes over so many hours."""
    if len(texts) <= 60 or len({text[:2] for text in texts}) < 6 or not all(map(_PADDED.fullmatch, texts)):
        return None
    forms: dict[frozenset[int], TimeForm] = {frozenset([4]): "hhmm", frozenset([5]): "hh.mm"}
    return forms.get(frozenset(map(len, texts)))


def written_seconds(text: str, form: TimeForm) -> float | None:
    """A time's zone is passed over, so that it is as its own clock showed it."""
    if len(text) > LONGEST:
        return None
    if found := _COLONS.fullmatch(text):
        return _between_colons(found, form)
    if found := _HALVES.fullmatch(text):
        hour = int(found[1]) % 12 + 12 * (found[4] in "pP")
        return 3600.0 * hour + 60 * int(found[2] or 0) + int(found[3] or 0)
    if found := _HOURS_AND_MINUTES.fullmatch(text):
        return 3600.0 * int(found[1]) + 60 * int(found[2])
    if (found := _ISO.fullmatch(text) or _SPELT.fullmatch(text)) and any(amounts := found.groups()[1:]):
        total = sum(unit * _number(amount) for unit, amount in zip(_UNITS, amounts, strict=False) if amount)
        return -total if found[1] else total
    return None


def _between_colons(found: re.Match[str], form: TimeForm) -> float:
    minus, days, first, second, third, fraction = found.groups()
    seconds = 60 * int(first) + int(second)
    if third or days or (form == "time" and not fraction):
        seconds = 60 * seconds + int(third or 0)
    total = seconds + _number(fraction or "0")
    if days:
        # Python and pandas write a minute less than nothing as -1 days +23:59:00.
        return total + DAY * int(days) * (-1 if minus else 1)
    return -total if minus else total


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def form_of(texts: Collection[str]) -> TimeForm:
    """Of texts that all have `written_seconds`. Durations that could be times are taken as such."""
    on_clock = (
        _HALVES.fullmatch(text)
        or _HOURS_AND_MINUTES.fullmatch(text)
        or ((found := _COLONS.fullmatch(text)) and not found["days"])
        for text in texts
    )
    is_time = all(on_clock) and all(0 <= (written_seconds(text, "time") or 0) <= DAY for text in texts)
    return "time" if is_time else "duration"


def read_seconds(cells: Cells, form: TimeForm) -> pa.ChunkedArray:
    distinct = pc.unique(cells.values).drop_null()
    seconds = pa.array([seconds_in(text, form) for text in distinct.to_pylist()], pa.float64())
    values = pc.take(seconds, pc.index_in(cells.values, distinct))
    if seconds.null_count:
        fits = pc.if_else(cells.values.is_valid(), values.is_valid(), None)
        accept_strays(cells, fits, "a duration" if form == "duration" else "a time of day", imposed=True)
    return values


def are_saved_durations(cells: Cells) -> bool:
    """Whether the cells are as programs write a frame's durations, which a table holds as seconds."""
    some = [text for text in cells.some[:20].to_pylist() if text.count(":") == 2 or _ISO.fullmatch(text)]
    return len(some) == len(cells.some[:20]) and None not in (
        written_seconds(one, "duration") for one in some
    )
