"""How alike two names or two values are as written, from 0 to 1, and the units that a name states."""

import re
import unicodedata
from difflib import SequenceMatcher

_UNITS: list[dict[str, float]] = [
    {"mm": 0.001, "cm": 0.01, "m": 1, "km": 1000, "in": 0.0254, "inches": 0.0254, "ft": 0.3048},
    {"km": 1, "mi": 1.609344, "miles": 1.609344, "kmh": 1, "kph": 1, "mph": 1.609344},
    {"mg": 0.001, "ct": 0.2, "g": 1, "kg": 1000, "oz": 28.349523125, "lb": 453.59237, "lbs": 453.59237},
    {"ms": 0.001, "s": 1, "sec": 1, "seconds": 1, "min": 60, "minutes": 60, "h": 3600, "hours": 3600},
    {"days": 1, "weeks": 7, "months": 30.4375, "years": 365.25},
    {"sqm": 1, "sqft": 0.09290304},
    {"ml": 0.001, "l": 1, "gal": 3.785411784},
    {"wh": 0.001, "kwh": 1, "mwh": 1000},
]
_UNIT_WORDS = {word for units in _UNITS for word in units}


def words_of(text: str) -> list[str]:
    """Runs of letters, numbers and the signs that change a meaning, without case or accents."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    plain = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).casefold()
    return re.findall(r"[^\W\d_]+|\d+(?:\.\d+)?|[<>=+\u2264\u2265]|^-(?=\d)|(?<=\w)-$", plain)


def likeness(first: str, second: str) -> float:
    """1 if only case, accents and punctuation differ. Two different numbers make two different things."""
    ours, theirs = sorted([words_of(first), words_of(second)], key=lambda words: len("".join(words)))
    numbers = [[word.lstrip("0") for word in words if word[0].isdigit()] for words in (ours, theirs)]
    if not ours or (all(numbers) and not _is_within(*sorted(numbers, key=len))):
        return 0.0
    short, long = "".join(ours), "".join(theirs)
    if short == long:
        return 1.0
    if _is_within(ours, theirs) or _without_unit(ours) == _without_unit(theirs):
        return 0.8
    if _abbreviates(short, long) or (len(ours) == len(theirs) and all(map(_is_variant, ours, theirs))):
        return 0.6
    # A shortened word among others, as in cust_wgt_2 for weight.
    is_shortened = any(
        min(len(own), len(other)) > 2 and _abbreviates(*sorted([own, other], key=len))
        for own in ours
        for other in theirs
    )
    return 0.3 * is_shortened


def stated_factor(first: str, second: str) -> float | None:
    """From the first name's unit to the second's, where both end in one: weight_kg and weight_lb."""
    ours, theirs = ((words_of(name) or [""])[-1] for name in (first, second))
    return next((units[ours] / units[theirs] for units in _UNITS if ours in units and theirs in units), None)


def _is_within(part: list[str], whole: list[str]) -> bool:
    return set(part) <= set(whole)


def _is_variant(first: str, second: str) -> bool:
    """As colour is of color."""
    return first[0] == second[0] and SequenceMatcher(None, first, second).ratio() > 0.8


def _without_unit(words: list[str]) -> list[str]:
    return words[:-1] if words[1:] and words[-1] in _UNIT_WORDS else words


def _abbreviates(short: str, long: str) -> bool:
    """As amt does amount, or F female."""
    letters = iter(long)
    return short[0] == long[0] and all(letter in letters for letter in short)
