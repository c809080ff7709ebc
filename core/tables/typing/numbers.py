"""Numbers as people write them: either decimal mark, grouped thousands, currency and percent signs."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.errors import InputError, Notice
from steelyard.core.tables.typing.cells import (
    Ambiguous,
    Cells,
    Typed,
    accept_strays,
    all_match,
    blank_out,
    cast_or_none,
    count,
    filled,
    matches,
    text_bytes,
)
from steelyard.core.tables.typing.native import EXACT_IN_FLOAT
from steelyard.core.tables.typing.originals import lost_spellings

FEW_CODES = 20
MARK_NAMES = {".": "point", ",": "comma"}

_SPACES = " \u00a0\u2009\u202f"
_SYMBOLS, _CODES = (
    "(?:US|R|A|C)?[$]|[€£¥₹₩₽₺]",
    "USD|EUR|GBP|CHF|CAD|AUD|JPY|INR|CZK|PLN|SEK|NOK|DKK|Kč|zł|kr",
)
_CURRENCY = f"(?:{_SYMBOLS}|{_CODES})"
_GROUPING = {".": f"[,'\u2019{_SPACES}]", ",": f"[.'\u2019{_SPACES}]"}
EITHER_WAY = r"[+-]?(?:\d+|[1-9]\d{0,2}\.\d{3})"
_DASH = "\u2013"
_ACCOUNTING = {
    rf"^({_CURRENCY})[{_SPACES}]*[-{_DASH}]$": r"\1 0",
    rf"^[-{_DASH}][{_SPACES}]*({_CURRENCY})$": r"0 \1",
    rf"^({_CURRENCY})[{_SPACES}]*\((.+)\)$": r"(\1 \2)",
    rf"^\((.+)\)[{_SPACES}]*({_CURRENCY})$": r"(\1 \2)",
    rf"^-[{_SPACES}]+(\d.*{_CURRENCY})$": r"-\1",
}


def _pattern(mark: str) -> str:
    group, gap = _GROUPING[mark], f"[{_SPACES}]*"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    digits = rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)"
    sign = "[+\u2212-]?"
    # A code such as EUR12 is no amount: letters need their space.
    prefix = rf"(?:{_SYMBOLS}|(?:{_CODES})[{_SPACES}]){gap}"
    amount = rf"(?:{prefix})?{digits}(?:{gap}(?:%|{_CURRENCY}))?"
    return rf"{sign}(?:{amount}|{digits}[eE][+-]?\d+|(?i:inf|infinity)|∞)|{prefix}{sign}{digits}|\({amount}\)"


PATTERNS = {mark: _pattern(mark) for mark in MARK_NAMES}
ANY_NUMBER = "|".join(PATTERNS.values())


def finish_numbers(cells: Cells, values: pa.ChunkedArray) -> Typed:
    """The one form of a number column, whatever the file: finite, and integers if all are whole."""
    if pa.types.is_integer(values.type):
        return Typed(values.cast(pa.int64()), "number")
    notes = []
    values = values.cast(pa.float64())
    if not pc.all(finite := pc.is_finite(values), min_count=0).as_py():
        if infinite := count(pc.is_inf(values)):
            notes.append(cells.note("infinite_values", f"Read {infinite:,} infinite value(s) as gaps."))
        values = blank_out(values, pc.invert(finite))
    whole = _is_whole(values[:64]) and _is_whole(values) and _largest(values) < EXACT_IN_FLOAT
    return Typed(values.cast(pa.int64()) if whole else values, "number", notes)


def _is_whole(values: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.equal(pc.floor(values), values), min_count=0).as_py())


def _largest(values: pa.ChunkedArray) -> float:
    return max(abs(end or 0) for end in pc.min_max(values).as_py().values())


def read_plain_numbers(cells: Cells) -> Typed | None:
    """The quick way, for a column of numbers as programs write them; None for all that needs more care."""
    text = cells.values
    values = cast_or_none(text, pa.int64())
    if values is None and cells.options.decimal != ",":
        values = cast_or_none(text, pa.float64())
    if values is None or _has_code_start(text):
        return None
    if pa.types.is_integer(values.type):
        return Typed(values, "number", originals=lost_spellings(text, values, plain=True))
    if pc.any(pc.is_nan(values)).as_py() or (_is_whole(values[:64]) and _largest(values) >= EXACT_IN_FLOAT):
        return None
    if all_match(text, EITHER_WAY):
        return None
    typed = finish_numbers(cells, values)
    return replace(typed, convention=".", originals=lost_spellings(text, typed.values, plain=True))


def _has_code_start(text: pa.ChunkedArray) -> bool:
    """Whether a cell starts like 007 or 0x1F, both of which Arrow reads as numbers."""
    for chunk in text.chunks:
        if chunk.null_count < len(chunk):
            codes, ends = text_bytes(chunk)
            zeros = np.flatnonzero(codes.take(ends[:-1], mode="clip") == ord("0"))
            second = ends[zeros] + 1
            if ((codes.take(second, mode="clip") >= ord("0")) & (second < ends[zeros + 1])).any():
                return True
    return False


def read_numbers(cells: Cells, *, imposed: bool) -> Typed | Ambiguous | Notice | None:
    """The column as numbers. If it is none: None, or a note where the user may have expected numbers."""
    if plain := read_plain_numbers(cells):
        return plain
    text = cells.values
    if not imposed:
        some = cells.some
        if count(matches(_without_accounting(_narrow(some)), ANY_NUMBER)) <= len(some) / 2:
            return None
        if count(matches(text, r"0\d+(?:[.,]\d+)?")):
            return cells.note("leading_zeros", "Read as a category, so that leading zeros stay.")
    text = _without_accounting(_narrow(text))
    fits = {
        mark: matches(text, PATTERNS[mark]) for mark in MARK_NAMES if cells.options.decimal in (mark, None)
    }
    best = max(fits, key=lambda mark: count(fits[mark]))
    if (not imposed and _are_codes_and_words(text, fits[best])) or not accept_strays(
        cells, fits[best], "a number", imposed=imposed
    ):
        stray = cells.cite(pc.invert(fits[best]))
        if count(matches(text, ANY_NUMBER)) == filled(text):
            raise InputError(
                f"{stray} does not have the decimal {MARK_NAMES[best]} that the column is read with. "
                f"Correct it, or set `types={cells.name}:category`.",
                code="stray_value",
            )
        return cells.note("mixed_column", f"Read as a category, since it holds words too ({stray}).")
    given, cells = cells.values, cells.holding(text)
    readings = {
        mark: replace(one, originals=lost_spellings(given, one.values, plain=False))
        for mark, fit in fits.items()
        if count(fit) == filled(text) and (one := _parse(cells, mark, imposed))
    }
    if not readings:
        return cells.note("long_integers", "Read as a category: as numbers, these would lose digits.")
    return readings.popitem()[1] if len(readings) == 1 else _either_mark(cells, readings)


def _either_mark(cells: Cells, readings: dict[str, Typed]) -> Typed | Ambiguous:
    """For cells that fit both decimal marks."""
    text = cells.values
    differ = pc.not_equal(*(reading.values.cast(pa.float64(), safe=False) for reading in readings.values()))
    if not count(differ):
        return replace(readings["."], convention=None)
    message = (
        f"{cells.cite(differ)} may have a decimal mark or a thousands separator. Set `decimal` to . or ,"
    )
    # What writes 950.000 as 950 would write 1.200 as 1.2, so those two together are no measurements.
    grouped = count(matches(text, r"-?[1-9]\d*")) and count(matches(text, r".*\.\d\d0"))
    usual = None if grouped or count(pc.match_substring(text, ",")) else "."
    return Ambiguous(readings, InputError(message, code="ambiguous_number"), usual)


def _are_codes_and_words(text: pa.ChunkedArray, fits: pa.ChunkedArray) -> bool:
    """Whether the numbers are a few whole ones that recur, such as grades, among which `other` is no slip."""
    if count(fits) == filled(text):
        return False
    codes = pc.unique(text.filter(fits))
    if not 1 < len(codes) <= min(FEW_CODES, count(fits) / 3) or not all_match(codes, r"-?\d+(?:\.0)?"):
        return False
    return not count(matches(text.filter(pc.invert(fits)), ANY_NUMBER))


def _narrow(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """With full-width digits and signs made ordinary. Other cells stay, lest 10² become 102."""
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    return pc.if_else(matches(text, "[ -~\uff01-\uff5e]+"), pc.utf8_normalize(text, "NFKC"), text)


def _without_accounting(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """A spreadsheet's Accounting format, in which $- is zero and $(30) is -30, as ordinary amounts."""
    if count(matches(text, "|".join(_ACCOUNTING))):
        for form, ordinary in _ACCOUNTING.items():
            text = pc.replace_substring_regex(text, form, ordinary)
    return text


def _parse(cells: Cells, mark: str, imposed: bool) -> Typed | None:
    """Cells that all fit the mark's pattern, as numbers; None for integers too long to keep."""
    text, notes = cells.values, []
    if mark == "," and count(pc.match_substring(text, ",")):
        notes.append(cells.note("decimal_comma", "Read with a decimal comma. Override with `decimal`."))
    percent = None
    if not all_match(text, rf"-?[\d{mark}]+(?:[eE][+-]?\d+)?"):
        percent = pc.match_substring(text, "%")
        notes += _ornament_notes(cells, mark, percent)
        text = pc.replace_substring_regex(text, rf"{_CURRENCY}|{_GROUPING[mark]}|[%)]|^\+", "")
        text = pc.replace_substring(pc.replace_substring_regex(text, "[(\u2212]", "-"), "∞", "inf")
    if mark == ",":
        text = pc.replace_substring(text, ",", ".")
    if percent is not None and count(percent):
        # Shifting the exponent, unlike dividing, gives 12.3% the very value of 0.123.
        text = pc.if_else(percent, pc.binary_join_element_wise(text, "e-2", ""), text)
    values = text.cast(pa.float64())
    if _largest(values) >= EXACT_IN_FLOAT and all_match(text, r"-?\d+(?:\.0*)?"):
        exact = cast_or_none(pc.replace_substring_regex(text, r"\.0*$", ""), pa.int64())
        if exact is None and not imposed:
            return None
        values = values if exact is None else exact
    typed = finish_numbers(cells, values)
    return replace(typed, notes=notes + typed.notes, convention=mark)


def _ornament_notes(cells: Cells, mark: str, percent: pa.ChunkedArray) -> list[Notice]:
    text, notes = cells.values, []
    if count(pc.match_substring_regex(text, rf"\d{_GROUPING[mark]}\d")):
        notes.append(cells.note("thousands", "Read with thousands separators. Override with `decimal`."))
    if count(percent):
        bare = pc.and_(pc.invert(percent), pc.match_substring_regex(text, "[1-9]"))
        if count(bare):
            message = f"{cells.cite(bare)} has no percent sign, unlike other cells. Write them all one way."
            raise InputError(message, code="ambiguous_number")
        notes.append(cells.note("percent", "Read percentages as fractions: 12% is 0.12."))
    signs = pc.struct_field(pc.extract_regex(text, f"(?P<sign>{_CURRENCY})"), "sign")
    if currencies := pc.unique(signs.drop_null()).to_pylist():
        if len(currencies) > 1:
            raise InputError(
                f"{cells.cite(pc.not_equal(signs, currencies[0]))} is in another currency than "
                f"{currencies[0]}. Convert it, or set `types={cells.name}:category`.",
                code="mixed_currencies",
            )
        notes.append(cells.note("currency", f"Read amounts in {currencies[0]} as plain numbers."))
    if count(pc.starts_with(text, "(")):
        notes.append(cells.note("brackets", "Read numbers in brackets as negative."))
    return notes
